"""Pictures: metadata dropped, and faces, text and barcodes blacked out."""

import io
import re
import struct
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from trtguard.formats.items import Picture, Unreadable
from trtguard.formats.source import UnreadableError
from trtguard.scrub.blackout import black_out, boxes_to_hide
from trtguard.scrub.scrubber import Original

_PNG_CHUNKS = b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB sBIT pHYs acTL fcTL fdAT".split()
# The segments that say how a JPEG's colours are coded.
_JPEG_SEGMENTS = (b"\xeeAdobe", b"\xe2ICC_PROFILE")
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")
_JFIF = b"\xff\xe0\x00\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_PILLOW_NAMES = {"JPEG 2000": "JPEG2000", "HEIC": "HEIF"}
_QUALITY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WebP": {"lossless": True},
    "AVIF": {"quality": 95},
}


def rewrite(original: Original) -> bytes:
    items = list(original.items())
    frames = [item.pixels.copy() for item in items if isinstance(item, Picture) and item.sample]
    if not frames:
        raise UnreadableError(next(item.reason for item in items if isinstance(item, Unreadable)))
    is_changed = False
    for pixels in frames:
        boxes = boxes_to_hide(pixels, original.scrubber.pictures)
        black_out(pixels, boxes)
        is_changed = is_changed or bool(boxes)
    if not is_changed and original.format in ("JPEG", "PNG"):
        return _without_metadata(original.data, original.format)
    others = (item for item in items if not (isinstance(item, Picture) and item.sample))
    if is_changed or original.scrubber.find(others):
        return _encode(frames, original.format)
    return original.data


def _without_metadata(data: bytes, format_name: str) -> bytes:
    """The same compressed pixels, and of the metadata only which way is up."""
    with Image.open(io.BytesIO(data)) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    kept = exif.tobytes() if orientation in range(2, 9) else b""
    return _bare_jpeg(data, kept) if format_name == "JPEG" else _bare_png(data, kept)


def _bare_jpeg(data: bytes, exif: bytes) -> bytes:
    parts = [data[:2], _JFIF if data[6:11] == b"JFIF\0" else b""]
    if exif:
        parts.append(b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif)
    end, is_scan = 2, False
    while marker := _JPEG_MARKER.search(data, end):
        start, kind = marker.start(), marker[0][1]
        parts.append(data[end:start] if is_scan else b"")
        if kind == 0xD9:  # The end. Phones add videos and depth maps after it.
            break
        end, is_scan = start + 2 + int.from_bytes(data[start + 2 : start + 4]), kind == 0xDA
        if kind < 0xE0 or (bytes([kind]) + data[start + 4 : start + 16]).startswith(_JPEG_SEGMENTS):
            parts.append(data[start:end])
    else:
        parts.append(data[end:])
    return b"".join([*parts, b"\xff\xd9"])


def _bare_png(data: bytes, exif: bytes) -> bytes:
    from PIL.PngImagePlugin import putchunk

    file, start, kind = io.BytesIO(), 8, b""
    file.write(data[:start])
    while start < len(data) and kind != b"IEND":
        end, kind = (
            start + 12 + int.from_bytes(data[start : start + 4]),
            data[start + 4 : start + 8],
        )
        if kind in _PNG_CHUNKS:
            file.write(data[start:end])
        if kind == b"IHDR" and exif:
            putchunk(file, b"eXIf", exif.removeprefix(b"Exif\0\0"))
        start = end
    return file.getvalue()


def _encode(frames: Sequence[NDArray[Any]], format_name: str) -> bytes:
    if frames[0].ndim == 3 and frames[0].dtype != np.uint8:  # Pillow has no deep colour.
        swapped = [frame[..., [2, 1, 0, 3][: frame.shape[2]]] for frame in frames]
        ending = "." + format_name.lower()
        if len(frames) > 1:
            return cv2.imencodemulti(ending, swapped)[1].tobytes()
        return cv2.imencode(ending, swapped[0])[1].tobytes()
    # A JPEG's further frames are previews and depth maps.
    first, *rest = map(Image.fromarray, frames[:1] if format_name == "JPEG" else frames)
    options: dict[str, Any] = {"save_all": True, "append_images": rest} if rest else {}
    file = io.BytesIO()
    first.save(
        file,
        _PILLOW_NAMES.get(format_name, format_name),
        **options,
        **_QUALITY.get(format_name, {}),
    )
    return file.getvalue()
