"""Finds the cells of a table that name the cells below them or to their right.

That covers transposed tables, forms, and headers that the reader did not take for one. A word such
as "phone" is as often a category or an entry in a list of fields, so the values must bear it out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, islice

from trtguard.formats.items import Column, Labels, Location
from trtguard.scan.detectors.text import columns
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.matching import HEADER_HINTS, RuleSet, compiled
from trtguard.scan.detectors.text.normalize import fold
from trtguard.scan.detectors.text.prefilter import open_prefilter

Cell = tuple[str, Location]

_LONGEST_LABEL = 48
_NEARBY_ROWS, _MOST_COMPARED = 10, 20
_NAME = r"^(?:\p{Lu}[\p{L}'.-]*+,? ?){1,4}$|^\p{Han}{2,4}$"
_DATE = r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}"
_FEW_DIGITS = ("STREET_ADDRESS", "LICENSE_PLATE", "CN_LICENSE_PLATE")


class LabelFinder:
    def __init__(self, rule_set: RuleSet, *, trust_cache: bool) -> None:
        self._rule_set, self._trust_cache = rule_set, trust_cache
        # The label whose values ran to the end of a column's last run.
        self._open: dict[tuple[tuple[str, ...], int, int | None], str] = {}
        self.is_value = lru_cache(maxsize=4096)(self._is_value)

    def forget(self) -> None:
        self._open.clear()
        self.is_value.cache_clear()

    def labelled(self, item: Labels) -> dict[str, list[Cell]]:
        """The cells that each label in this column names."""
        place = item.at.members, item.at.table, item.at.column
        carried = self._open.pop(place, None)
        labels = self._labels_among(columns.worded(item.values, _LONGEST_LABEL))
        if not labels and not carried:
            return {}
        grid = _Grid(item, labels, self)
        found: dict[str, list[Cell]] = defaultdict(list)
        for row in [-1] * bool(carried) + grid.label_rows:
            label = grid.keys[row] if row >= 0 else carried or ""
            rows = grid.below(row, label)
            found[label] += (_cell(item, grid.keys, each) for each in rows)
            if rows and rows[-1] == len(grid.keys) - 1:
                self._open[place] = label
        for row in grid.rows_read_across():
            found[grid.keys[row]] += grid.across(row)
        return {label: cells for label, cells in found.items() if cells}

    def is_label(self, cell: str) -> bool:
        return len(cell) <= _LONGEST_LABEL and bool(self._rule_set.fields_under(cell))

    def _is_value(self, label: str, cell: str) -> bool:
        """Whether a cell is plainly one of the label's values, and no count, type or remark."""
        cell = fold(cell).strip()
        digits = sum(map(str.isdigit, cell))
        for rule, field in self._rule_set.fields_under(label):
            if rule == "PERSON":
                is_plain = bool(compiled(_NAME).match(cell))
            elif rule in _FEW_DIGITS:
                is_plain = not cell.isascii() or (digits > 0 and " " in cell) or digits > 3
            else:
                is_date = rule != "DATE_OF_BIRTH" and re.match(_DATE, cell)
                is_plain = "@" in cell or (digits > 3 and not is_date and cell[-1] != "]")
                is_plain = is_plain and not re.search(r"[a-z]{2} [a-z]{2}|[a-zA-Z]\(\d", cell)
            if is_plain and compiled(field.value).search(cell):
                return not is_placeholder(cell) and not self.is_label(cell)
        return False

    def _labels_among(self, texts: Sequence[str]) -> set[str]:
        prefilter = open_prefilter((*HEADER_HINTS.values(),), trust_cache=self._trust_cache)
        if prefilter and not self._has_exact_headers:
            batches = [texts[start : start + 64] for start in range(0, len(texts), 64)]
            # Each text once as it is, and once with a space for whatever joins its words.
            joined = (fold("\n".join(batch)).lower() for batch in batches)
            spelled = (text + "\n" + re.sub(r"[^\w\n]+|_+", " ", text) for text in joined)
            hinted = (
                b for b, text in zip(batches, spelled, strict=True) if prefilter.regions(text)
            )
            texts = list(chain.from_iterable(hinted))
        return set(filter(self.is_label, texts))

    @cached_property
    def _has_exact_headers(self) -> bool:
        return any(field.exact for rule in self._rule_set.rules for field in rule.fields)


