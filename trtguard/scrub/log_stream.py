"""Reads a log's bytes as they come, from a file or a pipe, and unpacks them."""

import bz2
import gzip
import io
import lzma
import os
import queue
import stat
import sys
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from trtguard.core.errors import UsageError, file_error, file_errors

_BLOCK = 1 << 20
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"\x04\x22\x4d\x18")


class LogStream:
    """Reads in a thread, because no other way to wait with a time limit works on every system."""

    def __init__(self, file: Path | None) -> None:
        self._name = file or "standard input"
        self._blocks: queue.Queue[bytes] = queue.Queue(maxsize=8)
        self._failure: UsageError | None = None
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


def _standard_input() -> io.BufferedReader:
    """Not Python's own reader, which aborts the process if a thread holds it at exit."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))
