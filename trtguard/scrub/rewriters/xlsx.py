"""Workbooks, which the zip rewriter hands over: cells are replaced, and metadata is dropped."""

import io
from itertools import chain
from typing import Any

import openpyxl
from openpyxl.packaging.core import DocumentProperties
from openpyxl.packaging.custom import CustomPropertyList
from openpyxl.worksheet.header_footer import HeaderFooter

from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import as_cell
from trtguard.scrub.values.tables import scrub_rows


def rewrite(original: Original) -> bytes:
    tools, book = original.tools, load_without_metadata(original.data)
    # Some values are known only by a label beside them.
    found = {hit.value for hit in original.hits if hit.value and not hit.value.isdigit()}
    for number, sheet in enumerate(book.worksheets, 1):
        if tools.replacer.name(sheet.title) != sheet.title:
            sheet.title = f"Sheet {number}"
        for image in sheet._images:
            image.ref = io.BytesIO(tools.scrub_inner(image._data(), ""))
        cells, rows = list(sheet.iter_rows()), rows_of(sheet)
        scrubbed = scrub_rows([_trimmed(row) for row in rows], tools, placed=True)
        for row, old_row, new_row in zip(cells, rows, scrubbed, strict=True):
            for cell, old, new in zip(row, old_row, new_row + old_row[len(new_row) :], strict=True):
                if new != old or old in found:
                    cell.value = tools.replacer.stand_in(old) if new == old else new
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def load_without_metadata(data: bytes) -> Any:
    """The workbook's cells and pictures, without its properties, comments, links and charts."""
    # Formulas are replaced by their last results, since they can spell out or rebuild a value.
    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    book.properties, book.custom_doc_props = DocumentProperties(), CustomPropertyList()
    for sheet in book.worksheets:
        sheet.HeaderFooter, sheet._pivots, sheet._charts = HeaderFooter(), [], []
        for cell in chain.from_iterable(sheet.iter_rows()):
            if cell.comment or cell.hyperlink:
                cell.comment = cell.hyperlink = None
    return book


def rows_of(sheet: Any) -> list[list[str]]:
    """The sheet's cells as the gate spells them."""
    return [[as_cell(value).removesuffix(" 00:00:00") for value in row] for row in sheet.values]


def _trimmed(row: list[str]) -> list[str]:
    """A row up to its last filled cell, as the gate reads it."""
    return row[: max((index for index, cell in enumerate(row, 1) if cell), default=0)]
