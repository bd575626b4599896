"""Logs, as whole lines spelled as they are in the file."""

from collections.abc import Iterator

from trtguard.formats.dispatch import read_source
from trtguard.formats.items import Item, Text, TextKind
from trtguard.formats.readers import compressed
from trtguard.formats.registry import HEAD, by_signature
from trtguard.formats.source import Source
from trtguard.formats.text import decoding


def read(source: Source) -> Iterator[Item]:
    head = source.peek(HEAD)
    known = by_signature(head)
    if known and known.reader == "compressed" and source.depth < source.options.limits.nesting:
        yield from compressed.read(source, read)
    elif known or (decoding.decode_head(head) is None and not _has_lines(head)):
        yield from read_source(source)
    else:
        line = 1
        for block in decoding.blocks(source.stream, strict=False):
            yield Text(block, source.at(line=line), kind=TextKind.LOG)
            line += block.count("\n")


def _has_lines(head: bytes) -> bool:
    """Whether this is a log that a service wrote some raw bytes into."""
    return any(len(line) > 15 and decoding.is_plain(line) for line in head.split(b"\n")[:50])
