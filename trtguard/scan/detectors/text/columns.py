"""Narrows a column to the values worth searching, in bulk."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import filterfalse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = (
    rf"\d{{4}}-\d\d-\d\d|{_YEAR}[-/.:年]{_DAY}[-/.:月]{_DAY}日?|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}"
    rf"|{_DAY}/{_DAY}/\d\d|{_DAY}[-/ ]{_MONTH}[-/ ]{_YEAR}|{_MONTH} {_DAY},? {_YEAR}"
)
_ZONE = r"Z|UTC|GMT|[+-]\d\d(?::?\d\d)?"
_TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?(?: ?[AaPp][Mm])?(?: ?(?:{_ZONE}))?"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? "
# Too short for an identifier, or a fraction, a date or a time. "13800138000.0" is none of these.
_PLAIN = (
    r"^(?:-?\d{0,8}(?:[.,]\d*)?(?:[eE][-+]?\d{1,3})?|-?\d+\.\d*[1-9]\d*"
    rf"|(?:{_WEEKDAY})?(?:{_DATE})(?:(?:T|,? ){_TIME})?|{_TIME})$"
)
_WORDED = r"^\D+(?:\d{1,2}\D*)?$"
_NAMES_AND_IDS = ("string", "large_string", "int64", "uint64")
_SMALL = 256  # Below this, importing pyarrow's compute functions would cost more than it saves.


def searchable(
    values: pa.Array, *, plain_numbers: bool, are_clean: Callable[[list[str]], bool] | None = None
) -> list[str]:
    """Each distinct value as text. Plain numbers and times are left out unless asked for.

    With `are_clean`, which searches some values, most of a run of generated names is left out too.
    """
    is_small = len(values) <= _SMALL
    if not (is_small or plain_numbers):
        values = _without_plain_numbers(values)
        if are_clean and len(values) > _SMALL and str(values.type) in _NAMES_AND_IDS:
            from trtguard.scan.detectors.text.generated_names import thin_out

            values = thin_out(values.cast("large_string").drop_null().unique(), are_clean)
    texts = [text for text in dict.fromkeys(as_texts(values)) if text]
    if is_small and not plain_numbers:
        return list(filterfalse(re.compile(_PLAIN, re.ASCII).fullmatch, texts))
    return texts


def worded(values: pa.Array, longest: int) -> list[str]:
    """Each distinct string that could be a label: a short one, with letters and few digits."""
    if len(values) > _SMALL:
        import pyarrow.compute as pc

        values = values.filter(pc.less_equal(pc.binary_length(values), 3 * longest)).unique()
        values = values.filter(pc.match_substring_regex(values, _WORDED))
    texts = (text for text in dict.fromkeys(as_texts(values)) if len(text) <= longest)
    return list(filter(re.compile(_WORDED).match, texts))


def as_texts(values: pa.Array) -> list[str]:
    """Each row's value as text."""
    if str(values.type).endswith("string") and not values.null_count:
        texts: list[str] = values.to_pylist()
        return texts
    return [value if isinstance(value, str) else _as_text(value) for value in values.to_pylist()]


def _without_plain_numbers(values: pa.Array) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if not (is_text or pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return values
    try:
        # Parsing numbers is eight times quicker than matching them. A failure is slow, so try few.
        values[:16].cast(pa.float64(), safe=False)
        numbers = values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        values = values.unique()
        wanted = pc.invert(pc.match_substring_regex(values, _PLAIN))
    else:
        # As text, an identifier may start with zeros.
        large = pc.greater_equal(numbers, pa.scalar(1e6 if is_text else 1e8))
        wanted = pc.and_(large, pc.equal(pc.floor(numbers), numbers))
    return values.filter(wanted)


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e19:
        return str(int(value))
    return "" if value is None else str(value)
