"""Decides whose a position is. That of a person, a device or a trip is a finding.

That of a grid cell, an airport or an earthquake is not. What shows the difference may come later in
a file than the positions do, so their columns wait here.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from trtguard.formats.items import Column, Location
from trtguard.runtime.patterns import label_pattern
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import vocabulary
from trtguard.scan.detectors.text.headers import words_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

RULE = "GPS_LOCATION"
# A finding of one of these shows that a record is about a person.
PERSONAL_RULES = {
    "PERSON", "EMAIL_ADDRESS", "PHONE_NUMBER", "RECORD_NUMBER", "ID_NUMBER", "DATE_OF_BIRTH",
}  # fmt: skip

_CARRIER = label_pattern(f"{vocabulary.CARRIERS}|trkpt|trkseg")
_ID = "(?: ?(?:id|uuid|guid|key|no|nr|num|number|nummer|name|serial|hash|code|编号|号))"
_CARRIER_HEADER = rf"(?:(?:id|nr|no) )?{_CARRIER}{_ID}?|.* {_CARRIER}{_ID}|uid|(?:trip|ride) .*"
# A receiver logs these with each fix.
_FIX_HEADER = r"(?:gps|gnss)(?: .*)?|hdop|(?:horizontal|location) accuracy"
_CARRIER_WORD = rf"(?<![a-z]){_CARRIER}s?(?![a-z])|\b(?:gps|gnss|my|lives?)\b"
_TIME_HEADER = r"\b(?:time|timestamp|datetime|ts|utc|zeit|zeitstempel|heure|hora|czas|tijd)\b|时间"
_PAIR_HEADER = r"(?:^| )(?:gps|geo|location|coord(?:inate)?s?|lat ?lo?ng?s?|lo?ng? ?lats?)$|经纬度$"
_WRAPPERS = {"properties", "attributes", "metadata", "meta"}
_NEARBY = 200  # In characters.
_MOST_WAITING = 1 << 20  # Past this many values a file still fails, but not every row is listed.
_MOST_HEADERS = 4096


@lru_cache(maxsize=4096)
def holds_pairs(header: str) -> bool:
    """Whether numbers under this header may be latitudes and longitudes, one after the other."""
    return bool(re.search(_PAIR_HEADER, words_of(header)))


def has_degrees(column: Column) -> bool:
    """Whether a column's numbers are precise degrees, and not pixels or steps from an origin."""
    import numpy as np

    values = np.abs(numbers_of(column))
    values = values[values > 0]
    if not values.size or values.max() > 180:
        return False
    is_precise = np.abs(values * 100 - np.rint(values * 100)) > 1e-3
    return bool(is_precise.mean() > 0.5 and np.median(values) > 5)


def mentions_carrier(text: str) -> bool:
    # `words_of` reads 200 characters, so the parts overlap by a long word.
    parts = (text[start : start + 200] for start in range(0, len(text), 170))
    return any(re.search(_CARRIER_WORD, words_of(part)) for part in parts)


def labels_carrier(item: Column) -> bool:
    """Whether the first column of a form or a transposed table names a carrier."""
    return any(map(_owned_records, map(str, item.values[:_MOST_HEADERS].to_pylist())))


def without_places(text: str, spans: list[Span]) -> list[Span]:
    """The spans of a running text, without the positions that have no carrier near them."""
    if not any(span.rule == RULE for span in spans):
        return spans
    people = [span.start for span in spans if span.rule in PERSONAL_RULES]

    def is_personal(span: Span) -> bool:
        start, end = max(span.start - _NEARBY, 0), span.end + _NEARBY
        has_person = bisect_left(people, start) < bisect_left(people, end)
        return has_person or mentions_carrier(text[start:end])

    return [span for span in spans if span.rule != RULE or is_personal(span)]


