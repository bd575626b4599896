"""The parts of a picture file that are not its pixels, and where the file really ends.

Pillow keeps only the last of each kind, drops the kinds it does not know and ignores the end.
"""

import string
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from trtguard.formats.source import MB, UnreadableError
from trtguard.runtime.regexes import re

_LONGEST_TEXT = 64 * MB


class SegmentKind(Enum):
    EXIF = auto()
    XMP = auto()
    PHOTOSHOP = auto()
    PROFILE = auto()
    TEXT = auto()
    PRIVATE = auto()


@dataclass(frozen=True, slots=True)
class Segment:
    """A block of metadata, and the kind of content that it has."""

    kind: SegmentKind
    data: bytes = field(repr=False)
    key: str = field(default="", repr=False)


def split(data: bytes) -> Iterator[Segment | int]:
    """Each segment, and last the offset at which the picture ends."""
    for start, walk in _WALKS:
        if re.match(start, data[:16], re.DOTALL):
            return walk(data)
    return iter([len(data)])


def picture_end(data: bytes) -> int:
    try:
        return next(part for part in split(data) if isinstance(part, int))
    except (EOFError, ValueError, IndexError, struct.error, zlib.error):
        return len(data)


JPEG_END, _JPEG_SCAN, JPEG_APP0, _JPEG_COMMENT = 0xD9, 0xDA, 0xE0, 0xFE
JPEG_PIXELS, JPEG_STRAY = 0, 1  # No markers: a scan's coded data, and bytes outside any segment.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_APPLICATIONS = (
    (b"Exif\0\0", SegmentKind.EXIF),
    (b"http://ns.adobe.com/xap/1.0/\0", SegmentKind.XMP),
    (b"Photoshop 3.0\0", SegmentKind.PHOTOSHOP),
    (b"ICC_PROFILE\0", SegmentKind.PROFILE),
)
_PRINTABLE = string.printable.encode()
_XMP_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"


def jpeg_parts(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker code, start and end of each segment, and of the bytes between segments."""
    position, code = 2, JPEG_STRAY
    while code != JPEG_END and (marker := _MARKER.search(data, position)):
        if marker.start() > position:
            yield JPEG_PIXELS if code == _JPEG_SCAN else JPEG_STRAY, position, marker.start()
        code, position = marker[0][1], marker.end()
        position += 0 if code == JPEG_END else int.from_bytes(data[position : position + 2], "big")
        yield code, marker.start(), position
    if code != JPEG_END:
        yield JPEG_PIXELS, position, len(data)


def _jpeg(data: bytes) -> Iterator[Segment | int]:
    # A segment holds 64 kB, so longer data goes on in the next one of its kind.
    joined: dict[tuple[SegmentKind, str], list[bytes]] = {}
    for code, start, end in jpeg_parts(data):
        body = b"" if code == JPEG_PIXELS else data[start + 4 : end]
        if code == JPEG_STRAY:
            yield Segment(SegmentKind.PRIVATE, data[start:end])
        elif code == _JPEG_COMMENT:
            yield Segment(SegmentKind.TEXT, body, "Comment")
        elif body.startswith(_XMP_EXTENSION):
            joined.setdefault((SegmentKind.XMP, ""), []).append(body[len(_XMP_EXTENSION) + 40 :])
        elif code >= JPEG_APP0:
            known = (pair for pair in _APPLICATIONS if body.startswith(pair[0]))
            prefix, kind = next(known, (b"", SegmentKind.PRIVATE))
            if kind in (SegmentKind.EXIF, SegmentKind.XMP):
                yield Segment(kind, body[len(prefix) :])
            else:
                joined.setdefault((kind, f"APP{code - JPEG_APP0}"), []).append(body[len(prefix) :])
    for (kind, key), bodies in joined.items():
        yield Segment(kind, b"".join(bodies), key)
    # With no end marker, the picture ends where any text after it starts.
    yield end if code == JPEG_END else len(data.rstrip(_PRINTABLE))


_PNG_PIXELS = (b"IHDR", b"IDAT", b"PLTE", b"tRNS", b"fdAT", b"fcTL", b"acTL", b"hIST", b"cHRM")
_RAW_PROFILES = dict.fromkeys(("exif", "app1"), SegmentKind.EXIF)
_RAW_PROFILES |= {"xmp": SegmentKind.XMP, "icc": SegmentKind.PROFILE}


def png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The type, start and end of each chunk up to IEND, with its length and checksum."""
    end, kind = 8, b""
    while kind != b"IEND" and end + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, end)
        start, end = end, end + 12 + size
        yield kind, start, end


def _png(data: bytes) -> Iterator[Segment | int]:
    end = 8
    for kind, start, end in png_chunks(data):
        if kind in _PNG_PIXELS:
            continue
        body = data[start + 8 : end - 4]
        if kind in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
            yield from _png_text(kind, body)
        else:
            yield Segment(SegmentKind.EXIF if kind == b"eXIf" else SegmentKind.PRIVATE, body)
    yield end


