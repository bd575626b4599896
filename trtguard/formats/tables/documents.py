"""Reads the tables of a text file or a web page, a block at a time."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from trtguard.formats.items import Item
from trtguard.formats.source import Source
from trtguard.formats.tables.found import Found
from trtguard.formats.tables.in_text import TableFinder

if TYPE_CHECKING:
    from trtguard.formats.tables.html import HtmlTableFinder
    from trtguard.formats.tables.second_reading import SecondReading

_HTML_CELL = r"(?i)<(?:t[dh]|(?:ss:)?cell)[\s>]"
_LOST_ROW = "line {} does not fit the table above it. Correct it, or start it with #."


def _without_hl7(block: str) -> str:
    """The block with HL7's segments as empty lines. Their bars do not make columns."""
    if "MSH|^~" not in block and not ("PID|" in block and "^" in block):
        return block
    return re.sub(r"(?m)^\x0b?[A-Z][A-Z][A-Z1-9]\|.*", "", block)


class DocumentTables:
    """Call `find` and then `read` for each block, and `finish` after the last.

    The first block settles whether the tables are the document's samples, in place of its text.
    Arrow is loaded only for a document that has a table.
    """

    def __init__(self, source: Source, *, may_be_sample: bool = True, in_text: bool = True) -> None:
        self._source, self._may_be_sample = source, may_be_sample
        self._text = TableFinder() if in_text else None
        self._html: HtmlTableFinder | None = None
        self._reading: SecondReading | None = None
        self._found, self._line = Found(), 1
        self.are_sample = False

    def find(self, block: str, line: int) -> None:
        """Find the tables in the block that starts on this line."""
        self._line = line
        if not self._html and re.search(_HTML_CELL, block):
            from trtguard.formats.tables.html import HtmlTableFinder

            self._html = HtmlTableFinder(line)
        is_page = self._html and line == 1 and block.lstrip().startswith("<")
        self._text = None if is_page else self._text
        self._found = found = self._text.find(_without_hl7(block), line) if self._text else Found()
        if self._html:
            in_html = self._html.find(block)
            found.tables += in_html.tables
            found.strays += in_html.strays
            found.is_page_layout = in_html.is_page_layout
        if self._may_be_sample:
            self._may_be_sample = False
            self.are_sample = found.is_only_tables

    @property
    def are_found(self) -> bool:
        return bool(self._found.tables)

    def with_headers_ended(self, text: str) -> str:
        """The block with a bar after each header, whose last name is no label for the next line."""
        headers = [
            table.rows[0].line for table in self._found.tables if table.is_new and table.rows
        ]
        if not self._text or not headers:
            return text
        lines = text.split("\n")
        for line in headers:
            lines[(line or 1) - self._line] += " |"
        return "\n".join(lines)

    def read(self) -> Iterator[Item]:
        found = self._found
        if not self._reading and (found.tables or found.others):
            from trtguard.formats.tables.second_reading import SecondReading

            self._reading = SecondReading(self._source, sample=self.are_sample)
        if self._reading:
            if found.lost_row and not self._reading.doubt:
                self._reading.doubt = _LOST_ROW.format(found.lost_row)
            yield from self._reading.read(found.tables)
            for rows in found.others.values():
                yield from self._reading.read_labels(rows)

    def finish(self) -> Iterator[Item]:
        self._found = self._html.find("", is_last=True) if self._html else Found()
        yield from self.read()
        if self._reading:
            yield from self._reading.finish()
