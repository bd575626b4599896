"""The machine-readable zones of passports, visas and identity cards (ICAO Doc 9303).

Each line counts by itself, and as OCR reads it: with spaces, with « for two fillers, with K for a
filler, and with O and 0 confused. So no line has to be whole, and one right check digit is enough.
"""

import re

from trtguard.core.report import Severity
from trtguard.scan.detectors.text.rule import Match, TextRule

_AS_FILLERS = str.maketrans({" ": "", "«": "<<", "‹": "<", "〈": "<", "く": "<"})
_AS_DIGITS = str.maketrans("OQDILZSB", "00011258")
_NAME = r"[A-Z][A-Z015]+(?:<[A-Z][A-Z015]*)*"
# A surname and given names, after a document's type and country or before a run of fillers.
_NAME_LINE = re.compile(
    rf"^[PV][A-Z<](?:[A-Z0]{{3}}|D<<){_NAME}<<{_NAME}(?:<[<KC]*)?$(?<=.{{30}})"
    rf"|^P<(?:[A-Z0]{{3}}|D<<){_NAME}<<{_NAME}"
    rf"|^(?:[A-Z]<(?:D<<)?)?{_NAME}(?:<<|<K|K<){_NAME}<[<KC]{{2,}}.?$"
    rf"|^(?:P<|ID)[A-Z]{{3}}{_NAME}<{{5}}"
)
# The first line of a card: its type, its country, and its number with a check digit.
_NUMBER_LINE = re.compile(
    r"^[IAC][A-Z<](?:[A-Z]{3}|D<<)(?=[A-Z<]*\d)([A-Z0-9<]{9}[\d<])[A-Z0-9<]{8}"
)
# The date of birth and the sex. The date of expiry follows, except on older French cards.
_DATES = re.compile(r"(?=(\d\d[01]\d[0-3]\d\d)(?:[MF<](\d\d[01]\d[0-3]\d\d)|[MF]\d$))")


def _has_check_digit(field: str) -> bool:
    values = (0 if character == "<" else int(character, 36) for character in field[:-1])
    return str(sum(value * (7, 3, 1)[n % 3] for n, value in enumerate(values)) % 10) == field[-1]


def _is_zone_line(match: Match) -> bool:
    line = match[0].translate(_AS_FILLERS)
    if sum(map(str.islower, line)) > len(line) // 4 and "<<<<" not in line:
        return False  # Code shifts and streams with "<<" too.
    line = line.upper()
    if len(line) >= 16 and _NAME_LINE.search(line):
        return True
    if (number := _NUMBER_LINE.match(line)) and "<" in line:
        return _has_check_digit(number[1]) or "<<<" in line
    for dates in _DATES.finditer(line.translate(_AS_DIGITS)):
        right = sum(_has_check_digit(date) for date in dates.groups() if date)
        if len(line) >= 24 and right + ("<" in line) + ("<<<" in line) >= 2:
            return True
    return False


_FILLER = "[<«‹〈く]"
_CHARACTER = "[A-Za-z0-9<«‹〈く]"

MRZ = TextRule("MRZ", "a line of a passport's or identity card's zone", Severity.CRITICAL)
MRZ.add_pattern(
    # A space belongs to the line if it is beside a filler, and not before the next line.
    rf"(?:(?<!{_CHARACTER})|(?<=\\[nr]))(?<!\\)(?:[A-Za-z0-9]{{1,44}}+(?: (?={_FILLER}))?"
    rf"|{_FILLER}{{1,44}}+(?: (?={_FILLER}|(?<!<<< )[A-Z]))?){{1,40}}+(?<=[^\n]{{14}})",
    hint=r"[A-Za-z] ?(?:< ?<|«|‹‹|<K|K<) ?[A-Z<]|[A-Za-z0-9]<<<|[\dO]{7}[MF<][\dO]{7}|[A-Z]«",
    confidence=0.95,
    check=_is_zone_line,
)

RULES = (MRZ,)
