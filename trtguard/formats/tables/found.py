"""Rows and tables as they are found in a file, before they become items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MOST_TITLES = 3  # How many other lines may stand above a table in a file of tables.


class Row(NamedTuple):
    line: int | None
    cells: Sequence[str]
    lines: Sequence[int] = ()  # Each cell's line, where a row runs over several.


@dataclass(eq=False)
class FoundTable:
    """A table, and its rows in the block that was just read."""

    is_headed: bool = False  # Whether the format marks its first row as the header.
    is_placed: bool = True  # Whether every cell has its column, so no header is one cell short.
    rows: list[Row] = field(default_factory=list, repr=False)
    is_sample: bool = True  # False for one that lies among a document's other data.
    is_new: bool = True  # Whether it starts in this block.

    def go_on(self) -> "FoundTable":
        """Drop the rows of the block before."""
        self.rows, self.is_new = [], False
        return self


@dataclass
class Found:
    """What one block of a document holds."""

    tables: list[FoundTable] = field(default_factory=list)
    # Rows that line up, but under no header that is sure. They are grouped by their widths.
    others: dict[int, list[Row]] = field(default_factory=lambda: defaultdict(list), repr=False)
    strays: int = 0  # How many lines are in no table.
    is_page_layout: bool = False  # Whether tables lie in tables, as they do to lay out a page.
    lost_row: int | None = None  # The first of them that has a number and follows a table's rows.

    @property
    def is_only_tables(self) -> bool:
        rows = sum(bool(row.cells) for table in self.tables for row in table.rows)
        most = min(rows - 1, max(MOST_TITLES * len(self.tables), rows // 10))
        return self.strays <= most and not self.is_page_layout
