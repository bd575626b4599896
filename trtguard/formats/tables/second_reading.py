"""Reads the tables in a document whose text or values are scanned by themselves too."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

from trtguard.formats.items import Column, Item, Tensor
from trtguard.formats.source import Source
from trtguard.formats.tables.found import FoundTable, Row
from trtguard.formats.tables.rows import TableReader
from trtguard.formats.tables.sheet import Sheet


class SecondReading:
    """Turns found tables into items. `sample` is true if the tables are all of the document."""

    def __init__(self, source: Source, *, sample: bool) -> None:
        self._source, self._sample = source, sample
        self._numbers = count()
        self._sheets: dict[FoundTable, Sheet] = {}
        self.doubt = ""

    def read(self, tables: Iterable[FoundTable]) -> Iterator[Item]:
        """Read a block's tables. One that was in the block before and is not in this has ended."""
        tables = dict.fromkeys(tables)
        for ended in [table for table in self._sheets if table not in tables]:
            yield from self.marked(self._sheets.pop(ended).finish(), sample=ended.is_sample)
        for table in filter(lambda table: table.rows, tables):
            sheet = self._sheets.get(table) or Sheet(
                self._source, self._numbers, headed=table.is_headed, placed=table.is_placed
            )
            self._sheets[table] = sheet
            yield from self.marked(sheet.add(table.rows), sample=table.is_sample)

    def read_labels(self, rows: list[Row]) -> Iterator[Item]:
        """Read rows with no sure header, in which a cell may name those below or beside it."""
        return TableReader(self._source).read_labels(rows)

    def finish(self) -> Iterator[Item]:
        return self.read(())

    def marked(self, items: Iterable[Item], *, sample: bool = True) -> Iterator[Item]:
        """Only the cells. Titles, headers and files in cells have been read with the document."""
        sample = sample and self._sample
        for item in items:
            if isinstance(item, Column) and item.at.column:
                doubt = item.doubt or self.doubt
                yield replace(item, repeats=True, sample=item.sample and sample, doubt=doubt)
            elif isinstance(item, Tensor) and sample:
                yield replace(item, doubt=item.doubt or self.doubt)
