"""Names after a label or a title, birth dates and record numbers. The tagger finds other names."""

import re

from trtguard.runtime.patterns import SERVICE_ACCOUNTS, label_pattern
from trtguard.scan.detectors.text import checks, vocabulary
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.languages import ENGLISH
from trtguard.scan.detectors.text.rule import (
    ASSIGNED,
    ASSIGNED_HINT,
    CODE,
    HAN,
    HeaderField,
    Match,
    TextRule,
)

ROLES = f"{ENGLISH.people}|{ENGLISH.roles}"
# A "client", "driver", "parent" or "owner" is as often a program, and a "payer" an insurer.
_NAMED_ROLES = re.sub(
    r"\|(?:client|driver|parent|member|owner|manager|candidate|payer)\b", "", f"|{ENGLISH.roles}"
)[1:]
_NAME_LABELS = f"{vocabulary.NAME_LABELS}|(?:{_NAMED_ROLES})(?:'?s| s)? name"
_NAME_HEADERS = (
    f"{_NAME_LABELS}|(?:^|(?:user|{ROLES})s? )full name|^姓$|联系人$"
    "|names? (?:first|last|middle|given|family)"  # Nested keys, such as name.first.
)
_WORD = r"[\p{Latin}\p{Cyrillic}\p{Greek}][\p{Latin}\p{Cyrillic}\p{Greek}'-]{0,30}+"
_PARTICLES = r"(?:(?:d[aeiou]|del|della|d[ao]s|de[nr]|l[ae]|l[ao]s|v[ao]n|te[nr]|zu) ){0,2}"
_MORE = rf"(?:(?:[ ^]|(?<=\b\p{{L}})\. |, ){_PARTICLES}(?=\p{{Lu}}){_WORD}(?![:=\w]| ?[:=])){{0,4}}"
_CAPITALISED = rf"{_PARTICLES}(?=\p{{Lu}}){_WORD}"
_QUOTED = r"""(?<=["'])[^"'\\\n\x00]{1,60}(?=\\?["'])"""
# What follows a label in code, a schema or a form's help.
_NOT_VALUES = (
    r"(?i)(?:not|no|on|in|a|an|the|wrong|required|optional|text|varchar|object|int|integer|name"
    r"|self|row|args|data|value)\b"
)
_NOT_A_NAME = rf"(?!(?i:{label_pattern(vocabulary.NOT_NAMES)})(?![\p{{L}}']))"
_NOT_A_COMPANY = (
    r"(?![^\n:]{0,60}\b(?:Inc|Ltd|LLC|Corp|Co|PLC|GmbH|AG|KG|S\.?A|S\.?L|SARL|SAS|S\.?r\.?l|S\.?p\.?A"
    r"|B\.?V|N\.?V|AB|Oy|Lda|Group|Company)\b)"
)


def _is_name(match: Match) -> bool:
    value = match["value"]
    return not (
        is_placeholder(value) or re.match(_NOT_VALUES, value) or value.startswith("pseudonym")
    )


def _is_in_a_form(match: Match) -> bool:
    """Whether a role labels a form's field. In a dialogue it comes again, before a sentence."""
    text, label = match.string, match.string[match.start() : match.start("value")]
    around = text[max(match.start() - 600, 0) : match.end() + 600]
    speech = re.search(rf"{re.escape(label)}(?:[^\n:]*? [a-z]{{4}}|[\u4e00-\u9fff]{{6}})", around)
    return _is_name(match) and not speech


def _is_title(match: Match) -> bool:
    """Whether the word is a title, and not an acronym, "die Frau" or "Nuestra Señora"."""
    title = match.string[match.start() : match.start("value")].split()[0]
    if len(title) <= 4 and (title.isupper() or (title.islower() and len(title) < 4)):
        return False
    is_noun = title.lower().startswith(("frau", "herr", "se")) and re.search(
        r"\b(?:die|de[mnr]|(?:[kmds]?ein|ihr|dies|jed|jung|alt|\S*jährig)(?:e[mnr]?)?"
        r"|nuestr[oa]|noss[oa]) $",
        checks.before(match),
    )
    return _is_name(match) and not is_noun