class _Grid:
    """One run of a column that holds labels, with the columns to its right."""

    def __init__(self, item: Labels, labels: set[str], finder: LabelFinder) -> None:
        self._item, self._labels, self._finder = item, labels, finder
        self.keys = columns.as_texts(item.values)
        self.label_rows = [row for row, key in enumerate(self.keys) if key in labels]
        self._beside: dict[int, list[str]] = {}

    def below(self, row: int, label: str) -> range:
        """The rows of the values under a label."""
        header = self._item.header
        if row in header and label.strip() == self._item.context:
            return range(0)  # The reader has given them under this header.
        if row in header and self._heads_next_column(label):
            return range(0)
        start = header.stop if row in header else row + 1
        end = start + self._count_values(label, self._keys_from(start), is_going_on=row < 0)
        first = next((key for key in self.keys[start:end] if not is_placeholder(key)), "")
        # In a list of headers, "Age" follows "Last Name" and is spelled like it.
        is_alike = row not in header and row >= 0 and _shape(first) == _shape(label)
        if is_alike or (
            row >= 0 and not re.search(r"\d", first) and not self._are_names(row, start, end)
        ):
            return range(0)
        return range(start, end)

    def _heads_next_column(self, label: str) -> bool:
        """Whether the reader moved a short header over row names, and the values bear it out."""
        if not self._item.beside or self._item.beside[0].context != label.strip():
            return False
        cells = self._column(0)[self._item.header.stop :][:_NEARBY_ROWS]
        return all(is_placeholder(cell) or self._finder.is_value(label, cell) for cell in cells)

    def _are_names(self, row: int, start: int, end: int) -> bool:
        """Whether the words under a label are its values, and it is not one of many such words."""
        label, cells = self.keys[row], self.keys[start:end][:_MOST_COMPARED]
        is_rare = self._counts[label] == 1 and (
            not row or _shape(self.keys[row - 1]) != _shape(label)
        )
        fit = [self._finder.is_value(label, cell) for cell in cells if not is_placeholder(cell)]
        is_whole = end == len(self.keys) or len(fit) > 1
        return is_rare and is_whole and sum(fit) >= 0.8 * len(fit)

    def rows_read_across(self) -> list[int]:
        """The rows whose labels name the cells to their right. One sure label speaks for all."""
        rows = [row for row in self.label_rows if not self._heads_column(row)]
        compared: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            if len(compared[self.keys[row]]) < _MOST_COMPARED:
                compared[self.keys[row]].append(row)
        if not any(map(self._explains_values, compared.values())):
            return []
        is_form = max(self._counts[key] for key in compared) == 1
        return self.label_rows if is_form and not self._item.header[1:] else rows

    def across(self, row: int) -> Iterator[Cell]:
        label, beside = self.keys[row], self._item.beside
        # A label that recurs has one value in each of its rows, and other fields after it.
        cells = self._row(row) if self._counts[label] == 1 else islice(self._row(row), 1)
        count = self._count_values(label, cells, is_sure=True)
        return (_cell(beside[n], self._column(n), row) for n in range(count))

    def _heads_column(self, row: int) -> bool:
        """Whether a label has its values, or their stand-ins, below it."""
        header = self._item.header
        below = self._keys_from(header.stop if row in header else row + 1)
        keys = [key for key in islice(below, _NEARBY_ROWS) if not is_placeholder(key)]
        if not keys:
            # A single "X" or "none" may be the name of the next row.
            stand_ins = sum(map(bool, islice(self._keys_from(row + 1), _NEARBY_ROWS)))
            return row in header or stand_ins > 1
        is_word = len(self.label_rows) > 1 and not re.search(r"\d", keys[0])
        is_code = row in header and 2 * sum(map(_is_code, keys)) > len(keys)
        return is_code or (not is_word and self._finder.is_value(self.keys[row], keys[0]))

    def _explains_values(self, rows: Sequence[int]) -> bool:
        """Whether the cells beside one label are its values, unlike those beside other keys."""
        label, like, unlike = self.keys[rows[0]], 0, 0
        for row in rows:
            cells = islice(((n, cell) for n, cell in enumerate(self._row(row)) if cell), 3)
            index, value = next(((n, c) for n, c in cells if not is_placeholder(c)), (0, ""))
            if not self._finder.is_value(label, value):
                like += bool(value)
                continue
            nearby = range(max(0, row - _NEARBY_ROWS), min(len(self.keys), row + _NEARBY_ROWS))
            others = [
                self._column(index)[n]
                for n in nearby
                if n not in self._item.header and self.keys[n] and self.keys[n] != label
                if len(rows) > 1 or self.keys[n] not in self._labels
            ]
            others = [other for other in others if not is_placeholder(other)]
            if others:
                is_usual = 2 * sum(_resemble(value, other) for other in others) > len(others)
            else:
                is_usual = len(rows) > 1 or not re.search(r"\d", value) or _is_measure(value)
            like, unlike = like + is_usual, unlike + (not is_usual)
        return unlike > like

    def _count_values(
        self, label: str, cells: Iterable[str], *, is_sure: bool = False, is_going_on: bool = False
    ) -> int:
        """How many of the cells belong to the label. A series of values runs to the next label."""
        values, count = 2 * is_going_on, 0
        for count, cell in enumerate(cells, 1):
            if values > 1 and cell not in self._labels and (len(cell) > 40 or not is_sure):
                continue
            if self._finder.is_label(cell):
                return count - 1
            if values > 1 or is_placeholder(cell):
                continue
            if not self._finder.is_value(label, cell) and (values or not is_sure):
                return count - 1 if values else 0
            values += 1
        return count if values else 0

    def _keys_from(self, start: int) -> Iterator[str]:
        return (self.keys[row] for row in range(start, len(self.keys)))

    def _row(self, row: int) -> Iterator[str]:
        return (self._column(index)[row] for index in range(len(self._item.beside)))

    def _column(self, index: int) -> list[str]:
        if index not in self._beside:
            self._beside[index] = columns.as_texts(self._item.beside[index].values)
        return self._beside[index]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self.keys[row] for row in self.label_rows)


