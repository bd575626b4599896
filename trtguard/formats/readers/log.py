"""Logs, as whole lines spelled as they are in the file."""

from collections.abc import Iterator
from dataclasses import replace

from trtguard.formats.dispatch import read_source
from trtguard.formats.items import Item, Text, TextKind
from trtguard.formats.readers import compressed
from trtguard.formats.registry import by_signature
from trtguard.formats.source import HEAD, Source
from trtguard.formats.text import checks, decoding


def read(source: Source) -> Iterator[Item]:
    head = source.peek(HEAD)
    known = by_signature(head)
    may_nest = source.depth < source.options.limits.nesting
    if known and known.reader == "compressed" and may_nest:
        yield from compressed.read(replace(source, format=known), read)
    elif known or (
        not _has_lines(head) and decoding.decode_head(head, source.options.encoding) is None
    ):
        yield from read_source(source)
    else:
        line = 1
        for block in decoding.blocks(source, allow_binary=True):
            yield Text(block, source.at(line=line), kind=TextKind.LOG)
            line += block.count("\n")


def _has_lines(head: bytes) -> bool:
    """Whether there is a line of text, which makes it a log even if it holds raw bytes too."""
    return any(len(line) > 15 and checks.is_plain_text(line) for line in head.split(b"\n")[:50])
