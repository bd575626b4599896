"""Narrows a column to the values worth searching, in bulk."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

# Too short for an identifier, or a fraction, or a date. "13800138000.0" is none of these.
_PLAIN = (
    r"^(?:-?\d{0,8}(?:[.,]\d*)?(?:[eE][-+]?\d{1,3})?|-?\d+\.\d*[1-9]\d*"
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?)$"
)
_SMALL = 256  # Below this, importing pyarrow's compute functions would cost more than it saves.


def searchable(values: pa.Array, *, plain_numbers: bool) -> dict[str, list[int]]:
    """Each distinct value as text, with its rows. Plain numbers are left out unless asked for."""
    rows: Sequence[int] = range(len(values))
    if len(values) > _SMALL and not plain_numbers:
        rows, values = _screened(values)
    plain = re.compile(_PLAIN, re.ASCII).fullmatch
    found: dict[str, list[int]] = {}
    for row, value in zip(rows, values.to_pylist(), strict=True):
        if value is not None:
            found.setdefault(value if isinstance(value, str) else _spelled(value), []).append(row)
    if len(values) > _SMALL or plain_numbers:
        return found
    return {value: places for value, places in found.items() if not plain(value)}


def _screened(values: pa.Array) -> tuple[Sequence[int], pa.Array]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if not (is_text or pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return range(len(values)), values
    try:
        # Parsing numbers is eight times quicker than matching them. A failure is slow, so try few.
        values[:16].cast(pa.float64(), safe=False)
        numbers = values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        wanted = pc.invert(pc.match_substring_regex(values, _PLAIN))
    else:
        # As text, an identifier may start with zeros.
        large = pc.greater_equal(numbers, pa.scalar(1e6 if is_text else 1e8))
        wanted = pc.and_(large, pc.equal(pc.floor(numbers), numbers))
    rows = pc.indices_nonzero(wanted)
    return rows.to_pylist(), values.take(rows)


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e19
        else value
    )
