"""The labels of all `languages` joined into patterns, each word with and without its accents.

Each constant is alternatives in lower case, for running text or for the `words_of` a header.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from trtguard.scan.detectors.text.languages import CHINESE, ENGLISH, LANGUAGES, Language

# How a letter is typed on a keyboard that lacks it, where that is more than dropping its accent.
_TYPED = {
    "ä": "ae?", "ö": "oe?", "ü": "ue?", "ß": "ss", "ł": "l", "ø": "oe?", "æ": "ae", "å": "aa?",
}  # fmt: skip


@cache
def _spellings(character: str) -> str:
    if character in " '":
        # "Pat.-Nr." has two separators. Hyperscan compiles a star faster than a bounded repeat.
        return r"[\x20_.-]*" if character == " " else r"['\x20_.-]*"
    plain = _TYPED.get(character) or unicodedata.normalize("NFD", character)[0]
    return character if plain == character else f"(?:{character}|{plain})"


def _joined(words: Callable[[Language], str]) -> str:
    labels = "|".join(dict.fromkeys(filter(None, map(words, LANGUAGES))))
    return re.sub(r"[ '\xc0-\u03ff]", lambda match: _spellings(match[0]), labels)


def _of(language: Language) -> str:
    return f"(?:(?:{language.of}) )?" if language.of else ""


def _name_labels(language: Language) -> str:
    """Such as "surname", "patient's name" and "nom du patient"."""
    if language is CHINESE:
        return language.person_name
    people, name = f"(?:{language.people})", f"(?:{language.name})"
    if language is ENGLISH:
        return f"{language.person_name}|{people}(?:'s)? name|name of (?:the )?{people}"
    return f"{language.person_name}|{name} {_of(language)}{people}|{people} {name}"


def _record_labels(language: Language) -> str:
    """Such as "MRN", "Fallnummer" and "número de historia"."""
    patient = f"(?:{language.patient})"
    labels = f"{language.record_number}|{patient} id|id {_of(language)}{patient}"
    if not language.number:
        return labels
    nouns, number = f"(?:{language.patient}|{language.numbered})", f"(?:{language.number})"
    return f"{labels}|{number} {_of(language)}{nouns}|{nouns} {number}"


PEOPLE = _joined(lambda language: language.people)
NAME_WORDS = _joined(lambda language: language.name)
NAME_LABELS = _joined(_name_labels)
NAME_PARTS = _joined(lambda language: language.person_name)
TITLES = _joined(lambda language: language.titles)
DOUBTFUL_TITLES = _joined(lambda language: language.doubtful_titles)
NOT_NAMES = _joined(lambda language: language.not_names)
BIRTH_DATE_LABELS = _joined(lambda language: language.birth_date)
BORN = _joined(lambda language: language.born)
RECORD_LABELS = _joined(_record_labels)
FILES = _joined(lambda language: f"{language.patient}|{language.files}".strip("|"))
DOCUMENT_LABELS = _joined(lambda language: language.document)
PHONE_LABELS = _joined(lambda language: language.phone)
# A host has an "address" too, so the values must bear these out.
ADDRESS_HEADERS = _joined(lambda language: language.address)
CARRIERS = _joined(lambda language: f"{language.carriers}|{language.people}".strip("|"))
LATITUDE = _joined(lambda language: language.latitude)
LONGITUDE = _joined(lambda language: language.longitude)
