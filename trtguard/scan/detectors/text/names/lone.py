"""Names that fill a cell or a line. With no sentence, the header and the other values decide."""

import re
from collections.abc import Iterator, Sequence

from trtguard.runtime.patterns import SERVICE_ACCOUNTS
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers
from trtguard.scan.detectors.text.catalogue.people import CHINESE_ROLES, ROLES
from trtguard.scan.detectors.text.names import chinese
from trtguard.scan.detectors.text.names.runs import WORD
from trtguard.scan.detectors.text.names.words import Lexicon

_LINE = re.compile(r"^[ \t]*([^\s\x00](?:[^\n]*\S)?)", re.MULTILINE)
_SHORT = re.compile(r"[^\W\d_]{1,24}(?:[ ,.'·_-]{1,2}[^\W\d_]{1,24}){0,3}\.?")
_PEOPLE = (
    f"(?:{ROLES}|user|people|identity|signature)(?:s? name)?|(?:created|signed|reviewed) by"
    f"|{CHINESE_ROLES}|名字"
)
_THINGS = (
    "(?:class|label|category|categories|city|town|state|country|region|county|location|place"
    "|product|brand|item|model|layer|colou?r|species|breed|store|company|merchant|optimizer|font"
    "|file|host|device|tag|type|token|vocab|word)(?:e?s)?(?: name)?"
)


def holds_things(header: str) -> bool:
    """Whether the header names things, such as classes or cities, and not people."""
    return headers.ends_in(header, _THINGS) and not headers.ends_in(header, _PEOPLE)


def find(text: str, header: str, found: Sequence[Span], lexicon: Lexicon) -> Iterator[Span]:
    if holds_things(header):
        return
    about_people = headers.ends_in(header, _PEOPLE)
    values = set(map(str.strip, text.split("\n"))) - {"", "\x00"}
    short = {value for value in filter(_SHORT.fullmatch, values) if _could_be_a_person(value)}
    if not short or (len(short) < 0.3 * len(values) and not about_people):
        return
    already_found = {text[span.start : span.end] for span in found}
    names = {
        value
        for value in short
        if value in already_found or _looks_like_a_name(value, lexicon, expected=about_people)
    }
    share = len(names) / max(sum(not headers.is_placeholder(value) for value in values), 1)
    about_names = about_people or headers.ends_in(header, "name")
    mostly_names = len(names) >= 3 and share >= 0.5
    if mostly_names and about_names:
        names = short  # In a column of people, the values that no list knows are people too.
    elif not (about_people or mostly_names or (about_names and share >= 0.4)):
        return
    yield from (Span("PERSON", *m.span(1), 0.7) for m in _LINE.finditer(text) if m[1] in names)


def _could_be_a_person(value: str) -> bool:
    return not (headers.is_placeholder(value) or re.fullmatch(SERVICE_ACCOUNTS, value))


def _looks_like_a_name(value: str, lexicon: Lexicon, *, expected: bool) -> bool:
    if not value.isascii() and chinese.is_name(value, expected=expected):
        return True
    words = [lexicon.look_up(word) for word in WORD.findall(value)]
    if not words:
        return False
    first = words[0]
    if not expected:
        return len(words) == 1 and first.plain_given and (first.frequent or value.istitle())
    return (first.given or first.surname or not first.ordinary) and any(
        word.plain_given or word.plain_surname or (word.given and value.istitle()) for word in words
    )
