"""Reads a column of strings, and the arrays, documents and files that its cells may hold."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trtguard.formats import registry
from trtguard.formats.dispatch import not_samples, read_source
from trtguard.formats.items import Column, Item, Location, TextKind
from trtguard.formats.source import Source
from trtguard.formats.text import encoded
from trtguard.formats.text.number_lists import NUMBER_LIST, NumberLists, parse_numbers
from trtguard.formats.text.prose import LONGEST_TEXT, Cutter

_DOCUMENT = r'^\s*(?:\[\s*)*\{\s*"'
_BINARY = "^(?:\x93NUMPY|PK\x03\x04)"  # Early Polygraphy spelled a file's bytes as Latin-1.
_SPECIAL = f"{NUMBER_LIST}|{_DOCUMENT}|{_BINARY}|{encoded.MAY_HIDE}"
_SHORTEST_SPECIAL = 10


def strings(values: Sequence[str | None]) -> pa.Array:
    """An Arrow array of the strings, with "?" for what UTF-8 cannot hold."""
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # Half a surrogate pair, or a file name in another encoding.
        return strings([value and value.encode("utf-8", "replace").decode() for value in values])


def read_names(
    values: Sequence[str], at: Location, lines: Sequence[int] | None = None
) -> Iterator[Item]:
    """Yield keys, headers or other names, which the rules read as joined words."""
    if any(values):
        yield Column(strings(values), at, lines=lines, kind=TextKind.NAME, sample=False)


def read_note(text: str, source: Source, at: Location, context: str = "") -> Iterator[Item]:
    """Read one value of metadata, such as a comment or a doc string."""
    if text.strip():
        yield from not_samples(read_cells(Column(strings([text]), at, context), source))


def read_cells(column: Column, source: Source) -> Iterator[Item]:
    """Yield the column. A cell with an array, a file or long text becomes items of its own."""
    lengths = pc.binary_length(column.values)
    longest = pc.max(lengths).as_py() or 0
    if longest < _SHORTEST_SPECIAL or (longest < 32 and only_numbers(column.values)):
        yield column
        return
    special = pc.match_substring_regex(column.values, _SPECIAL)
    if longest > LONGEST_TEXT:
        special = pc.or_(special, pc.greater(lengths, LONGEST_TEXT))
    rows = pc.indices_nonzero(special)
    if not len(rows):
        yield column
        return
    values = column.values.to_pylist()
    lists = NumberLists(column.at, column.context)
    for row in rows.to_pylist():
        line = column.lines[row] if column.lines is not None else column.at.line
        at = replace(column.at, line=line)
        if (array := parse_numbers(values[row])) is not None:
            values[row] = None
            yield from lists.add(array, line, column.first_row + row)
        else:
            values[row] = yield from _read_cell(values[row], source, at, column.context)
    yield from lists.flush()
    if any(values):
        yield replace(column, values=strings(values))


def only_numbers(values: pa.Array) -> bool:
    """Whether the column has only digits and signs. Checking its buffer is faster than a regex."""
    _, offsets, data = values.buffers()
    if data is None:
        return True
    bounds = np.frombuffer(offsets, np.int32)[values.offset : values.offset + len(values) + 1]
    return not data[bounds[0] : bounds[-1]].to_pybytes().translate(None, b"0123456789+-.eE:")


def _read_cell(
    text: str, source: Source, at: Location, context: str
) -> Generator[Item, None, str | None]:
    """Yield what is inside a cell, and return what is left of it for the column."""
    if re.match(_DOCUMENT, text) and source.depth < source.options.limits.nesting:
        for item in read_source(source.embedded(text.encode(), at), registry.JSON):
            if isinstance(item, Column) and context and item.kind is TextKind.PROSE:
                item = replace(item, context=f"{context}.{item.context}")
            yield item
        return None
    if re.match(_BINARY, text) and max(text) <= "\xff":
        yield from encoded.read_file(text.encode("latin-1"), source, at, context)
        return None
    text = yield from encoded.read_embedded(text, source, at, context)
    if len(text) <= LONGEST_TEXT:
        return text
    yield from Cutter(at, context).cut(text)
    return None
