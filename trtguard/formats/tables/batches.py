"""Turns a batch of rows, which are lists of strings, into Arrow's columns."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trtguard.formats.tables import grids
from trtguard.formats.tables.cells import strings
from trtguard.formats.tables.found import Row


def transposed(rows: Sequence[Row], width: int) -> list[pa.Array]:
    """The rows' first `width` columns. A short row ends in empty cells."""
    columns = [*zip_longest(*(row.cells[:width] for row in rows), fillvalue="")]
    return [strings(column) for column in columns + [("",) * len(rows)] * (width - len(columns))]


def cell_lines(rows: Sequence[Row], width: int) -> Sequence[Sequence[int]]:
    """Each column's lines. Empty if every row is on one line."""
    if not any(row.lines for row in rows):
        return ()
    padded = ([*row.lines, *[row.line or 0] * width][:width] for row in rows)
    return list(zip(*padded, strict=True))


def is_blank(values: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(values, ""))


class WideRows:
    """Rows of thousands of cells in one array, since an array for each column would be slow."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        padded = ([*row.cells, *[""] * width][:width] for row in rows)
        self._cells = strings(list(chain.from_iterable(padded)))
        self._places = np.arange(len(self._cells)).reshape(len(rows), width)
        # A float would lose the last digits of a card's number.
        too_long = np.asarray(pc.match_substring_regex(self._cells, r"^[ +]*\d{16}"))
        is_number = grids.are_numbers(self._cells) & ~too_long
        self.numeric: NDArray[np.bool_] = is_number[self._places].all(axis=0)  # For each column.

    def column(self, index: int) -> pa.Array:
        return self._cells.take(self._places[:, index])

    def row(self, index: int, columns: Sequence[int]) -> pa.Array:
        return self._cells.take(self._places[index, columns])

    def numbers(self, columns: NDArray[np.intp]) -> NDArray[Any]:
        """These numeric columns as a matrix."""
        grid = grids.as_numbers(self._cells.take(self._places[:, columns].ravel()))
        if grid is None:
            raise ValueError("not numbers after all")
        return grid.reshape(len(self._places), -1)
