"""Decides which of the tagger's mentions in a text or a column are findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.items import TextKind
from trtguard.runtime.patterns import DAEMON_ACCOUNTS
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.tagger import lists
from trtguard.scan.detectors.text.tagger.lists import ListKind, ListOf
from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, TokenLines, open_networks
from trtguard.scan.detectors.text.tagger.thresholds import (
    GATE,
    LOG_FILTER,
    SCRUB,
    Thresholds,
    extra_odds,
    is_sure,
)
from trtguard.scan.detectors.text.tagger.tokenizer import simplified

TAGGED_RULES = {Entity.PERSON: "PERSON", Entity.ADDRESS: "STREET_ADDRESS"}


_PICKED_ADDRESS, _PICKED_AMONG_THINGS = -1, 1  # The screen's log odds.
_REPEAT = -1  # The log odds of a word that is part of a name which was found.
# Outside a list of things, doubt between a person and a company or a place leans to the person.
_THING_WEIGHT = 0.3
_ALONE = 1  # Taken off the log odds of a line that is read without its neighbours.
_SCREEN_WEIGHT = 0.2  # The screen's share in a name's log odds. It errs on other words.

_SHORT_TEXT = 60  # In words.
_WIDE_CONTEXT, _NARROW_CONTEXT = 24, 8  # In tokens on each side.
# The suffixes of files, some of which read as surnames: "coco.json" is nobody.
_SUFFIX = re.compile(
    r"(?i)\.(?:json[l5]?|ndjson|ya?ml|toml|xml|html?|[ct]sv|xlsx?|parquet|arrow|feather|onnx|npz|pkl"
    r"|pickle|bin|raw|pth?|pb|hdf5|safetensors|ipynb|py[ic]?|md|rst|jpeg|tiff?|bmp|webp|gif|svg|nii"
    r"|gz|zip|tar|avi|mov|mkv|webm|flac|log|dat|cfg|conf|ini|engine|plan|docx?|mat|proto)(?![a-z])"
)
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_TWO_WORDS = re.compile(r"[^\W\d_]{2}[\W\d_]+[^\W\d_]{2}|[^\W\d_][A-ZÀ-Þ][a-z]|[^\x00-\xff]{2}")
# A finding stays within one field of a record, so that scrubbing it leaves the record whole.
_FIELD = re.compile(r'\w(?:[^"<>;\t]*[^"<>;\s])?')
_HL7_FIELD = re.compile(r'\w(?:[^"<>;\t|^~&]*[^"<>;\s|^~&])?')
_REMEMBERED_LENGTH = 256

_Found = dict[str, list[Span]]  # By simplified line.


@dataclass(frozen=True)
class Tagger:
    """Finds names and addresses that no label points to. `thorough` is for scrubbing."""

    offline: bool
    thorough: bool = False

    def find(self, text: str, header: str, kind: TextKind) -> Iterator[Span]:
        if not _TWO_LETTERS.search(text):
            return
        text = PLACEHOLDER.sub(lambda stand_in: "_" * len(stand_in[0]), text)
        simple = simplified(_SUFFIX.sub(_as_text_file, text)).replace("\r", "\n")
        search = self._remembered if len(simple) <= _REMEMBERED_LENGTH else self._search
        if found := search(simple, header, kind):
            offset = 0
            for line in simple.split("\n"):
                for span in found.get(line, ()):
                    yield Span(span.rule, offset + span.start, offset + span.end, span.confidence)
                offset += len(line) + 1

    @lru_cache(maxsize=4096)  # noqa: B019 (a Tagger holds two flags)
    def _remembered(self, simple: str, header: str, kind: TextKind) -> _Found:
        return self._search(simple, header, kind)

    def _search(self, simple: str, header: str, kind: TextKind) -> _Found:
        texts = [*filter(_TWO_LETTERS.search, dict.fromkeys(simple.split("\n")))]
        found: _Found = defaultdict(list)
        for group in lists.series(texts) if kind is TextKind.NAME else filter(None, [texts]):
            for mention in self.mentions(group, header, kind):
                found[group[mention.line]] += _spans(mention, group[mention.line])
        return found

    def mentions(self, texts: list[str], header: str, kind: TextKind) -> list[Mention]:
        networks, least = open_networks(offline=self.offline), SCRUB if self.thorough else GATE
        lines = TokenLines(networks, header, texts)
        if kind is TextKind.LOG:
            return self._in_log(lines, header)
        length, doubt = int(lines.is_letters.sum()), _doubt(lines)
        name_odds, address_odds = lines.screened().T
        # File names are a long text too, though they come in pieces.
        bar = least.picked + doubt if kind is TextKind.PROSE else math.inf
        picked = name_odds > min(bar, least.picked_in_long_text)
        picked = (picked | (address_odds > _PICKED_ADDRESS)) & lines.is_letters
        if kind is TextKind.NAME:  # A key such as "level_a" is not worth loading the encoder for.
            picked &= lines.of_words(np.array([bool(_TWO_WORDS.search(text)) for text in texts]))
        if not picked.any():
            return []
        listing = lists.judge(networks, header, lines)
        listing = lists.as_file_names(listing, texts) if kind is TextKind.NAME else listing
        if listing.holds in (ListOf.PEOPLE, ListOf.THINGS):
            is_likely = (listing.holds is ListOf.THINGS) & (name_odds > _PICKED_AMONG_THINGS)
            picked &= ~lines.of_words(listing.is_entry) | is_likely
        context = _WIDE_CONTEXT if length < 5 * _SHORT_TEXT else _NARROW_CONTEXT
        odds = _tagged(lines, picked, context, listing)
        odds[:, Entity.PERSON] += _SCREEN_WEIGHT * (name_odds - odds[:, Entity.PERSON])
        names = _names(lines, odds, least, header, kind, listing)
        if listing.holds is ListOf.THINGS and kind is not TextKind.NAME:
            names = lists.without_odd_entries(names, texts, listing)
        if listing.holds is ListOf.PEOPLE:
            names += lists.every_entry(lines, listing)
        elif any(is_sure(each, least, doubt) for each in names):
            names += _repeated(names, lines.mentions(odds, Entity.PERSON, _REPEAT), texts)
        else:
            names = []
        return names + _addresses(lines, odds, least)

    def _in_log(self, lines: TokenLines, header: str) -> list[Mention]:
        """Each line is read by itself, so that no cut of a log shows a name that another hides.

        The scan lets the other lines dismiss a doubtful name. A thorough search does not.
        """
        least, texts = LOG_FILTER if self.thorough else GATE, lines.texts
        name_odds, address_odds = lines.screened().T
        picked = (name_odds > least.picked_in_long_text) | (address_odds > _PICKED_ADDRESS)
        if not (picked := picked & lines.is_letters).any():
            return []
        odds = lines.tagged(picked, _WIDE_CONTEXT, _THING_WEIGHT, alone=True)
        odds[:, Entity.PERSON] += _SCREEN_WEIGHT * (name_odds - odds[:, Entity.PERSON])
        listing = ListKind(ListOf.TEXT, np.zeros(len(texts), bool))
        names = [
            each
            for each in _names(lines, odds, least, header, TextKind.LOG, listing)
            if not _is_service_account(texts[each.line][each.start : each.end])
        ]
        if self.thorough or any(is_sure(each, least, _doubt(lines)) for each in names):
            names += _repeated(names, lines.mentions(odds, Entity.PERSON, _REPEAT), texts)
        else:
            names = []
        return names + _addresses(lines, odds, least)


def _is_service_account(word: str) -> bool:
    return word.islower() and bool(re.fullmatch(DAEMON_ACCOUNTS, word))


def _doubt(lines: TokenLines) -> float:
    """Each word is a chance to be wrong, so a text twice as long needs twice the odds."""
    return math.log(max(int(lines.is_letters.sum()) / _SHORT_TEXT, 1))


def _names(
    lines: TokenLines,
    odds: NDArray[np.float32],
    least: Thresholds,
    header: str,
    kind: TextKind,
    listing: ListKind,
) -> list[Mention]:
    return [
        each
        for each in lines.mentions(odds, Entity.PERSON, least.name)
        if each.log_odds
        >= least.name + extra_odds(each, lines.texts[each.line], header, kind, listing)
    ]


def _addresses(lines: TokenLines, odds: NDArray[np.float32], least: Thresholds) -> list[Mention]:
    found = lines.mentions(odds, Entity.ADDRESS, least.address)
    return [each for each in found if "0" in lines.texts[each.line][each.start : each.end]]


def _tagged(
    lines: TokenLines, picked: NDArray[np.bool_], context: int, listing: ListKind
) -> NDArray[np.float32]:
    """The encoder's log odds. A short line is read with its neighbours, and again without.

    Neighbours show that "Baker Hughes" is one of many companies, but they also hide the one person
    in a letterhead. So the more it is a list of like things, the less the second reading counts.
    """
    has_things = listing.holds in (ListOf.THINGS, ListOf.WORDS)
    odds = lines.tagged(picked, context, 1 if has_things else _THING_WEIGHT)
    is_short = listing.is_entry & (lines.by_line(lines.is_letters) > 1)
    if listing.holds is not ListOf.THINGS and len(lines.texts) > 1:
        is_short &= [not text.islower() for text in lines.texts]  # Alone, "foie gras" is a name.
        alone = lines.tagged(picked & lines.of_words(is_short), context, _THING_WEIGHT, alone=True)
        share = 0.5 if has_things and len(lines.texts) >= lists.FEWEST_THINGS else 1
        odds[:, Entity.PERSON] += share * np.maximum(alone - _ALONE - odds, 0)[:, Entity.PERSON]
    return odds


def _as_text_file(suffix: re.Match[str]) -> str:
    """A suffix that the tagger knows, in the same length."""
    return ".txt".ljust(len(suffix[0])) if len(suffix[0]) > 3 else " " * len(suffix[0])


def _spans(mention: Mention, line: str) -> Iterator[Span]:
    rule, chance = TAGGED_RULES[mention.entity], round(1 / (1 + math.exp(-mention.log_odds)), 2)
    for part in (_HL7_FIELD if "|" in line else _FIELD).finditer(line, mention.start, mention.end):
        if not is_placeholder(part[0]):
            yield Span(rule, *part.span(), chance)


def _repeated(
    names: list[Mention], others: Iterator[Mention], texts: Sequence[str]
) -> list[Mention]:
    """The doubtful mentions that are a word of a found name, as in "Ann Okafor … Okafor said"."""
    words = {word for each in names for word in texts[each.line][each.start : each.end].split()}
    doubtful = sorted(set(others).difference(names), key=lambda each: (each.line, each.start))
    return [each for each in doubtful if texts[each.line][each.start : each.end] in words]
