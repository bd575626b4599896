"""Standard input as a file to scan."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trtguard.core.errors import UsageError, file_errors
from trtguard.core.scratch import private_directory
from trtguard.core.snapshot import InputFile
from trtguard.scan.run.file_scanner import ReadMode
from trtguard.scan.run.targets import ScanTarget

PATH = "-"
_NAME = "stdin"  # A plain word, because SARIF takes it for a relative URI.


@contextmanager
def copied() -> Iterator[ScanTarget]:
    """A private copy of the log, because workers are other processes, seek, and may try twice."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("Nothing is piped in. Pipe a log into this command, or name a file.")
    with private_directory() as folder:
        copy = folder / _NAME
        with file_errors(f"standard input to {folder.parent}", "copy"), copy.open("wb") as out:
            shutil.copyfileobj(sys.stdin.buffer, out, 1 << 20)
        yield ScanTarget(InputFile(Path(_NAME), _NAME, _NAME), copy, ReadMode.LOG)
