"""What a text rule is made of. Nothing is compiled until it is needed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from trtguard.runtime.patterns import LABEL_START, RIGHT, label_pattern
from trtguard.scan.detectors.interface import Rule, Span

if TYPE_CHECKING:
    import regex

Match: TypeAlias = "regex.Match[str]"
Check: TypeAlias = Callable[[Match], bool]

# Cells are searched in bulk, joined by this. No built-in pattern matches across it.
CELL_BREAK = "\n\x00\n"

HAN = r"[\u4e00-\u9fff]"
HAN_HINT = r"[\xe4-\xe9]"  # The first byte of a Chinese character in UTF-8.

_LONGEST_LABEL = 48

# What may stand between a label and its value.
ASSIGNED = r"""\\?["']?[ \t]{0,8}[:=>][ \t]{0,8}\\?["']?"""
ASSIGNED_HINT = r"""[\\"' \t]*[:=>]"""
ADJACENT = (
    r"""(?i:[ _.(-]{0,2}(?:n[uú]m\p{L}{0,4}|nro?|n\.?[o°]?|id|code)(?![a-z])|号码|号|码)?"""
    r"""(?i:[ \t]{1,24}+|[\\"':=#>.,()*_/-]|\b(?:is|was|ist|est|es|è|é|to|är|er|je)\b|是|为){0,8}"""
    r"\r?\n?"
)
NEAR = r"[^\d\n\x00]{0,30}?\n?"

# One to seven groups of letters and digits, with four digits or more in all. A group of letters
# alone is in capitals or has a hyphen after it, and is not the next label.
_GROUP = (
    r"(?:[A-Z]{0,6}\d[A-Z0-9]{0,24}|[a-z]{0,6}\d[a-z0-9]{0,24}|[A-Za-z]{1,4}\d{4,24}[A-Za-z]?"
    r"|\p{Lu}{1,4}(?!\p{L}|\.? ?:)(?:\d{1,24})?|[A-Za-z]{1,4}(?=-\d))"
)
CODE = rf"(?=(?:[\p{{L}}./+ -]{{0,7}}\d){{4}}){_GROUP}(?:[ ./+-]{_GROUP}){{0,6}}{RIGHT}"
_MEASUREMENT = r"-?\d*\.\d*[1-9]\d*(?:[eE][-+]?\d+)?|-?\d{1,3}\.0+"
# A cell that holds a code, and not a flag, a count or a measurement.
CODE_CELL = rf"^(?!(?:{_MEASUREMENT})$)(?=(?:\D{{0,12}}\d){{4}}).{{4,40}}$"


class Hint(NamedTuple):
    """For the pre-filter: a plain expression over UTF-8 that every match of a pattern holds."""

    pattern: str
    # A match starts at most this many characters before the hint's end. 0: anywhere in its block.
    lead: int = 0


@dataclass(frozen=True, slots=True)
class Shape:
    """A pattern whose matches are findings, with no need for a header."""

    pattern: str  # Its group "value", or else the whole match, is the finding.
    hint: Hint | None  # Without one it is tried on every text, which is slower.
    confidence: float
    check: Check | None
    unless_under: str | None  # Headers under which a match means something else.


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
class Parser:
    """A function that reads a standard's records in a text, where a pattern would not do."""

    hint: Hint
    find: Callable[[str], Iterable[Span]]  # It may give the spans of other rules too.


@dataclass(slots=True)
class TextRule(Rule):
    """A rule that is found in text. Its `add_` methods say in which ways."""

    shapes: list[Shape] = field(default_factory=list)
    fields: list[HeaderField] = field(default_factory=list)
    parsers: list[Parser] = field(default_factory=list)
    number: BareNumber | None = None
    phrases: re.Pattern[str] | None = None  # The user's deny list.

    def add_pattern(
        self,
        pattern: str,
        *,
        hint: str | None,
        lead: int = 0,
        confidence: float = 0.85,
        check: Check | None = None,
        unless_under: str | None = None,
    ) -> None:
        """Find the matches of a pattern. `Shape` and `Hint` describe the arguments."""
        hinted = Hint(hint, lead) if hint else None
        self.shapes.append(Shape(pattern, hinted, confidence, check, unless_under))

    def add_labelled(
        self,
        labels: str,
        value: str,
        *,
        gap: str = ADJACENT,
        confidence: float = 0.85,
        check: Check | None = None,
        then: str = "[^a-z]",
    ) -> None:
        """Find a value that follows one of these labels.

        `then` is for the pre-filter: the few bytes that follow the label in every match. It spares
        the search where a label is a common word.
        """
        label = label_pattern(labels)
        pattern = rf"{LABEL_START}(?i:{label})(?![a-z]){gap}(?P<value>{value})"
        hint = Hint(f"(?i:{label}){then}", _LONGEST_LABEL)
        self.shapes.append(Shape(pattern, hint, confidence, check, None))

    def add_header(self, labels: str, value: str, *, confidence: float = 0.8) -> None:
        """Find each cell that holds `value` under a header or key that ends in one of `labels`."""
        self.fields.append(HeaderField(labels, value, confidence))
