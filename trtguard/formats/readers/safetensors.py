"""safetensors: a JSON header, and then the tensors' bytes."""

import json
import math
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from trtguard.formats.arrays import read_stream
from trtguard.formats.items import Item, Location, Unreadable
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import read_names, read_note
from trtguard.formats.text.opaque_bytes import read_stray_bytes, read_trailer

_TYPES: dict[str, Any] = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BOOL": "?",
    "C64": "<c8",
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}
_DESCRIPTION = ("dtype", "shape", "data_offsets")


def read(source: Source) -> Iterator[Item]:
    size = int.from_bytes(source.take(8), "little")
    source.require_memory(8 * size)
    header = json.loads(source.take(size), object_pairs_hook=_without_repeats)
    metadata = header.pop("__metadata__", None) or {}
    yield from read_names([*header, *metadata], source.at("names"))
    for key, value in metadata.items():
        yield from read_note(str(value), source, source.at(f"metadata {key}"), key)
    for name, entry in sorted(header.items(), key=lambda pair: pair[1]["data_offsets"]):
        if sorted(entry) != sorted(_DESCRIPTION):
            raise ValueError("not a tensor's description")
        start, stop = (8 + size + offset for offset in entry["data_offsets"])
        unused = source.take(start - source.stream.tell())
        yield from read_stray_bytes(unused, source, "unused bytes")
        yield from _read_tensor(name, entry, stop - start, source, source.at(f"tensor {name}"))
        source.stream.seek(stop)
    yield from read_trailer(source)


def _read_tensor(
    name: str, entry: dict[str, Any], size: int, source: Source, at: Location
) -> Iterator[Item]:
    if size < 0:
        raise ValueError("it ends before it starts")
    if entry["dtype"] not in _TYPES:
        yield Unreadable("its element type is not supported. Save it as float16.", at)
        return
    dtype, shape = np.dtype(_TYPES[entry["dtype"]]), tuple(map(int, entry["shape"]))
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != size:
        raise ValueError("its shape does not fit its size")
    yield from read_stream(shape, dtype, source, at, name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would hide a value")
    return found
