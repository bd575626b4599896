"""One cleared file, read through the gate's own readers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from trtguard.core.cleared import ClearedFile
from trtguard.formats import registry
from trtguard.formats.items import Column, Picture, Tensor, Text, TextKind
from trtguard.formats.read import read_as
from trtguard.formats.source import ReadOptions

Content = Picture | Tensor | Column | Text


@dataclass(frozen=True)
class DataFile:
    cleared: ClearedFile
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.cleared.name

    def items(self) -> Iterator[Content]:
        """What may be calibrated on: no metadata, and nothing that a reader could not open."""
        assert self.cleared.reading
        for item in read_as(self.cleared.path, self.cleared.reading, self.options):
            is_name = isinstance(item, Column | Text) and item.kind is not TextKind.PROSE
            if isinstance(item, Content) and item.sample and not is_name:
                yield item
                if isinstance(item, Picture) and self._is_jpeg:
                    return  # The rest is metadata, which takes half as long again to read.

    @cached_property
    def _is_jpeg(self) -> bool:
        return bool(self.cleared.reading and self.cleared.reading.format == registry.JPEG.name)

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        """Each run of a column, with its header."""
        return ((header(item), item.values) for item in self.items() if isinstance(item, Column))

    def labels(self, item: Content) -> Iterator[str]:
        """The names that may say which input an item is for, nearest first."""
        if isinstance(item, Tensor) and item.name:
            yield item.name
            yield item.name.replace("/", ".").rpartition(".")[2]
        for path in map(PurePosixPath, reversed((self.name, *item.at.members))):
            yield path.stem
            yield from reversed(path.parent.parts)


def whole(runs: list[Tensor]) -> Tensor:
    """Join the runs in which a large array was read."""
    return replace(runs[0], array=np.concatenate([run.array for run in runs]), total_rows=None)


def header(column: Column | Text) -> str:
    """A column's header, or where it has none, its place."""
    return column.context or (f"column {column.at.column}" if column.at.column else "")
