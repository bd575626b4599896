"""CSV and xlsx: cells are replaced, and rows and columns stay."""

import csv
import io
from collections.abc import Sequence

from trtguard.formats.registry import HEAD
from trtguard.formats.tables.dialects import find_header, sniff_delimiter
from trtguard.scrub.documents import decoded, encoded_like, rewrite_text
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.scrubber import Original
from trtguard.scrub.trees import spelled

_FIRST_ROWS = 60


def rewrite_csv(original: Original) -> bytes:
    if not original.hits:
        return original.data
    text = decoded(original.data)
    delimiter = sniff_delimiter(text[:HEAD], whole=len(text) <= HEAD, expected=True) or "\x1f"
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))
    except csv.Error:  # Its quotes do not pair up.
        return rewrite_text(original)
    scrubbed = _scrub_rows(rows, original.scrubber.replacer)
    if scrubbed == rows:  # What is left is inside a cell, or has its label in the cell before.
        return rewrite_text(original)
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(scrubbed)
    return encoded_like(file.getvalue(), original.data)


def rewrite_xlsx(original: Original) -> bytes:
    import openpyxl
    from openpyxl.packaging.core import DocumentProperties
    from openpyxl.packaging.custom import CustomPropertyList
    from openpyxl.worksheet.header_footer import HeaderFooter

    if not original.hits:
        return original.data
    scrubber = original.scrubber
    # A formula gives way to its last result: it may spell out a value, or rebuild one.
    book = openpyxl.load_workbook(io.BytesIO(original.data), data_only=True, keep_links=False)
    book.properties, book.custom_doc_props = DocumentProperties(), CustomPropertyList()
    # Some values are known only by a label beside them.
    found = {hit.value for hit in original.hits if hit.value and not hit.value.isdigit()}
    for number, sheet in enumerate(book.worksheets, 1):
        if scrubber.replacer.name(sheet.title) != sheet.title:
            sheet.title = f"Sheet {number}"
        sheet.HeaderFooter, sheet._pivots, sheet._charts = HeaderFooter(), [], []
        for image in sheet._images:
            image.ref = io.BytesIO(scrubber.scrub_inner(image._data()))
        cells = list(sheet.iter_rows())
        rows = [[spelled(cell.value) for cell in row] for row in cells]
        for row, old_row, new_row in zip(
            cells, rows, _scrub_rows(rows, scrubber.replacer), strict=True
        ):
            for cell, old, new in zip(row, old_row, new_row, strict=True):
                if cell.comment or cell.hyperlink:
                    cell.comment = cell.hyperlink = None
                if new != old or old in found:
                    cell.value = scrubber.replacer.stand_in(old) if new == old else new
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _scrub_rows(rows: Sequence[Sequence[str]], replacer: Replacer) -> list[list[str]]:
    start, has_header = find_header(rows[:_FIRST_ROWS])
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
