"""Takes the records with a finding out of one file, whatever its format."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from trtguard.formats.text.number_lists import FEWEST_NUMBERS
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.drop.formats import open_records
from trtguard.scrub.drop.interface import Records, Remainder
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.search.finder import Find, in_cells
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.nested import as_cell

_MOST_ROUNDS = 5
_PIECE = 1 << 12  # In bytes. Records as large as this are searched one by one.


def without_records(original: Original, hits: Sequence[Hit], find: Find) -> Remainder:
    """The file without the records that hold `hits`, and in which `find` then finds nothing.

    The whole file goes if it has no records, if a finding lies outside them, or if none is left.
    """
    left, alive = Remainder(None), list[int]()

    def search(data: bytes) -> list[Hit]:
        return find(replace(original, data=data).items())

    for _ in range(_MOST_ROUNDS):
        left.reasons.update(hit.rule for hit in hits)
        if (records := open_records(original, hits)) is None:
            break
        alive = alive or list(range(records.count))
        rows = records.rows_of(hits) or _rows_by_values(records, hits, find)
        if not rows and (
            not records.sheds_metadata or search(records.select(range(records.count)))
        ):
            rows = _rows_by_halving(records, search, len(original.data))
            if not rows:
                break
        if _are_fields(records, rows, hits, original.tools):
            break
        rows = records.with_dependants(rows)
        kept = [row for row in range(records.count) if row not in rows]
        if not records.is_usable(kept):
            return Remainder(None, left.reasons, is_emptied=True)
        left.dropped[records.unit] += len(rows)
        left.rows.update(alive[row] for row in rows if row < len(alive))
        alive = [alive[row] for row in kept if row < len(alive)]
        original = replace(original, data=records.select(kept))
        if not (hits := search(original.data)):
            left.data = original.data
            return left
    return Remainder(None, left.reasons)


def _rows_by_values(records: Records, hits: Sequence[Hit], find: Find) -> set[int]:
    """Search the records' values again, key by key, which says in which record each hit lies."""
    found = {hit.value for hit in hits if hit.value}
    columns: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for row, value in records.values() if found else ():
        for path, cell in _leaves(value, ""):
            columns[path].append((row, cell))
    return {
        cells[index][0]
        for path, cells in columns.items()
        for index, own in in_cells(find, [cell for _, cell in cells], path).items()
        if any(hit.value in found for hit in own)
    }


def _are_fields(records: Records, rows: set[int], hits: Sequence[Hit], tools: ScrubTools) -> bool:
    """Whether a record is a name such as `mrn` and several of its values, and so no sample."""
    found, cells = {hit.value for hit in hits if hit.value}, defaultdict[int, list[str]](list)
    for row, value in records.values() if len(found) > 1 else ():
        if row in rows:
            cells[row] += (cell for _, cell in _leaves(value, ""))
    for own in cells.values():
        others = [cell for cell in own if cell not in found]
        if len(own) > 2 and len(others) == 1 and tools.detectors.text.has_fields(others[0]):
            return True
    return False


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each text and single number, under its dotted path. Files and tensors are passed over."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list | tuple):
        if len(value) < FEWEST_NUMBERS or not isinstance(value[0], int | float):
            for inner in value:
                yield from _leaves(inner, path)
    elif value is not None and not isinstance(value, bytes | bool):
        yield path, as_cell(value)


def _rows_by_halving(records: Records, search: Callable[[bytes], list[Hit]], size: int) -> set[int]:
    """Search ever smaller parts of the file. Empty if a finding lies outside the records."""
    if not records.count or search(records.select([])):
        return set()
    step = max(1, _PIECE * records.count // size, records.count // _PIECE)
    rows = range(records.count)
    found, parts = set(), [rows[start : start + step] for start in rows[::step]]
    while parts:
        if search(records.select(part := parts.pop())):
            if len(part) == 1:
                found.add(part[0])
            else:
                parts += [part[: len(part) // 2], part[len(part) // 2 :]]
    return found
