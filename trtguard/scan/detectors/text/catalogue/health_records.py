"""Adds the fields of health records to the rules, for records that stand in a text, cell or log.

A file of FHIR or CDA is read more closely, by `formats.records`.
"""

from trtguard.scan.detectors.text import hl7
from trtguard.scan.detectors.text.catalogue.addresses import STREET_ADDRESS
from trtguard.scan.detectors.text.catalogue.contact import EMAIL_ADDRESS, PHONE_NUMBER
from trtguard.scan.detectors.text.catalogue.national import ID_NUMBER
from trtguard.scan.detectors.text.catalogue.people import DATE_OF_BIRTH, PERSON, RECORD_NUMBER
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.rule import Match, TextRule

_ATTRIBUTES = r"(?: [^<>\x00]{0,60})?"
_TEXT = r"(?P<value>[^<>\"\\\s\x00][^<>\"\\\n\x00]{1,80})"
# The text of an element, or its attribute "value".
_CONTENT = rf"""(?: value=\\?"|{_ATTRIBUTES}(?<!/)>){_TEXT}(?<! )"""
_QUOTE = r"""\\?["']"""


def _is_filled(match: Match) -> bool:
    return not is_placeholder(match["value"])


def _is_beside_given_name(match: Match) -> bool:
    """Whether a "family" is a surname. Fonts, plants and models have families too."""
    around = match.string[max(match.start() - 160, 0) : match.end() + 160]
    return _is_filled(match) and any(f"{mark}given" in around for mark in "<\"'")


for _rule in (
    PERSON, DATE_OF_BIRTH, RECORD_NUMBER, ID_NUMBER, STREET_ADDRESS, PHONE_NUMBER, EMAIL_ADDRESS,
):  # fmt: skip
    _rule.parsers.append(hl7.PARSER)

PERSON.add_pattern(
    rf"<given(?<=(?:<name|<prefix|</given|<family)[^\x00]{{0,120}}){_CONTENT}",
    hint="<given[ >]",
    check=_is_filled,
)
PERSON.add_pattern(f"<family{_CONTENT}", hint="<family[ >]", check=_is_beside_given_name)
PERSON.add_pattern(
    rf"{_QUOTE}(?:family{_QUOTE}: ?\[?|given{_QUOTE}: ?\[){_QUOTE}"
    r"(?P<value>\p{L}[\p{L}\d .-]{1,60})",
    hint=r"""["'](?:family|given)\\?["']:""",
    check=lambda match: _is_beside_given_name(match) and "family" in match.string,
)
STREET_ADDRESS.add_pattern(
    f"<streetAddressLine{_CONTENT}", hint="<streetAddressLine", check=_is_filled
)
RECORD_NUMBER.add_pattern(
    rf"""<patientRole{_ATTRIBUTES}>\s{{0,80}}<id [^<>\x00]{{0,80}}?extension=\\?"{_TEXT}""",
    hint="<patientRole",
    check=_is_filled,
)

RULES: tuple[TextRule, ...] = ()
