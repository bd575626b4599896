"""The fields of CDA documents, C-CDA among them, that identify a person."""

import re
from collections.abc import Iterator
from dataclasses import replace

from trtguard.formats.items import Meaning
from trtguard.formats.records.tree import Node

PEOPLE = {
    "assignedPerson", "associatedPerson", "guardianPerson", "relatedPerson", "maintainingPerson",
    "informationRecipient", "patient", "subject",
}  # fmt: skip
# These hold the ids, addresses and phones of whoever plays them: a person, a company or a device.
_ROLES = {
    "assignedAuthor", "assignedEntity", "associatedEntity", "relatedEntity", "relatedSubject",
    "intendedRecipient", "participantRole", "guardian",
}  # fmt: skip
_ADDRESS_PARTS = (
    "streetAddressLine", "streetName", "houseNumber", "additionalLocator", "city", "county",
    "postalCode",
)  # fmt: skip
_SOCIAL_SECURITY = "2.16.840.1.113883.4.1"

NAMES = {
    *PEOPLE, *_ADDRESS_PARTS, "playingEntity", "name", "given", "family", "birthTime", "id", "root",
    "extension", "addr", "telecom", "place",
}  # fmt: skip


def personal_fields(node: Node) -> Iterator[tuple[Meaning, Node]]:
    """The personal fields of this element. `fhir` finds given and family names, which are alike."""
    yield from node.fields(Meaning.BIRTH_DATE, "birthTime")
    if node.name in PEOPLE:
        yield from node.fields(Meaning.NAME, "name")
    if node.name in PEOPLE or node.name == "encompassingEncounter":
        yield from _ids(node)
    if node.name == "birthplace":
        yield from _addresses(node, "place.addr")
    players = (*PEOPLE, "playingEntity.name.family", "playingEntity.birthTime")
    if node.name == "patientRole" or (node.name in _ROLES and any(node.find(*players))):
        yield from _ids(node)
        yield from _addresses(node, "addr")
        for telecom in node.find("telecom"):
            # The scheme stays, so that a scrubbed value is still a URL.
            value = re.sub(r"(?i)^(?:tel|fax|mailto):", "", telecom.value)
            if "://" not in value:
                yield (
                    Meaning.EMAIL if "@" in value else Meaning.PHONE,
                    replace(telecom, value=value),
                )


def _ids(node: Node) -> Iterator[tuple[Meaning, Node]]:
    for each in node.find("id"):
        is_document = each.text("root") == _SOCIAL_SECURITY
        yield from each.fields(
            Meaning.ID_NUMBER if is_document else Meaning.RECORD_NUMBER, "extension"
        )


def _addresses(node: Node, path: str) -> Iterator[tuple[Meaning, Node]]:
    for address in node.find(path):
        yield Meaning.ADDRESS, address  # It may be plain text, with no parts.
        yield from address.fields(Meaning.ADDRESS, *_ADDRESS_PARTS)
