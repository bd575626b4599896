"""The records of JSON Lines and of JSON's lists. They are cut from the text, so the rest stays."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from trtguard.formats.tables.column_names import HEADER_KEYS
from trtguard.formats.tables.found import Row
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.drop.rows import Header
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import as_cell

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_DEEPEST = 3  # How many objects a list of records may lie inside.


class _Element(NamedTuple):
    """An element of a list, a member of an object or a line of JSON Lines."""

    start: int
    value_start: int  # After the key, if it has one.
    end: int
    key: str
    value: Any


@dataclass(eq=False)
class _Series:
    """Elements that follow one another in the text."""

    path: str
    elements: list[_Element]
    is_column: bool = False  # Whether each is one field of a record, beside those of other series.


class JsonRecords(Records):
    unit = "record"

    def __init__(self, text: str, encoding: str, series: Sequence[_Series]) -> None:
        self._text, self._encoding, self._series = text, encoding, series
        self._first: dict[_Series, int] = {}  # The number of each series' first record.
        self._groups: dict[object, range] = {}  # Columns of one length share their records.
        self.count = 0
        for each in series:
            group = len(each.elements) if each.is_column else each
            if group not in self._groups:
                self._groups[group] = range(self.count, self.count + len(each.elements))
                self.count += len(each.elements)
            self._first[each] = self._groups[group].start

    def select(self, rows: Sequence[int]) -> bytes:
        text, parts, done = self._text, [], 0
        for each in self._series:
            elements, first = each.elements, self._first[each]
            kept = [row - first for row in rows if 0 <= row - first < len(elements)]
            before = text[done : elements[0].start]
            # With no record left, a header row has no comma after it.
            parts.append(before if kept else before.rstrip().removesuffix(","))
            for index in kept:
                end = elements[index].end if index == kept[-1] else elements[index + 1].start
                parts.append(text[elements[index].start : end])
            done = elements[-1].end
        return "".join([*parts, text[done:]]).encode(self._encoding, "surrogateescape")

    def values(self) -> Iterable[tuple[int, Any]]:
        return ((row, {path: value}) for row, path, value in self._records())

    def with_dependants(self, rows: set[int]) -> set[int]:
        """As in COCO, a record with an `image_id` describes the one with that `id` in `images`."""
        records = [(row, path, v) for row, path, v in self._records() if isinstance(v, dict)]
        gone: dict[str, set[str]] = defaultdict(set)
        for row, path, value in records:
            if row in rows and "id" in value:
                gone[path.rpartition(".")[2].removesuffix("s") + "_id"].add(str(value["id"]))
        return rows | {
            row
            for row, _, value in records
            if any(key in value and str(value[key]) in ids for key, ids in gone.items())
        }

    def is_usable(self, rows: Sequence[int]) -> bool:
        """If the longest list is emptied, the rest only described it."""
        longest = max(self._groups.values(), key=len)
        return any(row in longest for row in rows)

    def _records(self) -> Iterator[tuple[int, str, Any]]:
        for each in self._series:
            for row, element in enumerate(each.elements, self._first[each]):
                yield row, each.path, element.value


def open_json(original: Original) -> JsonRecords | None:
    """None for a file that is one record, or that does not parse."""
    text, encoding = original.exact_text()
    try:
        documents = _elements(text, 0)
        if len(documents) > 1:
            series = [_below_header(_Series("", documents))]
        else:
            series = [each for root in documents for each in _series_in(text, root, "", _DEEPEST)]
    except (ValueError, RecursionError):
        return None
    series = [each for each in series if each.elements]
    # An object with a few short lists among its fields is one record.
    size = sum(each.elements[-1].end - each.elements[0].start for each in series)
    is_series = any(len(each.elements) > 1 for each in series) and 3 * size > len(text.strip())
    return JsonRecords(text, encoding, series) if is_series else None


def _series_in(text: str, parent: _Element, path: str, depth: int) -> Iterator[_Series]:
    value = parent.value
    if isinstance(value, list):
        if not re.fullmatch(rf"(?i)(?:.*\.)?(?:{HEADER_KEYS})", path):
            elements = _elements(text, parent.value_start + 1)
            is_column = not all(isinstance(each, dict) for each in value)
            yield _below_header(_Series(path, elements, is_column))
    elif isinstance(value, dict) and value and depth:
        members = _elements(text, parent.value_start + 1, has_keys=True)
        shapes = {tuple(each) if isinstance(each, dict) else None for each in value.values()}
        is_numbered = all(map(str.isdecimal, value))
        is_of_columns = all(shape and all(map(str.isdecimal, shape)) for shape in shapes)
        # pandas writes rows under their index, or columns whose cells are under theirs.
        if is_numbered or (
            len(value) > 1 == len(shapes) and None not in shapes and not is_of_columns
        ):
            yield _Series(path, members, is_column=None in shapes)
            return
        for member in members:
            yield from _series_in(text, member, f"{path}.{member.key}".lstrip("."), depth - 1)


def _below_header(series: _Series) -> _Series:
    """A list of rows without its header row, which is always kept."""
    first = [each.value for each in series.elements[:50]]
    is_table = all(isinstance(row, list) for row in first)
    if first and is_table and all(isinstance(cell, str) for cell in first[0]):
        rows = [Row(None, list(map(as_cell, row))) for row in first]
        if any(not isinstance(cell, str) for row in first for cell in row):
            series.elements = series.elements[Header.of(rows).body :]
    return series


def _elements(text: str, at: int, *, has_keys: bool = False) -> list[_Element]:
    """The values from here to the closing bracket, or to the end of the text."""
    elements = []
    while (start := _after_separators(text, at)) < len(text) and text[start] not in "]}":
        key, value_start = "", start
        if has_keys:
            key, at = _DECODER.raw_decode(text, start)
            value_start = _after_separators(text, at)
        value, at = _DECODER.raw_decode(text, value_start)
        elements.append(_Element(start, value_start, at, key, value))
    return elements


def _after_separators(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at
