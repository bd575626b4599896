"""Names that fill a cell or a line. With no sentence, the header and the other values decide."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from trtguard.scan.hits import Span
from trtguard.scan.text import headers
from trtguard.scan.text.catalogue.computers import SERVICE_ACCOUNTS
from trtguard.scan.text.catalogue.people import CHINESE_ROLES, ROLES
from trtguard.scan.text.names import chinese
from trtguard.scan.text.names.candidates import WORD
from trtguard.scan.text.names.words import Lexicon

_LINE = re.compile(r"^[ \t]*([^\s\x00](?:[^\n]*\S)?)", re.MULTILINE)
_SHORT = re.compile(r"[^\W\d_]{1,24}(?:[ ,.'·_-]{1,2}[^\W\d_]{1,24}){0,3}\.?")
_PEOPLE = f"(?:{ROLES}|user|people|identity|signature)(?:s? name)?|(?:created|signed|reviewed) by|{CHINESE_ROLES}|名字"
_THINGS = (
    "class|label|category|city|town|state|country|region|county|location|place|product|brand|item"
    "|model|layer|colou?r|species|breed|store|company|optimizer|font|file|host|device|tag|type"
)


def find(text: str, header: str, found: Sequence[Span], lexicon: Lexicon) -> Iterator[Span]:
    about_people = headers.names(header, _PEOPLE)
    if not about_people and headers.names(header, f"(?:{_THINGS})(?:e?s)?(?: name)?"):
        return
    lines = [match.span(1) for match in _LINE.finditer(text)]
    starts = sorted(span.start for span in found)
    verdicts: dict[str, bool] = {}
    for start, end in lines:
        value = text[start:end]
        if value not in verdicts and not headers.is_placeholder(value):
            verdicts[value] = bool(_SHORT.fullmatch(value)) and (
                bisect_left(starts, start) < bisect_left(starts, end)
                or _looks_like_a_name(value, lexicon, expected=about_people)
            )
    names = sum(verdicts.values())
    about_names = about_people or headers.names(header, "name")
    share = names / max(len(verdicts), 1)
    if not (about_people or (about_names and share >= 0.4) or (names >= 3 and share >= 0.5)):
        return
    # In a column of people, the values that no list knows are people too.
    all_people = about_names and names >= 3 and share >= 0.5
    for start, end in lines:
        value = text[start:end]
        if verdicts.get(value) or (all_people and value in verdicts and _could_be_a_name(value)):
            yield Span("PERSON", start, end, 0.7)


def _looks_like_a_name(value: str, lexicon: Lexicon, *, expected: bool) -> bool:
    if re.fullmatch(chinese.POSSIBLE_NAME if expected else chinese.LIKELY_NAME, value):
        return True
    words = [lexicon.look_up(word) for word in WORD.findall(value)]
    if not words or re.fullmatch(SERVICE_ACCOUNTS, value):
        return False
    if not expected:
        return len(words) == 1 and words[0].plain_given and (words[0].frequent or value.istitle())
    nameable = all(word.given or word.surname or not word.ordinary for word in words[:1])
    return nameable and any(
        word.plain_given or word.plain_surname or (word.given and value.istitle()) for word in words
    )


def _could_be_a_name(value: str) -> bool:
    return bool(_SHORT.fullmatch(value)) and not re.fullmatch(SERVICE_ACCOUNTS, value)
