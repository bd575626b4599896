"""Finds lists of rows, and lists that a neighbour names, in the tokens of a nested document."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from trtguard.formats.items import Column, Item
from trtguard.formats.source import Source
from trtguard.formats.tables import pandas_json
from trtguard.formats.tables.cells import strings
from trtguard.formats.tables.column_names import HEADER_KEYS
from trtguard.formats.tables.found import FoundTable, Row
from trtguard.formats.tables.kinds import TEXTUAL, kind_of
from trtguard.formats.tables.layout import find_layout
from trtguard.formats.tables.second_reading import SecondReading
from trtguard.formats.text.decoding import NotTextError
from trtguard.formats.text.json_tokens import CLOSE, END, NULL, OPEN, Token

_ROW_KEYS = ("data", "rows", "values", "records", "x", "ndarray")
NAMES_KEYS = f"{HEADER_KEYS}|names"
# The key of a list of values, and that of its name in the same object.
_SERIES_KEYS = {"data": "name", "values": "name", "index": "index_names"}
_BATCH_TOKENS, _FIRST_TOKENS = 1 << 16, 20_000
_MOST_TABLES, _MOST_ROW_NAMES, _LONGEST_SERIES = 64, 1024, 1 << 16
_LONGEST_NAME = 64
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
    series: dict[str, Row] = field(default_factory=dict, repr=False)  # An object's, by their keys.
    names: dict[str, str] = field(default_factory=dict, repr=False)  # Those that may name them.


class RowLists:
    """`headers` has the document's first list of names of each width, for rows far from it."""

    def __init__(self, source: Source, headers: Mapping[int, Row]) -> None:
        self._source, self._headers = source, headers
        self._tables: dict[FoundTable, None] = {}
        self._named_rows: list[Row] = []  # Rows after their names, as in a transposed table.
        self._series: list[Column] = []
        self._other_line = 0
        self._paths: dict[FoundTable, str] = {}

    def data_widths(self, tokens: Iterable[Token]) -> dict[str, int]:
        """By its path of keys, the width of each table that is the document's data."""
        root = _Frame(True, "")
        with suppress(NotTextError):
            self._take(islice(tokens, _FIRST_TOKENS), [root])
        if root.table and len(root.table.rows) == 1:  # One list of values, and no JSON Lines.
            root.table.is_sample = False
        data = (table for table in self._tables if table.is_sample and not self._other_line)
        is_data = any(table.is_headed or _has_text(table.rows) for table in data)
        return {path: len(t.rows[-1].cells) for t, path in self._paths.items() if is_data}

    def read(self, tokens: Iterable[Token], *, sample: bool = False) -> Iterator[Item]:
        data = SecondReading(self._source, sample=sample)
        tokens, frames = iter(tokens), [_Frame(True, "")]
        self._tables, self._named_rows, self._series = {}, [], []
        while self._take(islice(tokens, _BATCH_TOKENS), frames):
            if self._other_line:
                data.doubt = _NOT_A_ROW.format(self._other_line)
            headed = {t: None for t in self._tables if t.is_sample or _is_headed(t)}
            yield from data.read(headed)
            rest = [row for table in self._tables if table not in headed for row in table.rows]
            yield from data.read_labels(rest) if rest else ()
            named, self._named_rows = self._named_rows, []
            yield from data.read_labels(named) if named else ()
            series, self._series = self._series, []
            yield from series
            self._tables = {frame.table.go_on(): None for frame in frames if frame.table}
        yield from data.finish()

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
            elif kind != END:
                _note_value(key, "" if kind == NULL else value, line, frames)
        return bool(kind)

    def _note_other(self, parent: _Frame, line: int) -> None:
        if parent.table and parent.table.is_sample:
            self._other_line = self._other_line or line

    def _close(self, ended: _Frame, frames: list[_Frame]) -> None:
        parent = frames[-1]
        if ended.series:
            self._close_series(ended, frames)
        if not ended.cells:
            return
        is_spread = ended.lines[0] != ended.lines[-1]
        row = Row(ended.lines[0], ended.cells, ended.lines if is_spread else ())
        if ended.is_row:
            self._add_row(row, frames)
        elif ended.key in _SERIES_KEYS:
            parent.series[ended.key] = row
        else:
            parent.header = row if not parent.is_list else None

    def _close_series(self, ended: _Frame, frames: list[_Frame]) -> None:
        """An object's list is a column if the object names it, or a row if there is a header."""
        header = frames[-2].header if len(frames) > 1 and frames[-1].is_list else None
        for key, row in ended.series.items():
            if header and key != "index" and len(header.cells) == len(row.cells):
                self._add_row(row, frames, may_be_sample=False)
            elif name := ended.names.get(_SERIES_KEYS[key]):
                at = self._source.at(f"key {key}", row.line or None, 1)
                lines = None if self._source.origin.line else row.lines or None
                column = Column(strings(row.cells), at, name, 0, lines, sample=False, repeats=True)
                self._series.append(column)

    def _add_row(self, row: Row, frames: list[_Frame], *, may_be_sample: bool = True) -> None:
        parent = frames[-1]
        if parent.table is None:
            parent.table = self._new_table(row, frames, may_be_sample=may_be_sample)
            self._tables[parent.table] = None
        parent.table.rows.append(row)
        if len(frames) > 1 and frames[-2].row_names:
            cells = [frames[-2].row_names.pop(0), *row.cells]
            self._named_rows.append(Row(row.line, cells, row.lines and [row.lines[0], *row.lines]))

    def _new_table(self, first: Row, frames: list[_Frame], *, may_be_sample: bool) -> FoundTable:
        is_named = len(frames) > 1 and frames[-1].key.lower() in _ROW_KEYS
        header = frames[-2].header if len(frames) > 1 else None
        header = header or (self._headers.get(len(first.cells)) if is_named else None)
        table = FoundTable()
        if header and len(header.cells) == len(first.cells):
            table = FoundTable(is_headed=True, rows=[header])
        is_top = len(frames) <= 2 and all(frame.is_list for frame in frames)
        table.is_sample = is_top or (is_named and (table.is_headed or len(frames) == 3))
        table.is_sample &= may_be_sample
        if table.is_sample and len(self._paths) < _MOST_TABLES:
            self._paths[table] = ".".join(frame.key for frame in frames if frame.key)
        return table


def _note_value(key: str | None, value: str, line: int, frames: list[_Frame]) -> None:
    """Keep a value that is in no row, if it may be in a series or name one."""
    top = frames[-1]
    if key == "name" and len(value) < _LONGEST_NAME:
        top.names[key] = value
    elif top.is_list and top.key == "index_names":
        frames[-2].names[top.key] = value
    elif top.is_list and top.key in _SERIES_KEYS and len(top.cells) < _LONGEST_SERIES:
        top.cells.append(value)
        top.lines.append(line)
        if top.key == "index" and len(top.cells) <= _MOST_ROW_NAMES and kind_of(value) in TEXTUAL:
            frames[-2].row_names.append(value)


def _is_name(key: str | None, frames: list[_Frame]) -> bool:
    """Whether a value names a column: in a list of names, or in one of objects that have one."""
    if key is None:
        return bool(re.fullmatch(NAMES_KEYS, frames[-1].key, re.I))
    is_listed = key in pandas_json.NAME_KEYS and len(frames) > 2 and frames[-2].is_list
    return is_listed and bool(re.fullmatch(HEADER_KEYS, frames[-2].key, re.I))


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