def _cell(column: Column, texts: Sequence[str], row: int) -> Cell:
    return texts[row], replace(column.at, line=column.lines[row] if column.lines else None)


def _shape(cell: str) -> tuple[bool, bool, bool]:
    """Whether a cell has digits, starts with a capital, and starts with a small letter."""
    cell = cell.strip()
    return bool(re.search(r"\d", cell)), cell[:1].isupper(), cell[:1].islower()


def _is_code(cell: str) -> bool:
    """Whether digits make up much of a cell, as they do not in a name such as "score1"."""
    return 4 * sum(map(str.isdigit, cell)) >= len(cell.strip())


def _whole_digits(cell: str) -> int | None:
    """How many digits a plain number has before its point. None for anything else."""
    number = re.fullmatch(r"\s*-?(\d*)(?:[.,]\d+)?(?:[eE][-+]?\d+)?\s*", cell)
    return len(number[1]) if number else None


def _is_measure(cell: str) -> bool:
    """Whether a cell is a number with too few digits to tell it from a count or a score."""
    digits = _whole_digits(cell)
    return digits is not None and digits < 7


def _resemble(value: str, other: str) -> bool:
    """Whether two cells could be of one column: like numbers, words, or the same sort of code."""
    digits, others = _whole_digits(value), _whole_digits(other)
    if digits is not None and others is not None:
        return _is_measure(value) or digits - others < 3
    if not re.search(r"\d", value):
        return not re.search(r"\d", other) or bool(re.search(r"[^\W\d]{3}", other))
    return _outline(value) == _outline(other) and len(value) - len(other) < 4


def _outline(cell: str) -> str:
    return re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", re.sub(r"\d+", "0", cell.strip()))
