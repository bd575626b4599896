"""CSV: cells are replaced, and rows and columns stay."""

import csv
import io
from collections.abc import Sequence

from trtguard.formats.tables.dialects import NO_DELIMITER, delimiter_of, find_header
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.rewriters import text as text_rewriter
from trtguard.scrub.rewriters.interface import Original


def rewrite(original: Original) -> bytes:
    text = original.text()
    delimiter = delimiter_of(text) or NO_DELIMITER
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))
    except csv.Error:  # Its quotes do not pair up.
        return text_rewriter.rewrite(original)
    scrubbed = scrub_rows(rows, original.tools.replacer)
    if scrubbed == rows:  # What is left is inside a cell, or has its label in the cell before.
        return text_rewriter.rewrite(original)
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(scrubbed)
    return original.encode(file.getvalue())


def scrub_rows(rows: Sequence[Sequence[str]], replacer: Replacer) -> list[list[str]]:
    """Scrub a table's rows, each column under its header."""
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
