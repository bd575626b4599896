"""What a reader is given: bytes, their place in the user's file, and the limits on them."""

from __future__ import annotations

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, Self, cast

from trtguard.core.config.limits import Limits, RawLayout
from trtguard.core.config.scan import ScanSettings
from trtguard.formats.items import Location

MB = 1 << 20
HELD_IN_MEMORY = 16 * MB  # A larger copy goes to a temporary file.
FRAME_COST = 1 << 16  # What a frame counts as, however small, since every detector runs on it.


@dataclass(frozen=True)
class ReadOptions:
    limits: Limits = field(default_factory=Limits)
    raw: tuple[RawLayout, ...] = ()

    @classmethod
    def of(cls, settings: ScanSettings) -> Self:
        return cls(settings.limits, settings.raw)


class UnreadableError(Exception):
    """A reader cannot go on. The message becomes the reason, so it holds nothing from the file."""


def over_limit(what: str, setting: str) -> UnreadableError:
    return UnreadableError(f"{what}. If that is expected, raise {setting} in [scan.limits].")


@dataclass
class Allowance:
    """The bytes that one of the user's files may still unpack to, at all depths together."""

    left: int

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise over_limit("it unpacks to far more than its own size", "expansion")


@dataclass(frozen=True, repr=False)
class Source:
    stream: BinaryIO  # Seekable, and at its start when a reader gets it.
    size: int
    name: str  # Only a hint.
    options: ReadOptions
    allowance: Allowance
    path: Path | None = None  # Set when the stream is a whole file on disk.
    origin: Location = field(default_factory=Location)
    depth: int = 0
    rewinds: bool = False  # Seeking back means unpacking again from the start.

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def at(self, where: str = "", line: int | None = None, column: int | None = None) -> Location:
        """A place in this source. What is embedded in a line stays on that line."""
        joined = ", ".join(part for part in (self.origin.where, where) if part)
        return Location(joined, self.origin.line or line, self.origin.members, column)

    def within(self, where: str, line: int | None = None) -> Self:
        """The same bytes, with every place said to be inside `where`."""
        return replace(self, origin=self.at(where, line))

    def inner(self, stream: BinaryIO, size: int, origin: Location, name: str = "") -> Source:
        """A file inside this one."""
        return Source(
            stream, size, name, self.options, self.allowance, None, origin, self.depth + 1
        )

    def embedded(self, data: bytes, origin: Location) -> Source:
        return self.inner(io.BytesIO(data), len(data), origin)

    def member(self, name: str) -> Location:
        return replace(self.origin, members=(*self.origin.members, name))

    def peek(self, size: int) -> bytes:
        self.stream.seek(0)
        head = self.stream.read(size)
        self.stream.seek(0)
        return head

    def hold(self, size: int) -> None:
        """Refuse to hold `size` bytes at once, if that is over the limit."""
        if size > self.options.limits.memory_mb * MB:
            raise over_limit(f"it needs {size // MB} MB of memory at once", "memory_mb")

    def take(self, size: int) -> bytes:
        """Exactly the next `size` bytes."""
        if not 0 <= size <= self.size - self.stream.tell():
            raise EOFError
        self.hold(size)
        data = self.stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def rest(self) -> bytes:
        return self.take(self.size - self.stream.tell())

    def require_pixels(self, count: int) -> None:
        if count > self.options.limits.pixels:
            raise over_limit(f"the picture has {count:,} pixels", "pixels")


@contextmanager
def spooled(stream: IO[bytes]) -> Iterator[tuple[BinaryIO, int]]:
    """A seekable copy and its size. It has no name on disk, so not even `kill -9` leaves it."""
    with tempfile.SpooledTemporaryFile(HELD_IN_MEMORY) as copy:
        shutil.copyfileobj(stream, copy, MB)
        size = copy.tell()
        copy.seek(0)
        yield cast(BinaryIO, copy), size
