"""Finds the tables in HTML, which need not be well-formed, and in Excel's XML."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

from trtguard.formats.tables.found import Found, FoundTable, Row

_WIDEST_SPAN = 1000  # As browsers limit it.
_LONGEST_CELL = 1 << 16  # The rest is scanned as the page's text.
_DEEPEST = 100
_BREAKS = ("br", "p", "div", "li")
_AS_HTML = {"ss:table": "table", "row": "tr", "ss:row": "tr", "cell": "td", "ss:cell": "td"}


@dataclass
class _OpenTable:
    table: FoundTable
    cells: list[str] = field(default_factory=list, repr=False)  # Of the open row.
    lines: list[int] = field(default_factory=list)
    filling: int | None = None  # The open cell.
    spanned: dict[int, int] = field(default_factory=dict)  # Rows that a column's last cell covers.
    has_data_cell: bool = False
    rows: int = 0

    def start_cell(self, line: int, columns: int, rows: int) -> None:
        while self.spanned.get(len(self.cells)):
            self._widen(1, line)
        self.filling = len(self.cells)
        self._widen(columns, line)
        if rows > 1:
            self.spanned |= dict.fromkeys(range(self.filling, len(self.cells)), rows)

    def skip_to(self, column: int, line: int) -> None:
        self._widen(column - len(self.cells), line)

    def end_row(self) -> None:
        if self.cells:
            if not self.rows:
                self.table.is_headed = not self.has_data_cell and all(self.cells[1:])
            cells = [" ".join(cell.split()) for cell in self.cells]
            self.table.rows.append(Row(self.lines[0], cells, self.lines))
            self.spanned = {column: n - 1 for column, n in self.spanned.items() if n > 1}
            self.rows += 1
        self.cells, self.lines, self.filling = [], [], None

    def _widen(self, count: int, line: int) -> None:
        self.cells += [""] * count
        self.lines += [line] * count


class HtmlTableFinder(HTMLParser):
    """Goes through a page a block at a time. A cell or a row ends where the next one starts."""

    def __init__(self, first_line: int) -> None:
        super().__init__()
        self._lines_above = first_line - 1
        self._open: list[_OpenTable] = []
        self._found = Found()

    def find(self, text: str, *, is_last: bool = False) -> Found:
        self._found = Found([each.table.go_on() for each in self._open])
        self.feed(text)
        if is_last:
            self.close()
            while self._open:
                self._open.pop().end_row()
        return self._found

    @property
    def _line(self) -> int:
        return self._lines_above + self.getpos()[0]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = _AS_HTML.get(tag, tag)
        is_cell = tag in ("td", "th")
        if tag == "table" or (not self._open and (is_cell or tag == "tr")):
            if self._open and (self._open[-1].filling is None or len(self._open) >= _DEEPEST):
                self._open.pop().end_row()
            self._found.is_page_layout |= bool(self._open)
            self._open.append(_OpenTable(FoundTable()))
            self._found.tables.append(self._open[-1].table)
        if tag in ("tr", "thead", "tbody", "tfoot") and self._open:
            self._open[-1].end_row()
        elif is_cell:
            spans = (_span(dict(attrs).get(name)) for name in ("colspan", "rowspan"))
            self._open[-1].skip_to(_span(dict(attrs).get("ss:index")) - 1, self._line)
            self._open[-1].start_cell(self._line, *spans)
            self._open[-1].has_data_cell |= tag == "td"
        elif tag in _BREAKS:
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        tag = _AS_HTML.get(tag, tag)
        if not self._open:
            return
        if tag in ("td", "th"):
            self._open[-1].filling = None
        elif tag == "tr":
            self._open[-1].end_row()
        elif tag == "table":
            self._open.pop().end_row()

    def handle_data(self, data: str) -> None:
        table = self._open[-1] if self._open else None
        if table is None or table.filling is None:
            self._found.strays += bool(data.strip()) and not self.cdata_elem
        elif len(table.cells[table.filling]) < _LONGEST_CELL and not self.cdata_elem:
            if not table.cells[table.filling].strip():
                blank = data[: len(data) - len(data.lstrip())]
                table.lines[table.filling] = self._line + blank.count("\n")
            table.cells[table.filling] += data[:_LONGEST_CELL]


def _span(value: str | None) -> int:
    is_number = value and value.isascii() and value.strip().isdigit() and len(value) < 9
    return max(1, min(int(value or 1), _WIDEST_SPAN)) if is_number else 1
