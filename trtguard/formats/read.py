"""Reading a file as a stream of items. Scanning and calibration both come through here."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from trtguard.formats import registry
from trtguard.formats.dispatch import explain, read_source
from trtguard.formats.items import Item, Unreadable
from trtguard.formats.readers import log
from trtguard.formats.recognition import recognise
from trtguard.formats.source import ReadOptions, Source, open_source


def read(source: Path | BinaryIO, options: ReadOptions, *, name: str = "") -> Iterator[Item]:
    """Everything in a file, whatever its format. Bad data yields `Unreadable` and never raises."""
    return _read(source, options, name, read_source)


def read_log(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A log, plain or compressed, as whole lines spelled as they are in the file."""
    return _read(source, options, "", log.read)


def read_tokenizer(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A tokenizer, with its tokens marked as vocabulary."""
    return _read(source, options, "", lambda file: read_source(file, registry.TOKENIZER))


def format_of(path: Path) -> registry.Format:
    """A file's format, to compare with the registry's constants. UNKNOWN if it cannot be opened."""
    try:
        with open_source(path, ReadOptions()) as source:
            return recognise(source)
    except OSError:
        return registry.UNKNOWN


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
    """Silence the libraries' warnings, which quote invalid values, while a reader runs."""
    while True:
        with warnings.catch_warnings(action="ignore"):
            item = next(items, None)
        if item is None:
            return
        yield item