WHOLE_NAME = HeaderField(_NAME_HEADERS)
# Under a role such as `paciente`, a cell of words that are spelled like a name.
NAME_UNDER_ROLE = HeaderField(
    f"(?:{vocabulary.PEOPLE})$",
    rf"^{_NOT_A_NAME}{_NOT_A_COMPANY}(?:(?=.*\p{{Ll}}{{2}}|.*\p{{L}}{{2}},? \p{{L}}{{2}})"
    rf"(?:{_PARTICLES}\p{{Lu}}(?:\p{{Ll}}*+|\p{{Lu}}*+)(?:[.,']? |[.'-]|$)){{1,6}}+|{HAN}{{2,3}})$",
    confidence=0.7,
)

PERSON = TextRule("PERSON", "a person's name", fields=[WHOLE_NAME, NAME_UNDER_ROLE])
PERSON.add_labelled(
    f"{_NAME_LABELS}|full name",
    rf"{_QUOTED}|{_PARTICLES}{_WORD}(?![=(\[_]|\.\w| ?:){_MORE}|{HAN}{{2,4}}",
    gap=ASSIGNED,
    then=ASSIGNED_HINT,
    check=_is_name,
)
# "Kunde: Obermeier", where the line ends or another field follows.
PERSON.add_labelled(
    vocabulary.PEOPLE,
    rf"{_NOT_A_NAME}{_NOT_A_COMPANY}(?:(?=\p{{Lu}}\p{{Ll}}|\p{{Lu}}+,? \p{{Lu}}){_WORD}{_MORE}"
    rf"(?=[ \t\r]*$|[,;.]?[ \t]+(?:[\p{{L}}.°-]+ ?){{1,3}}:|,? \(?(?:\*|geb\b|\d\d))"
    rf"|{HAN}{{2,3}}(?=[, ]+(?:[男女]|{HAN}{{2,4}}:)))",
    gap=r" ?:[ \t]{0,8}",
    then=" ?:",
    confidence=0.7,
    check=_is_in_a_form,
)
PERSON.add_labelled(
    vocabulary.TITLES,
    rf"{_NOT_A_NAME}(?:\p{{Lu}}\. ?){{0,3}}{_PARTICLES}(?=\p{{Lu}}'?\p{{L}}){_WORD}"
    rf"(?: {_CAPITALISED}(?![:=\w]| ?[:=])){{0,3}}",
    gap=r"(?<=\b\p{L}+)(?:(?<!\p{L}{5}|Frau|Herr|[Pp]an\p{L})\. ?| )(?:(?:Prof|Dr|med)\.? ){0,3}",
    then=r"[. ]",
    confidence=0.75,
    check=_is_title,
)
PERSON.add_labelled(
    "(?:my|his|her|first|last|maiden|full|family) name(?: is|'s| was)|surname is",
    # In small letters, only a word or two that end the clause.
    rf"{_CAPITALISED}{_MORE}|{_WORD}(?: {_WORD})??(?=[,.!\r]| and\b|$)",
    gap=":? ",
    check=_is_name,
)
PERSON.add_header("^[fl]name", r"^[\p{L}' -]{2,30}$")  # "fname" is as often a file's name.
PERSON.add_header(
    "user name|screen name|用户名|昵称", rf"^(?!(?:{SERVICE_ACCOUNTS})$)(?=.*\p{{L}}).{{2,40}}$"
)

