"""Finds personal data in metadata fields: by what their standard says, then by their text."""

import re
from collections.abc import Iterator

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Tag, Text, TextKind
from trtguard.scan.detectors.interface import Hit, Outcome
from trtguard.scan.detectors.metadata import dicom_profile
from trtguard.scan.detectors.metadata.dicom_profile import Attribute, is_stand_in, is_stand_in_date
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.rules import enabled_rules

# Matched against the end of a key, in lower case and without its prefix or punctuation.
_RULE_BY_KEY = {
    "GPS_LOCATION": re.compile(r"(gps(dest)?|^)(latitude|longi?tude)$|gps(position|coordinates)$"),
    "PERSON": re.compile(r"person(inimage|name|displayname)$|region(s|list).*name$|^people$"),
    "STREET_ADDRESS": re.compile(r"sublocation$|^location$|ciadrextadr$"),
    "OWNER_METADATA": re.compile(
        r"(artist|authors?|owner|ownername|creator|creatorname|byline|photographer|imageeditor"
        r"|writer|writereditor|lastmodifiedby|contributor|licensorname|^contact|serialnumber)$"
    ),
}
# Makers and programs are often named after people.
_PRODUCT = re.compile(
    r"make$|model(name)?$|manufacturer|software|creatortool|producer|application|^lens|kernel"
    r"|profile|filter|version|codemeaning|privatecreator|font"
)
_PROGRAM = re.compile(
    r"(?i)openpyxl|python-\w+|xlsxwriter|apache poi|microsoft( office user)?|windows user|user"
    r"|admin(istrator)?|owner|author|picasa|(adobe|gimp|matplotlib|libreoffice)\b.*"
)
_NUMERIC_VRS = {"AT", "DS", "FD", "FL", "IS", "SL", "SS", "SV", "UL", "US", "UV", "DA", "DT", "TM"}
# De-identifiers cap ages here: so few people are older that the age could identify one.
_OLDEST_AGE = 90


class TagDetector:
    def __init__(self, text: TextDetector, settings: RuleSettings) -> None:
        self._text, self._rules = text, enabled_rules(settings)

    def scan(self, item: Tag) -> Iterator[Outcome]:
        value = item.value.strip("\0 \t\r\n")
        if not value or self._text.allows(value):
            return
        key = re.sub(r"\w+:|[\W_]|\d", "", item.key).lower()
        is_dicom = item.scheme == "dicom"
        rule = _dicom_rule(item, value) if is_dicom else _rule(key, value)
        if rule and rule in self._rules:
            yield Hit(rule, 1.0, item.at, value)
            if rule != "OWNER_METADATA":
                return
        is_uid = item.vr == "UI" and re.fullmatch(r"[\d.\\]+", value)
        if item.scheme == "gps" or item.vr in _NUMERIC_VRS or is_uid:
            return
        if item.scheme in ("dicom", "nifti") and "DICOM_IDENTIFIER" in self._rules:
            for name in dicom_profile.dicom_names(value):
                if not self._text.allows(name[0]):
                    yield Hit("DICOM_IDENTIFIER", 0.8, item.at, name[0])
        is_term = item.vr == "CS" or _PRODUCT.search(key)
        kind = TextKind.VOCABULARY if is_term else TextKind.PROSE
        # Only a key that the file's author chose is read as a header.
        context = item.key if item.scheme in ("png", "xmp", "document") and not is_term else ""
        yield from self._text.scan(Text(value, item.at, context, kind))

    def finish(self) -> Iterator[Outcome]:
        yield from self._text.finish()


def _rule(key: str, value: str) -> str | None:
    rule = next((rule for rule, keys in _RULE_BY_KEY.items() if keys.search(key)), None)
    if rule == "GPS_LOCATION":  # A camera with no fix writes zeros.
        return rule if re.search(r"(?<![/\d])0*[1-9]", value) else None
    return None if is_stand_in(value) or _PROGRAM.fullmatch(value) else rule


def _dicom_rule(tag: Tag, value: str) -> str | None:
    attribute = dicom_profile.classify(tag.code or 0, tag.key, tag.vr)
    if attribute is Attribute.DATE:
        return None if is_stand_in_date(value) else "DICOM_DATE"
    if tag.key == "PatientAge":
        years = re.fullmatch(r"(\d+)Y", value)
        identifies = bool(years and int(years[1]) > _OLDEST_AGE)
    elif tag.key == "CodeValue":
        is_of_person = any(name.endswith("IdentificationCodeSequence") for name in tag.sequences)
        identifies = is_of_person and not is_stand_in(value)
    elif tag.vr == "DA":
        identifies = attribute is Attribute.IDENTIFIER and not is_stand_in_date(value, birth=True)
    else:
        identifies = attribute is Attribute.IDENTIFIER and not is_stand_in(value)
    return "DICOM_IDENTIFIER" if identifies else None
