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

from trtguard.formats.dispatch import explain, read_source
from trtguard.formats.items import Item, Text, TextKind, Unreadable
from trtguard.formats.source import MB, Source
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_trailer

_EXTRA, _NAME, _COMMENT = 4, 8, 16
_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)


def read(source: Source, inner: Callable[[Source], Iterator[Item]] = read_source) -> Iterator[Item]:
    magic = source.peek(6)
    # A first pass that keeps nothing refuses a bomb before any detector spends time on it.
    size, end, failure = yield from _measure(source, magic)
    source.stream.seek(0)
    name = re.sub(r"(?i)\.(gz|bz2|xz)$", "", source.name)
    with _open(source.stream, magic) as unpacked:
        stream = cast(BinaryIO, io.BufferedReader(_Prefix(unpacked, size), 1 << 16))
        yield from inner(replace(source.inner(stream, size, source.origin, name), rewinds=True))
    if failure:
        yield Unreadable(explain(failure, "compressed file"), source.at())
    elif end < source.size:
        source.stream.seek(end)
        yield from read_trailer(source)


def _open(stream: BinaryIO, magic: bytes) -> io.BufferedIOBase:
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=stream, mode="rb")
    return bz2.BZ2File(stream) if magic.startswith(b"BZh") else lzma.LZMAFile(stream)


def _measure(
    source: Source, magic: bytes
) -> Generator[Item, None, tuple[int, int, Exception | None]]:
    """Yield what the headers hold. Return the unpacked size, the packed end, and any damage."""
    size = end = 0
    mark = magic[: 2 if magic.startswith(b"\x1f\x8b") else 3]
    try:
        while (data := source.stream.read(1 << 17)).startswith(mark):
            if len(mark) == 2:
                yield from _read_header(data, source)
            for length in _unpack_stream(data, source):
                source.budget.spend(length)
                size += length
            end = source.stream.tell()
    except _ERRORS as error:
        return size, end, error
    return size, end, None


def _unpack_stream(data: bytes, source: Source) -> Iterator[int]:
    """The lengths that one stream unpacks to. The source is left at the stream's end."""
    if data.startswith(b"\x1f\x8b"):
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        while not inflater.eof:
            piece = inflater.decompress(data, MB)
            if not piece and not data:
                raise EOFError
            yield len(piece)
            data = b"" if inflater.eof else inflater.unconsumed_tail or source.stream.read(1 << 17)
        unused = inflater.unused_data
    else:
        unpacker = (
            bz2.BZ2Decompressor()
            if data.startswith(b"BZh")
            else lzma.LZMADecompressor(memlimit=1024 * MB)
        )
        while not unpacker.eof:
            if unpacker.needs_input and not (data := data or source.stream.read(1 << 17)):
                raise EOFError
            yield len(unpacker.decompress(data, MB))
            data = b""
        unused = unpacker.unused_data
    source.stream.seek(-len(unused), io.SEEK_CUR)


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
