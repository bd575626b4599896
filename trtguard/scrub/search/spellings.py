"""The parts and other spellings by which a found value gives its owner away."""

import re
from collections.abc import Iterator

from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scrub.search.words import PARTICLES, TITLES, folded, words_in

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_LONGEST_NAME = 8  # In words. More make a sentence, which a header has called a name.


def name_parts(name: str) -> list[str]:
    """A name's own words, without its titles, particles and initials."""
    name = PLACEHOLDER.sub(" ", name)
    keys = [word.key for word in words_in(name) if word.key.isalpha()]
    own = [key for key in keys if len(key) > 1 and key not in TITLES and key not in PARTICLES]
    return own if len(own) <= _LONGEST_NAME else []


def name_spellings(name: str) -> Iterator[str]:
    """The name as it stands, and as a keyboard with no umlauts spells it."""
    yield from dict.fromkeys((name, name.translate(_UMLAUTS)))


def joined_names(parts: list[str]) -> Iterator[str]:
    """How accounts and files are named after a person: `tovebrandvold`, `brandvoldtove`."""
    if len(parts) > 1:
        for other in dict.fromkeys((parts[1], parts[-1])):
            yield from (parts[0] + other, other + parts[0])


def names_inside(rule: str, value: str) -> Iterator[str]:
    """What may be a name in an e-mail address or a home folder."""
    if rule == "EMAIL_ADDRESS" and (pair := re.match(r"([^\W\d_]+[._][^\W\d_]+)\d*@", value)):
        yield pair[1]
    if rule == "HOME_PATH" and (folder := re.search(r"(?:home|Users)[/\\]+([^/\\]+)", value)):
        yield folder[1]


def shorter_values(rule: str, value: str) -> Iterator[str]:
    """The parts of a value that identify as well as the whole."""
    if rule == "EMAIL_ADDRESS" and re.search(r"[\d._]", account := value.partition("@")[0]):
        yield account
    elif rule == "PHONE_NUMBER":
        yield from _national_numbers(value)
    elif rule == "STREET_ADDRESS" and re.search(r"\d", street := value.partition(",")[0]):
        yield street
    elif rule in ("RECORD_NUMBER", "ID_NUMBER", "DICOM_IDENTIFIER"):
        yield from re.findall(r"\d{6,}", value)


def _national_numbers(number: str) -> Iterator[str]:
    """A phone number as it is dialled within its country."""
    import phonenumbers

    try:
        parsed = phonenumbers.parse(re.sub("^00", "+", folded(number)))
    except phonenumbers.NumberParseException:  # It has no country code.
        return
    yield phonenumbers.national_significant_number(parsed)
    yield phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
