"""Puts a placeholder or a pseudonym in the place of each found value, so that JSON stays JSON."""

from collections.abc import Iterable
from operator import attrgetter

from trtguard.runtime.logs.interface import IP_ADDRESS, PEOPLE_RULES, LogValue, Style
from trtguard.runtime.logs.quoting import Quoting, quote_for_number, whole_escapes
from trtguard.runtime.logs.respellings import respellings
from trtguard.runtime.placeholders import REDACTED, pseudonym
from trtguard.runtime.regexes import re

_PSEUDONYM_RULES = PEOPLE_RULES | {IP_ADDRESS, "MAC_ADDRESS"}
# A value that runs over quotes or lines is replaced between them, so that they stay.
_BETWEEN = re.compile(r'(?:[^"\\\r\n]++|\\++(?!"))++')
_CORE = re.compile(r"[-+]?\w(?:.*\w)?")
_NUMBER_START = re.compile(r"[\d.]{0,40}+-?")  # Read backwards.
_NUMBER_END = re.compile(r"[\d.]{0,40}+(?:[eE][-+]?\d{1,3})?")


def to_remove(text: str, found: Iterable[LogValue]) -> list[LogValue]:
    """The values and their other spellings on the same line, in order and with no overlaps."""
    values = sorted(found, key=attrgetter("start"))
    kept: list[LogValue] = []
    for each in sorted((*values, *respellings(text, values)), key=_precedence):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
        elif each.end > kept[-1].end:  # Neither value's pseudonym would stand for the whole.
            kept[-1] = LogValue("", kept[-1].start, each.end, "")
    return kept


def _precedence(found: LogValue) -> tuple[int, int, bool]:
    """The first, the longest, and then an address, which with dashes may pass for a phone's."""
    return found.start, -found.end, found.rule != IP_ADDRESS


def replaced(
    text: str, found: Iterable[LogValue], style: Style, quoting: Quoting, context: str = ""
) -> str:
    """The text without these values, which `to_remove` gave. `context` is the text before it."""
    pieces, done = [], 0
    for each in found:
        for start, end in _parts(text, each.start, each.end):
            if (start := max(start, done)) >= end:
                continue
            quoting.advance(text[done:start])
            first, last = _whole_number(text, start, end, done)
            before = (context + text[:first] if first < 200 else text[first - 200 : first])[-200:]
            quote = quote_for_number(before, text[first : last + 4], last - first, quoting)
            quoting.advance(text[start : last if quote else end])
            if quote:
                start, end = first, last
            pieces += [text[done:start], quote, _stand_in(each, style, text[end : end + 1]), quote]
            done = end
    return "".join([*pieces, text[done:]])


def _stand_in(found: LogValue, style: Style, following: str) -> str:
    if not style.pseudonyms or found.rule not in _PSEUDONYM_RULES:
        return REDACTED
    # A pseudonym that runs into a word would not be known for one.
    return pseudonym(style.key, found.value) + "-" * ("a" <= following <= "z")


def _parts(text: str, start: int, end: int) -> list[tuple[int, int]]:
    if "\\" in text[max(0, start - 6) : end]:
        start, end = whole_escapes(text, start, end)
    parts = [part.span() for part in _BETWEEN.finditer(text, start, end)]
    if parts == [(start, end)]:
        return parts
    cores = (_CORE.search(text, *part) for part in parts)
    return [whole_escapes(text, *core.span()) for core in cores if core]


def _whole_number(text: str, start: int, end: int, earliest: int) -> tuple[int, int]:
    head = _NUMBER_START.match(text[max(earliest, start - 41) : start][::-1])
    tail = _NUMBER_END.match(text, end)
    assert head and tail
    return start - head.end(), tail.end()
