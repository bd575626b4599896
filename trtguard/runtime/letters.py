"""A text's letters and digits alone, by which a value is known however it is joined or cased."""

import re
import unicodedata
from collections.abc import Sequence


def letters_and_digits(text: str) -> tuple[str, Sequence[int]]:
    """The text in lower case, without accents or punctuation, and where each character stood."""
    if text.isascii():
        offsets = [offset for offset, char in enumerate(text) if char.isalnum()]
        return re.sub(r"[\W_]+", "", text).lower(), offsets
    kept = [
        (part, offset)
        for offset, char in enumerate(text)
        for part in unicodedata.normalize("NFKD", char).casefold()
        if part.isalnum()
    ]
    return "".join(part for part, _ in kept), [offset for _, offset in kept]


def is_word_boundary(text: str, at: int) -> bool:
    """Whether one word ends and another begins here, as in "a_b", "a1", "aB" and "a张"."""
    before, after = text[max(at - 1, 0) : at], text[at : at + 1]
    if before.isdigit() and after.isdigit():
        return False
    has_case = all(char.lower() != char.upper() for char in (before, after))
    return not has_case or (before.islower() and after.isupper())
