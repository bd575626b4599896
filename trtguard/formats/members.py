"""Reads the members of an archive."""

from collections.abc import Callable, Iterator
from typing import IO

from trtguard.formats.discover.ignored import is_ignored_member
from trtguard.formats.dispatch import guarded, read_source
from trtguard.formats.items import Item, Text, TextKind
from trtguard.formats.source import Source, spooled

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
