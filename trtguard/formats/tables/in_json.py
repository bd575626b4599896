"""Finds the tables in JSON whose keys are not simply the names of their columns.

These are lists of rows, with a header first or beside them, and pandas' other layouts.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from trtguard.formats.items import Item
from trtguard.formats.source import HEAD, Source
from trtguard.formats.tables import pandas_json
from trtguard.formats.tables.column_names import HEADER_KEYS
from trtguard.formats.tables.found import FoundTable, Row
from trtguard.formats.tables.kinds import TEXTUAL, kind_of
from trtguard.formats.tables.layout import find_layout
from trtguard.formats.tables.second_reading import SecondReading
from trtguard.formats.text import decoding
from trtguard.formats.text.json_tokens import CLOSE, END, NULL, OPEN, Token, Tokens

_ROW_KEYS = ("data", "rows", "values", "records", "x", "ndarray")
_NAME_KEYS = f"{HEADER_KEYS}|names"
_HEADER = rf'(?i)"(?:{_NAME_KEYS})"\s*:\s*(\[(?:[^\[\]]|\[[^\[\]]*\])*+\])'
# A row that holds a string, or a line of JSON Lines that is one.
_ROW_OF_TEXT = r'(?m)(?:\[\s*|^)\[[^\[\]{}"]*+"'
_BATCH_TOKENS, _FIRST_TOKENS = 1 << 16, 20_000
_MOST_HEADERS, _MOST_ROW_NAMES = 64, 1024
_NOT_A_ROW = "line {} holds something other than a row of single values. Save the table as CSV."


@dataclass
class _Frame:
    """An open list or object."""

    is_list: bool
    key: str
    cells: list[str] = field(default_factory=list, repr=False)
    lines: list[int] = field(default_factory=list)
    is_row: bool = False  # Whether it is a list in a list, with only single values so far.
    header: Row | None = field(default=None, repr=False)  # An object's, for the rows in it.
    row_names: list[str] = field(default_factory=list, repr=False)  # An object's, still to come.
    table: FoundTable | None = None  # A list's rows.


class JsonTables:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._headers: dict[int, Row] = {}  # The first of each width, for rows that come before it.
        self._has_rows = False
        head = self._search()
        self._orient = pandas_json.orient_of(head, source)
        self._tables: dict[FoundTable, None] = {}
        self._named_rows: list[Row] = []  # Rows after their names, as in a transposed table.
        self._other_line = 0
        self._paths: dict[FoundTable, str] = {}
        root = _Frame(True, "")
        if self._has_rows and not self._orient:
            with suppress(decoding.NotTextError):
                self._take(islice(Tokens(source), _FIRST_TOKENS), [root])
        if root.table and len(root.table.rows) == 1:  # One list of values, and no JSON Lines.
            root.table.is_sample = False
        data = (table for table in self._tables if table.is_sample and not self._other_line)
        is_data = any(table.is_headed or _has_text(table.rows) for table in data)
        self.are_sample = bool(self._orient) or is_data
        # By its path of keys, the width of each table that is read as the document's data.
        self.widths = {path: len(t.rows[-1].cells) for t, path in self._paths.items() if is_data}

    def read(self) -> Iterator[Item]:
        if self._orient:
            yield from pandas_json.read(self._orient, self._source)
            return
        if not self._has_rows:
            return
        data = SecondReading(self._source, sample=self.are_sample)
        tokens, frames = iter(Tokens(self._source)), [_Frame(True, "")]
        self._tables, self._named_rows = {}, []
        while self._take(islice(tokens, _BATCH_TOKENS), frames):
            if self._other_line:
                data.doubt = _NOT_A_ROW.format(self._other_line)
            headed = {t: None for t in self._tables if t.is_sample or _is_headed(t)}
            yield from data.read(headed)
            rest = [row for table in self._tables if table not in headed for row in table.rows]
            yield from data.read_labels(rest) if rest else ()
            named, self._named_rows = self._named_rows, []
            yield from data.read_labels(named) if named else ()
            self._tables = {frame.table.go_on(): None for frame in frames if frame.table}
        yield from data.finish()

    def _search(self) -> str:
        """Look for headers and rows, which is far quicker than parsing. Return the file's start."""
        head, tail, line, has_lists = "", "", 1, False
        with suppress(decoding.NotTextError):
            for block in decoding.blocks(self._source):
                head, text = head or block[:HEAD], tail + block
                for match in islice(re.finditer(_HEADER, text), _MOST_HEADERS):
                    if names := _names(match[1]):
                        at = line + text.count("\n", len(tail), match.start())
                        self._headers.setdefault(len(names), Row(at, names))
                has_lists = has_lists or bool(re.search(r"\[\s*\[", text))
                self._has_rows = self._has_rows or bool(re.search(_ROW_OF_TEXT, text))
                tail, line = block[-HEAD:], line + block.count("\n")
        self._has_rows = self._has_rows or (has_lists and bool(self._headers))
        return head

    def _take(self, tokens: Iterator[Token], frames: list[_Frame]) -> bool:
        """Add these tokens' rows to their tables. False if there was no token."""
        kind = 0
        for kind, key, value, line in tokens:
            top = frames[-1]
            if kind == OPEN:
                if top.is_row and len(frames) <= 4:
                    self._note_other(frames[-2], line)
                top.is_row = False
                frames.append(_Frame(value == "[", key or "", is_row=value == "[" and top.is_list))
            elif kind == CLOSE and len(frames) > 1:
                self._close(frames.pop(), frames)
            elif kind != END and (top.is_row or _is_name(key, frames)):
                holder = top if top.is_list else frames[-2]
                holder.cells.append("" if kind == NULL else value)
                holder.lines.append(line)
            elif top.key == "index" and top.is_list and kind_of(value) in TEXTUAL:
                frames[-2].row_names += [value] * (len(frames[-2].row_names) < _MOST_ROW_NAMES)
        return bool(kind)

    def _note_other(self, parent: _Frame, line: int) -> None:
        if parent.table and parent.table.is_sample:
            self._other_line = self._other_line or line

    def _close(self, ended: _Frame, frames: list[_Frame]) -> None:
        parent = frames[-1]
        if not ended.cells:
            return
        is_spread = ended.lines[0] != ended.lines[-1]
        row = Row(ended.lines[0], ended.cells, ended.lines if is_spread else ())
        if not ended.is_row:
            parent.header = row if not parent.is_list else None
            return
        if parent.table is None:
            parent.table = self._new_table(row, frames)
            self._tables[parent.table] = None
        parent.table.rows.append(row)
        if len(frames) > 1 and frames[-2].row_names:
            cells = [frames[-2].row_names.pop(0), *row.cells]
            self._named_rows.append(Row(row.line, cells, row.lines and [row.lines[0], *row.lines]))

    def _new_table(self, first: Row, frames: list[_Frame]) -> FoundTable:
        is_named = len(frames) > 1 and frames[-1].key.lower() in _ROW_KEYS
        header = frames[-2].header if len(frames) > 1 else None
        header = header or (self._headers.get(len(first.cells)) if is_named else None)
        table = FoundTable()
        if header and len(header.cells) == len(first.cells):
            table = FoundTable(is_headed=True, rows=[header])
        is_top = len(frames) <= 2 and all(frame.is_list for frame in frames)
        table.is_sample = is_top or (is_named and (table.is_headed or len(frames) == 3))
        if table.is_sample and len(self._paths) < _MOST_HEADERS:
            self._paths[table] = ".".join(frame.key for frame in frames if frame.key)
        return table


