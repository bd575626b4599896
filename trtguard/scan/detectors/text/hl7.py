"""Finds the personal fields of HL7 version 2 messages, and of segments that stand alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.rule import Hint, Parser


class _Part(NamedTuple):
    """A component that identifies someone. Each is a finding, so that scrubbing moves no other."""

    rule: str
    holds: str


_WORD = _Part("PERSON", r"[^\W\d_]{2}|[^\x00-\u2fff]")  # An initial identifies nobody.
_CODE = _Part("RECORD_NUMBER", r"(?=.*\d).{3}")
_PLACE = _Part("STREET_ADDRESS", r"\w\w")
_DIGITS = _Part("PHONE_NUMBER", r"\d(?:\D{0,2}\d){3}")

# The standard's data types, each with its components by number.
_Type: TypeAlias = dict[int, _Part]
_NAME = {1: _WORD, 2: _WORD, 3: _WORD}
_STAFF = {1: _CODE, 2: _WORD, 3: _WORD, 4: _WORD}
_RECORD = {1: _CODE}
_DOCUMENT = {1: _CODE._replace(rule="ID_NUMBER")}
_BIRTH = {1: _Part("DATE_OF_BIRTH", r"\d{6}|\d[-/.]\d")}
_ADDRESS = {1: _PLACE, 2: _PLACE, 3: _PLACE, 5: _PLACE}
_PHONE = {1: _DIGITS, 4: _Part("EMAIL_ADDRESS", "@"), 7: _DIGITS, 12: _DIGITS}


def _fields(*types: tuple[_Type, tuple[int, ...]]) -> dict[int, _Type]:
    return {number: kind for kind, numbers in types for number in numbers}


# fmt: off
_SEGMENTS = {
    "PID": _fields((_RECORD, (2, 3, 4, 18, 21)), (_NAME, (5, 6, 9)), (_BIRTH, (7,)),
                   (_ADDRESS, (11, 23)), (_PHONE, (13, 14, 40)), (_DOCUMENT, (19, 20))),
    "PD1": _fields((_STAFF, (4,)), (_RECORD, (10,))),
    "MRG": _fields((_RECORD, (1, 2, 3, 4, 5, 6)), (_NAME, (7,))),
    "NK1": _fields((_NAME, (2, 26, 30)), (_ADDRESS, (4, 32, 38)), (_PHONE, (5, 6, 31, 40, 41)),
                   (_RECORD, (12, 33)), (_BIRTH, (16,)), (_DOCUMENT, (37,))),
    "GT1": _fields((_RECORD, (2, 19)), (_NAME, (3, 4, 16, 42, 45)), (_ADDRESS, (5, 17)),
                   (_PHONE, (6, 7, 18, 46)), (_BIRTH, (8,)), (_DOCUMENT, (12,))),
    "IN1": _fields((_NAME, (6, 16)), (_BIRTH, (18,)), (_ADDRESS, (19, 44)), (_STAFF, (30,)),
                   (_RECORD, (36, 49))),
    "IN2": _fields((_RECORD, (1, 6, 8, 10, 26, 61)), (_DOCUMENT, (2,)), (_STAFF, (3,)),
                   (_NAME, (7, 9, 22, 40, 49, 52)), (_PHONE, (50, 53, 63))),
    "IN3": _fields((_STAFF, (3, 8, 14, 25))),
    "PV1": _fields((_RECORD, (5, 19, 50)), (_STAFF, (7, 8, 9, 17, 52))),
    "PV2": _fields((_STAFF, (13,))),
    "EVN": _fields((_STAFF, (5,))),
    "ROL": _fields((_STAFF, (4,)), (_ADDRESS, (11,)), (_PHONE, (12,))),
    "PRT": _fields((_STAFF, (5,)), (_ADDRESS, (14,)), (_PHONE, (15,))),
    "ORC": _fields((_STAFF, (10, 11, 12, 19)), (_PHONE, (14,)), (_ADDRESS, (24,))),
    "OBR": _fields((_STAFF, (10, 16, 28, 32, 33, 34, 35)), (_PHONE, (17,))),
    "OBX": _fields((_STAFF, (16, 25))),
    "DG1": _fields((_STAFF, (16,))),
    "PR1": _fields((_STAFF, (8, 11, 12))),
    "FT1": _fields((_STAFF, (20, 21, 24))),
    "RXA": _fields((_STAFF, (10,))),
    "RXE": _fields((_STAFF, (13, 14))),
    "RXD": _fields((_STAFF, (10,))),
    "TXA": _fields((_STAFF, (5, 9, 10, 11, 22, 23))),
    "SCH": _fields((_STAFF, (12, 16, 20)), (_PHONE, (13, 17, 21)), (_ADDRESS, (14, 18))),
    "AIP": _fields((_STAFF, (3,))),
    "PRD": _fields((_NAME, (2,)), (_ADDRESS, (3,)), (_PHONE, (5,))),
    "CTD": _fields((_NAME, (2,)), (_ADDRESS, (3,)), (_PHONE, (5,))),
    "STF": _fields((_RECORD, (2,)), (_NAME, (3,)), (_BIRTH, (6,)), (_PHONE, (10,)),
                   (_ADDRESS, (11,))),
}
# fmt: on
_NAMES = "|".join(_SEGMENTS)
# The separators of fields, components, repetitions and subcomponents. The fourth one escapes.
_HEADER = r"MSH([^\w\s])([^\w\s])([^\w\s])(?:[^\w\s]{1,2}?([^\w\s])#?|[^\w\s]?)\1"
_USUAL = "|", "^", "~", "&"
_LEFT = r"(?:(?<![A-Za-z0-9])|(?<=\\[rn]))"
# In a log, a segment's end may be spelled out.
_END = r"[\r\n\x00\x1c]|\\[rn]|<(?:CR|cr)>|#015|\Z"
_ONE_WORD = re.compile(r"(?<![^|^~&])[^|^~& \u2e80-\u9fff]+(?![^|^~&])")


def _find(text: str) -> Iterator[Span]:
    headers = list(re.finditer(_HEADER, text))
    # What comes before the first header is the end of a message like it.
    starts = [0, *(header.start() for header in headers[1:])]
    ends = [*starts[1:], len(text)]
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        marks = tuple(headers[index].groups("&")) if headers else _USUAL
        bar = re.escape(marks[0])
        # Line ends may have become spaces, so the next segment's name ends a segment too.
        following = rf" +(?=[A-Z][A-Z][A-Z1-9]{bar}(?:\d{{1,2}}{bar}|{bar}{bar}))"
        segments = re.compile(rf"{_LEFT}(?<!{bar})({_NAMES}){bar}(.*?)(?={_END}|{following})")
        for segment in segments.finditer(text, start, end):
            if headers or _is_segment(segment[2]):
                yield from _in_segment(segment, marks)


def without_codes(text: str) -> str:
    """The text with blanks for all but the sentences of its standard segments.

    The tagger would take their codes, which stand between carets as names do, for names.
    """

    def blanked(segment: re.Match[str]) -> str:
        return _ONE_WORD.sub(lambda word: " " * len(word[0]), segment[0])

    is_message = "|" in text and re.search(rf"{_LEFT}(?:MSH|PID|OBX)\|.*\^", text)
    return (
        re.sub(rf"{_LEFT}[A-Y][A-Z][A-Z1-9]\|.*?(?={_END})", blanked, text) if is_message else text
    )


def _is_segment(fields: str) -> bool:
    """Whether a line with no message around it is HL7, and not a table of processes or the like."""
    return bool(re.match(r"\d{0,4}\|", fields) and re.search(r"\^|\|\|.*\b\d{8}\b", fields))


def _in_segment(segment: re.Match[str], marks: tuple[str, ...]) -> Iterator[Span]:
    bar, caret, tilde, ampersand = marks
    types = _SEGMENTS[segment[1]]
    for number, start, field in _split(segment[2], bar, segment.start(2)):
        for _, position, value in _split(field, tilde, start) if number in types else ():
            # OBR nests a staff member's id and name one level down.
            is_nested = types[number] is _STAFF and ampersand in value.partition(caret)[0]
            parts = value.partition(caret)[0] if is_nested else value
            for index, at, text in _split(parts, ampersand if is_nested else caret, position):
                if part := types[number].get(index):
                    yield from _in_component(text, at, part, ampersand)


def _in_component(text: str, start: int, part: _Part, ampersand: str) -> Iterator[Span]:
    for _, at, piece in _split(text, ampersand, start):
        value = piece.strip(" \t\"'")  # A quoted segment's last field has the quote.
        if re.search(part.holds, value) and not is_placeholder(value):
            at += piece.index(value)
            yield Span(part.rule, at, at + len(value), 0.9)


def _split(text: str, separator: str, start: int) -> Iterator[tuple[int, int, str]]:
    """Each piece that is not empty, with its number from 1 and where it starts."""
    for number, piece in enumerate(text.split(separator), 1):
        if piece:
            yield number, start, piece
        start += len(piece) + 1


PARSER = Parser(Hint(rf"(?:{_NAMES})\||MSH[^\w\s]{{4}}"), _find)
