"""CSV with any delimiter, title rows and ragged rows. Every cell stays the string that it is."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from trtguard.core.backports import csv_reader
from trtguard.formats.items import Item
from trtguard.formats.readers.interface import load_reader
from trtguard.formats.source import HEAD, MB, Source
from trtguard.formats.tables.dialects import FIRST_ROWS, NO_DELIMITER, count_comments, delimiter_of
from trtguard.formats.tables.found import Row
from trtguard.formats.tables.in_values import read_tables
from trtguard.formats.tables.rows import MOST_COLUMNS
from trtguard.formats.tables.sheet import Sheet
from trtguard.formats.text import decoding

_BLOCK = 2 * MB
_LONGEST_QUOTE = 8 * MB


def read(source: Source) -> Iterator[Item]:
    sheet, delimiter, line = Sheet(source), "", 1
    try:
        for block in _whole_rows(decoding.whole_lines(decoding.blocks(source, _BLOCK))):
            if not delimiter:
                delimiter = delimiter_of(block) or NO_DELIMITER
                if delimiter == NO_DELIMITER and is_spaced(block):
                    yield from load_reader("text").read(source)
                    return
                rows = parse_rows(
                    block, delimiter, line, FIRST_ROWS + count_comments(io.StringIO(block))
                )
                items, skipped = sheet.start(rows)
                yield from items
                line = _line_of(rows, skipped, block, delimiter)
                block = "".join(block.split("\n", line - 1)[line - 1 :])
            line_ends = block.count("\n")
            count = line_ends + (not block.endswith("\n"))
            columns = _parse_regular(block, delimiter, count)
            if columns and sheet.continues(columns):
                yield from sheet.read_columns(columns, range(line, line + count))
            else:
                yield from sheet.add(parse_rows(block, delimiter, line))
            if not columns and (text := _parted_otherwise(block, delimiter)):
                yield from sheet.finish()  # A value is counted in its first reading.
                places = [source.origin.line or n for n in range(line, line + count)]
                yield from read_tables(text, places, source)
            line += line_ends
    except decoding.NotTextError:
        yield from sheet.finish()
        raise
    yield from sheet.finish()


def is_spaced(text: str) -> bool:
    """Whether a file with no separator has columns all the same, as the text reader finds them."""
    lines = text[:HEAD].split("\n", FIRST_ROWS)[:FIRST_ROWS]
    # A phone or a card number has spaces too.
    if all(re.fullmatch(r"\s*(?:\S*|[+(]?\d[\d()-]*(?: [\d()-]+){1,4})\s*", x) for x in lines[1:]):
        return False
    from trtguard.formats.tables.in_text import TableFinder
    from trtguard.formats.text.number_rows import is_numbers

    head = "\n".join(lines)
    return (is_numbers(lines[0]) and is_numbers(head)) or TableFinder().find(head, 1).is_only_tables


def _parted_otherwise(block: str, delimiter: str) -> str:
    """The block with only the lines that another separator parts, if there are any."""
    marks = [mark for mark in "\t;|," if mark != delimiter and mark in block]
    if not marks or delimiter == NO_DELIMITER:
        return ""
    kept = [
        line if max(map(line.count, marks)) > 2 * line.count(delimiter) else ""
        for line in block.split("\n")
    ]
    return "\n".join(kept) if sum(map(bool, kept)) > 2 else ""


def _line_of(rows: list[Row], index: int, block: str, delimiter: str) -> int:
    """The line that the block's row at `index` starts on, given its first rows."""
    if index == len(rows):
        rows = parse_rows(block, delimiter, 1, index + 1)
    if index < len(rows):
        return rows[index].line or 1
    return block.count("\n") + 1 + (not block.endswith("\n"))


def _count_quotes(text: str) -> int:
    """Looking for one is many times faster than counting, and tables of numbers have none."""
    return text.count('"') if '"' in text else 0


def _whole_rows(blocks: Iterable[str]) -> Iterator[str]:
    """Cut the blocks again, so that none ends inside a quoted cell that spans lines."""
    held = ""
    for block in blocks:
        held += block
        end, quotes = len(held), _count_quotes(held)
        while quotes % 2 and len(held) - end < _LONGEST_QUOTE:
            start = held.rfind("\n", 0, held.rfind('"', 0, end)) + 1
            end, quotes = start, quotes - held.count('"', start, end)
        if quotes % 2 or len(held) - end >= _LONGEST_QUOTE:
            end = len(held)  # That quote is an inch sign, or is never closed.
        if end > HEAD or end == len(held):
            yield held[:end]
            held = held[end:]
    if held:
        yield held


def _parse_regular(block: str, delimiter: str, count: int) -> list[pa.Array] | None:
    """Parse with Arrow, which is many times faster. None unless each line is one full row."""
    first = block[: block.find("\n")]
    if not delimiter.isascii() or f'{delimiter} "' in block or _count_quotes(block) % 2:
        return None
    empty = delimiter * first.count(delimiter)
    if first == empty or len(empty) >= MOST_COLUMNS or f"\n{empty}\n" in block:
        return None
    width = len(next(csv_reader([first], delimiter=delimiter)))
    data = block.encode()
    try:
        parsed = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(width))),
                use_threads=False,
                block_size=len(data) + 1,
            ),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(map(str, range(width)), pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in parsed.columns] if len(parsed) == count else None


def parse_rows(block: str, delimiter: str, line: int, most: int | None = None) -> list[Row]:
    """Parse rows of any widths. A row whose quotes do not pair up is split as if it had none."""
    rows: list[Row] = []
    text = io.StringIO(block)
    reader = csv_reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    failures = 0
    while (start := text.tell()) < len(block) and len(rows) != most:
        before = reader.line_num
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        count = reader.line_num - before
        if cells is None or (count > 1 and _are_rows(block[start : text.tell()], delimiter, cells)):
            text.seek(start)
            failures += count
            # Reading ahead for a closing quote again and again would take quadratic time.
            for raw in islice(text, 1 if failures < _LONGEST_QUOTE // 8 else None):
                split = raw.rstrip("\n").split(delimiter)
                rows.append(Row(line, split if cells else [cell.strip('"') for cell in split]))
                line += 1
        else:
            is_blank = len(cells) == 1 and block[start : text.tell()].isspace()
            rows.append(Row(line, [] if is_blank else cells))
            line += count
    return rows


def _are_rows(text: str, delimiter: str, cells: list[str]) -> bool:
    """Whether each line of what parsed as one row is a full row, so its quotes are only text."""
    is_punctuation = delimiter != "\t" and any(f"{delimiter} " in cell for cell in cells)
    widths = {line.count(delimiter) + 1 for line in text.split("\n") if line}
    return len(cells) > 1 and widths == {len(cells)} and not is_punctuation
