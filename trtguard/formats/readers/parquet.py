"""Parquet, a few megabytes of rows at a time.

Arrow allocates whatever a file asks for, and a few kilobytes can ask for gigabytes. So the sizes
are worked out, and held to the limits, before any row is decoded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from trtguard.formats import registry
from trtguard.formats.items import Item
from trtguard.formats.onnx.protobuf import varints
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.tables.columnar import BATCH_BYTES, read_batches, read_metadata

_MOST_ROWS = 1 << 16
_PROBE_ROWS = 16
_LARGEST_BATCH = 256 * MB  # Even if every row should hold its column's longest value.
_LARGEST_MEASURED = 32 * MB  # Measuring a column chunk holds all of its distinct values.
_MEASURED_VALUES = 1 << 16
_FOOTER_SIGNATURE = 28  # The bytes that follow a readable footer if columns are encrypted.
# The least that a decoded value takes. Other types can be as narrow as a byte.
_WIDTHS = {"BYTE_ARRAY": 4, "FLOAT": 4, "DOUBLE": 8, "INT64": 8, "INT96": 8}


@dataclass(frozen=True)
class _Size:
    """The decoded size of a row group, or of one of its column chunks."""

    total: int
    longest_row: int  # With the longest value in each place that refers to a dictionary.


def read(source: Source) -> Iterator[Item]:
    file = _open(source)
    footer = int.from_bytes(source.take_at(source.size - 8, 4), "little")
    if footer - file.metadata.serialized_size == _FOOTER_SIGNATURE:
        raise UnreadableError(registry.ENCRYPTED_PARQUET.refusal)
    schema = file.schema_arrow
    given = {b"ARROW:schema", *(schema.metadata or ())}
    stored = (file.metadata.metadata or {}).items()
    yield from read_metadata({key: value for key, value in stored if key not in given}, source)
    # The batches are charged to the budget as they are read, so the sizes are tried on a copy.
    trial = replace(source, budget=replace(source.budget))
    sizes = [_group_size(file, index, trial) for index in range(file.num_row_groups)]
    yield from read_batches(schema, _batches(file, sizes, source), source)


def _open(source: Source, **options: Any) -> parquet.ParquetFile:
    return parquet.ParquetFile(source.stream, buffer_size=MB, pre_buffer=False, **options)


def _batches(
    file: parquet.ParquetFile, sizes: list[_Size], source: Source
) -> Iterator[pa.RecordBatch]:
    largest = min(_LARGEST_BATCH, source.options.limits.memory_mb * MB)
    for index, size in enumerate(sizes):
        total_rows = file.metadata.row_group(index).num_rows
        usual = total_rows * BATCH_BYTES // max(1, size.total)
        rows = max(1, min(usual, largest // max(1, size.longest_row), _MOST_ROWS))
        rows = min(rows, _probe(file, index, min(rows, _PROBE_ROWS)))
        count = 0
        for batch in file.iter_batches(rows, [index], use_threads=False):
            count += batch.num_rows
            yield batch
        if count != total_rows:
            raise EOFError


def _probe(file: parquet.ParquetFile, index: int, rows: int) -> int:
    """How many rows like the first few fill a batch, as other encodings shorten values too."""
    first = islice(file.iter_batches(rows, [index], use_threads=False), 1)
    return max(1, rows * BATCH_BYTES // max(1, sum(batch.nbytes for batch in first)))


def _group_size(file: parquet.ParquetFile, index: int, source: Source) -> _Size:
    group = file.metadata.row_group(index)
    chunks = [_chunk_size(file, index, column, source) for column in range(group.num_columns)]
    total = sum(chunk.total for chunk in chunks)
    source.require_memory(total // max(1, group.num_rows))
    return _Size(total, sum(chunk.longest_row for chunk in chunks))


def _chunk_size(file: parquet.ParquetFile, index: int, column: int, source: Source) -> _Size:
    group = file.metadata.row_group(index)
    chunk = group.column(column)
    width = file.schema.column(column).length or _WIDTHS.get(chunk.physical_type, 1)
    total = max(chunk.total_uncompressed_size, chunk.num_values * width)
    source.budget.spend(total)
    if not chunk.num_values:
        return _Size(total, 0)
    first_page = _page_size(chunk.dictionary_page_offset or chunk.data_page_offset, source)
    source.require_memory(max(first_page, _page_size(chunk.data_page_offset, source)))
    source.require_memory(total // max(1, group.num_rows))
    longest = 0
    if chunk.physical_type == "BYTE_ARRAY" and any("DICT" in name for name in chunk.encodings):
        longest = first_page  # The dictionary, which stores a repeated value once.
        if total <= _LARGEST_MEASURED and longest * chunk.num_values > BATCH_BYTES:
            decoded, longest = _measure_values(file, index, column, source)
            source.budget.spend(max(0, decoded - total))
            total = max(total, decoded)
    return _Size(total, longest * chunk.num_values // max(1, group.num_rows))


def _page_size(offset: int, source: Source) -> int:
    """A page's unpacked size, which Arrow does not tell. It is the second field of its header."""
    source.stream.seek(offset)
    _, _, _, zigzag = islice(varints(memoryview(source.stream.read(12))), 4)
    return zigzag >> 1


def _measure_values(
    file: parquet.ParquetFile, index: int, column: int, source: Source
) -> tuple[int, int]:
    """The total and the greatest length of a chunk's values, without writing out the repeats.

    It stops counting once the dictionary shows that no repeats could make the chunk large.
    """
    group, path = file.metadata.row_group(index), file.schema.column(column).path
    count = group.column(column).num_values
    harmless = min(_LARGEST_BATCH, source.budget.left, source.options.limits.memory_mb * MB)
    rows = max(1, _MEASURED_VALUES * group.num_rows // count)
    encoded = _open(source, metadata=file.metadata, read_dictionary=[column])
    total = longest = 0
    for batch in encoded.iter_batches(rows, [index], [path], use_threads=False):
        for values in _dictionaries(batch.columns):
            lengths = pc.binary_length(values.dictionary)
            total += pc.sum(lengths.take(values.indices)).as_py() or 0
            longest = max(longest, pc.max(lengths).as_py() or 0)
        if 0 < longest * count <= harmless:
            break
    return total, longest


def _dictionaries(arrays: list[pa.Array]) -> Iterator[pa.DictionaryArray]:
    for values in arrays:
        if isinstance(values, pa.DictionaryArray):
            yield values
        elif isinstance(values, pa.StructArray):
            yield from _dictionaries(values.flatten())
        elif pa.types.is_nested(values.type):
            yield from _dictionaries([values.values])
