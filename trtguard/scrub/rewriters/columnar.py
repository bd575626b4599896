"""Parquet and Arrow: values are replaced, and rows, columns and types stay."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow import parquet

from trtguard.formats import registry
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import replace_cells, scrub_tree


def rewrite(original: Original) -> bytes:
    return _parquet(original) if original.format is registry.PARQUET else _arrow(original)


def _parquet(original: Original) -> bytes:
    source, file = parquet.ParquetFile(pa.BufferReader(original.data)), io.BytesIO()
    schema = _scrub_schema(source.schema_arrow, original)
    with parquet.ParquetWriter(file, schema) as writer:
        for batch in _scrub_batches(source.iter_batches(), schema, original):
            writer.write_batch(batch)
    return file.getvalue()


def _arrow(original: Original) -> bytes:
    is_file, file = original.data.startswith(b"ARROW1"), io.BytesIO()
    source = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(original.data).read_all()
    schema = _scrub_schema(source.schema, original)
    batches = _scrub_batches(source.to_batches(), schema, original)
    with (pa.ipc.new_file if is_file else pa.ipc.new_stream)(file, schema) as writer:
        writer.write_table(pa.Table.from_batches(batches, schema).unify_dictionaries())
    return file.getvalue()


def _scrub_schema(schema: pa.Schema, original: Original) -> pa.Schema:
    found = {hit.value.encode() for hit in original.hits if hit.value}
    harmless = {
        key: note
        for key, note in (schema.metadata or {}).items()
        if not any(value in key + note for value in found)
    }
    rename = original.tools.replacer.name
    return pa.schema([pa.field(rename(field.name), field.type) for field in schema], harmless)


def _scrub_batches(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, original: Original
) -> Iterator[pa.RecordBatch]:
    tools = original.tools
    # In a transposed frame, a value is known by its row's name, so only the scan can tell it.
    is_indexed = "__index_level_0__" in schema.names
    found = {hit.value for hit in original.hits if hit.value and is_indexed}
    for batch in batches:
        columns = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            values = column.to_pylist()
            scrubbed = scrub_tree(values, tools, path=name, typed=True)
            if found and not pa.types.is_nested(column.type):
                pairs = zip(scrubbed, replace_cells(scrubbed, found, tools.replacer), strict=True)
                scrubbed = [
                    new if isinstance(old, str) or new is old else None for old, new in pairs
                ]
            # A dictionary may hold values that no row uses.
            is_same = scrubbed == values and not pa.types.is_dictionary(column.type)
            columns.append(column if is_same else pa.array(scrubbed, column.type))
        yield pa.record_batch(columns, schema)
