"""Counts a value once when a table is read in more than one way."""

from collections import Counter
from collections.abc import Iterable, Iterator

from trtguard.scan.detectors.interface import Hit

_MOST_REMEMBERED = 1 << 19  # Past this a value may be reported twice, but none is lost.


class Repeats:
    """What has been found in one file, by hashes of its places and values."""

    def __init__(self) -> None:
        self._in_cells: Counter[int] = Counter()
        self._on_lines: Counter[int] = Counter()  # Found in running text, in no known cell.
        self._values: set[int] = set()

    def note(self, hit: Hit) -> Hit:
        if len(self._in_cells) + len(self._on_lines) > _MOST_REMEMBERED:
            self.forget()
        if hit.at.column is None:
            self._on_lines[_line_key(hit)] += 1
        else:
            self._in_cells[_cell_key(hit)] += 1
        self._values.add(hash((hit.at.members, _value(hit))))
        return hit

    def has_value(self, hit: Hit) -> bool:
        """Whether the value has been found anywhere in the same file or member."""
        return hash((hit.at.members, _value(hit))) in self._values

    def new(self, hits: Iterable[Hit]) -> Iterator[Hit]:
        """Of the hits in one further reading of some cells, those that no other reading gave."""
        met: Counter[int] = Counter()
        for hit in hits:
            cell, line = _cell_key(hit), _line_key(hit)
            met[cell] += 1
            if met[cell] > self._in_cells[cell]:
                self._in_cells[cell] += 1
                if self._on_lines[line]:
                    self._on_lines[line] -= 1
                else:
                    yield hit

    def forget(self) -> None:
        for held in (self._in_cells, self._on_lines, self._values):
            held.clear()


def _value(hit: Hit) -> str:
    return (hit.value or "").removesuffix(".0")  # One reading may have it as a float.


def _line_key(hit: Hit) -> int:
    return hash((hit.at.members, hit.at.line, _value(hit)))


def _cell_key(hit: Hit) -> int:
    return hash((hit.at.members, hit.at.table, hit.at.line, hit.at.column, _value(hit)))
