"""Finds a table's titles, header rows and row names from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, count, zip_longest
from operator import eq

from trtguard.formats.tables.dialects import FIRST_ROWS, count_comments
from trtguard.formats.tables.header_row import Cells, RowRole, column_kinds, judge
from trtguard.formats.tables.kinds import NUMERIC, TEXTUAL, Kind, is_label, kind_of

_MOST_TITLES, _MOST_HEADER_ROWS = 30, 4
_COMPARED_ROWS, _COMPARED_CELLS = 20, 8000

# `{row}` is the table's first row: "line 3", or "the first row" where there are no lines.
_HEADER_OR_DATA = (
    "{row} may be a header or a row of data. Give every column a name that is not a number, or "
    "remove that row."
)
_HEADER_OR_TEXT = "{row} may be a header or a row of data. Start the table with one-word names."
_SHORT_HEADER = "the row above {row} may be a header that is too short. Give every column a name."
_ROW_NAMES = "the header at {row} is one cell short. Give every column a name."
_TRANSPOSED = (
    "the table at {row} may be transposed, with its names down the first column. Save it with a "
    "header row, and one sample to a row."
)


@dataclass(frozen=True)
class Layout:
    """Rows before `start` are titles, and those from `start` up to `body` are the header."""

    start: int = 0
    body: int = 0
    names: Sequence[str] = field(default=(), repr=False)  # Empty for a table with no header.
    kinds: Sequence[Kind] = ()  # Of each column's values.
    is_evident: bool = False  # Whether the cells prove the header, which is otherwise assumed.
    doubt: str = ""
    other_names: Sequence[str] = field(default=(), repr=False)  # The gate tries these too.


def find_layout(rows: Sequence[Cells], *, headed: bool = False, placed: bool = False) -> Layout:
    """The layout of a table that starts with these rows, none of them blank.

    `headed` is true if the format marks the first row as a header. `placed` is true if it gives
    each cell's column, as a sheet does, so that a short header is less likely one of R's.
    """
    if not rows:
        return Layout()
    comments = min(count_comments(row[0] for row in rows), len(rows) - 1)
    start = 0 if headed else comments + _below_titles(rows[comments:])
    body = _first_rows(rows[start + 1 :])
    header = list(rows[start])
    kinds = column_kinds(body)
    if _is_transposed([header, *body], body):
        return Layout(start, start, kinds=[Kind.WORDS] * len(header), doubt=_TRANSPOSED)
    may_be_short = _has_row_names(header, body) and (not placed or _counts_rows(body))
    # The rows may as well end in a separator as start with a name.
    is_short = may_be_short and any(row[-1].strip() for row in body)
    header = [""] * is_short + header
    role = RowRole.HEADER if _is_numbered(header) else judge(header, body, kinds)
    if role is RowRole.DATA and not headed:
        return _headerless(rows, start, body)
    end = start + 1
    while end - start < _MOST_HEADER_ROWS and _continues_header(header, rows[end:], end - start):
        end += 1
    block = [header, *rows[start + 1 : end]]
    if start and _spans_header(rows[start - 1], header):
        start, block = start - 1, [rows[start - 1], *block]
    names = _names(block)
    if end > start + 1:
        body = _first_rows(rows[end:])
        kinds = column_kinds(body)
    layout = Layout(start, end, names, kinds, headed or role is RowRole.HEADER)
    if may_be_short and not is_short:
        doubt = _ROW_NAMES if _counts_rows(body) else ""
        layout = replace(layout, other_names=["", *names], doubt=doubt)
    if role is RowRole.DOUBTFUL and not headed:
        is_phrase = all(kind_of(cell) in TEXTUAL for cell in header)
        return replace(layout, doubt=_HEADER_OR_TEXT if is_phrase else _HEADER_OR_DATA)
    if _has_names_down(body) and (_is_numbered(names) or _rows_differ(body)):
        return replace(layout, doubt=_TRANSPOSED)
    return replace(layout, doubt=_ROW_NAMES) if is_short and placed else layout


def _headerless(rows: Sequence[Cells], start: int, body: Sequence[Cells]) -> Layout:
    first = [rows[start], *body]
    doubt = ""
    is_wide = len(rows[start]) > 2 and (len(rows) < FIRST_ROWS or len(rows[start]) > FIRST_ROWS)
    if is_wide and _has_names_down(first):
        doubt = _TRANSPOSED
    elif start and len(rows[start - 1]) > 1 and all(map(str.strip, rows[start - 1][:2])):
        doubt = "" if rows[start - 1][0].startswith("#") else _SHORT_HEADER
    return Layout(start, start, kinds=column_kinds(first), doubt=doubt)


def _first_rows(rows: Sequence[Cells]) -> Sequence[Cells]:
    """The rows to compare a header with. They end where numbers give way to another header."""
    most = max(4, min(_COMPARED_ROWS, _COMPARED_CELLS // len(rows[0]))) if rows else 0
    has_numbers = False
    for index, row in enumerate(rows[:most]):
        if any(kind_of(cell) in NUMERIC for cell in row):
            if has_numbers and index > 1 and len(row) > len(rows[0]) + 1:
                return rows[:index]
            has_numbers = True
        elif has_numbers and index > 1 and any(kind_of(cell) in TEXTUAL for cell in row):
            return rows[:index]
    return rows[:most]


def _below_titles(rows: Sequence[Cells]) -> int:
    """The index of the table's first row. Titles and notes above it fill fewer cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:FIRST_ROWS]]
    usual = sorted(filled)
    full = usual[len(usual) // 2]
    if full == 1 and usual[-1] > 1:
        full = usual[-1] if usual[-1] == usual[-2] else 1
    for index, row in enumerate(rows[:_MOST_TITLES]):
        if row[0].startswith(("# ", "sep=")) and len(row) < full + (full == 1):
            continue
        # pandas leaves the header of its index empty.
        named = filled[index] + (filled[index] > 1 and not row[0].strip())
        if named >= 0.8 * full or _starts_narrow_table(row, rows[index + 1 : index + 3]):
            return index
    return 0


def _starts_narrow_table(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row that fills few cells is a header or data all the same, and no title."""
    kinds = {kind_of(cell) for cell in row} - {Kind.MISSING}
    if not below or not kinds:
        return False
    under = [kind_of(cell) for cell in below[0]]
    if kinds <= set(NUMERIC):
        return any(kind in NUMERIC for kind in under)
    if not kinds <= set(TEXTUAL) or len(row) < 2 or not any(kind in NUMERIC for kind in under):
        return False
    if all(map(str.strip, row)) and _has_row_names(row, below):
        return True
    # Two columns of names and values above a wider table are its notes.
    own = [kind for cell, kind in zip(row, under, strict=False) if cell.strip()]
    is_notes = len(own) < 3 and any(kind is Kind.WORDS for kind in own)
    return not is_notes and len(own) == sum(map(bool, map(str.strip, below[0]))) > 1


def _has_row_names(header: Cells, body: Sequence[Cells]) -> bool:
    """Whether the header may be one cell short because the rows have names, as R writes them."""
    if not body or any(len(row) != len(header) + 1 for row in body) or not header[0].strip():
        return False
    names = [row[0].strip() for row in body]
    if len(set(names)) < len(names):
        return False
    is_header = kind_of(header[0]) not in NUMERIC and header[0].lower() not in ("id", "index")
    return is_header and all(name.isdigit() or kind_of(name) is not Kind.NUMBER for name in names)


def _counts_rows(body: Sequence[Cells]) -> bool:
    names = [row[0] for row in body]
    return any(all(map(eq, names, map(str, count(first)))) for first in (0, 1))


def _continues_header(header: Cells, rows: Sequence[Cells], above: int) -> bool:
    """Whether the first of `rows` is a further header row: names, units, or an index's name."""
    if len(rows) < 2:
        return False
    row = [cell.strip() for cell in rows[0]]
    own = [kind_of(cell) for cell in row]
    if not header[0].strip() and own[0] in TEXTUAL and not any(row[1:]):
        return above > 1 or rows[1][0].strip().isdigit()
    is_indexed = not header[0].strip() and not row[0] and all(cells[0] for cells in rows[1:])
    is_grouped = is_indexed or (above == 1 and len(set(header)) < len(header))
    if any(kind in NUMERIC for kind in own) and not is_grouped:
        return False
    body = _first_rows(rows[1:])
    kinds = column_kinds(body)
    if judge(row, body, kinds) is not RowRole.HEADER:
        return False
    cells = list(zip(row, own, kinds, strict=False))
    marks = [cell for cell, kind, below in cells if below in NUMERIC and kind is not Kind.MISSING]
    seen = {cell.strip() for cells in body for cell in cells}
    if not marks or not seen.isdisjoint(marks):
        return False  # Such as "unknown", in place of a number.
    beside = [cell for cell, kind, below in cells if below not in NUMERIC and kind in TEXTUAL]
    if is_grouped or len(set(marks)) > 1 or all(re.match(r"[\[(<]", mark) for mark in marks):
        return True
    has_code = any(kind is Kind.WORDS and below is Kind.CODE for _, kind, below in cells)
    return has_code or (not beside and len(marks[0]) <= 6)


def _spans_header(above: Cells, header: Cells) -> bool:
    """Whether a row above the header names columns that it leaves empty, as merged cells do."""
    cells = [(bool(a.strip()), bool(b.strip())) for a, b in zip(above, header, strict=False)]
    return (True, False) in cells and sum(is_filled for is_filled, _ in cells) > 1


def _names(block: Sequence[Cells]) -> list[str]:
    """Each column's name: from the row that best tells them apart, or else from all the rows."""
    rows = [[cell.strip() for cell in row] for row in block]
    # A row with gaps names groups of columns, so the row below it wins a tie.
    order = rows[::-1] if "" in rows[0][1:] else rows
    best = max(order, key=lambda row: len({cell for cell in row if cell not in ("", "-")}))
    columns = list(zip_longest(best, *reversed(rows), fillvalue=""))
    names = [next(filter(None, column), "") for column in columns]
    named = list(filter(None, names))
    if len(rows) == 1 or len(set(named)) == len(named):
        return names
    groups = [list(accumulate(row, _own_or_last)) for row in rows[:-1]]
    return [".".join(filter(None, parts)) for parts in zip_longest(*groups, rows[-1])]


def _own_or_last(last: str, cell: str) -> str:
    return cell or last


def _has_names_down(rows: Sequence[Cells]) -> bool:
    """Whether the first column could be a header: distinct, short words."""
    names = [row[0].strip() for row in rows]
    are_names = all(kind_of(name) is Kind.WORDS and is_label(name, 4) for name in names)
    return are_names and len(set(names)) == len(names) > 1 and len(rows[0]) > 1


def _is_numbered(names: Sequence[str]) -> bool:
    """Whether the header is as pandas numbers columns with no names, and after `DataFrame.T`."""
    return len(names) > 2 and not names[0] and all(map(eq, names[1:], map(str, count())))


def _row_kinds(rows: Sequence[Cells]) -> list[Kind]:
    """The kind of each row's values after its first cell. Empty if any row mixes kinds."""
    kinds = [{kind_of(cell) for cell in row[1:]} - {Kind.MISSING} for row in rows]
    return [] if any(len(each) > 1 for each in kinds) else [each.pop() for each in kinds if each]


def _rows_differ(rows: Sequence[Cells]) -> bool:
    """Whether each row has one kind of value, and the columns have no usual kind."""
    kinds = _row_kinds(rows)
    most = max(map(kinds.count, set(kinds)), default=0)
    return Kind.NUMBER in kinds and 3 * most <= 2 * len(kinds) and len(rows[0]) > 2


def _is_transposed(rows: Sequence[Cells], body: Sequence[Cells]) -> bool:
    """Whether rows of numbers lie among rows of dates or codes, each after its name."""
    if not _has_names_down(rows) or not _row_kinds(rows[:1]):
        return False
    kinds = _row_kinds(body)
    is_mixed = len(rows[0]) > 2 or 3 * max(map(kinds.count, kinds), default=0) <= 2 * len(kinds)
    return is_mixed and len(set(kinds) - {Kind.WORDS}) > 1
