"""What the standard library gained in Python 3.11, for 3.10 as well."""

import csv
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["SpooledTemporaryFile", "StrEnum", "csv_reader", "ignored_warnings"]

if sys.version_info >= (3, 11):
    from csv import reader as csv_reader
    from enum import StrEnum
    from tempfile import SpooledTemporaryFile
else:
    from enum import Enum

    class StrEnum(str, Enum):
        """An enumeration whose members are strings, and print as their values."""

        def __str__(self) -> str:
            return str.__str__(self)

    class SpooledTemporaryFile(tempfile.SpooledTemporaryFile[bytes]):
        """A spooled file with the methods that zipfile, io and other readers ask of a stream."""

        def readable(self) -> bool:
            return True

        def seekable(self) -> bool:
            return True

        def writable(self) -> bool:
            return True

        def readinto(self, buffer: bytearray | memoryview) -> int:
            view = memoryview(buffer).cast("B")
            data = self.read(len(view))
            view[: len(data)] = data
            return len(data)

        def read1(self, size: int = -1) -> bytes:
            return self.read(size)

    class _CsvReader:
        """A `csv.reader` that takes NUL, for which half a surrogate pair stands in meanwhile."""

        def __init__(self, lines: Iterable[str], **dialect: Any) -> None:
            self._reader = csv.reader(map(_without_nul, lines), **dialect)

        @property
        def line_num(self) -> int:
            return self._reader.line_num

        def __iter__(self) -> Iterator[list[str]]:
            return self

        def __next__(self) -> list[str]:
            return [cell.replace("\ud800", "\0") for cell in next(self._reader)]

    def _without_nul(line: str) -> str:
        return line.replace("\0", "\ud800")

    csv_reader = _CsvReader


@contextmanager
def ignored_warnings() -> Iterator[None]:
    """As `warnings.catch_warnings(action="ignore")`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
