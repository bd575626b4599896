"""Classifies DICOM attributes for the gate and for `scrub`, by table E.1-1 of PS3.15.

It also knows how DICOM spells names, and what de-identifiers leave in their place.
"""

import functools
from collections.abc import Iterator
from enum import Enum, auto

from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.runtime.regexes import re


class Attribute(Enum):
    IDENTIFIER = auto()  # Of a person, a visit, an institution or a device.
    DATE = auto()
    TIME = auto()
    UID = auto()  # A fresh one cannot be told from an original.
    CHARACTERISTIC = auto()  # The standard's Retain Patient Characteristics option.
    DESCRIPTOR = auto()  # Its Clean Descriptors option: free text, which the text rules scan.
    UNLISTED = auto()


_EDITION = "dicomfields_2026c"
_CHARACTERISTIC = re.compile(
    r"Patient(Sex|Age|Size|Weight)|EthnicGroup|SmokingStatus|PregnancyStatus|SexParameters"
)
_DESCRIPTOR = re.compile(
    r"Description|Comment|Label|Notes|Narrative|Text|Reason|Agent|Site$|Sites$|Selector|Status$"
    r"|(Protocol|ROI|Plan|Set|Entity|Template|Montage)Name|^Lens(?!Serial)|Manufacturer$"
    r"|^(ModifyingSystem|TimezoneOffsetFromUTC|GPSVersionID|EncapsulatedDocument)$"
    r"|^ClinicalTrial(Protocol|Series|TimePoint)ID$|Data$"
)
_STAND_IN_WORD = (
    r"anon(?:ym(?:e|ous|i[sz]ed?)?)?|de-?id(?:entified)?|redacted|removed|unknown|unspecified"
    r"|none|null|n/?a|dummy|empty|hidden|masked|no ?name|not (?:available|specified|set)|x+"
    r"|匿名|未知"
)
_STAND_IN = re.compile(rf"(?:(?:{_STAND_IN_WORD}|patient|subject|name|id)[\W_]*+)++\d{{0,6}}")
_NAME_PART = r"(?:[^\W\d_](?:[^\W\d_]|['-])+|[\u4e00-\u9fff])"
_DICOM_NAME = re.compile(rf"(?<![^\W\d_]){_NAME_PART} ?\^ ?{_NAME_PART}(?:\^[^\W\d_]*)*(?!\w)")
# Scanners name their protocols in the same way, as in Head^Routine.
_PROTOCOL = re.compile(
    r"(?i)\b(head|brain|neuro|neck|chest|thorax|lung|cardiac|heart|breast|abdomen|abd|pelvis|liver"
    r"|prostate|spine|knee|shoulder|hip|extremities|vascular|body|wholebody|routine|research"
    r"|specials|private|general|clinical|protocols?|study|phantom|pet|ct|mri?|mm|cm)\b"
)


def classify(code: int, keyword: str, vr: str | None) -> Attribute:
    if vr == "PN":
        return Attribute.IDENTIFIER
    if not is_listed(code):
        private = code >> 16 & 1
        return Attribute.DATE if private and vr in ("DA", "DT") else Attribute.UNLISTED
    if _CHARACTERISTIC.match(keyword):
        return Attribute.CHARACTERISTIC
    if keyword.startswith("Patient") and vr != "UI" and not keyword.endswith("Description"):
        return Attribute.IDENTIFIER
    if keyword in ("TemplateVersion", "ContextGroupVersion"):  # Dates, but the standard's own.
        return Attribute.DESCRIPTOR
    by_vr = {"DA": Attribute.DATE, "DT": Attribute.DATE, "TM": Attribute.TIME, "UI": Attribute.UID}
    if vr in by_vr:
        return by_vr[vr]
    return Attribute.DESCRIPTOR if _DESCRIPTOR.search(keyword) else Attribute.IDENTIFIER


def is_listed(code: int) -> bool:
    return code in tags_with("ALL")


def is_stand_in(value: str) -> bool:
    """Whether a value is what de-identifiers leave, such as ANONYMOUS, ANON0042 or 000000."""
    rest = PLACEHOLDER.sub("", value).casefold().strip(" \0^=\\_-.*#?[]<>()/")
    if re.fullmatch(r"[0\W_]*\d?", rest):
        return True
    return bool(_STAND_IN.fullmatch(rest) and re.search(_STAND_IN_WORD, rest.replace("name", "")))


def is_stand_in_date(value: str, *, birth: bool = False) -> bool:
    """Whether the year is impossible, or the date is 1 January and gives only a study's year."""
    return all(
        not date[:4].isdigit()
        or not "1901" <= date[:4] <= "2200"
        or (not birth and date[4:8] in ("", "0101"))
        for date in re.sub(r"[-./]", "", value).strip().split("\\")
    )


def dicom_names(text: str) -> Iterator[re.Match[str]]:
    """Names as DICOM spells them, family^given, wherever they have been copied to."""
    for name in _DICOM_NAME.finditer(text) if "^" in text else ():
        if not _PROTOCOL.search(name[0]) and not is_stand_in(name[0]):
            yield name


@functools.cache
def tags_with(action: str) -> frozenset[int]:
    """The tags that the table gives an action, such as "D" or "X_Z", or "ALL" that it lists."""
    from dicomanonymizer.dicomfields_selector import dicom_anonymization_database_selector

    tags = dicom_anonymization_database_selector(_EDITION)[f"{action}_TAGS"]
    return frozenset(group << 16 | element for group, element, *_ in tags)
