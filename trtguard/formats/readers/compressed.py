"""gzip, zlib, bzip2, xz and Zstandard: one file, compressed as one or more streams."""

import bz2
import io
import lzma
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, cast

from trtguard.formats import registry
from trtguard.formats.dispatch import explain, read_source
from trtguard.formats.items import Item, Text, TextKind, Unreadable
from trtguard.formats.source import MB, Source, UnpackBudget
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_trailer

_EXTRA, _NAME, _COMMENT = 4, 8, 16
_ERRORS = (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError)
_LONGEST_HEADER = 1 << 17


def _zstandard(source: Source) -> Any:
    from trtguard.formats.zstd_frames import FrameDecompressor

    return FrameDecompressor(source)


# How a stream of each format starts, and the decompressor of one stream.
_CODECS: dict[registry.Format, tuple[bytes, Callable[[Source], Any]]] = {
    registry.GZIP: (b"\x1f\x8b", lambda _: zlib.decompressobj(zlib.MAX_WBITS | 16)),
    registry.ZLIB: (b"\x78", lambda _: zlib.decompressobj()),
    registry.BZIP2: (b"BZh", lambda _: bz2.BZ2Decompressor()),
    registry.XZ: (b"\xfd7z", lambda _: lzma.LZMADecompressor(memlimit=1024 * MB)),
    registry.ZSTANDARD: (b"\x28\xb5\x2f\xfd", _zstandard),
}


def read(source: Source, inner: Callable[[Source], Iterator[Item]] = read_source) -> Iterator[Item]:
    # A first pass that keeps nothing refuses a bomb before any detector spends time on it.
    size, failure = yield from _measure(source)
    end = source.stream.tell()
    if size or not failure:
        stream = cast(BinaryIO, io.BufferedReader(_Unpacked(source, size), 1 << 16))
        unpacked = source.inner(stream, size, source.origin, inner_name(source.name))
        yield from inner(replace(unpacked, rewinds=True))
    if failure:
        yield Unreadable(explain(failure, "compressed file"), source.at())
    elif end < source.size:
        source.stream.seek(end)
        yield from read_trailer(source)


def inner_name(name: str) -> str:
    """The name of the file before it was compressed."""
    return re.sub(r"(?i)\.(gz|bz2|xz|zstd?|zlib|zz)$", "", name)


def unpack(source: Source) -> Iterator[bytes]:
    """The content of every stream, a piece at a time."""
    return (part for part in _parts(source) if isinstance(part, bytes))


def _measure(source: Source) -> Generator[Item, None, tuple[int, Exception | None]]:
    """Yield what the headers hold. Return the unpacked size, and any damage."""
    size = 0
    try:
        for part in _parts(source):
            if isinstance(part, bytes):
                size += len(part)
            else:
                yield from part
    except _ERRORS as error:
        if isinstance(error, OSError) and error.errno:  # bz2 reports damage with no number.
            raise
        return size, error
    return size, None


def _parts(source: Source) -> Iterator[bytes | Iterator[Item]]:
    """Pieces of content and, between them, the items in headers. It stops after the last stream."""
    mark, decompressor = _CODECS[source.format]
    source.stream.seek(0)
    while True:
        start, head = source.stream.tell(), source.stream.read(8)
        if source.format is registry.ZSTANDARD and re.match(registry.SKIPPABLE_FRAME, head):
            skipped = source.take(int.from_bytes(head[4:], "little"))
            yield read_private(skipped, source, "skippable frame")
            continue
        if source.format is registry.GZIP and head.startswith(mark):
            yield _read_header(head + source.stream.read(_LONGEST_HEADER), source)
        source.stream.seek(start)
        if not head.startswith(mark):
            return
        yield from source.unpack(decompressor(source))


def _read_header(data: bytes, source: Source) -> Iterator[Item]:
    flags, position = data[3], 10
    if flags & _EXTRA:
        position = 12 + int.from_bytes(data[10:12], "little")
        yield from read_private(data[12:position], source, "gzip header")
    for flag, kind in ((_NAME, TextKind.NAME), (_COMMENT, TextKind.PROSE)):
        if flags & flag:
            end = data.index(b"\0", position)
            text = decoding.decode_value(data[position:end])
            yield Text(text, source.at("gzip header"), kind=kind, sample=False)
            position = end + 1


class _Unpacked(io.RawIOBase):
    """The first `size` bytes of the content, so that damage past them raises nothing."""

    def __init__(self, source: Source, size: int) -> None:
        self._source, self._size, self._position = source, size, 0
        self._rewind()

    def _rewind(self) -> None:
        # The first pass has charged these bytes to the file's budget.
        self._pieces = unpack(replace(self._source, budget=UnpackBudget(self._size)))
        self._piece, self._piece_start = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = min((0, self._position, self._size)[whence] + offset, self._size)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position == self._size:
            return 0
        if self._position < self._piece_start:
            self._rewind()
        while self._position >= self._piece_start + len(self._piece):
            self._piece_start += len(self._piece)
            self._piece = memoryview(next(self._pieces))
        data = self._piece[self._position - self._piece_start :][: len(buffer)]
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)
