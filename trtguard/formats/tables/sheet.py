"""Reads a stream of rows that may hold several tables, one below another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trtguard.formats.items import Item
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import only_numbers
from trtguard.formats.tables.dialects import FIRST_ROWS, count_comments
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.kinds import NUMERIC, TEXTUAL, Kind, kind_of
from trtguard.formats.tables.layout import Layout, find_layout
from trtguard.formats.tables.rows import TableReader, row_name

_LOOKAHEAD = 8  # How many rows show that a row is a header.
_BATCH_CELLS = 1 << 17
_MOST_REMEMBERED = 10_000
_HEADER_AMONG_DATA = (
    "{} has words where the table has numbers, so it may start another table. Put each table in "
    "a file of its own, or correct that row."
)


class Sheet:
    """The rows of a CSV file, a worksheet or the like. Call `finish` after the last.

    `numbers` gives each table its `Location.table`. `find_layout` explains `headed` and `placed`.
    """

    def __init__(
        self,
        source: Source,
        numbers: Iterator[int] | None = None,
        *,
        headed: bool = False,
        placed: bool = False,
    ) -> None:
        self._source, self._numbers = source, numbers or count()
        self._headed, self._placed = headed, placed
        self._table: TableReader | None = None
        self._layout = Layout()
        self._header: Sequence[str] = ()  # Its first row, as the file has it.
        self._earlier_header: Sequence[str] = ()  # It holds still if no new table starts after all.
        self._numeric: list[int] = []  # The columns of numbers and dates.
        self._held: list[Row] = []
        self._held_cells = 0
        self._gaps: set[int] = set()  # The held rows that follow a blank one.
        self._empty: dict[int, list[Row]] = {}  # The rows of empty cells above each held row.
        self._data_words: set[tuple[str, ...]] = set()  # Words that proved to be no header.

    def read(self, rows: Iterable[Row]) -> Iterator[Item]:
        """Read all the rows."""
        yield from self.add(rows)
        yield from self.finish()

    def add(self, rows: Iterable[Row]) -> Iterator[Item]:
        """Take rows, blank ones included. They are held until there are enough for a batch."""
        for row in rows:
            if not any(map(str.strip, row.cells)):
                self._gaps.add(len(self._held))
                empty = self._empty.setdefault(len(self._held), [])
                if row.cells and len(empty) * len(row.cells) < _BATCH_CELLS:
                    empty.append(row)
                    self._held_cells += len(row.cells)
                continue
            self._held.append(row)
            self._held_cells += len(row.cells) + sum(map(len, row.cells)) // 32
            if self._held_cells > _BATCH_CELLS and len(self._held) > 2 * _LOOKAHEAD:
                yield from self._read_held(keep=_LOOKAHEAD)

    def finish(self) -> Iterator[Item]:
        return self._read_held(keep=0)

    def start(self, rows: Sequence[Row]) -> tuple[list[Item], int]:
        """Start the first table. Return its titles and header, and how many rows those take."""
        filled = [n for n, row in enumerate(rows) if any(map(str.strip, row.cells))]
        if not filled:
            return [], len(rows)
        items = list(self._start([rows[n] for n in filled]))
        return items, filled[self._layout.body - 1] + 1 if self._layout.body else 0

    def continues(self, columns: Sequence[pa.Array]) -> bool:
        """Whether these full rows surely go on with the table, so `read_columns` can take them."""
        if self._table is None or len(columns) != len(self._layout.kinds):
            return False
        if not self._numeric or any(only_numbers(columns[n]) for n in self._numeric):
            return True
        matches = (pc.match_substring_regex(columns[n], r"^[\s(+$-]*\.?\d") for n in self._numeric)
        for index in np.flatnonzero(~np.any([np.asarray(each) for each in matches], axis=0)):
            cells = [column[index].as_py() for column in columns]
            if self._may_be_header(cells, is_after_gap=False):
                below = (column[index : index + _LOOKAHEAD].to_pylist() for column in columns)
                rows = [Row(None, cells) for cells in zip(*below, strict=True)]
                if len(rows) < _LOOKAHEAD or self._header_at(rows, is_after_gap=False):
                    return False
        return True

    def read_columns(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> Iterator[Item]:
        yield from self.finish()
        assert self._table
        empty = self._empty.pop(0, [])
        yield from self._table.read_rows(empty if self._table.rows or self._header else [])
        yield from self._table.read_columns(columns, lines)

    def _start(self, rows: Sequence[Row]) -> Iterator[Item]:
        headed, self._headed = self._headed, False
        layout = find_layout([row.cells for row in rows], headed=headed, placed=self._placed)
        self._layout, self._data_words = layout, set()
        self._header = rows[layout.start].cells if layout.names else ()
        self._numeric = [n for n, kind in enumerate(layout.kinds) if kind in NUMERIC]
        self._table = TableReader(self._source)
        earlier, self._earlier_header = self._earlier_header, ()
        return self._table.start(layout, rows, self._numbers, earlier)

    def _read_held(self, keep: int) -> Iterator[Item]:
        """Read all but the last `keep` of the held rows, which may be a header still."""
        rows, done, end = self._held, 0, len(self._held) - keep
        index = 0
        while index < end:
            if self._table is None:
                comments = count_comments(rows[n].cells[0] for n in range(index, len(rows)))
                yield from self._start(rows[index : index + comments + FIRST_ROWS])
                done = index + self._layout.body
                index = done + 1
                continue
            is_repeat = rows[index].cells == self._header
            if is_repeat or self._starts_table(index):
                yield from self._read_rows(done, index)
                if is_repeat:  # Files that were joined end to end.
                    done = index = index + 1
                else:
                    self._table, done = None, index
            else:
                index += 1
        if self._table:
            yield from self._read_rows(done, end)
        done = max(done, end)
        self._held, self._gaps = rows[done:], {gap - done for gap in self._gaps if gap >= done}
        self._empty = {n - done: empty for n, empty in self._empty.items() if n >= done}
        self._held_cells = 0

    def _read_rows(self, start: int, end: int) -> Iterator[Item]:
        """Read held rows, with the rows of empty cells among them: those are missing values."""
        assert self._table
        rows: list[Row] = []
        for index in range(start, end):
            if index in self._empty and (rows or self._table.rows or self._header):
                rows += self._empty[index]
            rows.append(self._held[index])
        return self._table.read_rows(rows)

    def _starts_table(self, index: int) -> bool:
        """Whether the held row at `index` is the title or the header of another table."""
        is_after_gap = index in self._gaps
        if not self._may_be_header(self._held[index].cells, is_after_gap=is_after_gap):
            return False
        rows = self._held[index : index + _LOOKAHEAD]
        layout = self._header_at(rows, is_after_gap=is_after_gap)
        if layout and not (is_after_gap or layout.start) and self._is_like(layout):
            # The old header may still hold, so it stays. The gate tries the new one as labels.
            assert self._table
            self._table.doubt = _HEADER_AMONG_DATA.format(row_name(rows[0].line))
            return False
        if layout and not is_after_gap and len(layout.kinds) == len(self._layout.kinds):
            self._earlier_header = self._layout.names
        return layout is not None

    def _is_like(self, layout: Layout) -> bool:
        """Whether a table has its numbers and dates in the same columns as this one."""
        pairs = zip(layout.kinds, self._layout.kinds, strict=False)
        differ = (
            a != b and Kind.MISSING not in (a, b) and bool({a, b} & set(NUMERIC)) for a, b in pairs
        )
        return len(layout.kinds) == len(self._layout.kinds) and not any(differ)

    def _may_be_header(self, cells: Sequence[str], *, is_after_gap: bool) -> bool:
        """A quick test, which nearly every row of data fails."""
        is_resized = len(cells) != len(self._layout.kinds)
        if is_after_gap and is_resized:
            return True
        words = []
        for index in self._numeric:
            cell = cells[index] if index < len(cells) else ""
            kind = kind_of(cell)
            if kind in TEXTUAL:
                words.append(cell)
            elif kind in NUMERIC and not (is_after_gap or is_resized):
                return False
        if words:
            return tuple(words) not in self._data_words
        return is_after_gap or (is_resized and not any(kind_of(c) in NUMERIC for c in cells))

    def _header_at(self, rows: Sequence[Row], *, is_after_gap: bool) -> Layout | None:
        """The layout of the table that these rows start. None if they go on with this one."""
        cells = [row.cells for row in rows]
        if cells[0] == self._header:
            return self._layout
        layout = find_layout(cells, placed=self._placed)
        is_like = self._is_like(layout)
        words = [c for n, c in enumerate(cells[0]) if n in self._numeric and kind_of(c) in TEXTUAL]
        has_title = any(sum(map(bool, row)) > 2 for row in cells[: layout.start])
        if layout.is_evident and not has_title:
            names = list(filter(None, layout.names))
            is_marked = is_after_gap or layout.start or len(set(words)) > 1 or not is_like
            if is_marked and len(set(names)) == len(names) > 1 and layout.body < len(rows):
                return layout
        widths = {len(row) for row in cells[layout.start :][:3]}
        is_resized = len(widths) == 1 and len(self._layout.kinds) not in widths
        if is_after_gap and is_resized and not self._placed and len(rows) > layout.start + 1:
            return layout if widths != {1} and not has_title else None
        if len(self._data_words) < _MOST_REMEMBERED and is_like:
            self._data_words.add(tuple(words))
        return None
