"""Scrubs a table's rows, each column under its header."""

from collections.abc import Sequence

from trtguard.formats.tables.dialects import find_header
from trtguard.scrub.replacer import Replacer


def scrub_rows(rows: Sequence[Sequence[str]], replacer: Replacer) -> list[list[str]]:
    start, has_header = find_header(rows)
    header = rows[start] if has_header else ()
    above = [replacer.cells(row) for row in rows[:start]]
    if has_header:
        above.append([replacer.name(cell) for cell in replacer.cells(header)])
    body = [list(row) for row in rows[len(above) :]]
    for index in range(max(map(len, body), default=0)):
        holding = [row for row in body if index < len(row)]
        context = header[index].strip() if index < len(header) else ""
        cells = replacer.cells([row[index] for row in holding], context)
        for row, cell in zip(holding, cells, strict=True):
            row[index] = cell
    return above + body
