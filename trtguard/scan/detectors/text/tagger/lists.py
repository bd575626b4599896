"""Judges a column or a list as a whole, from its header and a sample of its entries."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, Networks, TokenLines

_LONGEST_ENTRY = 8  # In words.
_FEWEST_ENTRIES = 3
_SAMPLE_SIZE = 40
_CONTEXT = 8
_ENTRY_LOG_ODDS = 1.0
_SEVERAL, _SEVERAL_SHARE = 3, 0.02  # Fewer names than this among things are taken for things.


class ListOf(Enum):
    PEOPLE = auto()  # Every entry is a finding.
    SOME_PEOPLE = auto()  # So many are people that one word can be a finding.
    THINGS = auto()  # Companies, places, products or species, some of which look like people.
    WORDS = auto()  # Remarks or plain class names, among which a full name stands out.
    TEXT = auto()  # It is no list.


class Listing(NamedTuple):
    holds: ListOf
    is_entry: NDArray[np.bool_]  # Whether each line is short enough to be one.


def judge(networks: Networks, header: str, lines: TokenLines) -> Listing:
    is_entry = lines.by_line(lines.is_letters) <= _LONGEST_ENTRY
    rows = np.flatnonzero(is_entry)
    if len(rows) < max(_FEWEST_ENTRIES, 0.7 * len(is_entry)):
        return Listing(ListOf.TEXT, is_entry)
    chosen = np.unique(np.linspace(0, len(rows) - 1, _SAMPLE_SIZE).round().astype(int))
    sample = TokenLines(networks, header, [lines.texts[row] for row in rows[chosen]])
    odds = sample.tagged(sample.is_letters, _CONTEXT)
    words = sample.by_line(sample.is_letters)
    people, things = (
        np.mean(2 * sample.by_line(odds[:, entity] > 0) > words)
        for entity in (Entity.PERSON, Entity.THING)
    )
    if people >= 0.25:
        return Listing(ListOf.PEOPLE if people >= 0.6 else ListOf.SOME_PEOPLE, is_entry)
    return Listing(ListOf.THINGS if things >= 0.5 else ListOf.WORDS, is_entry)


def every_entry(lines: TokenLines, listing: Listing) -> Iterator[Mention]:
    for row in np.flatnonzero(listing.is_entry).tolist():
        place = row, 0, len(lines.texts[row])
        yield Mention(Entity.PERSON, *place, _ENTRY_LOG_ODDS, is_one_word=False, fills_line=True)


def without_odd_entries(names: list[Mention], listing: Listing, sure: float) -> list[Mention]:
    """The names in a list of things: those in longer lines, and sure entries if several are."""
    entries = [name for name in names if listing.is_entry[name.line] and name.log_odds >= sure]
    is_several = len(entries) >= max(_SEVERAL, _SEVERAL_SHARE * listing.is_entry.sum())
    return [name for name in names if not listing.is_entry[name.line]] + entries * bool(is_several)
