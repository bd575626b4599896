"""Standard streams that may be closed, full, or a pipe that nobody reads."""

import io
import os
import sys
from typing import Any, TextIO

from trtguard.core.errors import file_error


def prepare_streams() -> None:
    """Call it first in a process of our own. Losing standard error then never fails a command."""
    # A closed one becomes the null device, or the next file to be opened would take its number.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or os.fdopen(0, closefd=False)
    sys.stdout, sys.stderr = _reopened(1, sys.stdout), _reopened(2, sys.stderr)


class _Output(io.FileIO):
    """After a failure it discards what comes, so that Python's last flush cannot fail again."""

    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._has_failed else super().write(data)
        except OSError as error:
            self._has_failed = True
            if self.fileno() == 2:
                return len(data)
            if isinstance(error, BrokenPipeError):
                raise
            raise file_error("standard output", error, "write to") from None


def _reopened(descriptor: int, stream: TextIO | None) -> TextIO:
    if stream and sys.platform == "win32" and stream.isatty():  # A console is no plain file.
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(descriptor, "w", closefd=False)),
        encoding=stream.encoding if stream else "utf-8",
        errors="backslashreplace",  # A Chinese path must not crash a report on a legacy console.
        line_buffering=descriptor == 2 or os.isatty(descriptor),
    )
