"""The values of a nested document, gathered into one column for each path of keys."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeVar

from numpy.typing import NDArray

from trtguard.formats.items import Column, Item, Location, Tensor
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.tables.cells import read_cells, read_names, read_note, strings
from trtguard.formats.tables.in_values import read_tables_in
from trtguard.formats.text.number_lists import NumberLists

_RUN_CHARACTERS = 4 * MB
_MOST_PATHS = 2048
_LONGEST_PATH = 200
_DEEPEST = 1000
_MOST_GAPS, _GAPS_PER_VALUE = 1024, 8  # Past both, filling a rare key's gaps would be slow.
_NOT_IN_EVERY_RECORD = "some records lack a key that others have. Give every record every key."

_Values = TypeVar("_Values", Column, Tensor)


def require_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise UnreadableError(f"it is nested more than {_DEEPEST} levels deep. Flatten it.")


@dataclass
class _Records:
    """The records at one path of keys."""

    first_line: int
    last_line: int = 0
    count: int = 0
    gaps: dict[str, int] = field(default_factory=dict)  # How many each of their columns has.


class FieldCollector:
    """Collects a document's keys and values until `flush` turns them into items.

    A record that lacks a key gets a null, so that the values of one record stay in one row.
    """

    def __init__(self, source: Source, label: str = "key") -> None:
        self._source, self._label = source, label
        self._columns: dict[str, tuple[list[str | None], list[int]]] = {}
        self._lists: dict[str, NumberLists] = {}
        self._paths: dict[tuple[str, str], str] = {}
        self._keys: dict[str, int] = {}
        self._rows: Counter[str] = Counter()  # How many values each path has had.
        self._records: dict[str, _Records] = {}
        self._list_counts: Counter[str] = Counter()
        self._uneven: set[str] = set()  # The paths whose gaps are not filled.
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

    def start_record(self, path: str, line: int) -> None:
        """Note an object that may be one of many at this path."""
        if records := self._records.get(path):
            self._end_record(records)
        elif len(self._records) < _MOST_PATHS:
            records = self._records[path] = _Records(line)
        if records:
            records.count, records.last_line = records.count + 1, line

    def finish(self) -> Iterator[Item]:
        """The last `flush`."""
        for records in self._records.values():
            self._end_record(records)
        return self.flush()

    def add(self, path: str, value: str | None, line: int) -> None:
        if path not in self._rows and len(self._rows) < _MOST_PATHS:
            self._rows[path] = 0
            if records := self._records_of(path):
                records.gaps[path] = 0
                self._fill(records, path, records.count - 1, records.first_line)
        self._append(path, value, line)

    def _records_of(self, path: str) -> _Records | None:
        """The innermost records that a path lies in."""
        while path and not path.startswith("\0"):
            path = path.rpartition(".")[0]
            if path in self._records:
                return self._records[path]
        return None

    def _end_record(self, records: _Records) -> None:
        for path in [path for path in records.gaps if self._rows[path] < records.count]:
            self._fill(records, path, records.count, records.last_line)

    def _fill(self, records: _Records, path: str, rows: int, line: int) -> None:
        """Add nulls until the column has this many rows."""
        missing = rows - self._rows[path]
        records.gaps[path] = gaps = records.gaps[path] + missing
        if gaps > max(_MOST_GAPS, _GAPS_PER_VALUE * (rows - gaps)):
            del records.gaps[path]
            self._uneven.add(path)
            missing = 1  # It carries the doubt, if the key does not come again.
        for _ in range(missing):
            self._append(path, None, line)

    def _append(self, path: str, value: str | None, line: int) -> None:
        if path in self._rows:
            self._rows[path] += 1
        column = self._columns.get(path) or self._columns.setdefault(path, ([], []))
        column[0].append(value)
        column[1].append(line)
        self._held += len(value or "") + 32

    def add_numbers(self, path: str, array: NDArray[Any], line: int, *, part: bool) -> None:
        if path not in self._lists:
            self._lists[path] = NumberLists(self.at(path, line), path)
        if not part and (path in self._list_counts or len(self._list_counts) < _MOST_PATHS):
            self._list_counts[path] += 1
            if (records := self._records_of(path)) and self._list_counts[path] < records.count:
                self._uneven.add(path)
        self._ready += self._lists[path].add(array, self._source.origin.line or line, part=part)
        self._held += array.size + 32

    def add_note(self, where: str, text: str, line: int) -> None:
        """Text that is under no key, such as a comment."""
        self.add(f"\0{where}", text, line)

    def at(self, path: str, line: int) -> Location:
        return replace(self._source.at(f"{self._label} {path}" if path else "", line), heading=path)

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
                first_row = max(0, self._rows[path] - len(values))
                column = Column(strings(values), at, path, first_row, lines, sample=is_data)
            yield from read_cells(self._doubted(column, path), self._source)
            if "\n" in "".join(filter(None, values)):
                yield from read_tables_in(values, lines, self._source)
        for item in chain(ready, *(held.flush() for held in lists.values())):
            yield self._doubted(item, item.name) if isinstance(item, Tensor) else item

    def _doubted(self, item: _Values, path: str) -> _Values:
        return replace(item, doubt=_NOT_IN_EVERY_RECORD) if path in self._uneven else item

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
