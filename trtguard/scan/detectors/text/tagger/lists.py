"""Judges a column or a list as a whole, from its header and a sample of its entries."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.text import headers
from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, Networks, TokenLines

_LONGEST_ENTRY = 8  # In words.
_FEWEST_ENTRIES = 3
FEWEST_THINGS = 8  # A letterhead has a few companies and places beside its person.
_SHORTEST_SERIES = 5
_WORDS = re.compile(r"[^\W\d_]+(?:[ _'-]+[^\W\d_]+)*")
_PLAIN_WORD = re.compile(r"\b[a-z]{2,}:? ")
_SAMPLE_SIZE = 40
_CONTEXT = 8
_ENTRY_LOG_ODDS, _CLEAR, _SURE = 1.0, 2.5, 4.5
_THING_HEADERS = (
    "(?:product|brand|model|species|breed|colou?r|stock|issuer|fund"
    "|(?:cit|countr|compan|securit)(?:y|ie))(?:e?s)?(?: name)?"
    "|(?:商品|产品|品牌|型号|城市|公司|证券|股票|基金)(?:名称?|简称)?"
)
# A class is as a rule a thing, but in a set of faces it is a person.
_CLASS_HEADERS = "(?:class|label|categor(?:y|ie))(?:e?s)?(?: name)?|类别|标签"
_SEVERAL, _SEVERAL_SHARE = 3, 0.02  # Fewer names than this among things are taken for things.


class ListOf(Enum):
    PEOPLE = auto()  # Every entry is a finding.
    SOME_PEOPLE = auto()  # So many are people that one word can be a finding.
    THINGS = auto()  # Companies, places, products or species, some of which look like people.
    WORDS = auto()  # Remarks or plain class names, among which a full name stands out.
    TEXT = auto()  # It is no list.


class ListKind(NamedTuple):
    holds: ListOf
    is_entry: NDArray[np.bool_]  # Whether each line is short enough to be one.


def series(names: list[str]) -> list[list[str]]:
    """File names or keys in groups: each series that is built alike, and all the others.

    `john_smith.jpg` is not one more breed for lying among `n01_beagle.JPEG` and its like.
    """
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[_WORDS.sub("a", name)].append(name)
    others = [name for group in alike.values() if len(group) < _SHORTEST_SERIES for name in group]
    long = [group for group in alike.values() if len(group) >= _SHORTEST_SERIES]
    return [*long, others] if others else long


def judge(networks: Networks, header: str, lines: TokenLines) -> ListKind:
    is_entry = lines.by_line(lines.is_letters) <= _LONGEST_ENTRY
    rows = np.flatnonzero(is_entry)
    if headers.ends_in(header, _THING_HEADERS):
        return ListKind(ListOf.THINGS, is_entry)
    if len(rows) < max(_FEWEST_ENTRIES, 0.7 * len(is_entry)):
        return ListKind(ListOf.TEXT, is_entry)
    chosen = np.unique(np.linspace(0, len(rows) - 1, _SAMPLE_SIZE).round().astype(int))
    sample = TokenLines(networks, header, [lines.texts[row] for row in rows[chosen]])
    odds = sample.tagged(sample.is_letters, _CONTEXT)
    words = sample.by_line(sample.is_letters)

    def is_mostly(entity: Entity, least: float = 0) -> NDArray[np.bool_]:
        return 2 * sample.by_line(odds[:, entity] > least) > words

    may_be_person, is_person = is_mostly(Entity.PERSON), is_mostly(Entity.PERSON, _CLEAR)
    if headers.ends_in(header, _CLASS_HEADERS):
        may_be_person = is_person = is_person & (words > 1)
    if may_be_person.mean() >= 0.6:
        return ListKind(ListOf.PEOPLE, is_entry)
    if is_person.mean() >= 0.25:
        return ListKind(ListOf.SOME_PEOPLE, is_entry)
    has_things = len(rows) >= FEWEST_THINGS and is_mostly(Entity.THING).mean() >= 0.5
    return ListKind(ListOf.THINGS if has_things else ListOf.WORDS, is_entry)


def as_file_names(listing: ListKind, names: list[str]) -> ListKind:
    """The same for files or keys. A long series that is not of people is of things."""
    if listing.holds is ListOf.PEOPLE:  # A file that merely lies beside people's is no finding.
        return listing._replace(holds=ListOf.SOME_PEOPLE)
    is_series = len(names) >= FEWEST_THINGS and len({_WORDS.sub("a", n) for n in names}) == 1
    is_things = is_series and listing.holds is ListOf.WORDS
    return listing._replace(holds=ListOf.THINGS) if is_things else listing


def every_entry(lines: TokenLines, listing: ListKind) -> Iterator[Mention]:
    for row in np.flatnonzero(listing.is_entry).tolist():
        place = row, 0, len(lines.texts[row])
        yield Mention(Entity.PERSON, *place, _ENTRY_LOG_ODDS, is_one_word=False, fills_line=True)


def without_odd_entries(names: list[Mention], texts: list[str], listing: ListKind) -> list[Mention]:
    """The names in a list of things: those in running text, and sure entries if several are."""
    in_text, entries = list[Mention](), list[Mention]()
    for name in names:
        follows_words = _PLAIN_WORD.search(texts[name.line], 0, name.start)
        if not listing.is_entry[name.line] or (follows_words and name.log_odds >= _CLEAR):
            in_text.append(name)
        elif name.log_odds >= _SURE:
            entries.append(name)
    is_several = len(entries) >= max(_SEVERAL, _SEVERAL_SHARE * listing.is_entry.sum())
    return in_text + entries if is_several else in_text
