"""Workbooks, which the zip rewriter hands over: cells are replaced, and metadata is dropped."""

import io

import openpyxl
from openpyxl.packaging.core import DocumentProperties
from openpyxl.packaging.custom import CustomPropertyList
from openpyxl.worksheet.header_footer import HeaderFooter

from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import as_cell
from trtguard.scrub.values.tables import scrub_rows


def rewrite(original: Original) -> bytes:
    tools = original.tools
    # Formulas are replaced by their last results, since they can spell out or rebuild a value.
    book = openpyxl.load_workbook(io.BytesIO(original.data), data_only=True, keep_links=False)
    book.properties, book.custom_doc_props = DocumentProperties(), CustomPropertyList()
    # Some values are known only by a label beside them.
    found = {hit.value for hit in original.hits if hit.value and not hit.value.isdigit()}
    for number, sheet in enumerate(book.worksheets, 1):
        if tools.replacer.name(sheet.title) != sheet.title:
            sheet.title = f"Sheet {number}"
        sheet.HeaderFooter, sheet._pivots, sheet._charts = HeaderFooter(), [], []
        for image in sheet._images:
            image.ref = io.BytesIO(tools.scrub_inner(image._data(), ""))
        cells = list(sheet.iter_rows())
        rows = [[as_cell(cell.value).removesuffix(" 00:00:00") for cell in row] for row in cells]
        scrubbed = scrub_rows([_trimmed(row) for row in rows], tools, placed=True)
        for row, old_row, new_row in zip(cells, rows, scrubbed, strict=True):
            for cell, old, new in zip(row, old_row, new_row + old_row[len(new_row) :], strict=True):
                if cell.comment or cell.hyperlink:
                    cell.comment = cell.hyperlink = None
                if new != old or old in found:
                    cell.value = tools.replacer.stand_in(old) if new == old else new
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _trimmed(row: list[str]) -> list[str]:
    """A row up to its last filled cell, as the gate reads it."""
    return row[: max((index for index, cell in enumerate(row, 1) if cell), default=0)]
