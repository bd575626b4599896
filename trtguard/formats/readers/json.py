"""JSON and JSON Lines, streamed.

A parser would drop a repeated key, forget the lines and stop at the first mistake. This goes token
by token instead, and whatever is not JSON, such as a comment, is read as text.
"""

from collections.abc import Iterator, Mapping

from trtguard.formats.dispatch import not_samples
from trtguard.formats.items import Item, Tensor
from trtguard.formats.records.reader import with_personal_fields
from trtguard.formats.records.tree import json_nodes
from trtguard.formats.source import Source
from trtguard.formats.tables.column_lists import ColumnLists
from trtguard.formats.tables.in_json import JsonTables
from trtguard.formats.text.fields import FieldCollector, require_depth
from trtguard.formats.text.json_tokens import CLOSE, END, NULL, OPEN, Tokens
from trtguard.formats.text.number_lists import as_array, read_around_gaps, read_identifier_numbers


def read(source: Source) -> Iterator[Item]:
    """Each value under its keys, and then any table that keeps its names apart from its values."""
    tables = JsonTables(source)
    values = _read_values(source, tables.widths)
    values = with_personal_fields(values, source, json_nodes, "key")
    yield from not_samples(values) if tables.are_sample else values
    yield from tables.read()


def _read_values(source: Source, tables: Mapping[str, int]) -> Iterator[Item]:
    fields, lists = FieldCollector(source), ColumnLists()
    try:
        yield from _walk(Tokens(source), fields, lists, tables)
    except Exception:
        yield from fields.flush()
        raise
    yield from lists.finish(fields.finish())


def _walk(
    tokens: Tokens, fields: FieldCollector, lists: ColumnLists, tables: Mapping[str, int]
) -> Iterator[Item]:
    """Rows of numbers under a path in `tables`, and of its width, are left to that table."""
    parents = [""]
    resource, resource_depth = "", 0  # The type of the FHIR resource that is open.
    for kind, key, value, line in tokens:
        path = parents[-1] if key is None else fields.path(parents[-1], key, line)
        if len(parents) <= 2 and kind not in (CLOSE, END):
            lists.note_value(len(parents) - 1, key, is_list=kind == OPEN and value == "[")
        if kind == OPEN:
            if value == "{" and key is None:
                fields.start_record(path, line)
            numbers = tokens.peek_numbers()
            if numbers is None or (array := as_array(numbers)) is None:
                parents.append(path)
                require_depth(len(parents))
                continue
            tokens.skip_numbers()
            if array.ndim == 1 + (key is not None) and array.shape[-1] == tables.get(path):
                continue
            if len(parents) == 1 and key is None and array.ndim > 1:
                whole = Tensor(array, fields.at(path, line))  # As an npy file is one array.
                lines = [whole.at.line] * len(array)
                yield from read_identifier_numbers(array, whole.at, path, lines)
                yield whole
                yield from read_around_gaps(whole)
            else:
                if len(parents) == 2 and key is not None:
                    lists.add(path, fields.at(path, line), array)
                fields.add_numbers(path, array, line, part=key is None and len(parents) > 1)
        elif kind == CLOSE:
            resource_depth = 0 if len(parents) == resource_depth else resource_depth
            del parents[max(1, len(parents) - 1) :]
        elif kind != END:
            if key == "resourceType":
                resource, resource_depth = value[:60], len(parents)
            elif key == "name" and len(parents) == resource_depth:
                path = f"{parents[-1]}.{resource}.name".lstrip(".")  # As FHIR's XML has it.
            fields.add(path, None if kind == NULL else value, line)
        if fields.is_full:
            yield from fields.flush()
