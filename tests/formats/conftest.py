from dataclasses import dataclass
from pathlib import Path

import pytest

from trtguard.core.config.scan import Limits
from trtguard.formats.items import Column, Picture, Tag, Tensor, Text, Unreadable
from trtguard.formats.read import read
from trtguard.formats.source import ReadOptions


@dataclass
class Contents:
    """All that a reader gave for one file."""

    items: list

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    @property
    def reasons(self):
        return [item.reason for item in self.of(Unreadable)]

    @property
    def arrays(self):
        return [item.pixels for item in self.of(Picture)] + [item.array for item in self.of(Tensor)]

    def values(self):
        """Each string that a detector gets, with its item and the line that it starts on."""
        for item in self.items:
            if isinstance(item, Text | Tag):
                yield item.text if isinstance(item, Text) else item.value, item, item.at.line
            elif isinstance(item, Column):
                for row, value in enumerate(item.values.to_pylist()):
                    if value is not None:
                        yield str(value), item, item.lines[row] if item.lines else item.at.line

    def holding(self, text):
        return [item for value, item, _ in self.values() if text in value]

    def lines_of(self, text):
        return {
            line + value[: value.index(text)].count("\n")
            for value, _, line in self.values()
            if text in value
        }

    def column(self, context):
        columns = (item for item in self.of(Column) if item.context == context and item.sample)
        return [value for item in columns for value in item.values.to_pylist()]


@pytest.fixture(scope="session")
def contents():
    """Save a file, if its bytes or text are given, and read it."""

    def save_and_read(name, data=None, *, reader=read, raw=(), encoding=None, **limits):
        if data is not None:
            Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
        return Contents(list(reader(Path(name), ReadOptions(Limits(**limits), raw, encoding))))

    return save_and_read
