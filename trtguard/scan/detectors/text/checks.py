"""What the rules use to check a match: validators, and the text around it."""

import re
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from trtguard.scan.detectors.text.guard import guarded
from trtguard.scan.detectors.text.rule import Match


def presidio_accepts(class_name: str, value: str) -> bool:
    """Whether this predefined recogniser validates the whole value, with or without separators."""
    with guarded(class_name):
        recognizer, patterns = _predefined_recognizer(class_name)
        return any(
            any(pattern.fullmatch(spelling) for pattern in patterns)
            and recognizer.validate_result(spelling) is not False
            and not recognizer.invalidate_result(spelling)
            for spelling in {value, "".join(filter(str.isalnum, value))}
        )


@cache
def _predefined_recognizer(class_name: str) -> tuple[Any, list[Any]]:
    import regex
    from presidio_analyzer import predefined_recognizers

    recognizer = getattr(predefined_recognizers, class_name)()
    return recognizer, [regex.compile(p.regex, regex.IGNORECASE) for p in recognizer.patterns]


def stdnum_accepts(module: str, value: str) -> bool:
    """Whether python-stdnum's module of this name, such as "nl.bsn", takes the value as valid."""
    return bool(stdnum_module(module).is_valid(value))


@cache
def stdnum_module(name: str) -> ModuleType:
    return import_module(f"stdnum.{name}")


def digits_of(value: str) -> str:
    return "".join(filter(str.isdigit, value))


def is_among_numbers(match: Match) -> bool:
    """Whether the match is in a row of whole numbers, such as token ids or a table of boxes."""
    text, (start, end) = match.string, match.span()
    sides = before(match)[::-1], text[end : end + 40]
    if sum(re.findall(r"(?: \d+\b)*", side)[0].count(" ") for side in sides) >= 4:
        return True
    # Rows of cards or phone numbers would all be grouped alike.
    rows = re.findall(
        r"(?<=\n)\d{1,4}(?: \d{1,4}){3,}(?=\n)", text[max(start - 300, 0) : end + 300]
    )
    return len({re.sub(r"\d", "0", row) for row in rows}) >= 3


def is_labelled_code(match: Match) -> bool:
    """Whether the value itself has four digits, and its label is not a chance part of base64."""
    start = match.start()
    joined = re.split(r"[^A-Za-z0-9+/]", match.string[max(start - 40, 0) : start])[-1]
    is_blob = len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]", joined)) >= 5
    return len(digits_of(match["value"])) >= 4 and not is_blob


def is_lookalike(match: Match) -> bool:
    """Whether a match with small letters is more likely a digest, a quantity or words."""
    value, (start, end) = match[0], match.span()
    if value == value.upper():
        return False
    if re.match(r"(?:a[nst]|by|i[nst]|o[fnr]|to|no) ", value.lower()) or "0000" in value:
        return True
    # One among hexadecimal ids, or among numbers with the same unit, is one of them.
    around = match.string[max(start - 200, 0) : start] + " " + match.string[end : end + 200]
    if re.fullmatch("[0-9a-f]+", value):
        return bool(re.search(r"\b(?=\d*[a-f]\w)(?=[a-f]*\d)[0-9a-f]{6,}\b", around))
    return value[:-1].isdigit() and len(re.findall(rf"\b\d+{value[-1]}\b", around)) > 1


def before(match: Match, length: int = 40) -> str:
    """What stands before a match on its line, in lower case."""
    text: str = match.string[max(match.start() - length, 0) : match.start()]
    return text.rpartition("\n")[2].lower()
