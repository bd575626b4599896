"""Finds the table in an object of lists, as pandas' `to_dict("list")` writes it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from trtguard.formats.items import Column, Item, Location, Tensor
from trtguard.formats.tables.rows import MOST_COLUMNS

_EITHER_WAY = 'its lists may be the rows or the columns. Save it with orient="split".'


class ColumnLists:
    """The lists of numbers in a document that is one object of lists.

    Each is an array too, since it may as well be one input's sample. Lists of strings need no help:
    they are columns already.
    """

    def __init__(self) -> None:
        self._numbers: list[tuple[str, Location, NDArray[Any]]] = []
        self._documents = self._lists = 0
        self._is_table = True

    def note_value(self, depth: int, key: str | None, *, is_list: bool) -> None:
        """Note a value of the outermost object, at depth 1, or a whole document, at depth 0."""
        self._documents += not depth
        self._lists += depth
        self._is_table &= self._documents == 1 and (not depth or (is_list and key is not None))

    def add(self, key: str, at: Location, array: NDArray[Any]) -> None:
        is_like = all(len(first) == len(array) for _, _, first in self._numbers[:1])
        self._is_table &= array.ndim == 1 and is_like and len(self._numbers) < MOST_COLUMNS
        if self._is_table:
            self._numbers.append((key, at, array))

    def finish(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the document's last items, and then the columns."""
        lists = self._numbers if self._is_table and self._lists > 1 else []
        is_square = bool(lists) and len(lists) == len(lists[0][2])
        # Two pairs are more often two inputs' samples, or a scaler's mean and deviation.
        is_doubted = is_square and len(lists) > 2
        for item in items:
            if is_doubted and isinstance(item, Tensor):
                item = replace(item, doubt=_EITHER_WAY)
            yield item
        for key, at, array in lists:
            yield Column(pa.array(array), at, key, sample=not is_square, repeats=True)
