"""What the standard library gained in Python 3.11, for 3.10 as well."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["SpooledTemporaryFile", "StrEnum", "ignored_warnings"]

if sys.version_info >= (3, 11):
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


@contextmanager
def ignored_warnings() -> Iterator[None]:
    """As `warnings.catch_warnings(action="ignore")`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
