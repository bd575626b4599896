"""Reads a header or key: which words it has, and what it says about the values under it."""

import re
from functools import cache, lru_cache

from trtguard.runtime.patterns import label_pattern
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scan.detectors.text.normalize import fold

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#+")  # "#" stands for a Chinese character.
_BRACKETED = re.compile(r"(?<=\S) ?[(\[][^()\[\]]{0,40}[)\]]")
# Words that may follow a label without changing what it names.
_TRAILING = (
    r"(?: ?(?:number|num|nummer|no|nr|id|code|value|text|str|string|raw|full|list|line|hash|hashed"
    r"|n[uú]m[eé]ro|numer|md|sha|masked|en|cn|zh|deg|degrees|x|y|primary|home|work|号码|号|码|信息)"
    r"|s|es){0,3}$"
)
# A header with one of these words, such as has_phone, holds a flag or a count, not the value.
_ABOUT = re.compile(
    r"\b(?:has|have|is|use|uses|show|hide|enable|require|include|valid|same|count|freq|avg|mean"
    r"|len|length|number of|feature importance|label id|n$)\b|是否|有无"
    # "num_dossier" is the number of one file, and "num_dossiers" counts files.
    r"|\b(?:n|num|n[uú]m[eé]ro|nombre|nb)(?= .*(?:[^s]s|name)$)(?! .*(?:apellidos|pr[eé]noms)$)"
)
_OF_THINGS = re.compile(
    r"(?:(?:Organization|Location|Medication|Device|HealthcareService|InsurancePlan|Questionnaire"
    r"|CodeSystem|ValueSet|Definition|manufacturedMaterial|manufacturedLabeledDrug)\.name"
    r"|(?:oding|concept)\.display|(?:medicationCodeableConcept|vaccineCode)\.text"
    r"|(?:ode|value|translation)\.(?:displayName|codeSystemName))(?:\.value)?$"
)
_NO_VALUE = re.compile(
    r"(?i)[\W_]*(?:n/?a|nan|nat|null|none|nil|unknown|unk|undefined|missing|empty|blank|tbd|x+|0+"
    r"|not (?:available|applicable|provided|given|specified|set)|true|false|yes|no|string|str"
    r"|(?:anonymous|anonymi[sz]ed|anon|redacted|removed|deleted|masked|withheld|de-?identified)"
    r"(?:[\W_]*(?:patient|user|name|anonymous|\d+))*"
    r"|unbekannt|keine angabe|inconnue?|desconocid[oa]|sconosciut[oa]|onbekend|nieznan[ya]|brak"
    r"|desconhecid[oa]|an[oó]n[iy]m[eoa]?|anoniem|anonimowy"
    r"|无|暂无|未知|不详|匿名|佚名|空|已脱敏|脱敏|保密|未填写?|未提供|是|否|某+)?[\W_]*"
    r"|<[A-Z_ ]+>|\[[A-Z_ ]+\]|\$?\{\{?[\w. ]+\}\}?"
)


@lru_cache(maxsize=4096)
def words_of(header: str) -> str:
    """The words of a header or dotted path, in lower case: `patients[0].DOB` is "patients dob"."""
    text = fold(header[-200:])
    cases = text if text.isascii() and "#" not in text else "".join(map(_case_of, text))
    return " ".join(text[slice(*word.span())] for word in _WORD.finditer(cases)).lower()


def _case_of(character: str) -> str:
    """The character that stands for this one in `_WORD`."""
    if "\u4e00" <= character <= "\u9fff":
        return "#"
    return "A" if character.isupper() else "a" if character.isalpha() else " "


@lru_cache(maxsize=4096)
def spellings(header: str) -> tuple[str, ...]:
    """A header's words, with and without a remark in brackets such as "(optional)"."""
    found = {words_of(header), words_of(_BRACKETED.sub("", fold(header[-200:])))}
    # In a bilingual header such as "姓名 Name", the Chinese part is tried alone too.
    if not header.rpartition(".")[2].isascii():
        found |= {" ".join(re.findall("[\u4e00-\u9fff]+", words)) for words in found}
    return () if _ABOUT.search(words_of(header.rpartition(".")[2])) else tuple(found - {""})


def ends_in(header: str, labels: str) -> bool:
    """Whether a header ends in one of these labels."""
    return any(_ending(labels).search(words) for words in spellings(header))


def is_called(header: str, name: str) -> bool:
    """Whether a header, or the end of a dotted path, is this name in any case or spacing."""
    parts = [re.sub(r"[\W_]", "", part) or part for part in fold(header).lower().split(".")]
    wanted = re.sub(r"[\W_]", "", fold(name).lower()) or name
    return any("".join(parts[start:]) == wanted for start in range(len(parts)))


@cache
def _ending(labels: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<![a-z])|(?![a-z])){label_pattern(labels)}{_TRAILING}")


def is_just(header: str, labels: str) -> bool:
    """Whether a header is one of these labels and nothing more."""
    return bool(re.fullmatch(labels, words_of(header)))


def names_things(header: str) -> bool:
    """Whether FHIR or CDA keeps a code's wording or a thing's name at this path."""
    return bool(_OF_THINGS.search(header))


def is_placeholder(value: str) -> bool:
    """Whether a value stands for a missing or removed one, as "N/A" and "[REDACTED]" do."""
    return len(value) < 200 and bool(_NO_VALUE.fullmatch(PLACEHOLDER.sub("", value)))