_MONTH = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\p{L}{0,6}\.?"
_DAY = r"[0-3]?\d(?i:st|nd|rd|th|er|o|\.)?"
_YEAR = r"(?:19|20)\d\d"
DATE = (
    rf"(?<!\d)(?:{_YEAR}[-/.年] ?[01]?\d[-/.月] ?[0-3]?\d日?"
    r"|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)?\d\d"
    rf"|[0-3]?\d\.? [01]?\d\.? {_YEAR}|{_YEAR}[01]\d[0-3]\d(?:\d{{4}}|\d{{6}})?"
    rf"|{_DAY}(?: of)?[ -]?{_MONTH},?[ -]?(?:19|20)?\d\d"
    # Between a day and a year, any word is a month in some language.
    rf"|{_DAY}(?: de)?[ ./-]\p{{L}}{{1,12}}[.,]?(?: del?)?[ /-]?{_YEAR}"
    rf"|{_MONTH} {_DAY},? {_YEAR}|{_YEAR}年[01]?\d月)(?!\d)"
)
# Small words, a birthplace, or the date's format.
_BEFORE_DATE = (
    r"(?:[^\w\n\x00]|_|\b(?i:is|was|on|the|am|le|el|il|op|em|a|la|den?|dnia|dne|στις)\b"
    r"|w dniu|value|\b(?:in|[aà]|en|em|te|w) \p{Lu}[\p{L}-]{1,24}|(?<=[aà] )\p{Lu}[\p{L}-]{1,24}"
    r"|\([A-Za-z./-]{8,10}\)|[是为]){0,12}?\n?"
)

DATE_OF_BIRTH = TextRule("DATE_OF_BIRTH", "a date of birth")
DATE_OF_BIRTH.fix = "Remove it, or keep only the year or an age band."
DATE_OF_BIRTH.add_labelled(
    f"{vocabulary.BIRTH_DATE_LABELS}|{vocabulary.BORN}", DATE, gap=_BEFORE_DATE
)
DATE_OF_BIRTH.add_pattern(rf"(?P<value>{DATE}) ?出?生(?![产效成长活])", hint=r"(?:\d|日|月) ?出?生")
# German writes a star for "born".
DATE_OF_BIRTH.add_pattern(
    rf"(?<=\p{{L}}(?:, | \())\* ?(?P<value>\d\d?\.\d\d?\.{_YEAR})(?![\d*])",
    hint=r"\* ?\d\d?\.\d\d?\.",
)
# A year alone identifies nobody.
DATE_OF_BIRTH.add_header(
    f"{vocabulary.BIRTH_DATE_LABELS}|^(?:{vocabulary.BORN}|birth|naissance|nacimiento|nascita)",
    rf"{DATE}|^-?\d{{5,13}}$",
)

RECORD_NUMBER = TextRule(
    "RECORD_NUMBER", "a patient, policy, member or staff number after its label"
)
RECORD_NUMBER.fix = "Leave it out with `trtguard scrub --drop`, or `scrub` it to a keyed pseudonym."
RECORD_NUMBER.add_labelled(
    vocabulary.RECORD_LABELS,
    # Not a date, a year or a version.
    rf"(?!(?:\d\d?[./]\d\d?[./])?{_YEAR}\b(?![ /-]\d)|\d\.\d\d?\.\d){CODE}",
    confidence=0.8,
    check=checks.is_labelled_code,
)
RECORD_NUMBER.add_labelled(
    vocabulary.FILES,
    rf"(?=[A-Z-]{{0,4}}\d{{6}})(?!{_YEAR}[01]\d[0-3]\d){CODE}",
    gap=" ?[:#] {0,8}",
    then=" ?[:#]",
    confidence=0.7,
)
RECORD_NUMBER.add_header(vocabulary.RECORD_LABELS, r"^(?!-?\d*\.\d*[1-9]\d*$)(?=.*\d).{3,64}$")

DENY_LIST = TextRule("DENY_LIST", "a word or phrase from the deny list")

RULES = (PERSON, DATE_OF_BIRTH, RECORD_NUMBER, DENY_LIST)
