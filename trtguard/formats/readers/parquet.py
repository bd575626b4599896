"""Parquet, a few megabytes of rows at a time."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import parquet

from trtguard.formats.items import Item
from trtguard.formats.source import MB, Source
from trtguard.formats.tables.columnar import BATCH_BYTES, read_batches, read_metadata

_MOST_ROWS = 1 << 16
_PROBE_ROWS = 16


def read(source: Source) -> Iterator[Item]:
    file = parquet.ParquetFile(source.stream, buffer_size=MB, pre_buffer=False)
    schema = file.schema_arrow
    given = {b"ARROW:schema", *(schema.metadata or ())}
    stored = (file.metadata.metadata or {}).items()
    yield from read_metadata({key: value for key, value in stored if key not in given}, source)
    yield from read_batches(schema, _batches(file), source)


def _batches(file: parquet.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        # Repeated values are stored once, so only decoding a few rows shows their true size.
        probes = islice(file.iter_batches(_PROBE_ROWS, [index], use_threads=False), 1)
        decoded = sum(probe.nbytes for probe in probes) * group.num_rows // _PROBE_ROWS
        size = max(group.total_byte_size, decoded, 1)
        rows = min(max(1, group.num_rows * BATCH_BYTES // size), _MOST_ROWS)
        count = 0
        for batch in file.iter_batches(rows, [index], use_threads=False):
            count += batch.num_rows
            yield batch
        if count != group.num_rows:
            raise EOFError
