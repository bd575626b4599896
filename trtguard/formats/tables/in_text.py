"""Finds the tables in a text: aligned with spaces, or drawn as Markdown and databases do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from trtguard.formats.tables.found import MOST_TITLES, Found, FoundTable, Row
from trtguard.formats.tables.kinds import NUMERIC, Kind, is_label, kind_of
from trtguard.formats.tables.layout import find_layout
from trtguard.formats.tables.names_apart import names_apart
from trtguard.formats.tables.splitters import BARS, Split, Splitter, best_splitter, of_width

_SAMPLE_LINES = 30
_RULE_CHARACTERS = " \t-=+:~_`|" + "".join(map(chr, range(0x2500, 0x2580)))  # Box drawing.
# R Markdown and reprex put a mark before each line that R prints.
_PRINTED = r"(?m)(?:^(?:##|#>) .*(?:\n|\Z)){3,}"
_COLOUR = r"\x1b\[[\d;]*m"
_MAY_BE_ROW = rf"[\d\t{BARS}]|\S  +\S"
_COMMENT = r"(?i)#|%|@(?:relation|attribute|data)\b"  # The last two are ARFF's.
# Two lines in a row with a time of day are a log or a table's data, and neither is a header.
_TIMED = re.compile(r"\d:\d\d:\d\d")
_ROW_COUNT = r"[(\[]?\d+ rows?\b.{0,30}"  # What psql, MySQL and pandas print below a table.


@dataclass
class _OpenTable:
    table: FoundTable
    split: Split = field(repr=False)
    has_numbers: bool


class TableFinder:
    """Goes through a text a block at a time. A table may go on from one block to the next."""

    def __init__(self) -> None:
        self._open: _OpenTable | None = None
        self._strays = 0  # Since the open table's last row.

    def find(self, text: str, first_line: int) -> Found:
        if "\x1b" in text:
            text = re.sub(_COLOUR, "", text)
        if "\n## " in text or "\n#> " in text:
            text = re.sub(_PRINTED, lambda run: re.sub("(?m)^..", "  ", run[0]), text)
        found, lines = Found(), text.removesuffix("\n").split("\n")
        if self._open:
            found.tables.append(self._open.table.go_on())
        index, is_after_gap = 0, False
        while index < len(lines):
            line, number, count = lines[index], first_line + index, 1
            if not line.strip():
                is_after_gap = True
                if self._open:
                    self._open.table.rows.append(Row(number, ()))
            elif not _is_rule(line) and not (self._open and re.fullmatch(_ROW_COUNT, line)):
                if is_after_gap or not self._add(line, number, is_after_gap=False):
                    count = self._start(lines, index, number, found)
                if not count and not (is_after_gap and self._add(line, number, is_after_gap=True)):
                    self._note_stray(line, number, found)
                is_after_gap = False
            index += count or 1
        return found

    def _add(self, line: str, number: int, *, is_after_gap: bool) -> bool:
        """Add a line to the open table, if it fits."""
        if not self._open or line.startswith("# ") or not (cells := self._open.split(line)):
            return False
        if is_after_gap or self._strays:
            is_like = self._open.has_numbers and any(kind_of(cell) in NUMERIC for cell in cells)
            if not is_like:
                return False
        self._open.table.rows.append(Row(number, cells))
        self._strays = 0
        return True

    def _note_stray(self, line: str, number: int, found: Found) -> None:
        if re.match(_COMMENT, line):
            return
        found.strays, self._strays = found.strays + 1, self._strays + 1
        if self._open and re.search(r"(?<!\S)-?[\d.]+(?!\S)", line):
            found.lost_row = found.lost_row or number
        if self._strays > MOST_TITLES:
            self._open = None

    def _start(self, lines: Sequence[str], index: int, number: int, found: Found) -> int:
        """Take the table that starts at this line, if any. Return how many lines that took."""
        if all(_TIMED.search(line, 0, 64) for line in lines[index : index + 2]):
            return 0
        if not re.search(_MAY_BE_ROW, "\n".join(lines[index + 1 : index + 4])):
            return 0
        ahead = takewhile(lambda n: lines[n].strip(), range(index, len(lines)))
        places = list(islice((n for n in ahead if not _is_rule(lines[n])), _SAMPLE_LINES))
        sample = [lines[n] for n in places]
        # numpy.savetxt writes its header as a comment.
        sample[0] = " " + sample[0][1:] if sample[0].startswith("# ") else sample[0]
        splitter = best_splitter(sample) if len(sample) > 1 else None
        splitter = splitter or (_one_column(sample) if number == 1 else None)
        if not splitter:
            return 0
        rows = [Row(number + n - index, row) for n, row in zip(places, splitter.rows, strict=False)]
        is_headed = places[1] > index + 1 and places[2:3] != [places[1] + 2] and splitter.is_drawn
        if len(sample) > 2 and not all(splitter.rows[0][1:]) and not is_headed:
            # A title, or a row of groups, which happens to leave some gaps open.
            below = best_splitter(sample[1:])
            if below and len(below.rows[1]) >= len(splitter.rows[1]) and _has_header(below):
                return 0
        is_table = is_headed or _has_header(splitter)
        names = [] if is_table else names_apart(lines, index, len(rows[0].cells))
        if is_table or names:
            has_numbers = any(kind_of(cell) in NUMERIC for cell in splitter.rows[-1])
            header = [Row(number, names)] if names else []
            found.tables.append(
                FoundTable(is_headed or bool(names), is_placed=False, rows=header + rows)
            )
            self._open, self._strays = _OpenTable(found.tables[-1], splitter.split, has_numbers), 0
            return places[len(rows) - 1] + 1 - index
        if self._open and self._open.split(sample[1]):
            return 0
        if splitter.is_drawn or _is_mostly_values(splitter.rows):
            # Its second row may be a header, under a title that happens to line up.
            if len(sample) > 2 and (below := best_splitter(sample[1:])) and _has_header(below):
                return 0
            found.others[len(rows[-1].cells)] += rows
            found.strays += len(rows)
            return places[len(rows) - 1] + 1 - index
        return 0


def _is_rule(line: str) -> bool:
    """Whether a line only draws a border or a fence around code, or is a command of LaTeX."""
    if line[0] == "\\" and "&" not in line:
        return bool(re.fullmatch(r"\\[a-z]+(?:[\[({].*[\])}])?\s*", line))
    rest = line.strip(_RULE_CHARACTERS)
    return (not rest and len(line.replace(" ", "")) > 2) or line.startswith("```")


def _one_column(lines: Sequence[str]) -> Splitter | None:
    """A name over single numbers or codes."""
    split = of_width(str.split, 1)
    rows = [[lines[0].strip()], *map(split, lines[1:])]
    is_values = all(
        row and kind_of(row[0]) in (*NUMERIC, Kind.CODE, Kind.MISSING) for row in rows[1:]
    )
    return Splitter(split, rows, True) if is_values and len(rows) > 2 else None


def _has_header(splitter: Splitter) -> bool:
    """Whether the first row is a header beyond doubt. Sentences can line up by chance."""
    rows = splitter.rows
    if not all(is_label(cell.removesuffix(".")) and cell not in ("=", ":") for cell in rows[0]):
        return False
    if not (splitter.is_drawn or len(rows) > 3 or _is_mostly_values(rows[1:])):
        return False
    layout = find_layout(rows)
    return layout.is_evident and (not layout.start or splitter.is_drawn)


def _is_mostly_values(rows: Sequence[Sequence[str]]) -> bool:
    cells = [cell for row in rows for cell in row[1:]]
    return 2 * sum(kind_of(cell) in (*NUMERIC, Kind.CODE) for cell in cells) >= len(cells)
