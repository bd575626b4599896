"""Finds the tables in a document's strings, such as a CSV in JSON or a notebook's output."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trtguard.formats.items import Column, Item, Labels
from trtguard.formats.source import Source
from trtguard.formats.tables.documents import DocumentTables

# A cell of HTML, or a later line with a digit and a separator. Most prose has neither.
_MAY_BE_TABLE = re.compile(r"<t[dh][\s>]|\n(?=[^\n]{0,200}\d)[^\n]{0,200}(?:[,;]\S|[\t|]|\S  )")


def read_tables_in(
    values: Sequence[str | None], lines: Sequence[int], source: Source
) -> Iterator[Item]:
    """Yield the cells of the tables in these values. One that ends a line goes on in the next."""
    parts: list[str] = []
    places: list[int] = []  # The file's line for each line of the parts.
    for index, value in enumerate(values):
        if value and (parts or "\n" in value):
            parts.append(value)
            places += [lines[index]] * (value.count("\n") + (not value.endswith("\n")))
        if parts and not (value and value.endswith("\n") and index + 1 < len(values)):
            if _MAY_BE_TABLE.search(text := "".join(parts)):
                yield from read_tables(text, places, source)
            parts, places = [], []


def read_tables(text: str, places: Sequence[int], source: Source) -> Iterator[Item]:
    """Yield the cells of the tables in a text that has been read. `places` are its lines' own."""
    tables = DocumentTables(
        replace(source, origin=replace(source.origin, line=None)), may_be_sample=False
    )
    tables.find(text, 1)
    for items in (tables.read(), tables.finish()):
        yield from (_placed(item, places) for item in items if isinstance(item, Column))


def _placed(column: Column, places: Sequence[int]) -> Column:
    def place(line: int | None) -> int:
        return places[min(line or 1, len(places)) - 1]

    if isinstance(column, Labels):
        column = replace(column, beside=[_placed(each, places) for each in column.beside])
    at = replace(column.at, line=place(column.at.line))
    return replace(column, at=at, lines=column.lines and list(map(place, column.lines)))
