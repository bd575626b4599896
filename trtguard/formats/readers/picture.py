"""Picture files: every frame, their metadata and thumbnails, and what follows their end."""

import io
import struct
from collections.abc import Generator, Iterator
from itertools import count
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from trtguard.core.errors import missing_extra
from trtguard.core.faults import raise_if_machine_fault, require_spare_memory
from trtguard.formats import registry
from trtguard.formats.dispatch import guarded, not_samples
from trtguard.formats.items import Item, Picture
from trtguard.formats.pictures import segments
from trtguard.formats.pictures.metadata import read_segment
from trtguard.formats.pictures.segments import Segment, SegmentKind
from trtguard.formats.source import FRAME_COST, Source, UnreadableError, over_limit
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes

_BOXED = {"exif": SegmentKind.EXIF, "xmp": SegmentKind.XMP, "comment": SegmentKind.TEXT}
# EXIF's orientations, as a mirroring and then quarter turns anticlockwise.
_UPRIGHT = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


def read(source: Source) -> Iterator[Item]:
    data = source.rest()
    data = yield from _read_picture(data, source)
    # An MPO file is whole JPEG files, one after another.
    for frame in count(2):
        if source.format is not registry.JPEG or not data.lstrip(b"\0").startswith(b"\xff\xd8\xff"):
            break
        source.budget.spend(max(len(data), FRAME_COST))
        extra = _read_picture(data.lstrip(b"\0"), source.within(f"frame {frame}"), sample=False)
        data = yield from extra
    yield from read_stray_bytes(data, source, "after the end")


def _read_picture(
    data: bytes, source: Source, *, sample: bool = True
) -> Generator[Item, None, bytes]:
    """Yield one picture's items, and return the bytes that follow it."""
    frames = guarded(_read_pixels(data, source), f"{source.format.name} file", source.at())
    yield from frames if sample else not_samples(frames)
    for part in segments.split(data):
        if isinstance(part, int):
            return data[part:]
        yield from guarded(read_segment(part, source), "metadata", source.at())
    return b""


def _read_pixels(data: bytes, source: Source) -> Iterator[Item]:
    with open_picture(io.BytesIO(data), source) as image:
        for index in range(1 if source.format is registry.JPEG else getattr(image, "n_frames", 1)):
            image.seek(index)
            if source.format in (registry.HEIC, registry.AVIF, registry.JPEG_2000):
                yield from _read_boxed(image, source)
            yield frame_of(image, index, source)
    if source.format is registry.HEIC:
        yield from _read_heic_companions(data, source)


def _read_boxed(image: Image.Image, source: Source) -> Iterator[Item]:
    for key, kind in _BOXED.items():
        if value := image.info.get(key):
            yield from read_segment(Segment(kind, value, "Comment"), source)


def _read_heic_companions(data: bytes, source: Source) -> Iterator[Item]:
    """The thumbnails, depth maps and mattes that phones store beside a picture."""
    from pillow_heif import open_heif

    image: Any
    for image in open_heif(data):
        info = image.info
        mattes = [number for numbers in info.get("aux", {}).values() for number in numbers]
        for where, companions in (
            ("thumbnail", map(image.get_thumbnail, range(len(info.get("thumbnails", ()))))),
            ("depth map", info.get("depth_images", ())),
            ("auxiliary picture", map(image.get_aux_image, mattes)),
        ):
            for companion in companions:
                source.require_pixels(companion.size[0] * companion.size[1])
                yield Picture(pixels_of(companion.to_pillow()), source.at(where), sample=False)
        for block in info.get("metadata", ()):
            yield from read_private(block["data"], source, "private metadata")


def open_picture(stream: IO[bytes], source: Source) -> ImageFile.ImageFile:
    if source.format is registry.HEIC:
        try:
            from pillow_heif import register_heif_opener
        except ModuleNotFoundError:
            raise UnreadableError(str(missing_extra("HEIC", "heic"))) from None
        register_heif_opener()
    if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit must not come before the configured one.
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, source.options.limits.pixels // 2 + 1)
    try:
        return Image.open(stream, formats=[source.format.pillow])
    except Image.DecompressionBombError:
        raise over_limit("the picture has too many pixels", "pixels") from None
    except OSError:
        if source.format is registry.WEBP:  # It takes its buffers before it tells its size.
            require_spare_memory(source.options.limits.pixels // 2)
        raise


def frame_of(image: Image.Image, index: int, source: Source) -> Picture:
    source.require_pixels(image.width * image.height)
    if index:
        source.budget.spend(max(image.width * image.height, FRAME_COST))
    pixels = pixels_of(image)
    # Pillow turns TIFF and HEIC itself, and then drops the tag.
    mirrored, turns = _UPRIGHT.get(_orientation(image), (False, 0))
    pixels = np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))
    several = getattr(image, "n_frames", 1) > 1 and image.format != "MPO"
    return Picture(pixels, source.at(f"frame {index + 1}" if several else ""))


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error) as error:
        raise_if_machine_fault(error)
        return None


def pixels_of(image: Image.Image) -> NDArray[Any]:
    try:
        image.load()
    except Exception:
        require_spare_memory(image.width * image.height)
        raise
    if image.mode.startswith("I") or image.mode in ("L", "F", "RGB", "RGBA"):
        pixels = np.asarray(image)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if image.mode == "LAB":
        return np.asarray(image.getchannel(0))
    if image.mode == "1":
        return np.asarray(image.convert("L"))
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
