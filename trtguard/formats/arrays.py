"""Reads arrays of every element type, for npy, HDF5, safetensors and ONNX."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.dispatch import read_source, with_array_name
from trtguard.formats.items import Column, Item, Location, Tensor, TensorKind, Unreadable
from trtguard.formats.registry import by_signature
from trtguard.formats.source import MB, Source
from trtguard.formats.text import checks, decoding
from trtguard.formats.text.opaque_bytes import read_stray_bytes

_RUN_BYTES = 8 * MB
_LARGEST_WHOLE_PICTURE = 256 * MB
_RUN_STRINGS = 1 << 16
_LARGEST_DIGEST = 256
_USER_DEFINED = 2

Shape = tuple[int, ...]


def read_runs(
    shape: Shape,
    itemsize: int,
    fetch: Callable[[int, int], NDArray[Any]],
    source: Source,
    at: Location,
    name: str,
    kind: TensorKind = TensorKind.DATA,
    *,
    header: Sequence[str] = (),
) -> Iterator[Item]:
    """Read an array a run of rows at a time. `fetch(start, stop)` returns those rows.

    `header` names the columns of a matrix, where the file has their names beside it.
    """
    rows, row_bytes = (shape[0] if shape else 1), math.prod(shape[1:]) * itemsize
    if not rows or not row_bytes:
        return
    source.require_memory(row_bytes)
    whole = _may_be_picture(shape) and rows * row_bytes <= _LARGEST_WHOLE_PICTURE
    step = rows if whole else max(1, _RUN_BYTES // row_bytes)
    table = None
    for start in range(0, rows, step):
        array = fetch(start, min(start + step, rows))
        run = Tensor(array, at, name, kind, start, rows if step < rows else None)
        items = read_array(run if shape else replace(run, array=array.reshape(())), source)
        if not start and array.ndim == 2 and (header or array.dtype.kind in "USO"):
            from trtguard.formats.tables.in_arrays import ArrayTable

            table = ArrayTable(replace(source, origin=at), header)
        yield from table.read(items, _as_cells(array, source), start) if table else items
    if table:
        yield from table.finish()


def _as_cells(array: NDArray[Any], source: Source) -> NDArray[Any]:
    """A matrix of numbers as it is, and any other as strings. What is not text is left empty."""
    if array.dtype.kind in "iufU":
        return array
    cells = array.ravel().tolist()
    texts = decode_strings([cell if isinstance(cell, bytes) else b"" for cell in cells], source)
    pairs = zip(cells, texts, strict=True)
    spelled = [cell if isinstance(cell, str) else text or "" for cell, text in pairs]
    return np.array(spelled, object).reshape(array.shape)


def read_stream(
    shape: Shape,
    dtype: np.dtype[Any],
    source: Source,
    at: Location,
    name: str,
    header: Sequence[str] = (),
) -> Iterator[Item]:
    """Read the array whose bytes come next in the stream."""
    row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def fetch(start: int, stop: int) -> NDArray[Any]:
        data = source.take((stop - start) * row_bytes)
        return np.frombuffer(data, dtype).reshape(stop - start, *shape[1:])

    return read_runs(shape, dtype.itemsize, fetch, source, at, name, header=header)


def read_array(run: Tensor, source: Source) -> Iterator[Item]:
    """Read an array by the type of its elements: numbers, strings, records or whole files."""
    array, dtype = run.array, run.array.dtype
    if not array.size:
        return
    if dtype.names:
        yield from _read_records(run, source)
    elif dtype.isbuiltin == _USER_DEFINED:  # bfloat16 and the 8-bit floats.
        yield replace(run, array=array.astype(np.float32))
    elif dtype.kind in "biuf":
        if dtype == np.uint8 and array.ndim == 1 and _is_file(run):
            yield from read_source(source.embedded(array.tobytes(), run.at))
        else:
            yield replace(run, array=array.astype(dtype.newbyteorder("="), copy=False))
    elif dtype.kind == "c":
        yield from read_array(replace(run, array=np.stack([array.real, array.imag], -1)), source)
    elif dtype.kind in "USOMmV":
        yield from _read_objects(run, source)
    else:
        yield Unreadable("its element type is not supported. Save it as numbers or text.", run.at)


def read_blob(value: bytes, source: Source, at: Location, name: str = "") -> Iterator[Item]:
    """Read a binary value as a file, unless it has no signature and is as small as a digest."""
    if len(value) > _LARGEST_DIGEST or by_signature(value):
        yield from with_array_name(read_source(source.embedded(value, at)), name)
    else:
        yield from read_stray_bytes(value, replace(source, origin=at), "")


def _is_file(run: Tensor) -> bool:
    known = by_signature(run.array[:4096].tobytes())
    return known is not None and run.total_rows is None and run.array.size > 64


def _may_be_picture(shape: Shape) -> bool:
    """Whether the whole array could be one picture, and so must not be cut into runs."""
    if len(shape) == 3 and min(shape[0], shape[2]) <= 4:
        shape = shape[1:] if shape[0] <= 4 else shape[:2]
    return len(shape) == 1 or (len(shape) == 2 and max(shape) <= 4 * min(shape))


def _read_records(run: Tensor, source: Source) -> Iterator[Item]:
    import pyarrow as pa

    from trtguard.formats.tables.cells import read_names

    fields = run.array.dtype.names or ()
    if not run.first_row:
        yield from read_names(fields, run.at)
    for field in fields:
        where = ", ".join(filter(None, (run.at.where, f"field {field}")))
        at = replace(run.at, where=where, heading=field)
        part = replace(run, array=run.array[field], at=at, name=field)
        for item in read_array(part, source):
            yield item
            # A number under a name may be a phone or a record number.
            if isinstance(item, Tensor) and item.array.ndim <= 1 and item.array.dtype.kind in "iuf":
                values = pa.array(item.array.ravel())
                yield Column(values, at, field, run.first_row, sample=False, repeats=True)


def _read_objects(run: Tensor, source: Source) -> Iterator[Item]:
    from trtguard.formats.tables.cells import read_cells, strings

    flat = run.array.ravel()
    if flat.dtype.kind == "M":
        flat = np.datetime_as_string(flat, unit="auto")
    elif flat.dtype.kind == "m":
        flat = flat.astype(str)
    elif flat.dtype.kind == "U":
        flat = flat.astype(flat.dtype.newbyteorder("="), copy=False)
        if flat.view(np.uint32).max() > sys.maxunicode:
            raise ValueError("not text")
    for start in range(0, len(flat), _RUN_STRINGS):
        cells = flat[start : start + _RUN_STRINGS].tolist()
        may_be_text = flat.dtype.kind != "V"
        packed = [cell if may_be_text and isinstance(cell, bytes) else b"" for cell in cells]
        values = decode_strings(packed, source)
        for index, cell in enumerate(cells):
            if isinstance(cell, np.ndarray):
                yield from read_array(Tensor(cell, run.at, run.name, run.kind), source)
            elif isinstance(cell, str):
                values[index] = cell
            elif isinstance(cell, bytes) and cell and values[index] is None:
                yield from read_blob(cell, source, run.at, run.name)
            elif isinstance(cell, bytes) and not cell:
                values[index] = ""
        if any(values):
            column = Column(strings(values), run.at, run.name, run.first_row + start)
            yield from read_cells(column, source)


def decode_strings(values: Sequence[bytes], source: Source) -> list[str | None]:
    """The text of a column's binary values. None for those that are empty, files or records."""
    kept = [value if value and is_string(value) else b"" for value in values]
    texts = decoding.decode_values(kept, source.options.encoding)
    return [text if value else None for value, text in zip(kept, texts, strict=True)]


def is_string(value: bytes) -> bool:
    """Whether a value of a binary type is text, and not a file or a record."""
    return not by_signature(value[:4096]) and not checks.is_binary(value[:4096])
