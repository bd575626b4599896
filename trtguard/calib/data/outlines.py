"""What a first reading learns of a table: its headers, and what each column seems to hold."""

from dataclasses import dataclass, field
from itertools import pairwise

from trtguard.calib.data import columns
from trtguard.calib.data.places import DataItem, DataPlace, Parts
from trtguard.formats.items import Column, Tensor, Text
from trtguard.model.inputs import ModelInput

_SAMPLED_ROWS = 256
_MOST_COLUMNS = 4096
_FEWEST_COUNTED = 8
_MOST_STATISTICS = 20


@dataclass(slots=True)
class ColumnOutline:
    """Counts over a column's first cells. They leave none of its values in memory but the first."""

    header: str
    first: str = field(default="", repr=False)
    cells: int = 0
    filled: int = 0
    numbers: int = 0
    characters: int = 0
    is_whole: bool = True
    counts_rows: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether it is meant as numbers, so that a stray word in it is an error."""
        return 2 * self.numbers >= self.filled

    def add(self, cells: list[str]) -> None:
        filled = [cell for cell in cells if not columns.is_missing(cell)]
        self.is_whole &= all(cell.lstrip("-").isdecimal() and len(cell) < 20 for cell in filled)
        if not self.cells and cells:
            self.first = cells[0]
            is_long = self.is_whole and len(filled) >= _FEWEST_COUNTED
            self.counts_rows = is_long and {float(b) - float(a) for a, b in pairwise(filled)} == {1}
        self.cells += len(cells)
        self.filled += len(filled)
        self.numbers += sum(map(columns.is_number_like, filled))
        self.characters += sum(map(len, filled))


@dataclass(slots=True, eq=False)
class Outline:
    place: DataPlace
    number: int  # Among the tables of its file.
    input: ModelInput | None  # The one that its file or folder names.
    group: Parts
    columns: dict[str, ColumnOutline] = field(default_factory=dict)  # By `key`.
    rows: int = 0
    decimal_comma: bool = False
    doubt: str = ""
    _positions: dict[str, int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: DataItem) -> "Outline":
        return cls(entry.place, entry.item.at.table, entry.input, entry.group)

    def __str__(self) -> str:
        return f"{self.place}, table {self.number + 1}" if self.number else str(self.place)

    @property
    def has_header(self) -> bool:
        return any(column.header for column in self.columns.values())

    @property
    def is_summary(self) -> bool:
        """Whether its few rows are named as pandas' `describe` names them, from "count" on."""
        names = (column.first for column in self.columns.values() if not column.header)
        return self.rows <= _MOST_STATISTICS and "count" in names

    def key(self, header: str, position: int | None) -> str:
        """A column's header, with its place where it has none or shares it with another."""
        if not header:
            return f"column {position}" if position else ""
        is_first = self._positions.setdefault(header, position) == position
        return header if is_first else f"{header} (column {position})"

    def add(self, item: Column | Text) -> None:
        """A `Text` is a piece of one very long cell."""
        key = self.key(item.context, item.at.column)
        if key not in self.columns and len(self.columns) >= _MOST_COLUMNS:
            return
        column = self.columns.setdefault(key, ColumnOutline(item.context))
        if isinstance(item, Text):
            column.add([] if item.overlap else [item.text])
            return
        self.rows, self.doubt = (
            max(self.rows, item.first_row + len(item.values)),
            self.doubt or item.doubt,
        )
        if column.cells < _SAMPLED_ROWS:
            cells = columns.as_strings(item.values[:_SAMPLED_ROWS])
            column.add(cells)
            self.decimal_comma |= columns.has_decimal_comma(cells)

    def add_wide(self, tensor: Tensor) -> None:
        """Note the headers of columns of numbers that were too many to give one by one."""
        if not tensor.first_row:
            for header in filter(None, tensor.headers or ()):
                self.columns.setdefault(header, ColumnOutline(header))
