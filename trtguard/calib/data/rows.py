"""The chosen columns of a table, lined up into rows and made into samples."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from trtguard.calib.data.checks import RunningTotal, cast
from trtguard.calib.data.columns import as_numbers, as_strings, encode_labels, standardised
from trtguard.calib.data.tables import Selection
from trtguard.calib.data.tally import Tally
from trtguard.calib.data.texts import TextEncoder
from trtguard.core.errors import UsageError
from trtguard.formats.items import Column, Tensor, Text
from trtguard.model.described import row_shape


class RowBinder:
    """Takes runs of single columns as a reader yields them, and keeps each row once it is whole."""

    def __init__(self, selection: Selection, tally: Tally, texts: TextEncoder) -> None:
        self._selection, self._table = selection, selection.table
        self._tally, self._texts = tally, texts
        table = selection.table
        self._piece = tally.piece(selection.input, table.place, table.group, str(table.number))
        tally.pieces.append(self._piece)
        self._held: dict[str, list[pa.Array]] = {key: [] for key in selection.keys}
        self._received = dict.fromkeys(selection.keys, 0)
        self._long_cells: dict[str, list[str]] = {key: [] for key in selection.keys}
        self._lines: list[int | None] = []  # Of the rows that are held.
        self._done = 0
        self._total = RunningTotal()

    def add(self, item: Column | Text | Tensor) -> None:
        if isinstance(item, Tensor):
            for index, header in enumerate(item.headers or ()):
                if header in self._held:
                    self._hold(header, pa.array(item.array[:, index]), item.first_row, None)
            return
        key = self._table.key(item.context, item.at.column)
        if key not in self._held:
            return
        if isinstance(item, Column):
            if item.doubt and not self._selection.header_rows:
                raise UsageError(f"{self._table}: {item.doubt}")
            self._hold(key, item.values, item.first_row, item.lines)
        elif not item.overlap:
            # A very long cell comes before its column, in pieces. The first fills any model.
            self._long_cells[key].append(item.text)

    def finish(self) -> None:
        for key, cells in self._long_cells.items():
            if cells:
                self._hold(key, pa.nulls(len(cells), pa.string()), 0, None)
        if any(self._held.values()):
            short = next(key for key, parts in self._held.items() if not parts)
            raise UsageError(
                f'{self._table}: some rows have no "{short}". Give every row every column.'
            )
        if self._total.is_last_row:
            raise UsageError(
                f"{self._table}: the last row is the sum of the others, and so no sample. Remove "
                "the row of totals."
            )

    def _hold(
        self, key: str, values: pa.Array, first_row: int, lines: Sequence[int] | None
    ) -> None:
        # A reader passes over a run in which every cell is empty.
        skipped = max(0, first_row - self._received[key])
        if skipped:
            values = pa.concat_arrays([pa.nulls(skipped, values.type), values])
        if long_cells := self._long_cells[key]:
            cells = values.cast(pa.string()).to_pylist()
            values = pa.array(
                [long_cells.pop(0) if cell is None and long_cells else cell for cell in cells],
                pa.string(),
            )
        if key == self._selection.keys[0]:
            self._lines += [None] * len(values) if lines is None else [*[None] * skipped, *lines]
        self._received[key] += len(values)
        self._held[key].append(values)
        if all(self._held.values()):
            columns = {key: _joined(parts) for key, parts in self._held.items()}
            rows = min(map(len, columns.values()))
            self._held = {k: [c[rows:]] if len(c) > rows else [] for k, c in columns.items()}
            start = max(0, self._selection.header_rows - self._done)
            if start < rows:
                self._keep([columns[key][start:rows] for key in self._selection.keys], start)
            self._done += rows
            del self._lines[:rows]

    def _keep(self, columns: list[pa.Array], start: int) -> None:
        inp, store, table = self._selection.input, self._piece.store, self._table
        if inp.kind == "text":
            for text, *pair in zip(*map(as_strings, columns), strict=True):
                if not self._texts.add(self._piece, text, *pair):
                    self._tally.leave_out(table.place, "row", "no text")
            return

        def place(key: str, row: int) -> str:
            line = self._lines[start + row]
            counted = (
                f"sample {store.count + row} (counting from 0{f', line {line}' if line else ''})"
            )
            return f'{table}, column "{key}": {counted}'

        features, amounts = [], []
        for values, key, column in zip(
            columns, self._selection.keys, self._selection.settings, strict=True
        ):
            if column.categories or column.buckets:
                features.append(encode_labels(values, column, partial(place, key)))
            else:
                amounts.append(as_numbers(values, table.decimal_comma, partial(place, key)))
                features.append(standardised(amounts[-1], column, partial(place, key)))
        if amounts:
            self._total.add(np.column_stack(amounts))
        rows = np.column_stack(features)
        if (shape := row_shape(rows.shape[1], inp)) is None:
            raise UsageError(
                f"The columns in [inputs.{inp.name}] make {rows.shape[1]} features, which does not "
                f"fit {inp.spec}. List every column that the model takes, in its order."
            )
        store.add(cast(rows.reshape(len(rows), *shape), inp, str(table), store.count))


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.concat_arrays(parts)
