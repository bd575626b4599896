"""Reads a log as it comes, from a file or a pipe: unpacked, and decoded so that it encodes back."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import queue
import stat
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from typing_extensions import Self

from trtguard.core import decoding
from trtguard.core.errors import UsageError, file_error, file_errors
from trtguard.formats.text.checks import find_utf8_word, is_utf8

_BLOCK = 1 << 20
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"\x04\x22\x4d\x18")


class LogStream:
    """Reads in a thread, because no other way to wait with a time limit works on every system."""

    def __init__(self, file: Path | None) -> None:
        self._name = file or "standard input"
        self._blocks: queue.Queue[bytes] = queue.Queue(maxsize=8)
        self._failure: Exception | None = None
        self._has_ended = self._is_abandoned = False
        self.status: os.stat_result | None = None
        with file_errors(self._name):
            self._source = file.open("rb") if file else _standard_input()
        with suppress(OSError):
            self.status = os.fstat(self._source.fileno())

    def __enter__(self) -> Self:
        threading.Thread(target=self._read_blocks, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_abandoned = True
        with suppress(queue.Empty):
            self._blocks.get_nowait()

    def read(self, timeout: float | None) -> bytes | None:
        """What has come, b"" at the end, or None if a live source was silent for that long."""
        is_live = self.status and not stat.S_ISREG(self.status.st_mode)
        blocks: list[bytes] = []
        with suppress(queue.Empty):
            while not self._has_ended and sum(map(len, blocks)) < _BLOCK:
                must_wait = not (blocks and is_live)
                blocks.append(self._blocks.get(must_wait, timeout if is_live else None))
                self._has_ended = not blocks[-1]
        return b"".join(blocks) if blocks or self._has_ended else None

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _read_blocks(self) -> None:
        try:
            with self._source:
                stream = self._unpacked()
                while not self._is_abandoned and (block := stream.read1(_BLOCK // 4)):
                    self._blocks.put(block)
        except (UsageError, MemoryError) as error:
            self._failure = error
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            self._failure = UsageError(
                f"Cannot read all of {self._name}: it is damaged or cut short. What came before "
                "the damage was written. Get a whole copy."
            )
            if isinstance(error, OSError) and error.errno:
                self._failure = file_error(self._name, error)
        finally:
            if not self._is_abandoned:
                self._blocks.put(b"")

    def _unpacked(self) -> io.BufferedIOBase:
        head = self._source.peek(8)
        if head.startswith(_ARCHIVES):
            raise UsageError(
                f"Cannot read {self._name}: only gzip, bzip2 and xz are unpacked here. "
                "Unpack it and pipe the log in."
            )
        unpack = next((way for mark, way in _UNPACKERS.items() if head.startswith(mark)), None)
        return unpack(self._source) if unpack else self._source


def _standard_input() -> io.BufferedReader:
    """Not Python's own reader, which aborts the process if a thread holds it at exit."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))


_SAMPLE = 1 << 14
_LONGEST_HELD = 1 << 20


class LogDecoder:
    """Gives each stretch of a log as its encoding and its text.

    A stream cannot be read ahead or refused afterwards, and several programs may write to one log.
    So unless it is UTF-16, UTF-32 or in a `forced` encoding, each line is decoded by itself.
    """

    def __init__(self, forced: str | None, stated: str | None) -> None:
        self._forced, self._stated = forced, stated
        self._decoder: codecs.IncrementalDecoder | None = None
        self._encoding = ""  # That of the last stretch.
        self._legacy = stated  # That of the lines which are not UTF-8.
        self._sample = self._held = b""
        self._may_switch = True

    def decode(self, data: bytes) -> Iterator[tuple[str, str]]:
        """Take the next bytes, or b"" at the end."""
        if not self._encoding:
            self._start(data)
        if self._decoder:
            yield self._encoding, self._decoder.decode(data, final=not data)
            return
        self._held += data
        end = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
        if not data or len(self._held) > _LONGEST_HELD:
            end = len(self._held)
        whole, self._held = self._held[:end], self._held[end:]
        is_uniform = whole.isascii() or (not self._legacy and is_utf8(whole))
        lines = [whole] if is_uniform else whole.splitlines(keepends=True)
        self._detect([line for line in lines if not is_utf8(line)])
        for encoding, run in groupby(map(self._decode_line, lines), itemgetter(0)):
            yield encoding, "".join(text for _, text in run)

    def _start(self, data: bytes) -> None:
        encoding = decoding.detect_encoding(data, self._stated)
        if self._forced and encoding not in decoding.WIDE:
            encoding = decoding.with_byte_order(self._forced, data)
        elif encoding not in decoding.WIDE:
            self._encoding = decoding.UTF8
            return
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(_errors(encoding))

    def _detect(self, lines: list[bytes]) -> None:
        lines = [line for line in lines if find_utf8_word(line) < 0]
        if lines and len(self._sample) < _SAMPLE and not self._stated:
            self._sample += decoding.around_non_ascii(b"".join(lines)).replace(b"\0", b" ")
            self._legacy = decoding.detect_encoding(self._sample)

    def _decode_line(self, line: bytes) -> tuple[str, str]:
        is_ascii = line.isascii()
        if self._may_switch and not is_ascii:
            self._encoding = self._encoding_for(line)
        # The redactor holds an unfinished line back, and it must be written as it came.
        self._may_switch = line.endswith(b"\n") or (self._may_switch and is_ascii)
        return self._encoding, line.decode(self._encoding, "surrogateescape")

    def _encoding_for(self, line: bytes) -> str:
        legacy = self._legacy
        if legacy and legacy not in decoding.WIDE and find_utf8_word(line) < 0:
            with suppress(UnicodeError):
                if line.decode(legacy).encode(legacy) == line:
                    return legacy
        return decoding.UTF8


def encode(text: str, encoding: str) -> bytes:
    """The bytes that `text` was decoded from, those that did not decode included."""
    return text.encode(encoding, _errors(encoding))


def _errors(encoding: str) -> str:
    return "replace" if encoding in decoding.WIDE else "surrogateescape"
