"""The rows of a CSV file and the lines of a text. What is kept stays byte for byte."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from trtguard.formats import registry
from trtguard.formats.discover.list_files import file_names_by_line
from trtguard.formats.readers.csv import is_spaced, parse_rows
from trtguard.formats.tables.dialects import NO_DELIMITER, delimiter_of
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.in_text import TableFinder
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.drop.rows import Header, holds, is_transposed
from trtguard.scrub.rewriters.interface import Original

_DOCUMENTS = r"\.(?:md|markdown|rst|html?|tex|eml|hl7|ini|cfg|conf|py|sh|srt|vtt)"
_HL7_SEGMENT = re.compile(r"\s*(?:MSH|FHS|BHS|EVN|PID)[|]")
_FIELD = re.compile(r"\s*([^\W\d_][\w /.º°'-]{1,40}?) ?[:：](?!//)")
_SENTENCE_END = re.compile(r"""[.!?。！？]["')”]?$""")


class Lines(Records):
    """Each of `rows` starts on its line and runs to the next. The header is always kept."""

    def __init__(self, original: Original, rows: Sequence[Row], header: Header, unit: str) -> None:
        text, self._encoding = original.exact_text()
        self._mark = "\ufeff" * text.startswith("\ufeff")
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text.removeprefix("\ufeff"))
        self._rows, self._header = rows, header
        self._starts = [row.line or 1 for row in rows]
        bounds = pairwise([1, *self._starts[1:], len(lines) + 1])
        self._texts = ["".join(lines[start - 1 : end - 1]) for start, end in bounds]
        self.unit, self.count = unit, len(rows)

    def select(self, rows: Sequence[int]) -> bytes:
        kept = (self._texts[row] for row in sorted({*rows, *self._header.fixed}))
        return (self._mark + "".join(kept)).encode(self._encoding, "surrogateescape")

    def rows_of(self, hits: Sequence[Hit]) -> set[int]:
        placed = ((bisect_right(self._starts, hit.at.line or 0) - 1, hit) for hit in hits)
        rows = {row for row, hit in placed if row >= 0 and holds(self._rows[row], hit)}
        return rows.difference(self._header.fixed)

    def is_usable(self, rows: Sequence[int]) -> bool:
        return any(self._header.is_data(row, self._rows[row]) for row in rows)


def each_line(original: Original) -> Lines:
    rows = [Row(number, [line]) for number, line in enumerate(original.text().split("\n"), 1)]
    return Lines(original, rows, Header(), "line")


def open_lines(original: Original, hits: Sequence[Hit]) -> Lines | None:
    """None for a document, and for a table whose samples are its columns."""
    text = original.text()
    delimiter = delimiter_of(text) or NO_DELIMITER
    if original.format is registry.CSV and not (delimiter == NO_DELIMITER and is_spaced(text)):
        is_named_table = PurePosixPath(original.name).suffix.lower() not in ("", ".txt")
        if not is_named_table and not _has_lines_as_samples(original, text):
            return None
        rows = parse_rows(text, delimiter, 1)
    else:
        found = TableFinder().find(text, 1)
        cells = {row.line: row.cells for table in found.tables for row in table.rows}
        if not (found.tables and found.is_only_tables) or len(found.tables) > 1:
            # A table among prose, or beside other tables, is a part of a document.
            is_in_table = original.tools.lines is None and any(h.at.line in cells for h in hits)
            if is_in_table or not _has_lines_as_samples(original, text):
                return None
            return each_line(original)
        numbers = range(1, text.count("\n") + 2)
        rows = [Row(number, cells.get(number, ())) for number in numbers]  # Borders have no cells.
    if is_transposed(rows, hits, original.tools):
        return None
    return Lines(original, rows, Header.of(rows, hits), "row")


def _has_lines_as_samples(original: Original, text: str) -> bool:
    """Whether each line stands alone. A document has paragraphs, wrapped lines or fields."""
    if original.tools.lines is not None:
        return original.tools.lines
    suffix = PurePosixPath(original.name).suffix.lower()
    if suffix == ".log" or file_names_by_line(text):
        return True
    if re.fullmatch(_DOCUMENTS, suffix) or _HL7_SEGMENT.match(text):
        return False
    lines = [line.strip() for line in text.strip().split("\n", 1000)[:1000]]
    pairs = list(pairwise(lines))
    gaps = sum(bool(line) and not below for line, below in pairs)
    labels = {field[1] for line in lines if (field := _FIELD.match(line))}
    has_sentences = any(line[:1].isupper() and re.search(r"\.(?: |$)", line) for line in lines)
    wrapped = has_sentences and sum(
        line.endswith((",", ":", "，", "："))
        or (len(line) > 50 and below[:1].islower() and not _SENTENCE_END.search(line))
        for line, below in pairs
    )
    is_form = len(labels) > 1 and 5 * len(labels) >= len(lines)
    return not (is_form or 10 * gaps >= len(lines) or 5 * wrapped >= len(lines))
