"""What a reader is given: bytes, their place in the user's file, and the limits on them."""

import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, cast

from typing_extensions import Self

from trtguard.core.backports import SpooledTemporaryFile
from trtguard.core.config.scan import Limits, RawLayout, ScanSettings
from trtguard.formats.items import Location
from trtguard.formats.registry import UNKNOWN, Format

MB = 1 << 20
HEAD = 1 << 16  # How much of a file its format is told by.
HELD_IN_MEMORY = 16 * MB  # A larger copy goes to a temporary file.
FRAME_COST = 1 << 16  # The least that a frame costs of the unpack budget.


@dataclass(frozen=True)
class ReadOptions:
    """The `[scan]` settings that change how a file is read."""

    limits: Limits = field(default_factory=Limits.model_construct)
    raw: tuple[RawLayout, ...] = ()
    encoding: str | None = None

    @classmethod
    def of(cls, settings: ScanSettings) -> Self:
        return cls(settings.limits, settings.raw, settings.encoding)


class UnreadableError(Exception):
    """A reader cannot go on. The message becomes the reason, so it holds nothing from the file."""


def over_limit(what: str, setting: str) -> UnreadableError:
    return UnreadableError(f"{what}. If that is expected, raise {setting} in [scan.limits].")


@dataclass
class UnpackBudget:
    """The bytes that one of the user's files may still unpack to. It stops archive bombs."""

    left: int

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise over_limit("it unpacks to far more than its own size", "expansion")


@dataclass(frozen=True, repr=False)
class Source:
    """A file, or a file inside another, that is open for reading."""

    stream: BinaryIO  # Seekable, and at its start when a reader gets it.
    size: int
    name: str  # It settles the format only where the content does not.
    options: ReadOptions
    budget: UnpackBudget
    path: Path | None = None  # Set when the stream is a whole file on disk.
    origin: Location = field(default_factory=Location)
    depth: int = 0
    rewinds: bool = False  # Seeking back means unpacking again from the start.
    format: Format = UNKNOWN  # Set by the time that a reader gets it.
    outer: "Source | None" = None  # The file that this one is inside.

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def at(self, where: str = "", line: int | None = None, column: int | None = None) -> Location:
        """A location in this source. A file that is embedded in a line keeps that line."""
        joined = ", ".join(part for part in (self.origin.where, where) if part)
        origin = self.origin
        return Location(joined, origin.line or line, origin.members, column, origin.table)

    def within(self, where: str, line: int | None = None) -> Self:
        """The same source, with `where` in front of each of its locations."""
        return replace(self, origin=self.at(where, line))

    def inner(self, stream: BinaryIO, size: int, origin: Location, name: str = "") -> "Source":
        """A source for a file inside this one."""
        options, depth = self.options, self.depth + 1
        return Source(stream, size, name, options, self.budget, None, origin, depth, outer=self)

    def embedded(self, data: bytes, origin: Location) -> "Source":
        return self.inner(io.BytesIO(data), len(data), origin)

    def member(self, name: str) -> Location:
        return replace(self.origin, members=(*self.origin.members, name))

    def peek(self, size: int) -> bytes:
        self.stream.seek(0)
        head = self.stream.read(size)
        self.stream.seek(0)
        return head

    def require_memory(self, size: int) -> None:
        """Raise if holding `size` bytes at once is over the memory limit."""
        if size > self.options.limits.memory_mb * MB:
            raise over_limit(f"it needs {size // MB} MB of memory at once", "memory_mb")

    def take(self, size: int) -> bytes:
        """Exactly the next `size` bytes."""
        if not 0 <= size <= self.size - self.stream.tell():
            raise EOFError
        self.require_memory(size)
        data = self.stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def rest(self) -> bytes:
        return self.take(self.size - self.stream.tell())

    def unpack(self, decompressor: Any) -> Iterator[bytes]:
        """Decompress what comes next with a zlib, bz2 or lzma object, and stop at its end."""
        data = b""
        while not decompressor.eof:
            piece = decompressor.decompress(data, MB)
            self.budget.spend(len(piece))
            yield piece
            data = getattr(decompressor, "unconsumed_tail", b"")  # Only zlib hands input back.
            if not (piece or data or decompressor.eof or (data := self.stream.read(1 << 17))):
                raise EOFError
        self.stream.seek(-len(decompressor.unused_data), io.SEEK_CUR)

    def gaps(self, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """The start and size of each stretch that no span covers. A span is a start and a size."""
        end = 0
        for start, size in [*sorted(spans), (self.size, 0)]:
            if start > end:
                yield end, start - end
            end = max(end, start + size)

    def take_at(self, start: int, size: int) -> bytes:
        self.stream.seek(start)
        return self.take(size)

    def require_pixels(self, count: int) -> None:
        if count > self.options.limits.pixels:
            raise over_limit(f"the picture has {count:,} pixels", "pixels")


@contextmanager
def open_source(file: Path | BinaryIO, options: ReadOptions, name: str = "") -> Iterator[Source]:
    with ExitStack() as stack:
        path = file if isinstance(file, Path) else None
        stream: BinaryIO = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
        if not stream.seekable():
            (stream, _), path = stack.enter_context(spooled(stream)), None
        stream.seek(0, io.SEEK_END)
        size = stream.tell()
        stream.seek(0)
        limits = options.limits
        budget = UnpackBudget(max(limits.unpacked_mb * MB, limits.expansion * size))
        yield Source(stream, size, name or (path.as_posix() if path else ""), options, budget, path)


@contextmanager
def spooled(stream: IO[bytes]) -> Iterator[tuple[BinaryIO, int]]:
    """A seekable copy and its size. It has no name on disk, so not even `kill -9` leaves it."""
    with SpooledTemporaryFile(HELD_IN_MEMORY) as copy:
        shutil.copyfileobj(stream, copy, MB)
        size = copy.tell()
        copy.seek(0)
        yield cast(BinaryIO, copy), size
