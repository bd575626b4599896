"""Decides which of the tagger's mentions in a text or a column are findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.tagger import lists
from trtguard.scan.detectors.text.tagger.lists import Listing, ListOf
from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, TokenLines, open_networks
from trtguard.scan.detectors.text.tagger.tokenizer import simplified

TAGGED_RULES = {Entity.PERSON: "PERSON", Entity.ADDRESS: "STREET_ADDRESS"}


class Thresholds(NamedTuple):
    """Log odds: 0 is an even chance, 2.2 is 90% and 4.6 is 99%."""

    picked: float  # The screen's, for a word to reach the encoder.
    name: float
    sure_name: float  # The most that the first name of a long text needs.
    address: float


GATE = Thresholds(picked=-3, name=1, sure_name=5, address=4)
SCRUB = Thresholds(picked=-5, name=-1, sure_name=2, address=2)
_PICKED_ADDRESS, _PICKED_AMONG_THINGS = -1, 1

_SHORT_TEXT = 60  # In words.
_WIDE_CONTEXT, _NARROW_CONTEXT = 24, 8  # In tokens on each side.
_LETTER_AND_WORD = re.compile(r"[a-zA-Z][\W_]+[a-z]+|[a-z]+[\W_]+[a-z]")
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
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
        simple = simplified(text).replace("\r", "\n")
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
        for mention in self.mentions(texts, header, kind) if texts else ():
            text, chance = texts[mention.line], round(1 / (1 + math.exp(-mention.log_odds)), 2)
            field = _HL7_FIELD if "|" in text else _FIELD
            found[text] += (
                Span(TAGGED_RULES[mention.tag], *part.span(), chance)
                for part in field.finditer(text, mention.start, mention.end)
                if not is_placeholder(part[0])
            )
        return found

    def mentions(self, texts: list[str], header: str, kind: TextKind) -> list[Mention]:
        networks, least = open_networks(offline=self.offline), SCRUB if self.thorough else GATE
        lines = TokenLines(networks, header, texts)
        name_odds, address_odds = lines.screened().T
        picked = ((name_odds > least.picked) | (address_odds > _PICKED_ADDRESS)) & lines.is_letters
        if not picked.any():
            return []
        listing = lists.judge(networks, header, lines)
        if listing.holds in (ListOf.PEOPLE, ListOf.THINGS):
            is_likely = (listing.holds is ListOf.THINGS) & (name_odds > _PICKED_AMONG_THINGS)
            picked &= ~lines.of_words(listing.is_entry) | is_likely
        length = int(lines.is_letters.sum())
        odds = lines.tagged(picked, _WIDE_CONTEXT if length < 5 * _SHORT_TEXT else _NARROW_CONTEXT)
        names = [
            each
            for each in lines.mentions(odds, Entity.PERSON, least.name)
            if _has_context(each, texts[each.line], header, kind, listing)
        ]
        # Each word is a chance to be wrong, so a text twice as long needs twice the odds.
        first = min(least.name + math.log(max(length / _SHORT_TEXT, 1)), least.sure_name)
        if listing.holds is ListOf.PEOPLE:
            names += lists.every_entry(lines, listing)
        elif listing.holds is ListOf.THINGS:
            names = lists.without_odd_entries(names, listing, GATE.sure_name)
        if listing.holds is not ListOf.PEOPLE and all(each.log_odds < first for each in names):
            names = []
        addresses = lines.mentions(odds, Entity.ADDRESS, least.address)
        return names + [
            each for each in addresses if "0" in texts[each.line][each.start : each.end]
        ]


def _has_context(name: Mention, line: str, header: str, kind: TextKind, listing: Listing) -> bool:
    """Whether there is more to go by than one word, such as "Alice", which may name anything."""
    if kind is TextKind.NAME:  # In "a.jsonl", the letter is no initial.
        return not (name.is_one_word or _LETTER_AND_WORD.fullmatch(line, name.start, name.end))
    if not (name.is_one_word and name.fills_line):
        return True
    return bool(header) if listing.holds is ListOf.TEXT else listing.holds is ListOf.SOME_PEOPLE
