"""What a text rule is made of. Entries are plain data: nothing is compiled until it is needed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from trtguard.core.report import Severity
from trtguard.runtime.patterns import LABEL_START, RIGHT, label_pattern

if TYPE_CHECKING:
    import regex

Match: TypeAlias = "regex.Match[str]"
Check: TypeAlias = "Callable[[Match], bool]"

# Cells are searched in bulk, joined by this. No built-in pattern matches across it.
CELL_BREAK = "\n\x00\n"

HAN = r"[\u4e00-\u9fff]"
HAN_HINT = r"[\xe4-\xe9]"  # The first byte of a Chinese character in UTF-8.

_LONGEST_LABEL = 36

# What may stand between a label and its value.
ASSIGNED = r"""\\?["']?[ \t]{0,8}[:=>][ \t]{0,8}\\?["']?"""
ADJACENT = (
    r"""(?i:[ _.-]?(?:number|num|nummer|no|nr|id|code)|号码|号|码)?"""
    r"""(?i:[ \t\\"':=#>.,(_/-]|\b(?:is|was|ist|est|es)\b|是|为){0,8}\r?\n?"""
)
NEAR = r"[^\d\n\x00]{0,30}?\n?"

# One to six groups of capitals and digits, with four digits or more in all.
_GROUP = r"(?:[A-Z]{0,6}\d[A-Z0-9]{0,24}|[a-z]{0,6}\d[a-z0-9]{0,24}|[A-Z]{1,4})"
CODE = rf"(?=(?:[A-Za-z./+ -]{{0,7}}\d){{4}}){_GROUP}(?:[ ./+-]{_GROUP}){{0,6}}{RIGHT}"
# A cell that holds a code, and not a flag, a count or a measurement.
CODE_CELL = r"^(?!-?\d*\.\d*[1-9]\d*(?:[eE][-+]?\d+)?$)(?=(?:\D{0,12}\d){4}).{4,40}$"


class Hint(NamedTuple):
    """For the pre-filter: a plain expression over UTF-8 that every match of a pattern holds."""

    pattern: str
    # A match starts at most this many characters before the hint's end. 0: anywhere in its block.
    lead: int = 0


@dataclass(frozen=True, slots=True)
class Shape:
    """A pattern whose matches are findings, with no need for a header."""

    pattern: str  # Its group "value", or else the whole match, is the finding.
    hint: Hint | None = None  # Without one it is tried on every text, which is slower.
    confidence: float = 0.85
    check: Check | None = None
    unless_under: str | None = None  # Headers under which a match means something else.


@dataclass(frozen=True, slots=True)
class HeaderField:
    """Headers and keys that make a finding of each value under them."""

    labels: str
    value: str = r"\S"  # What a value must hold, so that flags and counts pass.
    confidence: float = 0.8
    exact: bool = False  # `labels` is one header, as the user wrote it.


@dataclass(frozen=True, slots=True)
class BareNumber:
    """A run of digits with no label, which any long id can resemble by chance."""

    digits: str
    check: Callable[[str], bool]
    alone: bool = False  # Whether one is a finding, or only a column in which all pass the check.
    varied_digits: int = 19  # Real ones differ within this many leading digits; counters do not.


@dataclass(frozen=True, slots=True)
class TextRule:
    """One kind of personal data, and the ways in which it is found in text."""

    id: str
    summary: str
    shapes: tuple[Shape, ...] = ()
    fields: tuple[HeaderField, ...] = ()
    number: BareNumber | None = None
    phrases: re.Pattern[str] | None = None  # The user's deny list.
    severity: Severity = Severity.HIGH
    fix: str = "Remove or replace it, for example with `trtguard scrub`."
    default: bool = True


def labelled(
    labels: str,
    value: str,
    *,
    gap: str = ADJACENT,
    confidence: float = 0.85,
    check: Check | None = None,
) -> Shape:
    """The shape of a value that follows one of these labels. Its hint is made from the labels."""
    label = label_pattern(labels)
    pattern = rf"{LABEL_START}(?i:{label})(?![a-z]){gap}(?P<value>{value})"
    return Shape(pattern, Hint(f"(?i:{label})[^a-z]", _LONGEST_LABEL), confidence, check)


def presidio_accepts(recognizer: str, value: str) -> bool:
    """Whether Presidio's predefined recogniser of this class name takes the value as valid."""
    from trtguard.scan.detectors.text.presidio.predefined import accepts

    return accepts(recognizer, value)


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


def before(match: Match, length: int = 40) -> str:
    """What stands before a match on its line, in lower case."""
    text: str = match.string[max(match.start() - length, 0) : match.start()]
    return text.rpartition("\n")[2].lower()
