"""The ways that a line of text is cut into cells: at bars, separators, columns or spaces."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from trtguard.core.backports import csv_reader
from trtguard.formats.tables.kinds import Kind, kind_of

Split = Callable[[str], list[str]]  # A line's cells. Empty for a line that does not fit.
Gap = tuple[int, int]

BARS = "|│┆┃║"
_BAR = rf"(?<!\\)[{BARS}]"


class Splitter(NamedTuple):
    split: Split
    rows: list[list[str]]  # The first lines' cells, for as long as they fit.
    is_drawn: bool  # Whether bars or alignment show the columns, which chance does not make.


def best_splitter(lines: Sequence[str]) -> Splitter | None:
    """The way that cuts most of these lines, from the first, into the same columns."""
    found = [each for each in _splitters(lines) if len(each.rows) > 1 and len(each.rows[1]) > 1]
    return max(found, key=lambda each: len(each.rows), default=None)


def words(line: str) -> list[str]:
    """The cells between spaces. R quotes those that hold one."""
    if '"' not in line:
        return line.split()
    return [word.strip('"') for word in re.findall(r'"[^"]*"(?!\S)|\S+', line)]


def of_width(split: Split, width: int) -> Split:
    return lambda line: cells if len(cells := split(line)) == width else []


def _splitters(lines: Sequence[str]) -> Iterator[Splitter]:
    """Each way that might apply, the likeliest first."""
    first, second = lines[:2]
    if re.search(_BAR, first) and re.search(_BAR, second):
        split = partial(_at_bars, is_framed=first.lstrip()[0] in BARS)
        yield Splitter(split, list(takewhile(bool, map(split, lines))), True)
        return
    if _at_ampersands(first) and _at_ampersands(second):
        rows = list(takewhile(bool, map(_at_ampersands, lines)))
        yield Splitter(_at_ampersands, rows, True)
        return
    for mark in "\t;,":
        if mark in first and mark in second:
            yield _evenly(partial(_at_mark, mark=mark), lines, is_drawn=mark == "\t")
    by_words = _evenly(words, lines, is_drawn=False)
    if not any("  " in line.strip() or line.startswith("  ") for line in lines[:4]):
        yield by_words
        return
    aligned = _aligned(lines)
    by_gaps = _evenly(lambda line: re.split(r"\s\s+", line.strip()), lines, is_drawn=True)
    widths = {len(row) for row in by_gaps.rows}
    if aligned and len(widths) == 1 and any("  " in name for name in aligned.rows[0]):
        yield by_gaps  # The rows line up with one another, and their header does not.
    if aligned and len(aligned.rows) > len(by_words.rows):
        yield aligned
    elif aligned:
        spaced = [cell for row in aligned.rows[1:] for cell in row if " " in cell]
        is_whole = all(_is_one_value(cell) for cell in spaced) and '"' not in first
        # Cut at every space, the rows would have a cell that the header lacks.
        is_named = all(aligned.rows[0]) and len(words(first)) < len(words(second))
        yield (
            aligned
            if is_whole or (is_named and '"' not in first)
            else by_words._replace(is_drawn=True)
        )
    if not aligned or len(aligned.rows) < len(lines):
        is_whole = all(_is_one_value(cell) for row in by_gaps.rows[1:] for cell in row)
        yield from (by_gaps, by_words) if is_whole else (by_words, by_gaps)


def _is_one_value(cell: str) -> bool:
    """Whether a cell is a phrase or a date and time, and not neighbouring columns."""
    kinds = [kind_of(word) for word in cell.split()]
    return len(kinds) < 2 or set(kinds) == {Kind.WORDS} or (len(kinds) == 2 and ":" in cell)


def _evenly(split: Split, lines: Sequence[str], *, is_drawn: bool) -> Splitter:
    """The lines that have as many cells as the second. Over row names, the first has one less."""
    header, width = split(lines[0]), len(split(lines[1]))
    fitting = of_width(split, width)
    if split is words:
        fitting = partial(_at_spaces, width=width)
    if not 1 < len(header) <= width <= len(header) + 1:
        return Splitter(fitting, [], is_drawn)
    return Splitter(fitting, [header, *takewhile(bool, map(fitting, lines[1:]))], is_drawn)


def _at_spaces(line: str, *, width: int) -> list[str]:
    """Where single spaces part the cells, an empty one shows as a space too many."""
    return of_width(words, width)(line) or of_width(partial(_at_mark, mark=" "), width)(line)


def _at_bars(line: str, *, is_framed: bool) -> list[str]:
    cells = [cell.strip() for cell in re.split(_BAR, line)]
    if len(cells) < 2:
        return []
    return cells[not cells[0] : None if cells[-1] else -1] if is_framed else cells


def _at_ampersands(line: str) -> list[str]:
    """The cells in a row of a LaTeX table."""
    row, end, _ = line.rpartition("\\\\")
    cells = [cell.strip().replace("\\_", "_") for cell in re.split(r"(?<!\\)&", row)]
    return cells if end and len(cells) > 1 else []


def _at_mark(line: str, *, mark: str) -> list[str]:
    return [cell.strip() for cell in next(csv_reader([line], delimiter=mark))]


def _aligned(lines: Sequence[str]) -> Splitter | None:
    """Columns of fixed widths. A gap between two is blank on every line."""
    filled, count = _filled(lines[1]), 2
    for line in lines[2:]:
        joined = filled | _filled(line)
        # Where every line is padded to one length, a gap that it fills was inside a cell.
        is_padded = len(line) == len(lines[0]) == len(lines[1]) and _gaps(joined)
        if not (is_padded or _keeps_gaps(filled, joined)):
            break
        filled, count = joined, count + 1
    if not _keeps_gaps(filled, filled | _filled(lines[0])):
        return None  # The first line is a title.
    gaps = _gaps(filled | _filled(lines[0]))
    is_header = count > 2 and not re.search(r"\d", lines[1]) and re.search(r"\d", lines[2])
    if is_header and len(gaps) < len(_gaps(filled)):
        return None  # The second line is a header, and the first runs over its columns.
    rows = [_at_gaps(line, gaps) for line in lines[:count]]
    if is_header:  # It has two rows, either of which may name a column.
        rows[:2] = [[below or above for above, below in zip(*rows[:2], strict=True)]]
    split = partial(_at_gaps, gaps=_between_columns(gaps, rows))
    rows = [split(line) for line in lines[:count]]
    is_drawn = any(end - start > 1 for start, end in gaps) or count > 2
    return Splitter(split, rows, is_drawn) if len(rows[0]) > 1 else None


def _filled(line: str) -> int:
    """A bit for each place in the line that is not blank."""
    return int("0" + re.sub(r"\s", "0", re.sub(r"\S", "1", line))[::-1], 2)


def _gaps(filled: int) -> list[Gap]:
    return [gap.span() for gap in re.finditer("(?<=1)0+(?=1)", f"{filled:b}"[::-1])]


def _keeps_gaps(before: int, after: int) -> bool:
    """Whether a line leaves a blank in every wide gap. A narrow one may lie between two words."""
    wide = ((1 << end) - (1 << start) for start, end in _gaps(before) if end - start > 1)
    return all(gap & ~after for gap in wide) and bool(_gaps(after))


def _between_columns(gaps: Sequence[Gap], rows: Sequence[Sequence[str]]) -> list[Gap]:
    """Without the single spaces that only happen to line up, within a header or within values."""
    header, *body = rows
    has_values = [any(column) for column in zip(*body, strict=True)]
    is_words = [all(kind_of(cell) is Kind.WORDS for cell in c) for c in zip(*rows, strict=True)]
    narrow = [index for index, (start, end) in enumerate(gaps) if end - start == 1]
    dropped = set()
    for index, name in enumerate(header):
        if (index and not name) or not has_values[index]:
            sides = (index, index - 1) if name else (index - 1, index)
            dropped.update([side for side in sides if side in narrow and side not in dropped][:1])
    between_words = {index for index in narrow if is_words[index] and is_words[index + 1]}
    if len(narrow) < len(gaps) and set(narrow) <= dropped | between_words:
        dropped |= between_words
    return [gap for index, gap in enumerate(gaps) if index not in dropped]


def _at_gaps(line: str, gaps: Sequence[Gap]) -> list[str]:
    cells, done = [], 0
    line = re.sub(r"[^\S ]", " ", line).ljust(gaps[-1][1] if gaps else 0)
    for start, end in gaps:
        cut = line.find("  ", start, end)
        if cut < 0 and (cut := line.find(" ", start, end)) < 0:
            return []
        cells.append(line[done:cut].strip())
        done = cut
    return [*cells, line[done:].strip()]
