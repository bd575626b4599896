"""Plain text of any length and encoding, and the tables and lines of numbers in it."""

from collections.abc import Iterator

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item
from trtguard.formats.source import Source
from trtguard.formats.text import decoding, encoded, number_rows
from trtguard.formats.text.prose import Cutter


def read(source: Source) -> Iterator[Item]:
    counts = source.origin.line is None
    cutter, line = Cutter(source.at(line=1), counts_lines=counts), 1
    numbers = None
    for block in decoding.whole_lines(decoding.blocks(source)):
        text = yield from encoded.read_embedded(
            block, source, source.at(line=line), counts_lines=counts
        )
        if line == 1 and number_rows.is_numbers(text):
            numbers = number_rows.NumberRows(source)
        if numbers:
            yield from not_samples(cutter.cut(text))
            yield from numbers.read(text, line)
        else:
            yield from cutter.cut(text)
            yield from number_rows.read_among_text(text, source, line)
        line += block.count("\n")
