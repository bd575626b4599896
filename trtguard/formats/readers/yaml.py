"""YAML, as a stream of events: no object is built, no alias is expanded, and no key is lost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from trtguard.formats.items import Item
from trtguard.formats.readers import text
from trtguard.formats.source import Source
from trtguard.formats.tables.dialects import NUMBER
from trtguard.formats.tables.row_lists import RowLists
from trtguard.formats.text import decoding
from trtguard.formats.text.fields import FieldCollector, require_depth
from trtguard.formats.text.json_tokens import CLOSE, OPEN, STRING, Token
from trtguard.formats.text.number_lists import parse_numbers

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NUMBER = re.compile(NUMBER, re.ASCII)
_COMMENT = re.compile(r"(?m)(?:^%|(?<![^\s\"'\[\]{},|>+-])#)(.+)")


@dataclass
class _Collection:
    path: str
    is_mapping: bool = False
    value_path: str | None = None  # In a mapping, once the key has been read.
    numbers: list[tuple[str, int]] = field(default_factory=list, repr=False)


def read(source: Source) -> Iterator[Item]:
    if not _is_valid(source):
        yield from text.read(source)
        return
    fields, parents = FieldCollector(source), [_Collection("")]
    has_rows = False
    for event in _events(source):
        is_listed = len(parents) > 1 and not parents[-1].is_mapping
        has_rows = has_rows or (is_listed and isinstance(event, yaml.SequenceStartEvent))
        _add_event(event, parents, fields)
        if fields.is_full:
            yield from fields.flush()
    yield from _read_comments(source, fields)
    yield from fields.finish()
    if has_rows:
        yield from RowLists(source, {}).read(_tokens(source))


class _Characters:
    """A file in any encoding, for the parser to read."""

    def __init__(self, source: Source) -> None:
        self._blocks = decoding.blocks(source, 1 << 16, allow_binary=True)

    def read(self, _: int = 0, /) -> str:
        return next(filter(None, self._blocks), "")


def _events(source: Source) -> Any:
    return yaml.parse(_Characters(source), _LOADER)


def _tokens(source: Source) -> Iterator[Token]:
    """The document as JSON's tokens."""
    are_mappings, key = [False], None
    for event in _events(source):
        line, value = event.start_mark.line + 1, getattr(event, "value", "")
        if isinstance(event, yaml.CollectionEndEvent):
            are_mappings.pop()
            yield CLOSE, None, "", line
        elif isinstance(event, yaml.CollectionStartEvent):
            are_mappings.append(isinstance(event, yaml.MappingStartEvent))
            yield OPEN, key, "{" if are_mappings[-1] else "[", line
        elif are_mappings[-1] and key is None:
            key = value
            continue
        elif isinstance(event, yaml.NodeEvent):
            yield STRING, key, value, line
        key = None


def _is_valid(source: Source) -> bool:
    depth = 0
    try:
        for event in _events(source):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            require_depth(depth)
    except (yaml.YAMLError, UnicodeError, decoding.NotTextError):
        return False
    return True


def _add_event(event: Any, parents: list[_Collection], fields: FieldCollector) -> None:
    parent, line = parents[-1], event.start_mark.line + 1
    for mark in (getattr(event, "anchor", None), getattr(event, "tag", None)):
        if mark:
            fields.path("", mark.removeprefix("tag:yaml.org,2002:"), line)
    if isinstance(event, yaml.CollectionEndEvent):
        parents.pop()
        _end_list(parent, fields, part=len(parents) > 1 and not parents[-1].is_mapping)
    if not isinstance(event, yaml.NodeEvent):
        return
    value, path = getattr(event, "value", None), parent.value_path or parent.path
    if parent.is_mapping and parent.value_path is None:
        parent.value_path = fields.path(path, value, line) if value else path
    else:
        parent.value_path = None
        if value and len(parents) > 1 and not parent.is_mapping and _NUMBER.fullmatch(value):
            parent.numbers.append((value, line))
        elif value:
            fields.add(path, value, line + (getattr(event, "style", "") in ("|", ">")))
    if isinstance(event, yaml.MappingStartEvent) and not parent.is_mapping:
        fields.start_record(path, line)
    if isinstance(event, yaml.CollectionStartEvent):
        parents.append(_Collection(path, isinstance(event, yaml.MappingStartEvent)))


def _end_list(ended: _Collection, fields: FieldCollector, *, part: bool) -> None:
    spelled = ",".join(value for value, _ in ended.numbers)
    # A leading zero or a plus makes it a phone number or a code, which must keep its spelling.
    array = None if re.search(r"(?:^|,)(?:0\d|\+)", spelled) else parse_numbers(f"[{spelled}]")
    if array is not None:
        fields.add_numbers(ended.path, array, ended.numbers[0][1], part=part)
    else:
        for value, line in ended.numbers:
            fields.add(ended.path, value, line)


def _read_comments(source: Source, fields: FieldCollector) -> Iterator[Item]:
    """Read the comments, which the parser drops. A # in a string is harmlessly read twice."""
    line = 1
    for block in decoding.whole_lines(decoding.blocks(source)):
        offset = 0
        for comment in _COMMENT.finditer(block):
            line, offset = line + block.count("\n", offset, comment.start()), comment.start()
            fields.add_note("comment", comment[1], line)
        line += block.count("\n", offset)
        yield from fields.flush()
