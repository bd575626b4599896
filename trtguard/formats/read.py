"""Reading a file as a stream of items. Scanning and calibration both come through here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from trtguard.core.backports import ignored_warnings
from trtguard.core.faults import raise_if_machine_fault
from trtguard.core.reading import Reading
from trtguard.formats import registry
from trtguard.formats.dispatch import explain, read_source
from trtguard.formats.items import Item, Unreadable
from trtguard.formats.readers import log
from trtguard.formats.recognition import raw_layout, recognise
from trtguard.formats.source import ReadOptions, Source, open_source

_READABLE = {
    known.name: known
    for known in vars(registry).values()
    if isinstance(known, registry.Format) and known.reader
}


def read(source: Path | BinaryIO, options: ReadOptions, *, name: str = "") -> Iterator[Item]:
    """Everything in a file, whatever its format. Bad data yields `Unreadable`.

    Only a fault of the machine raises, such as a full disk or a file that cannot be opened.
    """
    return _read(source, options, name, read_source)


def choose_reading(file: Path | BinaryIO, options: ReadOptions, name: str) -> Reading:
    """Decide a file's format and layout. Reading a file that has neither says why."""
    try:
        with open_source(file, options, name) as source:
            known = recognise(source)
    except Exception as error:
        raise_if_machine_fault(error)
        known = registry.UNKNOWN
    layout = raw_layout(name, options) if known is registry.RAW else None
    return Reading(known.name if known.reader else "", layout, name)


def read_as(file: Path | BinaryIO, reading: Reading, options: ReadOptions) -> Iterator[Item]:
    """Everything in a file, in the format and layout that were chosen for it."""
    known = _READABLE[reading.format] if reading.format else None
    options = replace(options, raw=(reading.layout,)) if reading.layout else options
    return _read(file, options, reading.name, lambda source: read_source(source, known))


def read_log(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A log, plain or compressed, as whole lines spelled as they are in the file."""
    return _read(source, options, "", log.read)


def read_tokenizer(source: Path | BinaryIO, options: ReadOptions) -> Iterator[Item]:
    """A tokenizer, with its tokens marked as vocabulary."""
    return _read(source, options, "", lambda file: read_source(file, registry.TOKENIZER))


def format_of(path: Path) -> registry.Format:
    """A file's format, to compare with the registry's constants. Raises OSError."""
    with open_source(path, ReadOptions()) as source:
        return recognise(source)


def _read(
    file: Path | BinaryIO,
    options: ReadOptions,
    name: str,
    reader: Callable[[Source], Iterator[Item]],
) -> Iterator[Item]:
    try:
        with open_source(file, options, name) as source:
            yield from _without_warnings(reader(source))
    except Exception as error:
        yield Unreadable(explain(error, "file"))


def _without_warnings(items: Iterator[Item]) -> Iterator[Item]:
    """Silence the libraries' warnings, which quote invalid values, while a reader runs."""
    while True:
        with ignored_warnings():
            item = next(items, None)
        if item is None:
            return
        yield item
