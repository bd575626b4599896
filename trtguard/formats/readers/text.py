"""Plain text of any length and encoding."""

import re
from collections.abc import Iterator

from trtguard.formats.items import Item, Tensor
from trtguard.formats.source import Source
from trtguard.formats.text import decoding, encoded
from trtguard.formats.text.prose import Cutter

# As numpy.savetxt writes a picture, or a tokenizer its ids.
_LINE_OF_NUMBERS = re.compile(
    r"^[ \t\[]*+(?:[-+.\deE]++[ \t,;\[\]]++){7}[-+.\deE \t,;\[\]]++$", re.M
)


def read(source: Source) -> Iterator[Item]:
    counts = source.origin.line is None
    cutter, line = Cutter(source.at(line=1), counts_lines=counts), 1
    for block in decoding.whole_lines(decoding.blocks(source)):
        text = yield from encoded.read_embedded(
            block, source, source.at(line=line), counts_lines=counts
        )
        yield from cutter.cut(text)
        if _LINE_OF_NUMBERS.search(text):
            yield from _read_numbers(text, source, line)
        line += block.count("\n")


def _read_numbers(text: str, source: Source, line: int) -> Iterator[Item]:
    from trtguard.formats.text.number_lists import NumberLists, parse_numbers

    lists, items, offset = NumberLists(source.at(), ""), list[Item](), 0
    for match in _LINE_OF_NUMBERS.finditer(text):
        line, offset = line + text.count("\n", offset, match.start()), match.start()
        if (array := parse_numbers(match[0])) is not None:
            items += lists.add(array, source.at(line=line).line, part=True)
    # The text rules have seen these numbers already.
    yield from (item for item in [*items, *lists.flush()] if isinstance(item, Tensor))
