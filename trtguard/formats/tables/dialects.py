"""Finds the delimiter that a table was saved with."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from trtguard.core.backports import csv_reader
from trtguard.formats.source import HEAD
from trtguard.formats.tables.kinds import Kind, is_label, kind_of

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

FIRST_ROWS = 60  # How many rows show the delimiter and the layout.
NO_DELIMITER = "\x1f"  # For a table of one column: a character that text does not hold.

_SAMPLE = 1 << 13
_HEADER_LETTERS = 3  # Chinese headers are no longer on average, and clauses are.
_DELIMITERS = "\t;|,，"
_RARE_DELIMITERS = "^~\x01"  # They count only if they part every line alike.
_FEW_COMMENTS = 8
# Rows are taken from bounded blocks, and one cell may be a whole picture.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


def delimiter_of(text: str, *, whole: bool = True, expected: bool = True) -> str | None:
    """The delimiter of the table that `text` starts, or None for prose or a single column.

    `whole` is false if the text may end in the middle of a line, and `expected` is true if the
    file's name promises a table. CleverCSV takes a third of a second to import, so it is asked only
    when several delimiters would make a table, and none alone splits every row evenly.
    """
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to state it.
        return declared[1]
    if comments := count_comments(io.StringIO(text) if text.startswith("#") else ()):
        text = text.split("\n", comments)[-1]
    head = text[: max(HEAD, text.find("\n") + 1)]
    lines = head.splitlines(keepends=True)
    if len(lines) > 1 and not (whole and head == text):
        lines.pop()
    if _is_drawn(lines[:8]):
        return None
    splits = {mark: _split(lines, mark) for mark in _DELIMITERS if mark in head}
    possible = [mark for mark, rows in splits.items() if _is_table(rows, lines, mark, expected)]
    possible = [mark for mark in possible if len(set(map(len, splits[mark]))) == 1] or possible
    if "," in possible and _has_commas_in_cells(lines[:FIRST_ROWS], splits.get(";", [])):
        possible.remove(",")
    if expected and not possible:
        even = ((mark, {len(row) for row in _split(lines, mark)}) for mark in _RARE_DELIMITERS)
        possible = [mark for mark, widths in even if len(widths) == 1 < min(widths)][:1]
    if len(possible) < 2:
        return possible[0] if possible else None
    import clevercsv

    sample = "".join(lines[:FIRST_ROWS])[:_SAMPLE].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=possible)
    return dialect.delimiter if dialect and dialect.delimiter else possible[0]


def count_comments(lines: Iterable[str]) -> int:
    """How many first lines are surely no part of a table. A preamble's last may be its header."""
    comments = takewhile(lambda line: re.match(r"#(?:[\s#]|$)", line), lines)
    return max(0, sum(1 for _ in comments) - _FEW_COMMENTS)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = csv_reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [row for row in islice(rows, 200) if any(row)]


def _is_table(rows: list[list[str]], lines: Sequence[str], delimiter: str, expected: bool) -> bool:
    """Whether these are a table's rows, and not sentences or single values with commas in them."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return False
    width, count = widths.most_common(1)[0]
    first = next(index for index, row in enumerate(rows) if len(row) == width)
    if delimiter == "，" and _are_clauses(rows[first:]):
        return False
    if expected:
        is_regular = count * 2 >= max(3, len(rows) - first) and _is_labels(rows[first])
        # One header over values such as "Vogel, Jan".
        is_punctuation = delimiter == "，" or f"{delimiter} " in "".join(lines[1:2])
        is_one_column = first == 1 and " " not in rows[0][0] and is_punctuation
        return len(rows[0]) > 1 or (is_regular and not is_one_column)
    if delimiter == "，" and any(re.search(r"\d{4}", cell) for cell in rows[first]):
        return False  # Sentences, since a header holds no long numbers.
    is_regular = count >= max(2, 0.9 * (len(rows) - first)) and first <= min(10, count)
    may_be_prose = f"{delimiter} " in lines[-1] or delimiter == "，"
    return is_regular and (not may_be_prose or _is_labels(rows[first], words=1))


def _are_clauses(rows: Sequence[Sequence[str]]) -> bool:
    """Whether rows that were cut at Chinese commas have neither short headers nor values."""
    letters = sum(len(cell) for cell in rows[0] if not cell.isascii())
    valued = sum(any(kind_of(cell) is not Kind.WORDS for cell in row) for row in rows)
    return letters > _HEADER_LETTERS * len(rows[0]) and 2 * valued < len(rows)


def _is_drawn(lines: Sequence[str]) -> bool:
    """Whether a rule runs between lines with bars, as in Markdown or a database's output."""
    rules = (line for line in lines if "--" in line and not line.strip("-=+|: \n"))
    return any("|" in rule or "+" in rule for rule in rules) and any("|" in x for x in lines)


def _has_commas_in_cells(lines: Sequence[str], by_semicolons: list[list[str]]) -> bool:
    """Whether semicolons or spaces part the cells, and commas only mark decimals or surnames."""
    if len(lines) > 1 and "," not in lines[0]:
        filled = [line.strip() for line in lines if line.strip()]
        counts = {len(line.split()) for line in filled}
        if all("  " in line for line in filled) or (len(counts) == 1 and counts != {1}):
            return True
    is_parted = all(len(row) > 1 for row in by_semicolons[-2:]) and by_semicolons
    rows = by_semicolons if is_parted else [line.split() for line in lines if line.strip()]
    cells = (cell.strip() for row in rows[1:] or rows for cell in row if "," in cell)
    is_decimal = all(re.fullmatch(r"[-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    return is_decimal and all(len(row) > 1 for row in rows[-2:])


def _is_labels(row: Sequence[str], words: int = 6) -> bool:
    return all(is_label(cell, words) for cell in row)
