"""pandas' JSON layouts that are made of objects: "columns", "index" and "table"."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal

from trtguard.formats.items import Column, Item
from trtguard.formats.source import Source
from trtguard.formats.tables.cells import read_cells, strings
from trtguard.formats.tables.found import FoundTable, Row
from trtguard.formats.tables.kinds import NUMERIC, Kind, kind_of, usual_kind
from trtguard.formats.tables.second_reading import SecondReading
from trtguard.formats.text.decoding import NotTextError
from trtguard.formats.text.json_tokens import CLOSE, END, NULL, OPEN, Tokens

NAME_KEYS = ("name", "text", "title", "label")  # Of a column that an object describes.

# A cell: which object it is in, that object's key, and its own key, text and line.
Cell = tuple[int, str, str, str, int]

_OBJECT_OF_OBJECTS = r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{'
_SCHEMA = r'\s*\{\s*"schema"\s*:\s*\{\s*"fields"'
_FIRST_CELLS, _BATCH_CELLS = 4096, 1 << 16
_UNEVEN = "the object at line {} has other keys than the first. Give every row every column."
_EITHER_WAY = 'its keys may name the rows or the columns. Save it with orient="split".'


@dataclass(frozen=True)
class Orient:
    name: Literal["columns", "index", "table"]
    doubt: str = ""
    index: Sequence[str] = field(default=(), repr=False)  # The fields that name a table's rows.


def orient_of(head: str, source: Source) -> Orient | None:
    """The layout of the file that starts with `head`, or None if it is no such table."""
    if re.match(_SCHEMA, head):
        keys = re.search(r'"primaryKey"\s*:\s*\[([^\]]*)\]', head)
        return Orient("table", index=re.findall(r'"(index|level_\d+)"', keys[1]) if keys else ())
    if not re.match(_OBJECT_OF_OBJECTS, head):
        return None
    cells: list[Cell] = []
    with suppress(NotTextError):
        cells += islice(_cells(source, ""), _FIRST_CELLS)
    objects = [list(group) for _, group in groupby(cells, itemgetter(0))]
    if not objects or any(number < 0 for number, *_ in cells):
        return None
    inner = [cell[2] for cell in objects[0]]
    whole = objects[:-1] if len(cells) == _FIRST_CELLS else objects
    if any([cell[2] for cell in each] != inner for each in whole):
        return None
    has_numbered_rows = all(map(_is_row_name, inner))
    if len(objects) < 2 and len(cells) < _FIRST_CELLS:
        return Orient("columns") if inner[0] == "0" and has_numbered_rows else None
    has_numbered_objects = all(_is_row_name(each[0][1]) for each in objects)
    if has_numbered_rows != has_numbered_objects:
        return Orient("columns" if has_numbered_rows else "index")
    # Else the cells of a column are of one kind, and those of a row are not.
    kinds = [[kind_of(cell[3]) for cell in each] for each in whole]
    is_even_across = all(len(set(each) - {Kind.MISSING}) < 2 for each in kinds)
    is_even_down = all(len(set(each) - {Kind.MISSING}) < 2 for each in zip(*kinds, strict=True))
    if not any(usual_kind(each) in NUMERIC for each in (*kinds, *zip(*kinds, strict=True))):
        return None
    if is_even_across != is_even_down:
        return Orient("columns" if is_even_across else "index")
    return Orient("index", doubt=_EITHER_WAY) if is_even_down else None


def read(orient: Orient, source: Source) -> Iterator[Item]:
    return _read_columns(source) if orient.name == "columns" else _read_records(orient, source)


def _is_row_name(key: str) -> bool:
    return kind_of(key) in NUMERIC


def _cells(source: Source, under: str) -> Iterator[Cell]:
    """The values of the objects in the outermost one, or in its list with the key `under`.

    Anything else, which no table would hold, comes as a cell of the object -1.
    """
    keys: list[str] = []
    depth, number = 3 if under else 2, 0
    for kind, key, value, line in Tokens(source):
        is_inside = not under or keys[1:2] == [under]
        if kind == OPEN:
            if is_inside and (len(keys) >= depth or (len(keys) == depth - 1 and value == "[")):
                yield -1, "", "", "", line
            keys.append(key or "")
            number += len(keys) == depth
        elif kind == CLOSE:
            del keys[-1:]
        elif kind != END and is_inside:
            is_cell = len(keys) == depth and key is not None
            text = "" if kind == NULL else value
            yield (number, keys[-1], key or "", text, line) if is_cell else (-1, "", "", "", line)


def _read_columns(source: Source) -> Iterator[Item]:
    reading, first_rows = SecondReading(source, sample=True), None
    for place, (number, group) in enumerate(groupby(_cells(source, ""), itemgetter(0)), 1):
        done = rows = 0  # `rows` sums up the rows' keys, in their order.
        batch = list(islice(group, _BATCH_CELLS))
        while batch:
            name, lines = batch[0][1], [source.origin.line or cell[4] for cell in batch]
            values = strings([cell[3] for cell in batch])
            rows = hash((rows, *(cell[2] for cell in batch)))
            if not (batch := list(islice(group, _BATCH_CELLS))):
                first_rows = rows if first_rows is None else first_rows
                if rows != first_rows or number < 0:
                    reading.doubt = _UNEVEN.format(lines[0])
            at = replace(source.at(f"column {name}", lines[0], place), heading=name)
            yield from reading.marked(read_cells(Column(values, at, name, done, lines), source))
            done += len(values)


def _read_records(orient: Orient, source: Source) -> Iterator[Item]:
    reading, table = SecondReading(source, sample=True), FoundTable(is_headed=True)
    reading.doubt, names = orient.doubt, list[str]()
    is_keyed = orient.name == "index"
    for number, group in groupby(_cells(source, "" if is_keyed else "data"), itemgetter(0)):
        cells = list(group)
        record, line = {cell[2]: cell for cell in cells}, cells[0][4]
        if not names and number >= 0:
            names = list(record)
            header = ["" if name in orient.index else name for name in names]
            table.rows.append(Row(line, [""] * is_keyed + header))
        if number < 0 or record.keys() - set(names):
            reading.doubt = reading.doubt or _UNEVEN.format(line)
        if number >= 0:
            own = [record.get(name, (0, "", "", "", line)) for name in names]
            texts = [cells[0][1]] * is_keyed + [cell[3] for cell in own]
            table.rows.append(Row(line, texts, [line] * is_keyed + [cell[4] for cell in own]))
        if len(table.rows) * len(names) > _BATCH_CELLS:
            yield from reading.read([table])
            table.go_on()
    yield from reading.read([table])
    yield from reading.finish()
