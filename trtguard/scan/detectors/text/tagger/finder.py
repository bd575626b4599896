"""Decides which of the tagger's mentions in a text or a column are findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.headers import is_placeholder
from trtguard.scan.detectors.text.tagger import lists
from trtguard.scan.detectors.text.tagger.lists import ListOf
from trtguard.scan.detectors.text.tagger.tagging import Entity, Mention, TokenLines, open_networks
from trtguard.scan.detectors.text.tagger.tokenizer import simplified

TAGGED_RULES = {Entity.PERSON: "PERSON", Entity.ADDRESS: "STREET_ADDRESS"}

# These are log odds: 0 is an even chance, 2.2 is 90% and 4.6 is 99%.
PICKED, PICKED_FOR_SCRUBBING = -4.0, -6.0  # By the screen.
PICKED_ADDRESS = -1.0
NAME, NAME_FOR_SCRUBBING = 1.5, -1.5
ADDRESS, ADDRESS_FOR_SCRUBBING = 4.0, 1.0
SURE_NAME = 5.5

SHORT_TEXT = 60  # In words.
WIDE_CONTEXT, NARROW_CONTEXT = 24, 8  # In tokens on each side.
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_CHINESE = re.compile("[\u4e00-\u9fff]{2}")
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
        simple = simplified(text)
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
        networks = open_networks(offline=self.offline)
        lines = TokenLines(networks, header, texts)
        least = (PICKED_FOR_SCRUBBING if self.thorough else PICKED, PICKED_ADDRESS)
        picked = (lines.screened() > least).any(axis=1) & lines.is_letters
        if not picked.any():
            return []
        is_entry = lists.entries(lines)
        list_of = lists.judge(networks, header, lines, is_entry)
        if list_of is not ListOf.ANYTHING:
            picked &= ~lines.of_words(is_entry)
        length = int(lines.is_letters.sum())
        odds = lines.tagged(picked, WIDE_CONTEXT if length < 5 * SHORT_TEXT else NARROW_CONTEXT)
        name, address = (
            (NAME_FOR_SCRUBBING, ADDRESS_FOR_SCRUBBING) if self.thorough else (NAME, ADDRESS)
        )
        names = [
            each
            for each in lines.mentions(odds, Entity.PERSON, name)
            if _has_context(each, texts[each.line], header, kind)
        ]
        if list_of is ListOf.PEOPLE:
            names += lists.every_entry(lines, is_entry)
        elif not self.thorough and all(each.log_odds < _first_name(length) for each in names):
            names = []
        addresses = lines.mentions(odds, Entity.ADDRESS, address)
        return names + [
            each for each in addresses if "0" in texts[each.line][each.start : each.end]
        ]


def _first_name(length: int) -> float:
    """The log odds that the best name of a text needs before any of its names counts.

    Each word is a chance to be wrong, so a text twice as long needs twice the odds.
    """
    return min(NAME + math.log(max(length / SHORT_TEXT, 1)), SURE_NAME)


def _has_context(name: Mention, line: str, header: str, kind: TextKind) -> bool:
    """Whether there is more to go by than one word, such as "Alice", which may name anything."""
    if name.words > 1 or _CHINESE.match(line, name.start):
        return True
    return kind is not TextKind.NAME and bool(header or not name.fills_line)
