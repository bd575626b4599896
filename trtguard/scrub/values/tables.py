"""Scrubs a table's cells, in whatever layout the gate reads them."""

import io
from collections import defaultdict
from collections.abc import Sequence

from trtguard.formats.items import Column, Text
from trtguard.formats.source import open_source
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.sheet import Sheet
from trtguard.scrub.tools import ScrubTools


def scrub_rows(
    rows: Sequence[Sequence[str]], tools: ScrubTools, *, headed: bool = False, placed: bool = False
) -> list[list[str]]:
    """A copy of the rows without the cells that have a finding. The options are a `Sheet`'s."""
    replacer = tools.replacer
    # Each row is given as its own line, which is how a hit says where it is.
    found: dict[tuple[int, int | None], set[str]] = defaultdict(set)
    with open_source(io.BytesIO(), tools.options) as source:
        sheet = Sheet(source, headed=headed, placed=placed)
        items = sheet.read(Row(*row) for row in enumerate(rows, 1))
        texts = (item for item in items if isinstance(item, Column | Text))
        for hit in tools.detectors.find(texts):
            if hit.value and hit.at.line:
                found[hit.at.line - 1, hit.at.column].add(hit.value)
    copy, width = [list(row) for row in rows], max(map(len, rows), default=0)
    for (row, column), values in found.items():
        cells = copy[row]
        is_placed = column and any(
            value in "".join(rows[row][column - 1 : column]) for value in values
        )
        # One cell in a wider table is a note, or a row with another separator.
        if column and is_placed and len(cells) >= min(2, width):
            cells[column - 1] = replacer.cell(rows[row][column - 1], values)
            continue
        for index, cell in enumerate(cells):
            if any(value in cell for value in values):
                # Headers must stay distinct, and a title keeps its other words.
                cells[index] = replacer.within(cell if column else replacer.name(cell), values)
    return copy
