"""The rows of Parquet and Arrow tables, and of a workbook's sheets."""

import io
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from trtguard.formats import registry
from trtguard.formats.tables.found import Row
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.drop.rows import Header, holds, is_transposed
from trtguard.scrub.rewriters import xlsx
from trtguard.scrub.rewriters.interface import Original


class ArrowRows(Records):
    """The schema, its metadata and Parquet's compression stay."""

    unit = "row"

    def __init__(self, original: Original) -> None:
        self._is_file, self._compression = original.data.startswith(b"ARROW1"), ""
        if original.format is registry.PARQUET:
            file = parquet.ParquetFile(pa.BufferReader(original.data))
            self._table, self._compression = file.read(), _compression(file.metadata)
        else:
            reader = pa.ipc.open_file if self._is_file else pa.ipc.open_stream
            self._table = reader(original.data).read_all()
        self.count = len(self._table)

    def select(self, rows: Sequence[int]) -> bytes:
        table, file = self._table.take(pa.array(rows, pa.int64())), io.BytesIO()
        for index, field in enumerate(table.schema):
            if "dictionary<" in str(field.type):  # It would keep the values of the other rows.
                values = pa.array(table.column(index).to_pylist(), field.type)
                table = table.set_column(index, field, values)
        if self._compression:
            parquet.write_table(table, file, compression=self._compression)
        else:
            new = pa.ipc.new_file if self._is_file else pa.ipc.new_stream
            with new(file, table.schema) as writer:
                writer.write_table(table)
        return file.getvalue()

    def values(self) -> Iterable[tuple[int, Any]]:
        for name, column in zip(self._table.column_names, self._table.columns, strict=True):
            yield from enumerate({name: value} for value in column.to_pylist())


def _compression(metadata: Any) -> str:
    has_data = metadata.num_row_groups and metadata.num_columns
    name = metadata.row_group(0).column(0).compression if has_data else "UNCOMPRESSED"
    return {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(name, name)


class WorkbookRows(Records):
    """The rows of every sheet, one sheet after another. Those below a dropped row move up."""

    unit, sheds_metadata = "row", True

    def __init__(self, data: bytes, sheets: Sequence[Sequence[Row]], hits: Sequence[Hit]) -> None:
        self._data = data
        self._rows = [(n, row) for n, rows in enumerate(sheets) for row in rows]
        headers = [Header.of(rows, hits) for rows in sheets]
        places = [(headers[n], (row.line or 1) - 1, row) for n, row in self._rows]
        self._fixed = {i for i, (header, at, _) in enumerate(places) if at in header.fixed}
        self._data_rows = {
            i for i, (header, at, row) in enumerate(places) if header.is_data(at, row)
        }
        self.count = len(self._rows)

    def select(self, rows: Sequence[int]) -> bytes:
        book, file = xlsx.load_without_metadata(self._data), io.BytesIO()
        kept = [self._rows[index] for index in sorted({*rows, *self._fixed})]
        for number, sheet in enumerate(book.worksheets):
            _keep_rows(sheet, [row.line or 1 for n, row in kept if n == number])
        book.save(file)
        return file.getvalue()

    def rows_of(self, hits: Sequence[Hit]) -> set[int]:
        by_line: dict[int | None, list[Hit]] = {}
        for hit in hits:
            by_line.setdefault(hit.at.line, []).append(hit)
        rows = enumerate(row for _, row in self._rows)
        found = {n for n, row in rows if any(holds(row, hit) for hit in by_line.get(row.line, ()))}
        return found - self._fixed

    def is_usable(self, rows: Sequence[int]) -> bool:
        return not self._data_rows.isdisjoint(rows)


def open_workbook(original: Original, hits: Sequence[Hit]) -> WorkbookRows | None:
    book = xlsx.load_without_metadata(original.data)
    sheets = [[Row(*row) for row in enumerate(xlsx.rows_of(s), 1)] for s in book.worksheets]
    if any(is_transposed(rows, hits, original.tools) for rows in sheets):
        return None
    return WorkbookRows(original.data, sheets, hits)


def _keep_rows(sheet: Any, lines: Sequence[int]) -> None:
    """Move each run of kept rows up in one step. Deleting row by row takes quadratic time."""
    from openpyxl.worksheet.cell_range import CellRange

    last, width = sheet.max_row, sheet.max_column
    if len(lines) == last:
        return
    unmoved = sum(line == place for place, line in enumerate(lines, 1))
    for merged in [each for each in sheet.merged_cells.ranges if each.max_row > unmoved]:
        sheet.unmerge_cells(merged.coord)
    for shift, group in groupby(enumerate(lines, 1), key=lambda pair: pair[0] - pair[1]):
        run = [line for _, line in group]
        sheet.move_range(CellRange(None, 1, run[0], width, run[-1]), rows=shift)
    sheet.delete_rows(len(lines) + 1, last - len(lines))
