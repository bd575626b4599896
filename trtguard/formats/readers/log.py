"""Logs, as whole lines spelled as they are in the file."""

from collections.abc import Iterator

from trtguard.formats.dispatch import read_source
from trtguard.formats.items import Item, Text, TextKind
from trtguard.formats.readers import compressed
from trtguard.formats.registry import ReaderName, by_signature
from trtguard.formats.source import HEAD, Source
from trtguard.formats.text import binary, decoding


def read(source: Source) -> Iterator[Item]:
    head = source.peek(HEAD)
    known = by_signature(head)
    is_compressed = known and known.reader is ReaderName.COMPRESSED
    if is_compressed and source.depth < source.options.limits.nesting:
        yield from compressed.read(source, read)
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
    return any(len(line) > 15 and binary.is_plain_text(line) for line in head.split(b"\n")[:50])
