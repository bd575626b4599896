"""The metadata of a video, a track or a chapter."""

import re
from collections.abc import Iterator, Mapping

from trtguard.formats.dispatch import guarded
from trtguard.formats.items import Item, Tag
from trtguard.formats.pictures.metadata import read_segment
from trtguard.formats.pictures.segments import Segment, SegmentKind
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import read_names
from trtguard.formats.text import decoding

# Phones give a position as ISO 6709 does, such as +48.1372+011.5756+519.000/
_POSITION = re.compile(r"[+-]\d{2,6}(?:\.\d+)?[+-]\d{3,7}(?:\.\d+)?")
_LANGUAGE = re.compile(r"-[a-z]{3}$")
# FFmpeg's own names for what wrote a file. They are no headers that an author chose.
_SOFTWARE = ("encoder", "handler_name", "vendor_id", "major_brand", "compatible_brands")
_PLAIN_NUMBERS = re.compile(r"minor_version|bps|number_of_(?:bytes|frames)|variant_bitrate")


def read_tags(tags: Mapping[str, str], source: Source) -> Iterator[Item]:
    decoded = {decoding.decode_value(raw(key)): raw(value) for key, value in tags.items()}
    yield from read_names(list(decoded), source.at("metadata"))
    for key, data in decoded.items():
        at, value = source.at(f"metadata {key}"), decoding.decode_value(data)
        key = _LANGUAGE.sub("", key)
        if key == "xmp":
            yield from guarded(read_segment(Segment(SegmentKind.XMP, data), source), "XMP", at)
        elif position := _POSITION.match(value):
            yield Tag("gps", "GPSCoordinates", position[0], at)
            yield from read_tag(Tag("document", "place", value[position.end() :], at), source)
        elif not (value.isdigit() and _PLAIN_NUMBERS.fullmatch(key.lower())):
            key = "software" if key.lower() in _SOFTWARE else key
            yield from read_tag(Tag("document", key, value, at), source)


def raw(text: str) -> bytes:
    """The bytes of a key or a value, as they are in the file."""
    return text.encode("utf-8", "surrogateescape")
