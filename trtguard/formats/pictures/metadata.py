"""EXIF, XMP, IPTC and the other metadata of pictures, as tags."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any
from xml.parsers import expat

from PIL import ExifTags, Image

from trtguard.core.decoding import WIDE, detect_encoding
from trtguard.core.faults import raise_if_machine_fault
from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item, Tag, TextKind
from trtguard.formats.pictures.segments import Segment, SegmentKind
from trtguard.formats.pictures.tags import read_tag
from trtguard.formats.source import Source
from trtguard.formats.text import checks, decoding
from trtguard.formats.text.opaque_bytes import read_private, strings_in_binary
from trtguard.formats.text.prose import Cutter

_BLOCKS = {
    700: SegmentKind.XMP,
    33723: SegmentKind.PHOTOSHOP,
    34377: SegmentKind.PHOTOSHOP,
    34675: SegmentKind.PROFILE,
}
_COMMENTS = (0x9286, 0x1B, 0x1C)  # UserComment and two GPS fields, which start with an encoding.
_WINDOWS = range(0x9C9B, 0x9CA0)
_IPTC_RESOURCE = 0x0404
_IPTC = {
    5: "ObjectName",
    25: "Keywords",
    40: "SpecialInstructions",
    65: "OriginatingProgram",
    80: "By-line",
    85: "By-lineTitle",
    90: "City",
    92: "Sub-location",
    105: "Headline",
    110: "Credit",
    115: "Source",
    116: "CopyrightNotice",
    118: "Contact",
    120: "Caption-Abstract",
    122: "Writer-Editor",
}


def read_segment(segment: Segment, source: Source) -> Iterator[Item]:
    """The tags, text and embedded files in one block of metadata."""
    data = segment.data
    source.budget.spend(len(data))
    if segment.kind is SegmentKind.EXIF:
        yield from _read_exif_block(data.removeprefix(b"Exif\0\0"), source)
    elif segment.kind is SegmentKind.XMP:
        yield from _read_xmp(data, source)
    elif segment.kind is SegmentKind.PHOTOSHOP:
        yield from _read_photoshop(data, source)
    elif segment.kind is SegmentKind.PROFILE:
        # A colour profile credits its makers, who are not the people in the data.
        cutter = Cutter(source.at("colour profile"), kind=TextKind.VOCABULARY)
        yield from not_samples(cutter.cut(strings_in_binary(data)))
    elif segment.kind is SegmentKind.TEXT and not checks.is_binary(data):
        at = source.at(f"text chunk {segment.key}")
        yield from not_samples(Cutter(source.at("text chunk"), kind=TextKind.NAME).cut(segment.key))
        yield from read_tag(Tag("png", segment.key, decoding.decode_value(data), at), source)
    else:
        yield from read_private(data, source, "private metadata")


def read_exif(exif: Image.Exif, source: Source, seen: list[bytes]) -> Iterator[Item]:
    """Every tag in every directory. The bytes of the values are added to `seen`."""
    yield from _read_directory(dict(exif), "exif", source, seen)
    for pointer in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.IFD1):
        scheme = "gps" if pointer == ExifTags.IFD.GPSInfo else "exif"
        yield from _read_directory(exif.get_ifd(pointer), scheme, source, seen)


def _read_exif_block(data: bytes, source: Source) -> Iterator[Item]:
    exif, seen = Image.Exif(), list[bytes]()
    # Editors often break EXIF. The words and the thumbnail in it are still read below.
    try:
        exif.load(data)
        yield from read_exif(exif, source, seen)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error) as error:
        raise_if_machine_fault(error)
    yield from read_private(data[8:], source, "EXIF", without=seen)


def _read_directory(
    tags: Mapping[int, Any], scheme: str, source: Source, seen: list[bytes]
) -> Iterator[Item]:
    for code, value in tags.items():
        key = (ExifTags.GPSTAGS if scheme == "gps" else ExifTags.TAGS).get(code, f"0x{code:04X}")
        if isinstance(value, tuple) and value and isinstance(value[0], bytes | str):
            value = value[0] if len(value) == 1 else " ".join(map(str, value))
        if code in _WINDOWS and isinstance(value, tuple):
            value = bytes(byte & 0xFF for byte in value)
        if isinstance(value, str):  # Pillow reads every encoding as Latin-1.
            value = value.encode("latin-1", "replace")
        if not isinstance(value, bytes):
            numbers = value if isinstance(value, tuple) else (value,)
            text = " ".join(map(str, numbers)) if scheme == "gps" else ""
        elif code in _BLOCKS:
            seen.append(value)
            yield from read_segment(Segment(_BLOCKS[code], value), source)
            continue
        elif text := _exif_text(code, value):
            seen.append(value)
        if text:
            at = source.at(f"EXIF {key}")
            yield from read_tag(Tag(scheme, key, text, at, code), source)


def _exif_text(code: int, value: bytes) -> str:
    if code in _WINDOWS:
        return value.decode("utf-16-le", "ignore")
    if code in _COMMENTS and value.startswith(b"UNICODE\0"):
        # Writers disagree on the byte order. Where the bytes do not show it, both are scanned.
        found = detect_encoding(value[8:])
        orders = [found] if found in WIDE else ["utf-16-le", "utf-16-be"]
        return "\n".join(value[8:].decode(order, "ignore") for order in orders)
    if code in _COMMENTS and value.startswith((b"ASCII\0\0\0", b"JIS\0", bytes(8))):
        value = value[8:]
    value = value.strip(b"\0")
    return "" if re.search(rb"[\x01-\x08\x0e-\x1f]", value) else decoding.decode_value(value)


def _read_xmp(data: bytes, source: Source) -> Iterator[Item]:
    path: list[str] = []
    values: list[tuple[str, str]] = []

    def key(*last: str) -> str:
        names = (*path[-8:], *last)
        return "/".join(n for n in names if not n.startswith(("rdf:", "x:xmpmeta", "x:xapmeta")))

    def start(name: str, attributes: dict[str, str]) -> None:
        path.append(name)
        values.extend(
            (key(name), text)
            for name, text in attributes.items()
            if not name.startswith(("xmlns", "xml:"))
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda name: path.pop()
    parser.CharacterDataHandler = lambda text: values.append((key(), text))
    parser.CommentHandler = lambda text: values.append(("comment", text))
    try:
        parser.Parse(data.strip(b"\0 \r\n"), True)
    except (expat.ExpatError, LookupError, ValueError):
        yield from read_private(data, source, "XMP")
    for name, value in values:
        yield from read_tag(Tag("xmp", name, value, source.at(f"XMP {name}")), source)


def _read_photoshop(data: bytes, source: Source) -> Iterator[Item]:
    position = 0
    while data.startswith(b"8BIM", position) and position + 12 <= len(data):
        resource, name_size = struct.unpack_from(">HB", data, position + 4)
        start = position + 6 + (name_size + 2) // 2 * 2 + 4
        size = int.from_bytes(data[start - 4 : start], "big")
        if resource == _IPTC_RESOURCE:
            yield from _read_iptc(data[start : start + size], source)
        else:
            yield from read_private(data[position + 7 : start + size], source, "Photoshop data")
        position = start + size + size % 2
    yield from _read_iptc(data[position:], source)


def _read_iptc(data: bytes, source: Source) -> Iterator[Item]:
    position = 0
    while data.startswith(b"\x1c", position) and position + 5 <= len(data):
        record, number, size = struct.unpack_from(">BBH", data, position + 1)
        if size & 0x8000:  # A long value, such as a preview.
            break
        value, position = data[position + 5 : position + 5 + size], position + 5 + size
        key = (record == 2 and _IPTC.get(number)) or f"{record}:{number}"
        if checks.is_binary(value):
            yield from read_private(value, source, "IPTC")
        elif size > 3 or key in _IPTC.values():
            text, at = decoding.decode_value(value), source.at(f"IPTC {key}")
            yield from read_tag(Tag("iptc", key, text, at, record << 8 | number), source)
    yield from read_private(data[position:], source, "IPTC")