@dataclass
class _Table:
    """One table, document or set of arrays."""

    headers: set[str] = field(default_factory=set)
    unread: list[str] = field(default_factory=list)  # Headers are read once there is a position.
    owned: set[str] = field(default_factory=set)  # The paths of the records that have a carrier.
    waiting: list[Column] = field(default_factory=list)

    def has_carrier(self, header: str) -> bool:
        self.owned.update(*map(_owned_records, self.unread))
        self.unread.clear()
        keys = re.split("[./]", header)
        records = (".".join(keys[:depth]) for depth in range(len(keys)))
        return _names_carrier(header) or not self.owned.isdisjoint(records)


class Positions:
    """The positions in one file that are not yet known to be anyone's."""

    def __init__(self) -> None:
        self._tables: dict[tuple[tuple[str, ...], int], _Table] = defaultdict(_Table)
        self._count = 0

    def note(self, header: str, at: Location) -> None:
        """Take note of a column or an array, which may say whose the positions beside it are."""
        table = self._table(header, at)
        if header not in table.headers and len(table.headers) < _MOST_HEADERS:
            table.headers.add(header)
            table.unread.append(header)

    def note_person(self, column: Column) -> None:
        """Take note of a column whose values identify people."""
        self._table(column.context, column.at).owned.add(column.context.rpartition(".")[0])

    def has_carrier(self, column: Column) -> bool:
        """Whether what has been seen so far shows whose the positions in this column are."""
        return self._table(column.context, column.at).has_carrier(column.context)

    def wait(self, column: Column) -> None:
        table = self._table(column.context, column.at)
        if self._count < _MOST_WAITING or len(table.waiting) < 4:
            table.waiting.append(column)
            self._count += len(column.values)

    def finish(self) -> Iterator[tuple[Column, bool]]:
        """Each column that waited, and whether it has a carrier. The file is then forgotten."""
        tables, self._tables, self._count = self._tables, defaultdict(_Table), 0
        for table in tables.values():
            if not table.waiting:
                continue
            # A column with nothing beside it cannot be shown to be harmless.
            is_alone = len(table.headers) == 1 and not _is_grid(table.waiting[0])
            is_all = is_alone or _is_track(table)
            for column in table.waiting:
                yield column, is_all or table.has_carrier(column.context)

    def _table(self, header: str, at: Location) -> _Table:
        is_npz_member = at.members and at.members[-1].endswith(".npy") and header
        return self._tables[at.members[:-1] if is_npz_member else at.members, at.table]


def _owned_records(header: str) -> set[str]:
    """The paths of the records whose carrier this header names: "logs" for `logs.user.id`."""
    keys = re.split("[./]", header)
    # GeoJSON's `properties.user` is about the geometry beside `properties`.
    keys = [key for key in keys if key not in _WRAPPERS]
    return {
        ".".join(keys[:depth])
        for depth, key in enumerate(keys)
        if re.fullmatch(f"{_CARRIER_HEADER}|{_FIX_HEADER}", words_of(key))
    }


@lru_cache(maxsize=4096)
def _names_carrier(header: str) -> bool:
    return mentions_carrier(header)


def _is_track(table: _Table) -> bool:
    """Whether the rows have times, and each position lies a short way on from the one before."""
    import numpy as np

    if not any(re.search(_TIME_HEADER, words_of(header)) for header in table.headers):
        return False
    for column in {column.context: column for column in reversed(table.waiting)}.values():
        values = numbers_of(column, 2000)
        steps = np.abs(np.diff(values))
        if len(values) < 8 or not 0 < np.median(steps) < min(0.01, np.ptp(values) / 4):
            return False
    return True


def _is_grid(column: Column) -> bool:
    """Whether the values are evenly spaced."""
    import numpy as np

    steps = np.diff(np.unique(numbers_of(column, 2000)))
    return len(steps) > 2 and bool(np.ptp(steps) < steps.mean() / 50)


def numbers_of(column: Column, most: int = 64) -> NDArray[Any]:
    """The plain numbers among a column's first values."""
    import numpy as np

    values = (str(value).replace(",", ".") for value in column.values[:most].to_pylist())
    return np.array([float(value) for value in values if re.fullmatch(r"-?\d+(?:\.\d+)?", value)])
