"""Pictures: metadata dropped, and faces, text and barcodes blacked out."""

import io
import struct
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.PngImagePlugin import putchunk

from trtguard.formats import registry
from trtguard.formats.items import Picture, Unreadable
from trtguard.formats.pictures.segments import (
    JPEG_APP0,
    JPEG_END,
    JPEG_STRAY,
    jpeg_parts,
    png_chunks,
)
from trtguard.formats.source import UnreadableError
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.blackout import black_out, boxes_to_hide

_PNG_CHUNKS = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB sBIT pHYs acTL fcTL fdAT".split()
# The segments that say how a JPEG's colours are coded.
_JPEG_SEGMENTS = (b"\xeeAdobe", b"\xe2ICC_PROFILE")
_JFIF = b"\xff\xe0\x00\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_QUALITY: dict[registry.Format, dict[str, Any]] = {
    registry.JPEG: {"quality": 95},
    registry.WEBP: {"lossless": True},
    registry.AVIF: {"quality": 95},
}


def rewrite(original: Original) -> bytes:
    items = list(original.items())
    frames = [item.pixels.copy() for item in items if isinstance(item, Picture) and item.sample]
    if not frames:
        if damage := next((item for item in items if isinstance(item, Unreadable)), None):
            raise UnreadableError(damage.reason)
        # A TIFF of many bands, or of floats in colour, is read as an array.
        if original.tools.detectors.find(items):
            raise UnreadableError("scrub cannot write its type of pixel. Save it as a .npy array.")
        return original.data
    is_changed = False
    for pixels in frames:
        boxes = boxes_to_hide(pixels, original.tools.detectors.pictures)
        black_out(pixels, boxes)
        is_changed = is_changed or bool(boxes)
    if not is_changed and original.format in (registry.JPEG, registry.PNG):
        return _without_metadata(original.data, original.format)
    others = (item for item in items if not (isinstance(item, Picture) and item.sample))
    if is_changed or original.tools.detectors.find(others):
        return _encode(frames, original.format)
    return original.data


def _without_metadata(data: bytes, known: registry.Format) -> bytes:
    """The file with its compressed pixels untouched, and no metadata but the orientation."""
    with Image.open(io.BytesIO(data)) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    kept = exif.tobytes() if orientation in range(2, 9) else b""
    return _bare_jpeg(data, kept) if known is registry.JPEG else _bare_png(data, kept)


def _bare_jpeg(data: bytes, exif: bytes) -> bytes:
    parts = [data[:2], _JFIF if data[6:11] == b"JFIF\0" else b""]
    if exif:
        parts.append(b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif)
    for code, start, end in jpeg_parts(data):
        is_colour_coding = (bytes([code]) + data[start + 4 : start + 16]).startswith(_JPEG_SEGMENTS)
        if is_colour_coding or (code < JPEG_APP0 and code not in (JPEG_STRAY, JPEG_END)):
            parts.append(data[start:end])
    return b"".join([*parts, b"\xff\xd9"])


def _bare_png(data: bytes, exif: bytes) -> bytes:
    file = io.BytesIO()
    file.write(data[:8])
    for kind, start, end in png_chunks(data):
        if kind in _PNG_CHUNKS:
            file.write(data[start:end])
        if kind == b"IHDR" and exif:
            putchunk(file, b"eXIf", exif.removeprefix(b"Exif\0\0"))
    return file.getvalue()


def _encode(frames: Sequence[NDArray[Any]], known: registry.Format) -> bytes:
    if frames[0].ndim == 3 and frames[0].dtype != np.uint8:  # Pillow has no deep colour.
        swapped = [frame[..., [2, 1, 0, 3][: frame.shape[2]]] for frame in frames]
        ending = "." + known.pillow.lower()
        if len(frames) > 1:
            return cv2.imencodemulti(ending, swapped)[1].tobytes()
        return cv2.imencode(ending, swapped[0])[1].tobytes()
    # A JPEG's further frames are previews and depth maps.
    first, *rest = map(Image.fromarray, frames[:1] if known is registry.JPEG else frames)
    options: dict[str, Any] = {"save_all": True, "append_images": rest} if rest else {}
    file = io.BytesIO()
    first.save(file, known.pillow, **options, **_QUALITY.get(known, {}))
    return file.getvalue()
