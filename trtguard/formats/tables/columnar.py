"""Reads the typed and nested columns of Parquet and Arrow files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from trtguard.formats.arrays import decode_strings, read_array, read_blob
from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Column, Item, Tensor
from trtguard.formats.source import MB, Source
from trtguard.formats.tables.cells import read_cells, read_names, read_note, strings
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.rows import TableReader
from trtguard.formats.text import decoding
from trtguard.formats.text.number_lists import (
    NumberLists,
    read_around_gaps,
    read_identifier_numbers,
)

BATCH_BYTES = 8 * MB
_MOST_KEYS = 256
_NO_LIST = "row {} has no list of numbers, as the others have. Remove that row, or fill it in."


def read_batches(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], source: Source
) -> Iterator[Item]:
    table = TableReader(source, schema.names)
    yield from table.read_header()
    for metadata in (schema.metadata, *(field.metadata for field in schema)):
        yield from read_metadata(metadata or {}, source)
    for batch in batches:
        source.budget.spend(max(batch.nbytes, batch.num_rows))
        in_tensor: set[int] = set()
        yield from table.read_grid(batch.columns, None, in_tensor)
        for index, values in enumerate(batch.columns):
            if index not in in_tensor:
                column = table.column(index, values, None)
                yield from guarded(_read_column(column, source), "column", column.at)
        if not table.rows:
            yield from _read_across(batch, source)
        table.rows += batch.num_rows


def _read_across(batch: pa.RecordBatch, source: Source) -> Iterator[Item]:
    """Read a transposed frame, whose names pandas keeps in the index's column, after the others."""
    names = batch.schema.names
    if names[-1:] != ["__index_level_0__"] or "string" not in str(batch.schema.types[-1]):
        return
    plain = [c for c in batch.columns[:-1] if _is_number(c.type) or str(c.type).endswith("string")]
    texts = [c[:_MOST_KEYS].cast(pa.string()) for c in (batch.columns[-1], *plain)]
    if batch.num_rows and all(map(_is_valid, texts)):
        rows = zip(*(column.fill_null("").to_pylist() for column in texts), strict=True)
        yield from TableReader(source).read_labels([Row(None, cells) for cells in rows])


def read_metadata(metadata: Mapping[bytes, bytes], source: Source) -> Iterator[Item]:
    for raw, value in metadata.items():
        key = decoding.decode_value(raw)
        yield from read_names([key], source.at("metadata"))
        at = source.at(f"metadata {key}")
        if (text := decode_strings([value], source)[0]) is not None:
            yield from read_note(text, source, at, key)
        else:
            yield from not_samples(read_blob(value, source, at))


def _read_column(column: Column, source: Source) -> Iterator[Item]:
    values, kind = column.values, column.values.type
    if values.null_count == len(values) and not types.is_dictionary(kind):
        return
    if isinstance(values, pa.FixedShapeTensorArray) and not values.null_count:
        array = values.to_numpy_ndarray()
        run = Tensor(array, column.at, column.context, first_row=column.first_row)
        yield from read_array(run, source)
    elif isinstance(values, pa.ExtensionArray):
        yield from _read_column(replace(column, values=values.storage), source)
    elif types.is_dictionary(kind):
        yield from _read_dictionary(column, source)
    elif types.is_run_end_encoded(kind):
        yield from _read_column(replace(column, values=values.values), source)
    elif types.is_struct(kind) or types.is_union(kind):
        fields = [field.name for field in kind]
        yield from read_names(fields if not column.first_row else [], column.at)
        parts = values.flatten() if types.is_struct(kind) else map(values.field, range(len(fields)))
        for name, part in zip(fields, parts, strict=True):
            yield from _read_field(column, name, part, source)
    elif types.is_map(kind):
        yield from _read_map(column, source)
    elif types.is_nested(kind):
        yield from _read_lists(column, source)
    elif _is_number(kind) or types.is_boolean(kind):
        yield replace(column, values=values.cast(pa.float32()) if kind == pa.float16() else values)
    elif "binary" in str(kind):
        yield from _read_binary(column, source)
    elif "string" in str(kind) and not _is_valid(values):
        yield from _read_binary(replace(column, values=values.cast(pa.binary())), source)
    else:
        if types.is_timestamp(kind):  # Spelling a zone needs a database that Windows lacks.
            values = values.cast(pa.timestamp(kind.unit))
        yield from read_cells(replace(column, values=values.cast(pa.string())), source)


def _is_number(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind))


