"""Reading a file as a stream of items. Scanning and calibration both come through here."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from trtguard.formats import registry
from trtguard.formats.dispatch import explain, read_source
from trtguard.formats.items import Item, Unreadable
from trtguard.formats.source import MB, Allowance, ReadOptions, Source, spooled

__all__ = ["ReadOptions", "format_of", "identify", "read", "read_log", "read_tokenizer"]


def read(source: Path | BinaryIO, options: ReadOptions, *, name: str = "") -> Iterator[Item]:
    """Everything in a file, whatever its format. Bad data yields `Unreadable` and never raises."""
    return _read(source, options, name, read_source)


def read_log(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A log, plain or compressed, as whole lines spelled as they are in the file."""
    from trtguard.formats.readers import log

    return _read(source, options, "", log.read)


def read_tokenizer(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A tokenizer, with its tokens marked as vocabulary."""
    return _read(source, options, "", lambda file: read_source(file, registry.TOKENIZER))


def format_of(path: Path) -> registry.Format:
    """A file's format, to compare with the registry's constants. UNKNOWN if it cannot be opened."""
    try:
        with open_source(path, ReadOptions()) as source:
            return registry.recognise(source)
    except OSError:
        return registry.UNKNOWN


def identify(path: Path) -> str | None:
    """The name of a file's format, such as "JPEG" or "CSV"; None if it is not known."""
    known = format_of(path)
    return None if known is registry.UNKNOWN else known.name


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
        allowance = Allowance(max(limits.unpacked_mb * MB, limits.expansion * size))
        yield Source(
            stream, size, name or (path.as_posix() if path else ""), options, allowance, path
        )


def _read(
    file: Path | BinaryIO,
    options: ReadOptions,
    name: str,
    reader: Callable[[Source], Iterator[Item]],
) -> Iterator[Item]:
    try:
        with open_source(file, options, name) as source:
            yield from _without_warnings(reader(source))
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        yield Unreadable(f"cannot be opened: {error.strerror}. Check the path and its permissions.")
    except Exception as error:
        yield Unreadable(explain(error, "file"))


def _without_warnings(items: Iterator[Item]) -> Iterator[Item]:
    """Libraries quote the values that they dislike in their warnings."""
    while True:
        with warnings.catch_warnings(action="ignore"):
            item = next(items, None)
        if item is None:
            return
        yield item
