"""Thins out a long column of file names or ids that differ only in the parts a machine made up.

`cam1/1772323200123.jpg` and `cam2/1772323207456.jpg` share the form `cam0/<token>.jpg`. A counter,
a time stamp, a UUID or a digest is personal only through the words around it, as in `patient_0042`,
and those are the same for the whole form. So if a few values of each form are clean, so are the
rest. Searching them all is slow, and among enough of them one resembles an identifier by chance.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_HEX = "[0-9a-fA-F]"
_CLOCK = r"[0-2]\d[-_.]?[0-5]\d[-_.]?[0-5]\d(?:[-_.]?\d{3}(?:\d{3})?)?"
_TOKEN = "|".join(
    (
        rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",  # A UUID.
        rf"{_HEX}{{32,}}",  # A digest.
        rf"20[0-3]\d[01]\d[0-3]\d[-_T]?{_CLOCK}",
        rf"20[0-3]\d[-_/][01]\d[-_/][0-3]\d(?:[-_T]{_CLOCK})?",
        r"1[2-9]\d{8}(?:\.\d{1,9}|(?:\d{3}){0,3})",  # Unix time since 2008, in any unit.
        r"0000\d{4,}",  # A counter that is padded to an identifier's length.
    )
)
# A form has NUL for each token, and 0 for each other digit. These have digits that matter:
_NO_FORM = "|".join(
    (
        r"^[^0\x00]*$",  # Nothing in it is generated.
        r"[\s+@]",  # Prose, a phone number or an e-mail address.
        r"0{8}",  # Long enough for an identifier.
        r"0(?:[^0\x00\pL]+|\pL+)0",  # An identifier in groups, or a code of letters and digits.
        r"[0A-Za-z\x00]\x00|\x00[0A-Za-z]",  # What looks like a token is a part of something else.
    )
)
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# As many as it takes to show that a column of numbers passes a checksum.
_SEARCHED_PER_FORM = 8
# With a smaller share, the values that look generated may belong with the others.
_LEAST_SHARE = 0.9
_FIRST_LOOK = 32


def thin_out(values: pa.Array, are_clean: Callable[[list[str]], bool]) -> pa.Array:
    """Of distinct strings, those that need a search: a few of each form, and all that have none."""
    first = values[:_FIRST_LOOK]
    # Looking for tokens is most of the cost. A value whose token is not replaced has no form, or
    # one of its own.
    has_tokens = pc.match_substring_regex(first, _TOKEN).true_count > 0
    if _forms(first, has_tokens)[1].mean() < 0.5:
        return values
    form_of, has_form = _forms(values, has_tokens)
    is_sample = has_form & (_earlier_equals(form_of) < _SEARCHED_PER_FORM)
    if has_form.mean() < _LEAST_SHARE or 2 * is_sample.sum() > len(values):
        return values
    if not are_clean(values.filter(is_sample).to_pylist()):
        return values
    # The samples stay, because a bare number is judged among its peers.
    return values.filter(is_sample | ~has_form)


def _forms(values: pa.Array, has_tokens: bool) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """For each value, the number of its form, and whether the form can stand for it."""
    if has_tokens:
        values = pc.replace_substring_regex(values, _TOKEN, "\x00")
    valid, offsets, data = values.buffers()
    zeroed = pa.py_buffer(data.to_pybytes().translate(_ZEROS))  # Far quicker than a regex.
    forms = pa.Array.from_buffers(
        values.type, len(values), [valid, offsets, zeroed], offset=values.offset
    ).dictionary_encode()
    form_of = np.asarray(forms.indices)
    return form_of, ~np.asarray(pc.match_substring_regex(forms.dictionary, _NO_FORM))[form_of]


def _earlier_equals(numbers: NDArray[np.int32]) -> NDArray[np.intp]:
    """For each number, how often it has occurred before."""
    order = np.argsort(numbers, kind="stable")
    in_order = numbers[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
    return counts
