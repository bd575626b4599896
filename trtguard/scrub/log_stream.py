"""A log's bytes as they come, and the text that gives those same bytes back."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import queue
import re
import stat
import sys
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from trtguard.core.errors import UsageError, file_error
from trtguard.formats.text import decoding

_BLOCK = 1 << 20
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_IS_HIGH = bytes(byte >> 7 for byte in range(256))
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"\x04\x22\x4d\x18")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class LogStream:
    """Reads in a thread, because no other way to wait with a time limit works on every system."""

    def __init__(self, file: Path | None) -> None:
        self._name = file or "standard input"
        self._blocks: queue.Queue[bytes] = queue.Queue(maxsize=8)
        self._failure: UsageError | None = None
        self._has_ended = self._is_abandoned = False
        self.status: os.stat_result | None = None
        try:
            self._source = file.open("rb") if file else _standard_input()
        except OSError as error:
            raise file_error(self._name, error) from None
        with suppress(OSError):
            self.status = os.fstat(self._source.fileno())

    def __enter__(self) -> Self:
        threading.Thread(target=self._pump, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_abandoned = True
        with suppress(queue.Empty):
            self._blocks.get_nowait()

    def read(self, patience: float | None) -> bytes | None:
        """What has come, b"" at the end, or None if a live source was silent for that long."""
        is_live = self.status and not stat.S_ISREG(self.status.st_mode)
        blocks: list[bytes] = []
        with suppress(queue.Empty):
            while not self._has_ended and sum(map(len, blocks)) < _BLOCK:
                must_wait = not (blocks and is_live)
                blocks.append(self._blocks.get(must_wait, patience if is_live else None))
                self._has_ended = not blocks[-1]
        return b"".join(blocks) if blocks or self._has_ended else None

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _pump(self) -> None:
        try:
            with self._source:
                stream = self._unpacked()
                while not self._is_abandoned and (block := stream.read1(_BLOCK // 4)):
                    self._blocks.put(block)
        except UsageError as error:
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


class Codec:
    """Until the first bytes that are not ASCII every encoding is alike, so those decide."""

    def __init__(self, encoding: str | None) -> None:
        self._named = encoding
        self._encoding, self._errors = "ascii", "strict"
        self._decoder: codecs.IncrementalDecoder | None = None
        self._is_first = True

    def decode(self, data: bytes) -> str:
        """Give it b"" at the end."""
        is_first, self._is_first = self._is_first, False
        if not self._decoder:
            encoding = (_wide_encoding(data) if is_first else None) or self._named
            if not encoding and data.isascii():
                return data.decode()
            self._encoding = codecs.lookup(encoding or _narrow_encoding(data)).name
            self._encoding = _WITHOUT_MARK.get(self._encoding, self._encoding)
            is_wide = self._encoding.startswith(("utf-16", "utf-32"))
            self._errors = "replace" if is_wide else "surrogateescape"
            self._decoder = codecs.getincrementaldecoder(self._encoding)(self._errors)
        return self._decoder.decode(data, final=not data)

    def encode(self, text: str) -> bytes:
        return text.encode(self._encoding, self._errors)


# These would write a byte-order mark before every piece. A mark in the log stays as a character.
_WITHOUT_MARK = {"utf-16": "utf-16-le", "utf-32": "utf-32-le", "utf-8-sig": "utf-8"}


def _standard_input() -> io.BufferedReader:
    """Not Python's own reader, which aborts the process if a thread holds it at exit."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))


def _wide_encoding(head: bytes) -> str | None:
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    if re.match(rb"(?:[\t-~]\0){8}", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){8}", head) else None


def _narrow_encoding(data: bytes) -> str:
    """GB18030 if `scan-logs` would read the first lines that are not ASCII as Chinese in it."""
    start = data.rfind(b"\n", 0, data.translate(_IS_HIGH).find(1)) + 1
    sample = data[start : start + (1 << 15)]
    chinese = sample.decode("gb18030", "replace")
    # A few stray bytes can pass for one character, but hardly for a word.
    is_chinese = re.search("[\u4e00-\u9fff]{2}", chinese) and not decoding.is_plain(sample)
    return "gb18030" if is_chinese and decoding.decode(sample) == chinese else "utf-8"
