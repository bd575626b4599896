"""Bytes that a format does not describe: what follows its end, and its makers' private fields."""

import codecs
from collections.abc import Generator, Iterator, Sequence

from trtguard.formats.dispatch import not_samples, read_source
from trtguard.formats.items import Item, Location, Unreadable
from trtguard.formats.pictures.segments import picture_end
from trtguard.formats.registry import by_signature
from trtguard.formats.source import Source
from trtguard.formats.text import checks, decoding
from trtguard.formats.text.prose import Cutter
from trtguard.runtime.regexes import re

_PADDING = b"\0\xff \t\r\n"
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
_RUN = re.compile(
    rb"((?:[ -~]\0){6,}+)|(?:[ -~]|[\xc3-\xc5][\x80-\xbf]|[\xe3-\xef][\x80-\xbf]{2}){6,}+"
)
# Random bytes are printable now and then, but seldom spell a word or a number.
_WORDLIKE = re.compile(r"[a-z]{4}|[A-Z]{4}|[A-Z][a-z]{2}|\d{3}|\w@\w+\.\w|[\u4e00-\u9fff]{2}")
_PICTURE = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xef]\0|\xff\xd8\xff\xe1..Exif|\x89PNG\r\n", re.S)
_TOO_SMALL_FOR_A_PICTURE = 1024
_LARGEST_PRIVATE_FIELD = 256 << 10


def read_stray_bytes(data: bytes, source: Source, where: str) -> Iterator[Item]:
    """Read bytes that the format has no place for. Over 1 kB of unknown data is not scanned."""
    return _read(data, source, source.at(where), _TOO_SMALL_FOR_A_PICTURE)


def read_private(
    data: bytes, source: Source, where: str, *, without: Sequence[bytes] = ()
) -> Iterator[Item]:
    """Read a maker's private field, where binary data is usual. `without` was read already."""
    return _read(data, source, source.at(where), _LARGEST_PRIVATE_FIELD, without)


def read_trailer(source: Source) -> Iterator[Item]:
    """Read whatever is left in the stream after the format's end."""
    return read_stray_bytes(source.rest(), source, "after the end")


def _read(
    data: bytes, source: Source, at: Location, tolerated: int, without: Sequence[bytes] = ()
) -> Iterator[Item]:
    if not data.strip(_PADDING):
        return
    for file in () if without else (data, data.lstrip(b"\0\r\n")):
        known = by_signature(file[:4096])
        if known and (known.reader or len(file) > _TOO_SMALL_FOR_A_PICTURE):
            yield from not_samples(read_source(source.embedded(file, at), known))
            return
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and len(data) <= tolerated:
        yield from not_samples(Cutter(at).cut(decoding.decode_head(data, None) or ""))
    for value in sorted(without, key=len, reverse=True):
        # A short value could also stand, by chance, in the middle of a thumbnail.
        data = data.replace(value, b"\0", 1) if len(value) >= 6 else data
    data = yield from _read_previews(data, source, at)
    core = data.strip(_PADDING)
    if len(core) >= 6 and checks.is_plain_text(core):
        yield from not_samples(read_source(source.embedded(core, at)))
        return
    # Short text in another encoding, or else the words among the binary data.
    short = 6 <= len(core) <= _TOO_SMALL_FOR_A_PICTURE and not _CONTROL.search(core)
    text = decoding.decode_values([core])[0] if short else None
    yield from not_samples(Cutter(at).cut(text or strings_in_binary(data)))
    if len(core) - core.count(0) > tolerated:
        yield Unreadable("it holds extra bytes of no known format. Save it again without them.", at)


def _read_previews(data: bytes, source: Source, at: Location) -> Generator[Item, None, bytes]:
    """Yield the pictures in the middle of a record, and return the rest of it."""
    rest, position = [], 0
    while picture := _PICTURE.search(data, position):
        rest.append(data[position : picture.start()])
        tail = data[picture.start() :]
        source.budget.spend(len(tail))
        end = picture_end(tail)
        yield from not_samples(read_source(source.embedded(tail[:end], at)))
        position = picture.start() + end
    return b"\0".join([*rest, data[position:]])


def strings_in_binary(data: bytes) -> str:
    """The runs of UTF-8 and UTF-16 text in binary data, one to a line."""
    runs = (
        run[0].decode("utf-16-le" if run[1] else "utf-8", "replace") for run in _RUN.finditer(data)
    )
    return "\n".join(run for run in runs if _WORDLIKE.search(run))
