"""Parquet, a few megabytes of rows at a time."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from trtguard.formats.columnar import read_batches, read_metadata
from trtguard.formats.items import Item
from trtguard.formats.source import MB, Source

_BATCH_BYTES = 8 * MB
_MOST_ROWS = 1 << 16


def read(source: Source) -> Iterator[Item]:
    file = parquet.ParquetFile(source.stream, buffer_size=MB, pre_buffer=False)
    schema = file.schema_arrow
    given = {b"ARROW:schema", *(schema.metadata or ())}
    others = {
        key: value for key, value in (file.metadata.metadata or {}).items() if key not in given
    }
    yield from read_metadata(others, source)
    yield from read_batches(schema, _batches(file), source)


def _batches(file: parquet.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        # A dictionary makes repeated values look far smaller here than they are once decoded.
        cells = sum(group.column(n).num_values for n in range(group.num_columns))
        size = max(group.total_byte_size, 8 * cells, 1)
        rows = min(max(1, group.num_rows * _BATCH_BYTES // size), _MOST_ROWS)
        count = 0
        for batch in file.iter_batches(rows, [index], use_threads=False):
            count += batch.num_rows
            yield batch
        if count != group.num_rows:
            raise EOFError
