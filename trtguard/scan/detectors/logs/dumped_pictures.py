"""Rebuilds, in memory, the pictures that a dump in a log holds."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from trtguard.formats.items import Location, Picture, TensorKind
from trtguard.runtime.logs.interface import Run
from trtguard.runtime.logs.numbers import NumberRun
from trtguard.runtime.logs.payloads import PayloadRun
from trtguard.scan.detectors.tensors.detector import as_pixels
from trtguard.scan.detectors.tensors.layouts import SMALLEST_SIDE, Array, pictures_in

_MOST_PIXELS = 1 << 25


def pictures_in_dump(run: Run, at: Location) -> Iterator[Picture]:
    for array in _candidate_arrays(run):
        found = False
        for picture in pictures_in(array, TensorKind.DATA):
            found = True
            yield Picture(as_pixels(picture.values), at)
        if found:
            return


def _candidate_arrays(run: Run) -> Iterator[Array]:
    """The arrays that the dump may stand for, the likeliest first."""
    if isinstance(run, NumberRun) and (values := run.values.kept()) is not None:
        sizes = [1, *run.sizes, values.size]
        shape = [outer // inner for inner, outer in pairwise(sizes) if inner][::-1]
        if len(shape) > 1 and math.prod(shape) == values.size:
            yield values.reshape(shape)
        yield values
    elif isinstance(run, PayloadRun) and len(data := run.kept() or b"") >= SMALLEST_SIDE**2:
        yield from _decoded(data)
        for kind in (np.float32, np.float16):
            size = np.dtype(kind).itemsize
            floats = np.frombuffer(data, kind, len(data) // size)
            # Other bytes, read as floats, are of every magnitude.
            if np.isfinite(floats).all() and np.abs(floats).max() <= 4096:
                yield floats
        yield np.frombuffer(data, np.uint8)


def _decoded(data: bytes) -> Iterator[Array]:
    """The pixels, if the bytes are a picture file or an .npy file."""
    from PIL import Image, ImageOps

    # The dump is reported either way, so a damaged file costs only the detail.
    with suppress(Exception):
        if data.startswith(b"\x93NUMPY"):
            if (array := np.load(io.BytesIO(data), allow_pickle=False)).dtype.kind in "iuf":
                yield array
            return
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP", "BMP")) as image:
            if image.width * image.height <= _MOST_PIXELS:
                yield np.array(ImageOps.exif_transpose(image).convert("RGB"))
