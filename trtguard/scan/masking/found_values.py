"""Masking the values that a scan found wherever else they stand, without knowing them.

A worker sends a loose digest of each value: a keyed digest of its letters and digits alone. A
stretch of any other text with the same digest spells that value, however it is joined or cased.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from trtguard.runtime.letters import is_word_boundary, letters_and_digits
from trtguard.runtime.placeholders import REDACTED, mask_spans
from trtguard.scan.masking.fingerprints import DigestKey

# Fewer bytes than this occur by chance, as "Ross" does in "cross". Two Chinese characters are six.
_DISTINCTIVE_BYTES = 6
_SHORTEST_CODE = 4  # Letters mixed with digits are distinctive sooner.
_REMEMBERED_TEXTS = 4096


def loose_digest(value: str, key: DigestKey) -> str | None:
    """What `FoundValues` knows a value by. None for one that is too short to identify anyone."""
    # pandas writes whole numbers as floats in a column that has gaps.
    letters, _ = letters_and_digits(re.sub(r"^(\d+)[.,]0$", r"\1", value))
    if len(letters) < 2:
        return None
    # The counts spare the search nearly all of its digests.
    return f"{len(letters)}.{sum(map(str.isdigit, letters))}.{key.of_letters(letters)}"


class FoundValues:
    """A set of values, by their loose digests. An empty one does no work."""

    def __init__(self, key: DigestKey, digests: Iterable[str | None] = ()) -> None:
        self._key = key
        self._digests = {digest for digest in digests if digest}
        self._digit_counts: dict[int, set[int]] = {}  # By the length of a value.
        for counts in {digest.rpartition(".")[0] for digest in self._digests}:
            length, digits = map(int, counts.split("."))
            self._digit_counts.setdefault(length, set()).add(digits)
        self._masked: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._digests)

    def mask(self, text: str) -> str:
        """The text with a placeholder for each value. It costs the same however many there are."""
        if not self._digests:
            return text
        if text not in self._masked:
            if len(self._masked) >= _REMEMBERED_TEXTS:
                self._masked.clear()
            pieces = (mask_spans(piece, self.spans(piece)) for piece in text.split(REDACTED))
            self._masked[text] = REDACTED.join(pieces)
        return self._masked[text]

    def spans(self, text: str, *, distinctive_only: bool = False) -> Iterator[tuple[int, int]]:
        """Where the text spells a value. One that could occur by chance must be whole words."""
        letters, offsets = letters_and_digits(text)
        digits_before = [0, *accumulate(map(str.isdigit, letters))]
        for length, digit_counts in self._digit_counts.items():
            for first in range(len(letters) - length + 1):
                digits = digits_before[first + length] - digits_before[first]
                if digits not in digit_counts:
                    continue
                run = letters[first : first + length]
                start, end = offsets[first], offsets[first + length - 1] + 1
                is_code = 0 < digits < length and length >= _SHORTEST_CODE
                if not (is_code or len(run.encode()) >= _DISTINCTIVE_BYTES) and (
                    distinctive_only or not _is_whole_words(text, start, end)
                ):
                    continue
                if f"{length}.{digits}.{self._key.of_letters(run)}" in self._digests:
                    yield start, end


def _is_whole_words(text: str, start: int, end: int) -> bool:
    return is_word_boundary(text, start) and is_word_boundary(text, end)
