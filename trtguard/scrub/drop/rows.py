"""What a table's rows are: titles, a header or samples. CSV files and workbooks share this."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from typing_extensions import Self

from trtguard.formats.tables.dialects import FIRST_ROWS, count_comments
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.layout import find_layout
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.tools import ScrubTools


@dataclass(frozen=True)
class Header:
    """Where a table's header is, by the indexes of its rows."""

    fixed: Sequence[int] = ()  # Without these rows the others would lose their meaning.
    body: int = 0  # The first row below the titles and the header.

    @classmethod
    def of(cls, rows: Sequence[Row], hits: Sequence[Hit] = ()) -> Self:
        """A first row that has a finding, and that may as well be data, is data."""
        filled = [index for index, row in enumerate(rows) if _is_filled(row)]
        comments = count_comments(rows[index].cells[0] for index in filled)
        layout = find_layout([rows[n].cells for n in islice(filled, comments + FIRST_ROWS)])
        header = filled[layout.start : layout.body]
        is_found = any(holds(rows[index], hit) for index in header for hit in hits)
        if not header or (is_found and not layout.is_evident):
            return cls((), filled[layout.start] if filled else 0)
        return cls(header, header[-1] + 1)

    def is_data(self, index: int, row: Row) -> bool:
        # ARFF states its header in lines that start with @.
        is_comment = row.cells and re.match(r"(?i)# |@(?:relation|attribute|data)\b", row.cells[0])
        return index >= self.body and _is_filled(row) and not is_comment


def holds(row: Row, hit: Hit) -> bool:
    """Whether the hit's value is in the row. A hit in an array is placed at its first row."""
    value = (hit.value or "").removesuffix(".0").partition("\n")[0]
    return bool(value) and any(value in cell for cell in row.cells)


def is_transposed(rows: Sequence[Row], hits: Sequence[Hit], tools: ScrubTools) -> bool:
    """Whether a row is a field such as `mrn` and its values, as in a form. The rest are theirs."""
    by_line: dict[int | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        by_line[hit.at.line].append(hit)
    for row in (row for row in rows if row.line in by_line):
        label, *values = [cell for cell in row.cells if cell.strip()] or [""]
        own = by_line[row.line]
        if values and all(any(holds(Row(None, [v]), hit) for hit in own) for v in values):
            is_plain = not any(holds(Row(None, [label]), hit) for hit in own)
            if is_plain and tools.detectors.text.has_fields(label):
                return True
    return False


def _is_filled(row: Row) -> bool:
    return any(map(str.strip, row.cells))
