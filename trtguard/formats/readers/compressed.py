"""gzip, bzip2 and xz: one file, compressed."""

import bz2
import gzip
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
from trtguard.formats.source import MB, Source
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_trailer

_EXTRA, _NAME, _COMMENT = 4, 8, 16
_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)
# How a stream of each format starts, its decompressor, and how it is opened as a file.
_CODECS: dict[registry.Format, tuple[bytes, Callable[[], Any], Callable[[BinaryIO], Any]]] = {
    registry.GZIP: (b"\x1f\x8b", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), gzip.open),
    registry.BZIP2: (b"BZh", bz2.BZ2Decompressor, bz2.open),
    registry.XZ: (b"\xfd7z", lambda: lzma.LZMADecompressor(memlimit=1024 * MB), lzma.open),
}


def read(source: Source, inner: Callable[[Source], Iterator[Item]] = read_source) -> Iterator[Item]:
    # A first pass that keeps nothing refuses a bomb before any detector spends time on it.
    size, end, failure = yield from _measure(source)
    source.stream.seek(0)
    name = re.sub(r"(?i)\.(gz|bz2|xz)$", "", source.name)
    *_, open_packed = _CODECS[source.format]
    with open_packed(source.stream) as unpacked:
        stream = cast(BinaryIO, io.BufferedReader(_Prefix(unpacked, size), 1 << 16))
        yield from inner(replace(source.inner(stream, size, source.origin, name), rewinds=True))
    if failure:
        yield Unreadable(explain(failure, "compressed file"), source.at())
    elif end < source.size:
        source.stream.seek(end)
        yield from read_trailer(source)


def _measure(source: Source) -> Generator[Item, None, tuple[int, int, Exception | None]]:
    """Yield what the headers hold. Return the unpacked size, the packed end, and any damage."""
    mark, decompressor, _ = _CODECS[source.format]
    size = end = 0
    try:
        while (data := source.stream.read(1 << 17)).startswith(mark):
            if source.format is registry.GZIP:
                yield from _read_header(data, source)
            source.stream.seek(end)
            for piece in source.unpack(decompressor()):
                size += len(piece)
            end = source.stream.tell()
    except _ERRORS as error:
        return size, end, error
    return size, end, None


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


class _Prefix(io.RawIOBase):
    """The first `size` bytes of a stream, so that damage or a trailer past them raises nothing."""

    def __init__(self, stream: io.BufferedIOBase, size: int) -> None:
        self._stream, self._size = stream, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = (0, self._stream.tell(), self._size)[whence]
        return self._stream.seek(min(base + offset, self._size))

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        wanted = min(len(view), self._size - self._stream.tell(), MB)
        data = self._stream.read1(wanted) if wanted else b""
        view[: len(data)] = data
        return len(data)