def _png_text(kind: bytes, body: bytes) -> Iterator[Segment]:
    name, _, text = body.partition(b"\0")
    key, packed = name.decode("latin-1"), kind in (b"zTXt", b"iCCP")
    if kind == b"iTXt":
        packed = text[0] == 1
        _, translated, text = text[2:].split(b"\0", 2)
        yield Segment(SegmentKind.PRIVATE, translated)
    elif packed:
        text = text[1:]
    if packed:
        text = zlib.decompressobj().decompress(text, _LONGEST_TEXT)
        if len(text) == _LONGEST_TEXT:
            raise UnreadableError("a text chunk in it is too large. Save it without metadata.")
    if key.startswith("Raw profile type "):  # ImageMagick's hex, after a name and a length.
        text = bytes.fromhex(text.split(None, 2)[2].decode())
        yield Segment(_RAW_PROFILES.get(key.split()[-1].lower(), SegmentKind.PHOTOSHOP), text)
    elif kind == b"iCCP":
        yield Segment(SegmentKind.PROFILE, name + b"\0" + text)
    else:
        is_xmp = key == "XML:com.adobe.xmp"
        yield Segment(SegmentKind.XMP if is_xmp else SegmentKind.TEXT, text, key)


def _webp(data: bytes) -> Iterator[Segment | int]:
    kinds = {b"EXIF": SegmentKind.EXIF, b"XMP ": SegmentKind.XMP, b"ICCP": SegmentKind.PROFILE}
    position, end = 12, 8 + int.from_bytes(data[4:8], "little")
    while position + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, position)
        if not kind.startswith((b"VP8", b"ALPH", b"ANMF", b"ANIM")):
            body = data[position + 8 : position + 8 + size]
            yield Segment(kinds.get(kind, SegmentKind.PRIVATE), body)
        position += 8 + size + size % 2
    yield position


def _gif(data: bytes) -> Iterator[Segment | int]:
    def palette(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    position = 13 + palette(data[10])
    while position < len(data) and (introducer := data[position]) in b"!,":
        label = data[position + 1] if introducer == 0x21 else 0
        start = position = position + (2 if label else 11 + palette(data[position + 9]))
        blocks = []
        while size := data[position]:
            blocks.append(data[position + 1 : position + 1 + size] if label else b"")
            position += 1 + size
        if label == 0xFE:
            yield Segment(SegmentKind.TEXT, b"".join(blocks), "Comment")
        elif blocks and blocks[0] == b"XMP DataXMP":  # It is written without the blocks' lengths.
            packet = data[start + 12 : position].rpartition(b"\x01\xff\xfe")[0]
            yield Segment(SegmentKind.XMP, packet)
        elif label and label != 0xF9:
            yield Segment(SegmentKind.PRIVATE, b"".join(blocks))
        position += 1
    yield position + (data[position : position + 1] == b";")


def _bmp(data: bytes) -> Iterator[Segment | int]:
    offset, header, width, height, _, bits, packing, size = struct.unpack_from(
        "<IIiiHHII", data, 10
    )
    if header == 12:
        (width, height, _, bits), packing = struct.unpack_from("<4H", data, 18), 0
    palette = 4 << bits if bits <= 8 else 16
    yield Segment(SegmentKind.PRIVATE, data[14 + header + palette : offset])
    end = offset + (size if packing in (1, 2) else (width * bits + 31) // 32 * 4 * abs(height))
    if data[end + 36 : end + 40] == b"acsp":
        profile = int.from_bytes(data[end : end + 4], "big")
        yield Segment(SegmentKind.PROFILE, data[end : end + profile])
        end += profile
    yield end


def _netpbm(data: bytes) -> Iterator[Segment | int]:
    number = rb"(?:\s|#[^\n]*+\n)++(\d++)"
    header = re.match(rb"P." + number * (2 if data[1:2] == b"4" else 3) + rb"\s", data)
    if not header:
        raise ValueError("not a Netpbm header")
    width, height, *depth = map(int, header.groups())
    plain = data[1:2] in b"23"
    for comment in re.findall(rb"#([^\n]*)", data if plain else header[0]):
        yield Segment(SegmentKind.TEXT, comment, "Comment")
    count = width * height * (3 if data[1:2] in b"36" else 1)
    if plain:
        pixels = re.compile(rb"(?:(?:\s|#[^\n]*+)*+\d++){0,%d}+" % min(count, 1 << 30))
        found = pixels.match(data, header.end())
        yield found.end() if found else header.end()
    else:
        size = count * (1 + (depth[0] > 255)) if depth else (width + 7) // 8 * height
        yield header.end() + size


def _boxes(data: bytes) -> Iterator[Segment | int]:
    """HEIC, AVIF and JPEG 2000. Their decoders hand over the EXIF and XMP among the pixels."""
    position = 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        size = int.from_bytes(data[position + 8 : position + 16], "big") if size == 1 else size
        size = size or len(data) - position
        if not 8 <= size <= len(data) - position:
            break
        if kind not in (b"mdat", b"jp2c"):
            described = kind in (b"ftyp", b"meta", b"moov", b"jp2h")
            body = data[position + 8 : position + size]
            yield Segment(SegmentKind.PROFILE if described else SegmentKind.PRIVATE, body)
        position += size
    yield position


def _codestream(data: bytes) -> Iterator[Segment | int]:
    yield data.find(b"\xff\xd9", max(0, data.find(b"\xff\x93"))) + 2


_WALKS = (
    (rb"\xff\xd8", _jpeg),
    (rb"\x89PNG", _png),
    (rb"RIFF", _webp),
    (rb"GIF8", _gif),
    (rb"BM", _bmp),
    (rb"P[2-6]", _netpbm),
    (rb"\xff\x4f", _codestream),
    (rb"....(?:ftyp|jP  )", _boxes),
)