def _is_valid(values: pa.Array) -> bool:
    """Whether the strings are UTF-8, which Parquet's reader does not check."""
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _read_field(column: Column, name: str, values: pa.Array, source: Source) -> Iterator[Item]:
    """Read one field of a struct, or the values under one key of a map."""
    at = replace(
        column.at, where=f"{column.at.where}.{name}", heading=f"{column.at.heading}.{name}"
    )
    part = replace(column, values=values, at=at)
    if name != "bytes":
        return _read_column(replace(part, context=f"{column.context}.{name}"), source)
    # Hugging Face stores a file as a struct of its "bytes" and its "path".
    if "binary" in str(values.type) and not types.is_nested(values.type):
        return _read_binary(part, source, are_files=True)
    return _read_column(part, source)


def _read_dictionary(column: Column, source: Source) -> Iterator[Item]:
    values = column.values
    each = 1 + values.dictionary.nbytes // max(1, len(values.dictionary))
    source.budget.spend(each * len(values))
    for start in range(0, len(values), step := max(1, BATCH_BYTES // each)):
        run = values[start : start + step].dictionary_decode()
        part = replace(column, values=run, first_row=column.first_row + start)
        yield from _read_column(part, source)
    if not column.first_row:
        # pandas keeps the categories of the rows that were dropped.
        unused = np.ones(len(values.dictionary), bool)
        unused[np.asarray(values.indices.drop_null())] = False
        at = replace(column.at, where=f"{column.at.where}, categories")
        rest = Column(values.dictionary.filter(unused), at, column.context)
        yield from not_samples(_read_column(rest, source))


def _read_map(column: Column, source: Source) -> Iterator[Item]:
    kind = column.values.type
    entries = column.values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))).flatten()
    keys, values = entries.flatten()
    distinct = keys.unique() if types.is_string(keys.type) else None
    if distinct is None or len(distinct) > _MOST_KEYS:
        yield from _read_column(replace(column, values=entries), source)
        return
    yield from read_names(distinct.to_pylist(), column.at)
    for key in distinct:
        yield from _read_field(column, key.as_py(), values.filter(pc.equal(keys, key)), source)


def _read_lists(column: Column, source: Source) -> Iterator[Item]:
    values, at, name = column.values, column.at, column.context
    innermost = values.type
    while hasattr(innermost, "value_field") or isinstance(innermost, pa.BaseExtensionType):
        innermost = getattr(innermost, "storage_type", None) or innermost.value_type
    if not _is_number(innermost):
        yield from _read_column(replace(column, values=values.flatten()), source)
    elif (array := _regular(values)) is not None:
        run = Tensor(array, at, name, first_row=column.first_row)
        yield from read_array(run, source)
        yield from read_around_gaps(run)
        if array.size and array[0].size <= 2:
            yield from read_identifier_numbers(array, at, name, None)
    else:
        gap = pc.index(values.is_null(), True).as_py()
        for item in _read_ragged(values, NumberLists(at, name), column.first_row):
            if gap >= 0 and isinstance(item, Tensor):
                item = replace(item, doubt=_NO_LIST.format(column.first_row + gap + 1))
            yield item


def _read_ragged(values: pa.Array, lists: NumberLists, first_row: int) -> Iterator[Item]:
    for row, cell in enumerate(values, first_row):
        pending = [cell.values] if cell.is_valid else []
        while pending:
            inner = pending.pop()
            if (array := _regular(inner)) is None:
                pending += [part.values for part in inner if part.is_valid][::-1]
            elif array.size:
                yield from lists.add(array, None, row)
    yield from lists.flush()


def _regular(values: pa.Array) -> NDArray[Any] | None:
    """Nested lists of numbers as one array, if none is missing or of another length."""
    shape = [len(values)]
    while not _is_number(values.type):
        if isinstance(values, pa.ExtensionArray):
            values = values.storage
            continue
        lengths = pc.min_max(pc.list_value_length(values)).as_py()
        if values.null_count or lengths["min"] != lengths["max"]:
            return None
        shape.append(lengths["max"] or 0)
        values = values.flatten()
    return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(shape)  # A null is NaN.


def _read_binary(column: Column, source: Source, *, are_files: bool = False) -> Iterator[Item]:
    values = [value or b"" for value in column.values.to_pylist()]
    texts = [None] * len(values) if are_files else decode_strings(values, source)
    for row, (value, text) in enumerate(zip(values, texts, strict=True), column.first_row + 1):
        if value and text is None:
            at = replace(column.at, where=f"{column.at.where}, row {row}")
            yield from read_blob(value, source, at, column.context)
    if any(texts):
        yield from read_cells(replace(column, values=strings(texts)), source)
