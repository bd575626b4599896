"""Reads a matrix as a table: one of strings, or one whose columns have names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item, Tensor
from trtguard.formats.source import Source
from trtguard.formats.tables.dialects import FIRST_ROWS
from trtguard.formats.tables.found import FoundTable, Row
from trtguard.formats.tables.layout import find_layout
from trtguard.formats.tables.rows import MOST_COLUMNS, TableReader
from trtguard.formats.tables.second_reading import SecondReading


class ArrayTable:
    def __init__(self, source: Source, header: Sequence[str]) -> None:
        self._source, self._header = source, header
        self._table = FoundTable(is_headed=bool(header), rows=[Row(None, header)] * bool(header))
        self._reading = SecondReading(source, sample=True)

    def read(self, items: Iterable[Item], run: NDArray[Any], first_row: int) -> Iterator[Item]:
        """Yield the `items` of a run of rows, and then its cells under their headers."""
        if run.dtype.kind in "iuf":
            return self._read_numbers(items, run, first_row)
        return self._read_strings(items, run.tolist(), first_row)

    def finish(self) -> Iterator[Item]:
        return self._reading.finish()

    def _read_numbers(self, items: Iterable[Item], run: NDArray[Any], row: int) -> Iterator[Item]:
        for item in items:
            yield replace(item, headers=self._header) if isinstance(item, Tensor) else item
        # A header can make a short number personal, and its first rows are enough to show that.
        if len(self._header) <= MOST_COLUMNS or not row:
            table = TableReader(self._source, self._header, row)
            native = run.astype(run.dtype.newbyteorder("=") if run.itemsize > 2 else "f4")
            for index, values in enumerate(native.T):
                column = table.column(index, pa.array(values), None)
                yield replace(column, sample=False, repeats=True)

    def _read_strings(
        self, items: Iterable[Item], run: list[list[str]], row: int
    ) -> Iterator[Item]:
        table = self._table
        if not row and not table.is_headed:
            layout = find_layout([cells for cells in run[:FIRST_ROWS] if any(cells)], placed=True)
            table.is_sample = layout.is_evident and len(run[0]) > 1
        yield from not_samples(items) if table.is_sample else items
        table.rows += (Row(None, cells) for cells in run)
        yield from self._reading.read([table])
        table.go_on()
