"""Lines of numbers in a text file, as numpy.savetxt writes an array or a tokenizer its ids."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from typing_extensions import Self

from trtguard.formats.items import Column, Item, Tensor
from trtguard.formats.source import Source
from trtguard.formats.tables.dialects import FIRST_ROWS
from trtguard.formats.tables.in_text import TableFinder
from trtguard.formats.tables.layout import find_layout
from trtguard.runtime.regexes import re

_WORD = r"(?:[-+.\deE]++(?:nf|inf|nan)?|(?i:nan|na|n/a|null|none|inf))"
_GAP = r"[ \t,;\[\]]++"
_LINE = rf"[ \t\[]*+{_WORD}(?:{_GAP}{_WORD})*+[ \t,;\[\]]*+"
# In a file of other text, it takes this many numbers to make a picture or a sentence.
_LONG_LINE = re.compile(r"^[ \t\[]*+(?:[-+.\deE]++[ \t,;\[\]]++){7}[-+.\deE \t,;\[\]]++$", re.M)
_SEPARATORS = str.maketrans(",;[]", "    ")
_FIRST_LINES = 200
_NOT_NUMBERS = "line {} is not numbers, as the other lines are. Correct it, or start it with #."
_COMMAS = "line {} has commas that may be decimal marks or separators. Write decimals with points."


def is_numbers(text: str) -> bool:
    """Whether a file that starts with this text is mostly lines of numbers."""
    lines = [line for line in text.split("\n", _FIRST_LINES)[:_FIRST_LINES] if _is_data(line)]
    # Most text fails on its first character, before any pattern is compiled.
    likely = [line for line in lines if line.lstrip(" \t[")[:1] in "0123456789+-.nNi"]
    if 2 * len(likely) <= len(lines):
        return False
    return 2 * sum(bool(_words(line[:2000])) for line in likely) > len(lines)


def read_among_text(text: str, source: Source, line: int) -> Iterator[Item]:
    """Yield the long lines of numbers in a block of other text that starts on `line`."""
    if not _LONG_LINE.search(text):
        return
    from trtguard.formats.text.number_lists import NumberLists, parse_numbers

    lists, items, offset = NumberLists(source.at(), ""), list[Item](), 0
    for match in _LONG_LINE.finditer(text):
        line, offset = line + text.count("\n", offset, match.start()), match.start()
        if (array := parse_numbers(match[0])) is not None:
            items += lists.add(array, source.at(line=line).line, part=True)
    tensors = (item for item in [*items, *lists.flush()] if isinstance(item, Tensor))
    yield from (replace(tensor, sample=False) for tensor in tensors)


class NumberRows:
    """A file of numbers, as tensors with a row for each line. The text rules see the text too."""

    def __init__(self, source: Source, headers: Sequence[str], doubt: str) -> None:
        from trtguard.formats.text.number_lists import NumberLists

        self._source, self.headers, self._doubt = source, headers, doubt
        self._lists = NumberLists(source.at(), "")

    @classmethod
    def starting(cls, source: Source, text: str) -> Self | None:
        """The reader for a file that starts with this text. None if it is prose or has a header."""
        if not is_numbers(text):
            return None
        lines = text.split("\n", FIRST_ROWS)[:FIRST_ROWS]
        places = [index for index, line in enumerate(lines) if _is_data(line)]
        rows = [_words(lines[index]) for index in places]
        if not all(rows[:3]) and TableFinder().find("\n".join(lines), 1).is_only_tables:
            return None
        doubt, headers = "", list[str]()
        if len(set(map(len, rows))) == 1 and rows[0]:
            layout = find_layout(rows)
            if layout.is_evident and TableFinder().find("\n".join(lines), 1).is_only_tables:
                return None
            doubt = layout.doubt.format(row=f"line {places[0] + 1}")
            # numpy.savetxt writes its header as a comment.
            names = lines[places[0] - 1].lstrip("#").split() if places[0] else []
            headers = names if len(names) == len(rows[0]) else []
        return cls(source, headers, doubt)

    def read(self, text: str, first_line: int) -> Iterator[Item]:
        from trtguard.formats.tables.cells import strings
        from trtguard.formats.text.number_lists import FEWEST_NUMBERS, from_words

        items: list[Item] = []
        for line, content in enumerate(text.split("\n"), first_line):
            if not _is_data(content):
                continue
            words = _words(content)
            array = from_words(words) if words else None
            if array is None:
                self._doubt = self._doubt or _NOT_NUMBERS.format(line)
                continue
            if "," in content and re.search(r"\d,\d+[ \t;]+-?\d|\d[ \t;]+-?\d+,\d", content):
                self._doubt = self._doubt or _COMMAS.format(line)
            # As integers, a few counts to a row would be taken for token ids.
            if array.size < FEWEST_NUMBERS and len(max(words, key=len)) < 16:
                array = array.astype(float)
            items += self._lists.add(array, self._source.at(line=line).line, part=True)
        tensors = [item for item in [*items, *self._lists.flush()] if isinstance(item, Tensor)]
        for tensor in tensors:
            is_named = tensor.array.shape[1] == len(self.headers)
            yield replace(tensor, doubt=self._doubt, headers=self.headers if is_named else None)
        if self._doubt and not tensors:
            yield Column(strings([""]), self._source.at(line=first_line), doubt=self._doubt)


def _is_data(line: str) -> bool:
    return line.strip(" \t[],")[:1] not in ("", "#")


def _words(line: str) -> list[str]:
    """A line's numbers as they are spelled, with "nan" for an empty cell. Empty for text."""
    line = line.partition(" #")[0]
    if not re.fullmatch(_LINE, line) or re.search(r"[\d.][-+]", line):
        return []
    return re.sub(r"([\t,;]) *(?=\1)", r"\1nan", line.rstrip()).translate(_SEPARATORS).split()
