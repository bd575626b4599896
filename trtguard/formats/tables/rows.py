"""Turns the rows of one table into columns and tensors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Column, Item, Labels, Location, Tensor
from trtguard.formats.source import Source
from trtguard.formats.tables import grids
from trtguard.formats.tables.batches import WideRows, cell_lines, is_blank, transposed
from trtguard.formats.tables.cells import only_numbers, read_cells, read_names, read_note, strings
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.layout import Layout
from trtguard.formats.text.number_lists import read_around_gaps, read_identifier_numbers

MOST_COLUMNS = 1024  # A wider grid is given only as a tensor.
_MOST_LABELLED_COLUMNS = 16 * MOST_COLUMNS
_KEY_HEADERS = {"", "key", "field", "attribute", "property", "item", "字段", "项目", "属性"}
_PAST_THE_HEADER = (
    "{} has more cells than the table has columns. Quote the cells that hold the separator, or "
    "give every column a name."
)

Lines = Sequence[int] | None


def row_name(line: int | None) -> str:
    return f"line {line}" if line else "a row"


@dataclass
class TableReader:
    """One table, or several side by side, read a batch of rows at a time."""

    source: Source
    header: Sequence[str] = field(default=(), repr=False)
    rows: int = 0  # How many have been read.
    doubt: str = ""
    _width: int = 0
    _numbers: Sequence[int] = (0,)  # Each column's `Location.table`. The last stands for the rest.
    _spacers: frozenset[int] = frozenset()  # Empty columns around and between tables.
    _above: Sequence[Row] = field(default=(), repr=False)  # Titles and header, until they are used.
    _header_rows: range = range(0)
    _labelled: set[int] = field(default_factory=set)  # The columns that may have held a label.
    _grouped: tuple[int, dict[str, list[int]]] = field(default_factory=lambda: (0, {}), repr=False)

    def start(
        self, layout: Layout, rows: Sequence[Row], numbers: Iterator[int], earlier: Sequence[str]
    ) -> Iterator[Item]:
        """Take the layout that was found in these first rows, and read the titles and header.

        `earlier` is the header of the table above, if that may go on here.
        """
        self.header, self._above = layout.names, list(rows[: layout.body])
        self._header_rows = range(layout.start, layout.body)
        self._width = len(layout.names) or len(layout.kinds)
        self.doubt = layout.doubt.format(row=row_name(rows[layout.start].line))
        self._find_neighbours(rows[layout.body :], numbers)
        for names in filter(None, (earlier, layout.other_names) if layout.body else ()):
            self._above.insert(layout.start, Row(rows[layout.start].line, names))
            self._header_rows = range(layout.start, self._header_rows.stop + 1)
            self._labelled.update(range(len(names)))
        short = [row for row in self._above if len(row.cells) == self._width - 1 > 1]
        if short and not layout.names:  # It may be a header over rows that have names.
            self._above.append(Row(short[-1].line, ["", *short[-1].cells]))
            self._header_rows = range(len(self._above) - 1, len(self._above))
            self._labelled.update(range(self._width))
        for index, row in enumerate(rows[: layout.body]):
            if index != layout.start or list(row.cells) != list(layout.names):
                self._labelled.update(n for n, cell in enumerate(row.cells) if cell)
            if index < layout.start:
                filled = [cell for cell in row.cells if cell.strip()]
                title = (": " if len(filled) == 2 else ", ").join(filled)
                yield from read_note(title, self.source, self._at("title", row.line))
            else:
                yield from self.read_header(row)

    def _find_neighbours(self, body: Sequence[Row], numbers: Iterator[int]) -> None:
        """Number the tables that stand side by side, with an empty column between them."""
        unnamed = [index for index in range(self._width) if not self.name(index)]
        empty = [n for n in unnamed if not any("".join(row.cells[n : n + 1]) for row in body)]
        filled = sorted(set(range(self._width)) - set(empty)) or [0]
        # With no header, an empty column among the others is one of missing values.
        self._spacers = frozenset(n for n in empty if self.header or not filled[0] < n < filled[-1])
        self._numbers = found = [next(numbers)]
        for index in range(1, filled[-1] + 1 if self._spacers else 0):
            is_first = index - 1 in self._spacers and index not in self._spacers
            found.append(next(numbers) if is_first and index > filled[0] else found[-1])

    def read_header(self, row: Row | None = None) -> Iterator[Item]:
        row = row or Row(None, self.header)
        cells = [cell.strip() for cell in row.cells]
        # What was taken for a header may be a first record, so phrases are scanned as prose.
        phrases = [cell for cell in cells if " " in cell or len(cell) > 64]
        names = [cell for cell in cells if " " not in cell and len(cell) <= 64]
        at = self._at("header", row.line)
        yield from read_names(names, at)
        if phrases:
            yield from not_samples(read_cells(Column(strings(phrases), at), self.source))

    def read_rows(self, rows: Sequence[Row]) -> Iterator[Item]:
        """Rows of any widths. Cells past the header are columns with no name."""
        if not rows:
            return
        long = next((row for row in rows if "".join(row.cells[self._width :]).strip()), None)
        if long and not self.doubt:
            self.doubt = _PAST_THE_HEADER.format(row_name(long.line))
        # One very long row must not widen all the others.
        usual = 2 * sum(len(row.cells) for row in rows) // len(rows)
        width = min(usual, max(len(row.cells) for row in rows))
        width = max(width, self._width if self._width <= max(usual, MOST_COLUMNS) else 0)
        lines = [row.line or 0 for row in rows] if rows[0].line else None
        if width > MOST_COLUMNS:
            yield from self._read_wide(rows, width, self._pinned(lines))
        else:
            columns = transposed(rows, width)
            yield from self.read_columns(columns, lines, cell_lines(rows, width))
        for line, cells, _ in rows:
            if any(cells[width:]):
                at = self._at("past the last column", line)
                yield from not_samples(read_cells(Column(strings(cells[width:]), at), self.source))

    def read_columns(
        self, columns: Sequence[pa.Array], lines: Lines, by_cell: Sequence[Lines] = ()
    ) -> Iterator[Item]:
        """`by_cell` has each column's lines, where the cells of a row are on different ones."""
        in_tensor: set[int] = set()
        yield from self.read_grid(columns, self._pinned(lines), in_tensor)
        each = zip(columns, by_cell or [lines] * len(columns), strict=True)
        made = [self.column(n, values, self._pinned(own)) for n, (values, own) in enumerate(each)]
        if len(columns) > self._width and not self.doubt:
            past = [pc.index(pc.not_equal(c, ""), True).as_py() for c in columns[self._width :]]
            if max(past) >= 0:
                row = min(index for index in past if index >= 0)
                self.doubt = _PAST_THE_HEADER.format(row_name(lines[row] if lines else None))
        for index, column in enumerate(self._without_blanks(made)):
            is_spare = index in self._spacers or index >= self._width
            if index not in in_tensor and not (is_spare and is_blank(column.values).all()):
                yield from read_cells(replace(column, doubt=self.doubt), self.source)
        if len(columns) == 2 and self.name(0).lower() in _KEY_HEADERS and not self.rows:
            yield from self._read_pairs(*made)
        yield from self._read_labels(made)
        self.rows += len(columns[0])

    def name(self, index: int) -> str:
        return self.header[index] if index < len(self.header) else ""

    def column(self, index: int, values: pa.Array, lines: Lines) -> Column:
        name = self.name(index)
        heading = name or str(index + 1)
        at = self._at(f"column {heading}", lines[0] if lines else None, index + 1)
        return Column(
            values, replace(at, heading=heading), name, self.rows, lines, doubt=self.doubt
        )

    def _at(self, where: str, line: int | None, column: int | None = None) -> Location:
        number = self._numbers[min(column or 1, len(self._numbers)) - 1]
        at = self.source.at(where, line, column)
        return replace(at, table=number) if number else at

    def _pinned(self, lines: Lines) -> Lines:
        """The lines to report: in an embedded file, the outer file's line for all."""
        pinned = self.source.origin.line
        return [pinned] * len(lines) if pinned and lines else lines

    def _without_blanks(self, columns: Sequence[Column]) -> Iterator[Column]:
        """Of tables side by side, each without the rows that only its neighbours fill."""
        if self._numbers[0] == self._numbers[-1]:
            yield from columns
            return
        blank: dict[int, NDArray[np.bool_]] = {}
        for column in columns:
            blank[column.at.table] = blank.get(column.at.table, True) & is_blank(column.values)
        for column in columns:
            kept = np.flatnonzero(~blank[column.at.table])
            lines = column.lines and [column.lines[row] for row in kept.tolist()]
            yield replace(column, values=column.values.take(kept), lines=lines)

    def read_grid(
        self, columns: Sequence[pa.Array], lines: Lines, in_tensor: set[int]
    ) -> Iterator[Item]:
        """Yield numbered columns as a tensor. Add those that need no own item to `in_tensor`."""
        groups = self._numbered_groups(len(columns))
        found = {n: grids.as_numbers(columns[n]) for group in groups.values() for n in group}
        arrays = {index: array for index, array in found.items() if array is not None}
        numeric = np.isin(np.arange(len(columns)), list(arrays))
        for stem, kept in grids.numeric_groups(groups, numeric):
            grid = np.stack([arrays[index] for index in kept], axis=1)
            yield from self._read_tensor(grid, stem, kept, lines, alone=len(kept) > MOST_COLUMNS)
            in_tensor.update(kept.tolist() if len(kept) > MOST_COLUMNS else ())

    def _numbered_groups(self, width: int) -> dict[str, list[int]]:
        if width != self._grouped[0]:
            names = {n: self.name(n) for n in range(width) if n not in self._spacers}
            # Under a header, a column with no name holds the rows' names.
            named = {n: name for n, name in names.items() if name or not self.header}
            self._grouped = width, grids.numbered_groups(named)
        return self._grouped[1]

    def _read_tensor(
        self, grid: NDArray[Any], name: str, columns: NDArray[np.intp], lines: Lines, *, alone: bool
    ) -> Iterator[Item]:
        """`alone` is true if the columns are not also yielded one by one."""
        where = f"columns {columns[0] + 1} to {columns[-1] + 1}"
        at = self._at(where, lines[0] if lines else None)
        run = Tensor(grid, at, name, first_row=self.rows, sample=alone, doubt=self.doubt)
        yield replace(run, headers=[self.name(index) for index in columns]) if alone else run
        yield from read_around_gaps(run)
        if alone:
            yield from read_identifier_numbers(grid, at, name, lines)

    def _read_wide(self, rows: Sequence[Row], width: int, lines: Lines) -> Iterator[Item]:
        """Rows of thousands of cells, such as flattened pictures: too many to take by column."""
        wide = WideRows(rows, width)
        numeric, text = wide.numeric.copy(), np.flatnonzero(~wide.numeric)
        spare = [n for n in (*self._spacers, *range(self._width, width)) if n < width]
        numeric[spare] = False
        groups = list(grids.numeric_groups(self._numbered_groups(width), numeric))
        for _, kept in groups:
            numeric[kept] = False
        others = np.flatnonzero(numeric)
        is_shown = len(others) <= MOST_COLUMNS
        for stem, kept in [*groups, ("", others)]:
            if len(kept):
                alone = kept is not others or not is_shown
                yield from self._read_tensor(wide.numbers(kept), stem, kept, lines, alone=alone)
        spare = [n for n in spare if not is_blank(wide.column(n)).all()]
        # A header can make a short number personal, and its first rows are enough to show that.
        single = sorted({*text, *spare, *(others if is_shown or not self.rows else ())})
        nameless = [index for index in single if not self.name(index)][MOST_COLUMNS:]
        for index in sorted(set(single) - set(nameless)):
            column = self.column(index, wide.column(index), lines)
            if numeric[index]:
                yield replace(column, sample=is_shown)
            else:
                yield from read_cells(column, self.source)
        for row in range(len(rows) if nameless else 0):
            at = self._at("other columns", lines[row] if lines else None)
            column = Column(wide.row(row, nameless), at, doubt=self.doubt)
            yield from read_cells(column, self.source)
        if len(text) and text[0] == 0:  # It may be transposed.
            shown = range(min(width, _MOST_LABELLED_COLUMNS))
            made = [self.column(n, wide.column(n), lines) for n in shown]
            yield from self._read_labels(made, among=1)
        self.rows += len(rows)

    def _read_pairs(self, keys: Column, values: Column) -> Iterator[Item]:
        """Read a form of keys and values: each key is the context of the value beside it."""
        pairs = zip(keys.values[:200].to_pylist(), values.values[:200].to_pylist(), strict=True)
        for row, (key, value) in enumerate(pairs):
            if key and value and len(key) < 40 and not re.search(r"\d", key):
                at = replace(values.at, line=values.lines[row] if values.lines else None)
                yield Column(strings([value[:1000]]), at, key, sample=False, repeats=True)

    def read_labels(self, rows: Sequence[Row]) -> Iterator[Item]:
        """Read rows only for the cells that may name others."""
        width = min(max(len(row.cells) for row in rows), _MOST_LABELLED_COLUMNS)
        same = [[row.line or 0 for row in rows]] * width
        each = enumerate(zip(transposed(rows, width), cell_lines(rows, width) or same, strict=True))
        made = [self.column(n, values, self._pinned(lines)) for n, (values, lines) in each]
        return self._read_labels(made, among=MOST_COLUMNS)

    def _read_labels(self, columns: Sequence[Column], among: int | None = None) -> Iterator[Item]:
        """Yield the first `among` columns again, with the rows above them, if they hold words."""
        worded = (n for n, column in enumerate(columns[:among]) if not only_numbers(column.values))
        self._labelled.update(worded)
        above, self._above = self._above, ()
        indices = [index for index in sorted(self._labelled) if index < len(columns[:among])]
        if above and indices:
            tops = transposed(above, len(columns))
            same = [[row.line or 0 for row in above]] * len(tops)
            each = zip(columns, tops, cell_lines(above, len(tops)) or same, strict=True)
            columns = [_below(top, self._pinned(lines), column) for column, top, lines in each]
        header = self._header_rows if above else range(0)
        for index in indices:
            own, beside = columns[index], columns[index + 1 :]
            yield Labels(
                own.values, own.at, own.context, 0, own.lines, beside=beside, header=header
            )


def _below(top: pa.Array, lines: Lines, column: Column) -> Column:
    """The column with more cells above it."""
    joined: Lines = None
    if isinstance(column.lines, range) and lines and lines[0] + len(lines) == column.lines[0]:
        joined = range(lines[0], column.lines.stop)
    elif column.lines and lines:
        joined = [*lines, *column.lines]
    return replace(column, values=pa.concat_arrays([top, column.values]), lines=joined)
