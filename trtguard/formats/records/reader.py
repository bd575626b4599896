"""Reads a document once more for its personal fields, if it shows signs of being a health record.

What a field holds may depend on its neighbours, as `value` does on `"system": "phone"`. The columns
that the first reading gives have lost those.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from trtguard.formats.items import Column, Item, Meaning, PersonalFields, TextKind
from trtguard.formats.records import cda, fhir
from trtguard.formats.records.tree import Node
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import strings

_KEPT = fhir.NAMES | cda.NAMES
_SIGNS = {
    *fhir.PEOPLE, "resourceType", "telecom", "family", "given", "Bundle", "ClinicalDocument",
    "patientRole", "birthTime", "assignedPerson",
}  # fmt: skip
_RUN = 10_000


def with_personal_fields(
    items: Iterable[Item],
    source: Source,
    nodes: Callable[[Source, Collection[str]], Iterator[Node]],
    label: str,
) -> Iterator[Item]:
    """Yield a document's `items`, and then its fields. `label` is "key" or "element"."""
    is_record = False
    for item in items:
        is_record = is_record or (isinstance(item, Column) and _is_sign(item))
        yield item
    if not is_record:
        return
    held: dict[tuple[Meaning, str], list[Node]] = defaultdict(list)
    count = 0
    for node in nodes(source, _KEPT):
        if not node.children:
            continue
        for meaning, found in (*fhir.personal_fields(node), *cda.personal_fields(node)):
            if found.value.strip():
                held[meaning, found.path].append(found)
                count += 1
        if count > _RUN:
            yield from _columns(held, source, label)
            held, count = defaultdict(list), 0
    yield from _columns(held, source, label)


def _is_sign(column: Column) -> bool:
    if column.kind is TextKind.NAME:
        names = (str(name).rpartition(":")[2] for name in column.values.to_pylist())
        return not _SIGNS.isdisjoint(names)
    if column.context.endswith("system"):
        return not fhir.CONTACT_SYSTEMS.keys().isdisjoint(column.values.to_pylist())
    if column.at.where == "namespace":
        return any("hl7" in str(name) for name in column.values.to_pylist())
    return False


def _columns(
    held: dict[tuple[Meaning, str], list[Node]], source: Source, label: str
) -> Iterator[Item]:
    for (meaning, path), nodes in held.items():
        nodes = list({id(node): node for node in nodes}.values())  # Two rules may name one field.
        lines = [source.origin.line or node.line for node in nodes]
        values = strings([node.value.strip() for node in nodes])
        at = source.at(f"{label} {path}", lines[0])
        yield PersonalFields(values, at, path, lines=lines, meaning=meaning)
