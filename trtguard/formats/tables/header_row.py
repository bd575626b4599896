"""Decides whether a row names the columns below it, or is one more row of data."""

import re
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import pairwise, zip_longest
from math import isclose

from trtguard.formats.tables.kinds import NUMERIC, TEXTUAL, Kind, kind_of, usual_kind

Cells = Sequence[str]

_PHRASE_WORDS = 3  # Fewer make a header, and more a sentence.
_YEARS = range(1800, 2101)
_NEVER_SORTED_BY_CHANCE = 8  # This many values fall in order once in 20,000 rows.


class RowRole(Enum):
    HEADER = auto()  # It differs from the rows below as only a header does.
    ASSUMED = auto()  # Words over words, which are a header by custom.
    DOUBTFUL = auto()
    DATA = auto()


def column_kinds(rows: Sequence[Cells]) -> list[Kind]:
    return [usual_kind(map(kind_of, column)) for column in zip_longest(*rows, fillvalue="")]


def judge(row: Cells, body: Sequence[Cells], kinds: Sequence[Kind]) -> RowRole:
    """Judge a row against the first rows below it, whose columns are of these kinds."""
    own = [kind_of(cell) for cell in row]
    if not body:
        return RowRole.DATA if {*NUMERIC, Kind.PROSE} & set(own) else RowRole.ASSUMED
    pairs = list(zip(own, kinds, strict=False))
    unlike = sum(_is_unlike(kind, below) for kind, below in pairs)
    numbers = [n for n, pair in enumerate(pairs) if pair == (Kind.NUMBER, Kind.NUMBER)]
    alike = sum(kind is below and kind in (Kind.FIGURES, Kind.PROSE) for kind, below in pairs)
    if not numbers and not alike:
        if unlike and any(below in NUMERIC for _, below in pairs):
            return RowRole.HEADER
        if _recurs(row, body) or (not unlike and {*NUMERIC, Kind.PROSE} & set(own)):
            return RowRole.DATA
        if unlike:
            return RowRole.HEADER
        is_missing = set(own) == {Kind.MISSING} and any(below in NUMERIC for below in kinds)
        return RowRole.DOUBTFUL if is_missing else _judge_words(row, body)
    role = RowRole.DATA if alike else _judge_numbers(row, body, numbers)
    if role is RowRole.HEADER or not unlike:
        return role
    if unlike >= max(2, len(numbers) + alike) or role is RowRole.DOUBTFUL:
        return RowRole.HEADER
    is_marked = any(kind in TEXTUAL and below in NUMERIC for kind, below in pairs)
    return RowRole.DOUBTFUL if is_marked and not _recurs(row, body) else RowRole.DATA


def _is_unlike(kind: Kind, below: Kind) -> bool:
    """Whether a cell of this kind would be out of place among cells of the kind below it."""
    if below in NUMERIC:
        return kind not in (below, Kind.MISSING)
    return below is Kind.CODE and kind is Kind.WORDS


def _recurs(row: Cells, body: Sequence[Cells]) -> bool:
    """Whether a cell comes again below itself, or is a code like all those below it."""
    for cell, column in zip(row, zip_longest(*body, fillvalue=""), strict=False):
        kind = kind_of(cell)
        if kind in TEXTUAL and cell in column and list(row) not in map(list, body):
            return True
        if kind is Kind.CODE and len({re.sub(r"\d+", "0", each) for each in (cell, *column)}) == 1:
            return True
    return False


def _judge_words(row: Cells, body: Sequence[Cells]) -> RowRole:
    """Words over words are a header, unless they are sentences like those below them."""
    fewest = min(map(_count_words, row), default=0)
    if fewest < _PHRASE_WORDS:
        return RowRole.ASSUMED
    for cell, column in zip(row, zip_longest(*body, fillvalue=""), strict=False):
        like = (
            _count_words(other) >= _PHRASE_WORDS and _has_digit(other) <= _has_digit(cell)
            for other in column
        )
        if 2 * sum(like) < len(column):
            return RowRole.ASSUMED
    return RowRole.DATA if fewest > _PHRASE_WORDS else RowRole.DOUBTFUL


def _count_words(cell: str) -> int:
    """A Chinese word has about two characters."""
    return max(len(cell.split()), sum("\u4e00" <= letter <= "\u9fff" for letter in cell) // 2)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _judge_numbers(row: Cells, body: Sequence[Cells], columns: Sequence[int]) -> RowRole:
    """Numbers name columns if they count, or are years or wavelengths, unlike those below."""
    first = _values(row, columns)
    others = [values for cells in body if (values := _values(cells, columns))]
    if not first or not others or len(set(first)) < len(first):
        return RowRole.DATA
    count, below = len(first), list(zip(*others, strict=True))
    is_whole = all(cell.strip().isdigit() for cell in (row[n] for n in columns))
    is_retyped = is_whole and all(any(value % 1 for value in values) for values in below)
    is_apart = all(map(_is_far_from, first, below))
    is_sorted = count > 1 and _is_sorted(first)
    is_only_sorted = is_sorted and 2 * sum(map(_is_sorted, others)) <= len(others)
    is_only_even = count > 2 and _is_even(first) and not any(map(_is_even, others))
    is_years = is_whole and is_apart and all(value in _YEARS for value in first)
    if is_years and (is_sorted or is_retyped):
        return RowRole.HEADER
    if is_only_even and (is_retyped or is_apart or (count > 3 and _is_unlike_all(first, others))):
        return RowRole.HEADER
    if is_only_sorted and count >= _NEVER_SORTED_BY_CHANCE and len(others) > 1:
        return RowRole.HEADER
    if is_retyped and (first == [0, 1] or (is_apart and count > 1 and (is_sorted or count > 2))):
        return RowRole.HEADER
    is_odd = (is_retyped and count > 3) or (is_sorted and is_apart and count > 2)
    is_odd = is_odd or (is_only_even and first[:2] == [0, 1])
    is_either = is_years or (is_only_even and count > 3)
    return RowRole.DOUBTFUL if (is_odd and len(others) > 1) or is_either else RowRole.DATA


def _is_unlike_all(first: Sequence[float], others: Sequence[Sequence[float]]) -> bool:
    """Whether evenly spaced numbers are too many for chance, or count columns of other values."""
    values = [value for row in others for value in row]
    if first[1] - first[0] == 1:
        unlike = sum(value not in first for value in values)
    else:
        unlike = 0 if any(value % 1 for value in first) else sum(v % 1 != 0 for v in values)
    return len(first) >= _NEVER_SORTED_BY_CHANCE or 2 * unlike > len(values)


def _values(cells: Cells, columns: Sequence[int]) -> list[float]:
    with suppress(ValueError, IndexError):
        return [float(cells[index].replace(",", ".")) for index in columns]
    return []


def _is_sorted(values: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _is_even(values: Sequence[float]) -> bool:
    step = values[1] - values[0]
    return step != 0 and all(isclose(b - a, step, rel_tol=1e-3) for a, b in pairwise(values))


def _is_far_from(value: float, others: Sequence[float]) -> bool:
    """Whether a value lies much further from the others than they do from one another."""
    low, high = min(others), max(others)
    spread = high - low if len(others) > 2 else max(high - low, abs(low), abs(high))
    return max(low - value, value - high) > 4 * spread
