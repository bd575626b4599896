"""The fields of FHIR resources that identify a person, in DSTU2 to R5."""

import re
from collections.abc import Iterator

from trtguard.formats.items import Meaning
from trtguard.formats.records.tree import Node

PEOPLE = {"Patient", "Practitioner", "PractitionerRole", "RelatedPerson", "Person"}
# Their identifiers are one person's visit, member, account and claim numbers.
_PERSONAL_FILES = {
    "Encounter", "EpisodeOfCare", "Coverage", "Account", "Claim", "ExplanationOfBenefit",
}  # fmt: skip
CONTACT_SYSTEMS = {
    **dict.fromkeys(("phone", "fax", "sms", "pager"), Meaning.PHONE),
    "email": Meaning.EMAIL,
}
# References that lead to a person, unless they say otherwise.
_PERSON_REFERENCES = {
    "patient", "subject", "individual", "practitioner", "beneficiary", "subscriber", "recorder",
    "asserter", "requester", "prescriber", "enterer", "informant",
}  # fmt: skip
_TARGET_TYPE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)(?:/[^/]+(?:/_history/.*)?|\?.*)$")
# Codes of HL7's table 0203, of identifier types.
_DOCUMENT_TYPES = {"SS", "SB", "DL", "PPN", "NI", "TAX", "CZ", "PRC"}
_RECORD_TYPES = {"MR", "MRT", "PI", "PT", "AN", "VN", "MB", "SN", "JHN", "MA", "MC", "ACSN", "MD"}
_EXTENSIONS = {
    "mothersMaidenName": Meaning.NAME,
    "own-name": Meaning.NAME,
    "partner-name": Meaning.NAME,
    "birthTime": Meaning.BIRTH_DATE,
}
_ADDRESS_PARTS = ("text", "line", "city", "district", "postalCode")

NAMES = {
    *_ADDRESS_PARTS, "resourceType", "name", "family", "given", "identifier", "system", "value",
    "type", "coding", "code", "telecom", "address", "contact", "birthDate", "bornDate", "reference",
    "display", "subscriberId", "authorString", "url", "valueString", "valueDateTime",
    "valueAddress",
}  # fmt: skip


def personal_fields(node: Node) -> Iterator[tuple[Meaning, Node]]:
    """The personal fields that this object shows by itself, wherever it stands."""
    if meaning := CONTACT_SYSTEMS.get(node.text("system")):
        yield from node.fields(meaning, "value")
    if node.name.lower().endswith("name") and any(node.find("family", "given")):
        yield from node.fields(Meaning.NAME, "family", "given", "text")
    if node.name == "identifier" and node.text("type.coding.code") in (
        _DOCUMENT_TYPES | _RECORD_TYPES
    ):
        yield from _identifier(node)
    if _refers_to_person(node):
        yield from node.fields(Meaning.NAME, "display")
        yield from node.fields(Meaning.RECORD_NUMBER, "identifier.value")
    if url := node.text("url"):
        for ending, meaning in _EXTENSIONS.items():
            if url.endswith(ending):
                yield from node.fields(meaning, "valueString", "valueDateTime")
        if url.endswith("birthPlace"):
            yield from _addresses(node, "valueAddress")
    yield from node.fields(Meaning.NAME, "authorString")
    yield from _resource(node, node.text("resourceType") or node.name)


def _resource(node: Node, kind: str) -> Iterator[tuple[Meaning, Node]]:
    if kind in PEOPLE or kind in _PERSONAL_FILES:
        for identifier in node.find("identifier"):
            yield from _identifier(identifier)
        yield from node.fields(Meaning.RECORD_NUMBER, "subscriberId")
    if kind in PEOPLE or kind == "FamilyMemberHistory":
        yield from node.fields(Meaning.NAME, "name", "name.text", "contact.name.text")
        yield from node.fields(Meaning.BIRTH_DATE, "birthDate", "bornDate")
        yield from _addresses(node, "address", "contact.address")
        for point in node.find("telecom", "contact.telecom"):
            if point.text("system") in ("", "other"):
                is_mail = "@" in point.text("value")
                yield from point.fields(Meaning.EMAIL if is_mail else Meaning.PHONE, "value")


def _identifier(node: Node) -> Iterator[tuple[Meaning, Node]]:
    is_document = node.text("type.coding.code") in _DOCUMENT_TYPES
    return node.fields(Meaning.ID_NUMBER if is_document else Meaning.RECORD_NUMBER, "value")


def _addresses(node: Node, *paths: str) -> Iterator[tuple[Meaning, Node]]:
    """The parts of each address that are smaller than a state."""
    for address in node.find(*paths):
        yield from address.fields(Meaning.ADDRESS, *_ADDRESS_PARTS)


def _refers_to_person(node: Node) -> bool:
    if not any(node.find("display", "identifier")) or any(node.find("code", "resourceType")):
        return False
    target = _TARGET_TYPE.search(node.text("reference"))
    kind = target[1] if target else node.text("type")
    return kind in PEOPLE if kind else node.name in _PERSON_REFERENCES
