"""Turns the rows of a CSV file, a sheet or a Parquet file into columns and tensors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Column, Item, Tensor
from trtguard.formats.source import Source
from trtguard.formats.tables import grids
from trtguard.formats.tables.cells import read_cells, read_names, read_note, strings
from trtguard.formats.tables.dialects import find_header
from trtguard.formats.text.number_lists import read_identifier_numbers

Row = tuple[int, Sequence[str]]  # Its line, and its cells.

MOST_COLUMNS = 1024  # A wider grid is given only as a tensor.
_KEY_HEADERS = {"", "key", "field", "attribute", "property", "item", "字段", "项目", "属性"}


@dataclass
class TableReader:
    """One table, read a batch of rows at a time."""

    source: Source
    header: Sequence[str] = field(default=(), repr=False)
    rows: int = 0  # How many have been read.
    _grouped: tuple[int, dict[str, list[int]]] = field(default_factory=lambda: (0, {}), repr=False)

    @classmethod
    def starting(cls, source: Source, rows: Sequence[Row]) -> tuple[Self, list[Item], int]:
        """Find the header. Return the reader, the title and header items, and their row count."""
        start, has_header = find_header([cells for _, cells in rows])
        items: list[Item] = []
        for line, cells in rows[:start]:
            filled = [cell for cell in cells if cell.strip()]
            title = (": " if len(filled) == 2 else ", ").join(filled)
            items += read_note(title, source, source.at("title", line))
        if not has_header:
            return cls(source), items, start
        line, cells = rows[start]
        table = cls(source, [cell.strip() for cell in cells])
        return table, [*items, *table.read_header(line)], start + 1

    def read_header(self, line: int | None = None) -> Iterator[Item]:
        at = self.source.at("header", line)
        # What was taken for a header may be a first record, so phrases are scanned as prose.
        phrases = [cell for cell in self.header if " " in cell or len(cell) > 64]
        names = [cell for cell in self.header if " " not in cell and len(cell) <= 64]
        yield from read_names(names, at)
        if phrases:
            yield from not_samples(read_cells(Column(strings(phrases), at), self.source))

    def read_rows(self, rows: Iterable[Row]) -> Iterator[Item]:
        """Rows of any widths. Cells past the header are columns with no name."""
        filled = [(line, cells) for line, cells in rows if any(cells)]
        if not filled:
            return
        # One very long row must not widen all the others.
        usual = 2 * sum(len(cells) for _, cells in filled) // len(filled)
        width = max(usual, min(len(self.header), MOST_COLUMNS))
        width = min(width, max(len(cells) for _, cells in filled))
        if width > MOST_COLUMNS:
            yield from self._read_wide(filled, width)
        else:
            columns = zip_longest(*(cells[:width] for _, cells in filled))
            lines = [line for line, _ in filled]
            yield from self.read_columns([strings(column) for column in columns], lines)
        for line, cells in filled:
            if any(cells[width:]):
                at = self.source.at("past the last column", line)
                yield from not_samples(read_cells(Column(strings(cells[width:]), at), self.source))

    def read_columns(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> Iterator[Item]:
        if self.source.origin.line:
            lines = [self.source.origin.line] * len(lines)
        in_tensor: set[int] = set()
        yield from self.read_grid(columns, lines, in_tensor)
        for index, values in enumerate(columns):
            if index not in in_tensor:
                yield from read_cells(self.column(index, values, lines), self.source)
        if len(columns) == 2 and self.name(0).lower() in _KEY_HEADERS and not self.rows:
            yield from self._read_pairs(columns, lines)
        self.rows += len(lines)

    def name(self, index: int) -> str:
        return self.header[index] if index < len(self.header) else ""

    def column(self, index: int, values: pa.Array, lines: Sequence[int] | None) -> Column:
        name = self.name(index)
        at = self.source.at(f"column {name or index + 1}", lines[0] if lines else None, index + 1)
        return Column(values, at, name, self.rows, lines)

    def read_grid(
        self, columns: Sequence[pa.Array], lines: Sequence[int] | None, in_tensor: set[int]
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
            self._grouped = width, grids.numbered_groups([self.name(n) for n in range(width)])
        return self._grouped[1]

    def _read_tensor(
        self,
        grid: NDArray[Any],
        name: str,
        columns: NDArray[np.intp],
        lines: Sequence[int] | None,
        *,
        alone: bool,
    ) -> Iterator[Item]:
        """`alone` is true if the columns are not also yielded one by one."""
        where = f"columns {columns[0] + 1} to {columns[-1] + 1}"
        at = self.source.at(where, lines[0] if lines else None)
        yield Tensor(grid, at, name, first_row=self.rows, sample=alone)
        if alone:
            yield from read_identifier_numbers(grid, at, name, lines)

    def _read_wide(self, rows: Sequence[Row], width: int) -> Iterator[Item]:
        """Rows of thousands of cells, such as flattened pictures: too many to take by column."""
        lines = [self.source.origin.line or line for line, _ in rows]
        cells = strings(list(chain.from_iterable([*r, *[""] * width][:width] for _, r in rows)))
        places = np.arange(len(cells)).reshape(len(rows), width)
        # A float would lose the last digits of a card's number.
        too_long = np.asarray(pc.match_substring_regex(cells, r"^[ +]*\d{16}"))
        numeric = (grids.are_numbers(cells) & ~too_long)[places].all(axis=0)
        text = np.flatnonzero(~numeric)
        groups = list(grids.numeric_groups(self._numbered_groups(width), numeric))
        for _, kept in groups:
            numeric[kept] = False
        others = np.flatnonzero(numeric)
        for stem, kept in [*groups, ("", others)]:
            grid = grids.as_numbers(cells.take(places[:, kept].ravel()))
            if grid is None:
                raise ValueError("not numbers after all")
            if len(kept):
                grid = grid.reshape(len(rows), -1)
                alone = kept is not others or len(others) > MOST_COLUMNS
                yield from self._read_tensor(grid, stem, kept, lines, alone=alone)
        # A header can make a short number personal, and its first rows are enough to show that.
        single = [*text, *(others if len(others) <= MOST_COLUMNS or not self.rows else ())]
        nameless = [index for index in single if not self.name(index)][MOST_COLUMNS:]
        for index in sorted(set(single) - set(nameless)):
            column = self.column(index, cells.take(places[:, index]), lines)
            yield from read_cells(column, self.source) if not numeric[index] else [column]
        for row, line in zip(places[:, nameless], lines, strict=True):
            if len(row):
                column = Column(cells.take(row), self.source.at("other columns", line))
                yield from read_cells(column, self.source)
        self.rows += len(rows)

    def _read_pairs(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> Iterator[Item]:
        """Read a form of keys and values: each key is the context of the value beside it."""
        keys, values = (column[:200].to_pylist() for column in columns)
        for key, value, line in zip(keys, values, lines, strict=False):
            if key and value and len(key) < 40 and not re.search(r"\d", key):
                at = self.source.at(f"column {self.name(1) or 2}", line)
                yield Column(strings([value[:1000]]), at, key, lines=[line], sample=False)
