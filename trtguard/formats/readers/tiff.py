"""TIFF: every page with its tags and thumbnails, and the bytes between the pixels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from PIL import ExifTags, UnidentifiedImageError

from trtguard.formats.arrays import read_array
from trtguard.formats.items import Item, Picture, Tag, Tensor
from trtguard.formats.pictures.metadata import read_exif
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.readers.picture import frame_of, open_picture, pixels_of
from trtguard.formats.source import FRAME_COST, Source, UnreadableError
from trtguard.formats.text.opaque_bytes import read_private

_STRIPS = ((273, 279), (324, 325))  # The tags for the offsets and sizes of strips and tiles.


@dataclass
class _Covered:
    """The pixel strips and tag values that have been read, to tell the other bytes by."""

    strips: list[tuple[int, int]] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list, repr=False)


def read(source: Source) -> Iterator[Item]:
    covered = _Covered()
    try:
        yield from _read_pictures(source, covered)
    except UnidentifiedImageError:
        yield from _read_arrays(source, covered)
    yield from _read_between(source, covered)


def _read_pictures(source: Source, covered: _Covered) -> Iterator[Item]:
    image: Any
    with open_picture(source.stream, source) as image:
        for index in range(image.n_frames):
            image.seek(index)
            place = source.within(f"frame {index + 1}") if index else source
            yield from read_exif(image.getexif(), place, covered.values)
            covered.strips += _strips(image.tag_v2)
            has_children = ExifTags.Base.SubIFDs in image.tag_v2
            yield frame_of(image, index, source)
            for child in image.get_child_images() if has_children else ():
                source.require_pixels(child.width * child.height)
                covered.strips += _strips(getattr(child, "tag_v2", {}))
                yield Picture(pixels_of(child), place.at("thumbnail"), sample=False)


def _read_arrays(source: Source, covered: _Covered) -> Iterator[Item]:
    """The pages that Pillow has no mode for, such as those of many bands or of floats in colour."""
    import tifffile

    logging.getLogger("tifffile").disabled = True  # It quotes invalid values.
    source.stream.seek(0)
    with tifffile.TiffFile(source.stream, name="picture") as file:
        if not file.pages:
            raise EOFError
        page: Any
        for number, page in enumerate(file.pages, 1):
            place = source.within(f"frame {number}") if number > 1 else source
            yield from _read_tags(page, place, covered)
            source.require_pixels(page.imagewidth * page.imagelength)
            source.require_memory(page.nbytes)
            source.budget.spend(max(page.nbytes, FRAME_COST))
            if page.compression not in tifffile.TIFF.DECOMPRESSORS:
                raise UnreadableError("its compression is not supported. Save it with deflate.")
            covered.strips += zip(page.dataoffsets, page.databytecounts, strict=True)
            yield from read_array(Tensor(page.asarray(maxworkers=1), place.at()), source)


def _read_tags(page: Any, source: Source, covered: _Covered) -> Iterator[Item]:
    for tag in page.tags:
        scheme = "gps" if tag.code == ExifTags.IFD.GPSInfo else "exif"
        values = tag.value if isinstance(tag.value, dict) else {tag.name: tag.value}
        for key, value in values.items():
            if isinstance(value, str) or scheme == "gps":
                covered.values.append(str(value).encode())
                yield from read_tag(Tag(scheme, key, str(value), source.at(f"EXIF {key}")), source)


def _read_between(source: Source, covered: _Covered) -> Iterator[Item]:
    between = [source.take_at(*gap) for gap in source.gaps([(0, 8), *covered.strips])]
    # Each page's directory lies there too, so a long stack is taken a few pages at a time.
    for start in range(0, len(between), 64):
        data = b"\0".join(between[start : start + 64])
        repeated = [value for value in set(covered.values) for _ in range(data.count(value))]
        yield from read_private(data, source, "between the pixels", without=repeated or [b""])


def _strips(tags: Any) -> list[tuple[int, int]]:
    pairs = (zip(tags.get(a, ()), tags.get(b, ()), strict=False) for a, b in _STRIPS)
    return [strip for pair in pairs for strip in pair]
