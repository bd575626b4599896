"""Judges a column or a list as a whole, from its header and a sample of its entries."""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, Networks, TokenLines

_LONGEST_ENTRY = 8  # In words.
_FEWEST_ENTRIES = 3
_SAMPLE_SIZE = 40
_CONTEXT = 8
_ENTRY_LOG_ODDS = 1.0


class ListOf(Enum):
    PEOPLE = auto()  # Every entry is a finding.
    THINGS = auto()  # No entry is, though one may look like a name.
    ANYTHING = auto()  # Each line is judged for itself.


def entries(lines: TokenLines) -> NDArray[np.bool_]:
    """Which lines are short enough to be entries of a list."""
    return lines.by_line(lines.is_letters) <= _LONGEST_ENTRY


def judge(
    networks: Networks, header: str, lines: TokenLines, is_entry: NDArray[np.bool_]
) -> ListOf:
    rows = np.flatnonzero(is_entry)
    if len(rows) < max(_FEWEST_ENTRIES, 0.7 * len(is_entry)):
        return ListOf.ANYTHING
    chosen = np.unique(np.linspace(0, len(rows) - 1, _SAMPLE_SIZE).round().astype(int))
    sample = TokenLines(networks, header, [lines.texts[row] for row in rows[chosen]])
    odds = sample.tagged(sample.is_letters, _CONTEXT)
    words = sample.by_line(sample.is_letters)
    people, things = (
        np.mean(2 * sample.by_line(odds[:, tag] > 0) > words)
        for tag in (Entity.PERSON, Entity.THING)
    )
    if people >= 0.6:
        return ListOf.PEOPLE
    return ListOf.THINGS if things >= 0.5 and people < 0.15 else ListOf.ANYTHING


def every_entry(lines: TokenLines, is_entry: NDArray[np.bool_]) -> Iterator[Mention]:
    for row in np.flatnonzero(is_entry).tolist():
        text = lines.texts[row]
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        yield Mention(Entity.PERSON, row, start, end, _ENTRY_LOG_ODDS, _LONGEST_ENTRY, True)