def _is_name(key: str | None, frames: list[_Frame]) -> bool:
    """Whether a value names a column: in a list of names, or in one of objects that have one."""
    if key is None:
        return bool(re.fullmatch(_NAME_KEYS, frames[-1].key, re.I))
    is_listed = key in pandas_json.NAME_KEYS and len(frames) > 2 and frames[-2].is_list
    return is_listed and bool(re.fullmatch(HEADER_KEYS, frames[-2].key, re.I))


def _names(text: str) -> list[str]:
    """The names in a list of them. pandas writes a header of several rows as lists."""
    with suppress(ValueError, RecursionError):
        names = []
        for each in json.loads(text):
            if isinstance(each, dict):
                each = next((each[key] for key in pandas_json.NAME_KEYS if key in each), "")
            names.append(".".join(map(str, each)) if isinstance(each, list) else str(each))
        return names
    return []


def _has_text(rows: list[Row]) -> bool:
    return any(
        re.search("[^-+.\\deE]", cell) for row in rows for cell in row.cells if cell != "NaN"
    )


def _is_headed(table: FoundTable) -> bool:
    """Whether a table deep in a document has a header. That is settled by its first rows."""
    if table.is_new and not table.is_headed and len(table.rows) > 1:
        layout = find_layout([row.cells for row in table.rows[:20]], placed=True)
        table.is_headed = layout.is_evident and not layout.start and len(layout.names) > 1
    return table.is_headed
