"""The values of a nested document, gathered into one column for each path of keys."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from trtguard.formats.items import Column, Item, Location
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.tables.cells import read_cells, read_names, read_note, strings
from trtguard.formats.text.number_lists import NumberLists

_RUN_CHARACTERS = 4 * MB
_MOST_PATHS = 2048
_LONGEST_PATH = 200
_DEEPEST = 1000


def require_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise UnreadableError(f"it is nested more than {_DEEPEST} levels deep. Flatten it.")


class FieldCollector:
    """Collects a document's keys and values until `flush` turns them into items."""

    def __init__(self, source: Source, label: str = "key") -> None:
        self._source, self._label = source, label
        self._columns: dict[str, tuple[list[str | None], list[int]]] = {}
        self._lists: dict[str, NumberLists] = {}
        self._paths: dict[tuple[str, str], str] = {}
        self._keys: dict[str, int] = {}
        self._rows: Counter[str] = Counter()
        self._ready: list[Item] = []
        self._held = 0

    @property
    def is_full(self) -> bool:
        return self._held > _RUN_CHARACTERS

    def path(self, parent: str, key: str, line: int) -> str:
        """The path of `key` under `parent`. The key itself is noted, to be scanned as a name."""
        if path := self._paths.get((parent, key)):
            return path
        self._keys.setdefault(key, line)
        self._held += len(key) + 64
        crowded = len(self._paths) >= _MOST_PATHS
        # Records that are keyed by file name or id share their columns.
        step = "*" if crowded and re.search(r"\d", key) else key
        path = (f"{parent}.{step}" if parent else step)[-_LONGEST_PATH:]
        if not crowded:
            self._paths[parent, key] = path
        return path

    def add(self, path: str, value: str | None, line: int) -> None:
        column = self._columns.get(path) or self._columns.setdefault(path, ([], []))
        column[0].append(value)
        column[1].append(line)
        self._held += len(value or "") + 32

    def add_numbers(self, path: str, array: NDArray[Any], line: int, *, part: bool) -> None:
        if path not in self._lists:
            self._lists[path] = NumberLists(self.at(path, line), path)
        self._ready += self._lists[path].add(array, self._source.origin.line or line, part=part)
        self._held += array.size + 32

    def add_note(self, where: str, text: str, line: int) -> None:
        """Text that is under no key, such as a comment."""
        self.add(f"\0{where}", text, line)

    def at(self, path: str, line: int) -> Location:
        return self._source.at(f"{self._label} {path}" if path else "", line)

    def flush(self) -> Iterator[Item]:
        keys, columns, lists, ready = self._keys, self._columns, self._lists, self._ready
        self._keys, self._columns, self._ready, self._held = {}, {}, [], 0
        if len(lists) > _MOST_PATHS:
            self._lists = {}
        yield from self._read_keys(keys)
        for path, (values, lines) in columns.items():
            lines = self._pinned(lines)
            if path.startswith("\0"):
                at = self._source.at(path[1:], lines[0])
                column = Column(strings(values), at, lines=lines, sample=False)
            else:
                at, is_data = self.at(path, lines[0]), not path.endswith("polygraphy_class")
                column = Column(strings(values), at, path, self._rows[path], lines, sample=is_data)
                if len(self._rows) < _MOST_PATHS or path in self._rows:
                    self._rows[path] += len(values)
            yield from read_cells(column, self._source)
        yield from ready
        for held in lists.values():
            yield from held.flush()

    def _read_keys(self, keys: dict[str, int]) -> Iterator[Item]:
        where = f"{self._label} name"
        short = {key: line for key, line in keys.items() if len(key) <= _LONGEST_PATH}
        lines = self._pinned(list(short.values()))
        yield from read_names(list(short), self._source.at(where), lines)
        for key, line in keys.items():
            if key not in short:
                yield from read_note(key, self._source, self._source.at(where, line))

    def _pinned(self, lines: list[int]) -> list[int]:
        """The lines to report: in an embedded document, the outer file's line for all."""
        pinned = self._source.origin.line
        return [pinned] * len(lines) if pinned else lines
