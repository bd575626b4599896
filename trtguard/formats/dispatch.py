"""Hands bytes to the reader of their format, and turns a file's damage into an `Unreadable`.

A fault of the machine passes through as the exception that it is, since `Unreadable` can be waived.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO

from trtguard.core.faults import raise_if_machine_fault
from trtguard.formats.discover.ignored import is_ignored_member
from trtguard.formats.items import Item, Location, Picture, Tag, Tensor, Text, TextKind, Unreadable
from trtguard.formats.readers.interface import load_reader
from trtguard.formats.recognition import recognise
from trtguard.formats.registry import Format
from trtguard.formats.source import Source, UnreadableError, over_limit, spooled
from trtguard.formats.watched import watched


def read_source(source: Source, known: Format | None = None) -> Iterator[Item]:
    """Read a source with the reader of its format, which is recognised unless it is `known`."""
    try:
        if source.depth > source.options.limits.nesting:
            raise over_limit("it holds too many files inside one another", "nesting")
        known = known or recognise(source)
        if not known.reader:
            raise UnreadableError(known.refusal)
        reader, source = load_reader(known.reader), replace(source, format=known)
        if known.seeks and source.rewinds:
            with spooled(source.stream) as (copy, _):
                yield from watched(reader.read, replace(source, stream=copy, rewinds=False))
        else:
            yield from watched(reader.read, source)
    except Exception as error:
        yield Unreadable(explain(error, f"{known.name} file" if known else "file"), source.at())


def guarded(items: Iterable[Item], what: str, at: Location) -> Iterator[Item]:
    """Read one part of a file, so that its damage does not hide the other parts."""
    try:
        yield from items
    except Exception as error:
        yield Unreadable(explain(error, what), at)


def not_samples(items: Iterable[Item]) -> Iterator[Item]:
    """Mark items to be scanned but never calibrated on, as metadata is."""
    for item in items:
        yield item if isinstance(item, Tag | Unreadable) else replace(item, sample=False)


def with_array_name(items: Iterable[Item], name: str) -> Iterator[Item]:
    """Name an embedded file's arrays and pictures after the key or column that holds the file."""
    for item in items:
        if isinstance(item, Tensor | Picture) and not item.name:
            item = replace(item, name=name)
        yield item


def explain(error: Exception, what: str) -> str:
    """Why `what` could not be read. Raises the error again if it is the machine's fault.

    A library's own message is never used: it may quote data.
    """
    raise_if_machine_fault(error)
    if isinstance(error, UnreadableError):
        return str(error)
    return f"the {what} is damaged or cut short. Restore it, or save it again."


# The least that a member costs of the unpack budget, so that millions of empty ones exhaust it.
MEMBER_COST = 4096


def read_name(name: str, source: Source) -> Text:
    return Text(name, source.at("member name"), kind=TextKind.NAME, sample=False)


def read_member(name: str, open_member: Callable[[], IO[bytes]], source: Source) -> Iterator[Item]:
    at = source.member(name)

    def items() -> Iterator[Item]:
        with open_member() as packed, spooled(packed) as (stream, size):
            member = source.inner(stream, size, at, name)
            if not is_ignored_member(name, member.peek(4)):
                yield from read_source(member)

    return guarded(items(), "member", at)
