"""Lists of numbers in cells and documents, as tensors: they may be pictures or token ids."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from trtguard.formats.items import Column, Item, Location, Tensor
from trtguard.formats.tables.dialects import NUMBER
from trtguard.runtime.regexes import re

FEWEST_NUMBERS = 8
# A quick filter in Arrow's regex syntax. `parse_numbers` has the exact test.
_GAP = "nan|NaN|NA|null|None|[-+]?[Ii]nf(?:inity)?"
NUMBER_LIST = (
    rf"^[\s\[(]*(?:(?:[-+.\deE]+|{_GAP})[\s,;\[\]()]+){{7}}(?:[-+.\deE\s,;\[\]()]|{_GAP})+$"
)

_LIST = re.compile(
    rf"[\s\[(]*+(?:(?>{NUMBER}|{_GAP})(?:[\s,;\[\]()]++|$)){{{FEWEST_NUMBERS},}}+", re.ASCII
)
# Among fractions, a whole number this long would lose its last digits.
_INEXACT = re.compile(r"(?<![\d.])\d{16,}+(?![.eE])")
_SEPARATORS = str.maketrans(",;[]()", "      ")
_MISSING = ("na", "n/a", "null", "none")
_LONGEST_PHONE = 32
_SMALLEST_IDENTIFIER = 1_000_000
_RUN_BYTES = 8 << 20


def parse_numbers(text: str) -> NDArray[Any] | None:
    """The array that a string spells, as JSON, numpy or a plain run of numbers would."""
    if not _LIST.fullmatch(text) or (len(text) <= _LONGEST_PHONE and not text.startswith("[")):
        return None
    if re.match(r"\s*\[\s*\[", text):
        with suppress(ValueError, RecursionError):
            spelled = re.sub(r"(?<=[\d.\]])\s+(?=[-\d\[])", ",", text)
            if (array := as_array(json.loads(re.sub(r"\.(?!\d)", ".0", spelled)))) is not None:
                return array
    words = text.translate(_SEPARATORS).split()
    is_inexact = _INEXACT.search(text) and re.search("[.a-zA-Z]", text)
    return None if is_inexact or not re.search(r"\d", text) else from_words(words)


def from_words(words: Sequence[str]) -> NDArray[Any] | None:
    """The numbers that these words spell, with NaN for one that is missing. None for text."""
    with suppress(ValueError, OverflowError):
        return np.array(words, np.int64)
    with suppress(ValueError):
        return np.array(words, np.float64)
    with suppress(ValueError):
        return np.array(["nan" if word.lower() in _MISSING else word for word in words], np.float64)
    return None


def as_array(value: list[Any]) -> NDArray[Any] | None:
    """Nested lists as an array, if they hold only numbers and are not ragged. A null is NaN."""
    with suppress(ValueError, OverflowError):
        # As objects first, since one long string would set the width of every element.
        cells = np.array(value, dtype=object)
        kinds = set(map(type, cells.ravel()))
        if kinds & {int, float} and kinds <= {int, float, type(None)}:
            array = cells.astype(np.int64 if kinds == {int} else np.float64)
            if len(kinds) == 1 or int not in map(type, cells[np.abs(array) >= 2.0**53]):
                return array
    return None


class NumberLists:
    """The lists under one key or header. A tensor's first axis counts the lists in it."""

    def __init__(self, at: Location, name: str) -> None:
        self._at, self._name = at, name
        self._held: list[NDArray[Any]] = []
        self._lines: list[int | None] = []
        self._first_row = self._next_row = 0

    def add(
        self, array: NDArray[Any], line: int | None, row: int | None = None, *, part: bool = False
    ) -> Iterator[Item]:
        """Take one list. It is a `part` if its neighbours may be the other rows of one picture."""
        row = self._next_row if row is None else row
        # What could be a sentence or a picture by itself keeps its own line.
        alone = not part and array.size >= (256 if array.dtype.kind == "f" else FEWEST_NUMBERS)
        if self._held and (alone or row != self._next_row or array.shape != self._held[0].shape):
            yield from self.flush()
        if not self._held:
            self._first_row = row
        self._held.append(array)
        self._lines.append(line)
        self._next_row = row + 1
        if alone or len(self._held) * max(array.nbytes, 128) > _RUN_BYTES:
            yield from self.flush()

    def flush(self) -> Iterator[Item]:
        if not self._held:
            return
        array, lines = np.array(self._held), self._lines
        self._held, self._lines = [], []
        at = replace(self._at, line=lines[0])
        run = Tensor(array, at, self._name, first_row=self._first_row)
        yield from read_identifier_numbers(array, at, self._name, lines)
        yield run
        yield from read_around_gaps(run)


def read_around_gaps(run: Tensor) -> Iterator[Item]:
    """Yield whole numbers that have gaps again, as integers: they may be token ids or text."""
    if run.array.dtype.kind == "f" and (gaps := np.isnan(run.array)).any():
        filled = np.where(gaps, 0, run.array)
        if (np.abs(filled) < _SMALLEST_IDENTIFIER).all() and (filled % 1 == 0).all():
            yield replace(run, array=filled.astype(np.int64), sample=False)


def read_identifier_numbers(
    array: NDArray[Any], at: Location, context: str, lines: Sequence[int | None] | None
) -> Iterator[Item]:
    """Yield, for the text rules, long numbers and pairs of numbers such as coordinates."""
    rows = array.reshape(len(array), -1)
    with np.errstate(invalid="ignore"):
        wanted = (np.abs(rows) >= _SMALLEST_IDENTIFIER) & (rows % 1 == 0) | (rows.shape[1] <= 2)
    if wanted.any():
        numbers = np.nonzero(wanted)[0].tolist()
        found = [lines[row] or 0 for row in numbers] if lines and lines[0] else None
        yield Column(pa.array(rows[wanted]), at, context, lines=found, sample=False)
