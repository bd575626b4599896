"""NIfTI: the header's text and extensions are dropped, and what the slices show is blacked out."""

import io
from typing import Any

import nibabel
import numpy as np

from trtguard.formats.items import TensorKind
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.numbers import scrub_numbers

_TEXT_FIELDS = ("descrip", "aux_file", "db_name", "intent_name", "data_type")


def rewrite(original: Original) -> bytes:
    is_nifti_2 = original.data[4:7] == b"n+2"
    kind: Any = nibabel.Nifti2Header if is_nifti_2 else nibabel.Nifti1Header
    header: Any = kind.from_fileobj(io.BytesIO(original.data))
    start, shape = header.get_data_offset(), header.get_data_shape()
    voxels = np.frombuffer(original.data, header.get_data_dtype(), int(np.prod(shape)), start)
    slices = voxels.reshape(shape[::-1]).copy()
    if any(hit.box for hit in original.hits):
        scrub_numbers(slices, "", original.tools, TensorKind.VOLUME)
    for key in set(_TEXT_FIELDS).intersection(header.keys()):
        header[key] = b""
    header.extensions.clear()
    header.set_data_offset(header.single_vox_offset)
    return bytes(header.binaryblock.ljust(header.single_vox_offset, b"\0") + slices.tobytes())
