"""Plain text of any length and encoding, and the tables and lines of numbers in it."""

from collections.abc import Iterator

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item
from trtguard.formats.source import Source
from trtguard.formats.tables.documents import DocumentTables
from trtguard.formats.text import decoding, encoded, number_rows
from trtguard.formats.text.prose import Cutter


def read(source: Source) -> Iterator[Item]:
    """The text is always scanned as it stands. It is the sample unless it is numbers or tables."""
    counts = source.origin.line is None
    cutter, line = Cutter(source.at(line=1), counts_lines=counts), 1
    tables, numbers = DocumentTables(source), None
    try:
        for block in decoding.whole_lines(decoding.blocks(source)):
            text = yield from encoded.read_embedded(
                block, source, source.at(line=line), counts_lines=counts
            )
            if line == 1 and (numbers := number_rows.NumberRows.starting(source, text)):
                tables = DocumentTables(source, may_be_sample=False)
            if not numbers or numbers.headers:
                tables.find(text, line)
            if numbers or tables.are_sample:
                yield from not_samples(cutter.cut(tables.with_headers_ended(text)))
                yield from numbers.read(text, line) if numbers else ()
            else:
                yield from cutter.cut(text)
                yield from number_rows.read_among_text(text, source, line)
            yield from tables.read()
            line += block.count("\n")
    except decoding.NotTextError:
        yield from tables.finish()
        raise
    yield from tables.finish()
