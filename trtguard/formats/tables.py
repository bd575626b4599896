"""Rows and columns, as CSV, spreadsheets and Parquet share them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trtguard.formats.cells import names, read_cells, read_note, strings
from trtguard.formats.dialects import find_header
from trtguard.formats.dispatch import aside
from trtguard.formats.items import Column, Item, Tensor
from trtguard.formats.lists import identifiers
from trtguard.formats.source import Source

Row = tuple[int, Sequence[str]]  # Its line, and its cells.

_FEWEST_IN_GRID = 16
_MOST_COLUMNS = 1024  # A wider grid is given only as a tensor.
_KEY_HEADERS = {"", "key", "field", "attribute", "property", "item", "字段", "项目", "属性"}


@dataclass
class Table:
    source: Source
    header: Sequence[str] = field(default=(), repr=False)
    rows: int = 0  # How many have been read.

    @classmethod
    def starting(cls, source: Source, rows: Sequence[Row]) -> tuple[Self, list[Item], int]:
        """The table that these first rows begin, the items above its data, and their row count."""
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
        # A table with no header has its first record here.
        phrases = [cell for cell in self.header if " " in cell or len(cell) > 64]
        yield from names([cell for cell in self.header if " " not in cell and len(cell) <= 64], at)
        if phrases:
            yield from aside(read_cells(Column(strings(phrases), at), self.source))

    def read_rows(self, rows: Iterable[Row]) -> Iterator[Item]:
        """Rows of any widths. Cells past the header are columns with no name."""
        filled = [(line, cells) for line, cells in rows if any(cells)]
        if not filled:
            return
        lines = [line for line, _ in filled]
        # One very long row must not widen all the others.
        width = max(len(self.header), 2 * sum(len(cells) for _, cells in filled) // len(filled))
        columns = zip_longest(*(cells[:width] for _, cells in filled))
        yield from self.read_columns([strings(column) for column in columns], lines)
        for line, cells in filled:
            if any(cells[width:]):
                at = self.source.at("past the last column", line)
                yield from aside(read_cells(Column(strings(cells[width:]), at), self.source))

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
        at = self.source.at(f"column {name or index + 1}", lines[0] if lines else None)
        return Column(values, at, name, self.rows, lines)

    def read_grid(
        self, columns: Sequence[pa.Array], lines: Sequence[int] | None, in_tensor: set[int]
    ) -> Iterator[Item]:
        """Many numbered columns, such as pixel0 to pixel783, as the tensor that they make.

        The columns that need no item of their own are added to `in_tensor`.
        """
        groups = defaultdict(list)
        for index in range(len(columns)):
            groups[re.sub(r"\d+", "", self.name(index))].append(index)
        for stem, group in groups.items():
            if len(group) < _FEWEST_IN_GRID:
                continue
            numbers = {index: _numbers(columns[index]) for index in group}
            found = {index: array for index, array in numbers.items() if array is not None}
            kept = list(found)
            if not stem and _is_picture(len(kept) - 1) and not _is_picture(len(kept)):
                del kept[0]  # The label.
            if len(kept) < _FEWEST_IN_GRID:
                continue
            grid = np.stack([found[index] for index in kept], axis=1)
            at = self.source.at(
                f"columns {kept[0] + 1} to {kept[-1] + 1}", lines[0] if lines else None
            )
            wide = len(kept) > _MOST_COLUMNS
            yield Tensor(grid, at, stem, first_row=self.rows, sample=wide)
            if wide:
                in_tensor.update(kept)
                yield from identifiers(grid, at, stem, lines)

    def _read_pairs(self, columns: Sequence[pa.Array], lines: Sequence[int]) -> Iterator[Item]:
        """A form, with keys down its first column: each is the context of the value beside it."""
        keys, values = (column[:200].to_pylist() for column in columns)
        for key, value, line in zip(keys, values, lines, strict=False):
            if key and value and len(key) < 40 and not re.search(r"\d", key):
                at = self.source.at(f"column {self.name(1) or 2}", line)
                yield Column(strings([value[:1000]]), at, key, lines=[line], sample=False)


def _numbers(values: pa.Array) -> NDArray[Any] | None:
    if pa.types.is_string(values.type):
        values = pc.ascii_trim_whitespace(values)
        values = pc.if_else(pc.equal(values, ""), None, values)
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                values[:1].cast(kind)  # Failing on the whole column is slow.
                values = values.cast(kind)
                break
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return None
    if values.null_count == len(values):
        return None
    return np.asarray(values.fill_null(0) if values.null_count else values)


def _is_picture(count: int) -> bool:
    return count >= 64 and any(math.isqrt(count // n) ** 2 * n == count for n in (1, 3))
