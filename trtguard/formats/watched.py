"""Running a reader so that a failed read and a lack of memory are each put down to their cause.

zipfile, tarfile and Pillow pass over an I/O error, and then call the file damaged or finished. And
a damaged length makes a library ask for more memory than any machine has.
"""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, cast

from trtguard.core.faults import resource_fault
from trtguard.formats.items import Item
from trtguard.formats.source import MB, Source


def watched(read: Callable[[Source], Iterator[Item]], source: Source) -> Iterator[Item]:
    """The items of `read(source)`. A failed read raises, whichever library caught it."""
    file = _File(source.stream)
    if not isinstance(source.stream, io.BytesIO | _Stream):
        source = replace(source, stream=cast(BinaryIO, _Stream(file, source.size)))
    is_claim = False
    try:
        for item in read(source):
            if file.failure:
                break
            yield item
    except MemoryError as error:
        # What is over the unpack budget would be refused on any machine. Only Arrow gives the size.
        wanted = re.search(r"alloc of size (\d+) failed", str(error))
        if not wanted or int(wanted[1]) <= source.budget.left:
            raise
        is_claim = True
    except Exception:
        if not file.failure:
            raise
    if file.failure:
        raise file.failure
    if is_claim:  # Outside the handler, or the MemoryError would count as its cause.
        raise ValueError("a damaged length")


class _File(io.RawIOBase):
    """A stream that remembers a fault of the machine."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.failure: Exception | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except Exception as error:
            if resource_fault(error):
                self.failure = error
            raise

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def fileno(self) -> int:
        return int(self._stream.fileno())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class _Stream(io.BufferedReader):
    """Makes room for no more than the file holds. Python's own makes room for all that is asked."""

    def __init__(self, file: _File, size: int) -> None:
        super().__init__(file)
        self._most = max(size, MB)  # Some file systems give no true size.

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self._most))
