"""NIfTI-1 and NIfTI-2: the header's text, its extensions, and each volume."""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from trtguard.formats import registry
from trtguard.formats.dispatch import MEMBER_COST, not_samples, read_source
from trtguard.formats.items import Item, Tag, Tensor, TensorKind
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.source import Source
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes, read_trailer

_TEXT_FIELDS = ("descrip", "aux_file", "db_name", "intent_name", "data_type", "unused_str")
_DICOM_EXTENSION = 2


def read(source: Source) -> Iterator[Item]:
    kind: Any = Nifti2Header if source.peek(8)[4:] == b"n+2\0" else Nifti1Header
    header = kind(source.take(kind.template_dtype.itemsize), check=False)
    for key in _TEXT_FIELDS:
        if key in header:
            text = decoding.decode_value(header[key].tobytes())
            yield from read_tag(Tag("nifti", key, text, source.at(f"header {key}")), source)
    # Some writers leave the offset at zero, and mean the least that the format allows.
    between = source.take(max(4, int(header["vox_offset"]) - source.stream.tell()))
    yield from _read_extensions(between, header.endianness, source)
    yield from _read_volumes(header, source)
    yield from read_trailer(source)


def _read_extensions(data: bytes, order: str, source: Source) -> Iterator[Item]:
    position = 4
    while data[0] and position + 8 <= len(data):
        size, code = struct.unpack_from(f"{order}ii", data, position)
        if not 8 <= size <= len(data) - position:
            break
        body = data[position + 8 : position + size]
        if code == _DICOM_EXTENSION:
            inner = source.embedded(body, source.at("extension"))
            yield from not_samples(read_source(inner, registry.DICOM))
        else:
            yield from read_private(body, source, "extension")
        position += size
    yield from read_stray_bytes(data[position:], source, "before the voxels")


def _read_volumes(header: Any, source: Source) -> Iterator[Item]:
    sizes = (*header.get_data_shape(), 1, 1)
    if min(sizes) < 0:
        raise ValueError("not a shape")
    # The file runs fastest along x, so the slices come first when the axes are reversed.
    shape, count, dtype = sizes[2::-1], math.prod(sizes[3:]), header.get_data_dtype()
    size = math.prod(shape) * dtype.itemsize
    slope, intercept = header.get_slope_inter()
    for index in range(count if size else 0):
        source.budget.spend(MEMBER_COST)
        voxels = _numbers(np.frombuffer(source.take(size), dtype).reshape(shape))
        if slope is not None and (slope, intercept) != (1, 0):
            voxels = voxels * np.float32(slope) + np.float32(intercept)
        at = source.at(f"volume {index + 1}" if count > 1 else "")
        yield Tensor(voxels, at, kind=TensorKind.VOLUME if voxels.ndim == 3 else TensorKind.DATA)


def _numbers(voxels: NDArray[Any]) -> NDArray[Any]:
    if voxels.dtype.names:  # RGB or RGBA.
        return structured_to_unstructured(voxels)
    if voxels.dtype.kind == "c":
        return np.asarray(np.abs(voxels))
    if voxels.dtype.kind == "V":
        raise ValueError("not a type of number")
    return voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
