"""Telling a passport, an identity card or a licence from other pictures with text."""

import re
from collections.abc import Collection, Sequence

from trtguard.scan.detectors.pictures.patient_line import has_date

# The rules for a number that a state gives to a person: most are named after their country.
_STATE_NUMBER = re.compile(r"MRZ|ID_NUMBER|(?!IP_)[A-Z]{2}_(?!LICENSE_PLATE|KFZ|MESSENGER_ID)\w+")
_ZONE = re.compile(r"[A-Z\d]<<|<<[A-Z\d]|<{4}")  # Any piece of a machine-readable zone.
_TITLE = re.compile(
    r"(?i)pass?[ae]?port|paspoort|paszport|reisepass|ausweis|identit|identidad|tożsamo|osobisty"
    r"|driv(er'?s?|ing) ?licen[cs]e|f[uü]hrerschein|permis de|permiso de|patente|rijbewijs"
    r"|prawo jazdy|residence permit|aufenthaltstitel|\bid ?card|护照|身份证|驾驶证|居住证|通行证"
)
_FEWEST_FIELDS = 4


def is_identity_document(lines: Sequence[str], rules: Collection[str]) -> bool:
    """Whether a picture with these lines of text, and findings of these rules, shows one."""
    page = "\n".join(lines)
    has_zone = any(_ZONE.search(line) and len(line) > 15 and line.isupper() for line in lines)
    if has_zone or any(map(_STATE_NUMBER.fullmatch, rules)):
        return True
    has_holder = "FACE" in rules or "PERSON" in rules
    if _TITLE.search(page) and (has_holder or has_date(page)):
        return True
    has_fields = len(lines) >= _FEWEST_FIELDS and has_date(page)
    return "FACE" in rules and ("DATE_OF_BIRTH" in rules or has_fields)
