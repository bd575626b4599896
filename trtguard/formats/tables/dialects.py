"""How a table was saved: its separator, and which of its rows is the header."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

_DELIMITERS = "\t;|,，"
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_DATA = re.compile(r"[-+(]?[\d.,][-+\d.,eE:/() %]*|\S+@\S+\.\S+|.{100,}", re.DOTALL)
# Rows are taken from bounded blocks, and one cell may be a whole picture.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


def sniff_delimiter(head: str, *, whole: bool, expected: bool) -> str | None:
    """The separator that gives the most regular rows. `expected` when the name promises a table."""
    if declared := re.match(r'"?sep=(.)"?\n', head):
        return declared[1]
    lines = head.splitlines(keepends=True)
    if not whole and len(lines) > 1:
        lines.pop()
    best, best_score = None, 0.0
    for delimiter in _DELIMITERS:
        if delimiter not in head:
            continue
        parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [row for row in islice(parsed, 200) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, count = widths.most_common(1)[0]
        first = next(index for index, row in enumerate(rows) if len(row) == width)
        score = count / len(rows) + min(width, 100) / 1e4
        if delimiter in ",，" and best:
            score -= 0.02  # Between semicolons or tabs, commas are decimal points.
        if expected:
            # In a table of one column, a comma in a few of the values is no separator.
            regular = count * 2 >= max(3, len(rows) - first) and _is_labels(rows[first])
            spaced = first == 1 and " " not in rows[0][0] and f"{delimiter} " in lines[1]
            fits = len(rows[0]) > 1 or (regular and not spaced)
        else:
            regular = count >= max(2, 0.9 * (len(rows) - first)) and first <= min(10, count)
            prose = f"{delimiter} " in lines[-1] or delimiter == "，"
            fits = regular and (_is_labels(rows[first], words=1 if prose else 4) or not prose)
            if delimiter == "，" and any(re.search(r"\d{4}", cell) for cell in rows[first]):
                continue  # Sentences, since a header holds no long numbers.
        if fits and score > best_score:
            best, best_score = delimiter, score
    return best


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, bool]:
    """The index of the table's first row, below any title, and whether that row is a header."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = sorted(count for count in filled if count) or [0]
    full = usual[len(usual) // 2]
    if full == 1 and usual[-1] > 1:
        full = usual[-1] if usual[-1] == usual[-2] else 1
    for index, row in enumerate(rows[:30]):
        # pandas leaves the header of its index empty.
        count = filled[index] + (filled[index] > 1 and not row[0].strip())
        comment = count and row[0].startswith(("# ", "sep=")) and len(row) < full + (full == 1)
        if count and count >= 0.8 * full and not comment:
            return index, _is_header(row)
    return 0, False


def _is_header(row: Sequence[str]) -> bool:
    data = [cell.strip() for cell in row if _DATA.fullmatch(cell.strip())]
    if not data:
        return True
    # Columns may be numbered, or be years.
    if len(data) < 2 or not all(
        cell.isascii() and cell.isdigit() and len(cell) < 8 for cell in data
    ):
        return False
    numbers = [int(cell) for cell in data]
    counted = all(after == before + 1 for before, after in pairwise(numbers))
    return counted and (numbers[0] > 1900 or (numbers[0] == 0 and len(numbers) > 2))


def _is_labels(row: Sequence[str], words: int = 6) -> bool:
    return all(
        max(len(cell.split()), len(_CHINESE.findall(cell)) // 4) <= words
        and not cell.endswith((".", "。", "!", "?"))
        and len(cell) < 60
        for cell in row
    )
