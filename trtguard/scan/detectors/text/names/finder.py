"""Finds names in a text: by the lists where they are sure, and by the model where they are not."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.names import candidates, lone
from trtguard.scan.detectors.text.names.candidates import SETTLED, Candidate
from trtguard.scan.detectors.text.names.runs import WORD, Token, occurrences
from trtguard.scan.detectors.text.names.words import Lexicon, open_lexicon

_CONTEXT_WORDS = 5  # On each side. The model's time grows with them.
_TRIAL = 24  # Entries of a list that the model sees before the list counts as one of things.
_ECHO_REACH = 400
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_PIECE = re.compile(r"[^\W_]+|[^\w\s]")
_SENTENCE_END = re.compile(r"\n|(?<=\w{3}[.!?])(?<!Mrs\.|rof\.) |[\u2e80-\u9fff]")
_ENTRY_END = re.compile(r"""\n|["'], ?""")
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class NameFinder:
    offline: bool
    trust_cache: bool

    def find(self, text: str, header: str, kind: TextKind) -> Iterator[Span]:
        """What the lists settle comes first, so that it counts even if the model is missing."""
        if not _TWO_LETTERS.search(text):
            return
        lexicon = open_lexicon(offline=self.offline, trust_cache=self.trust_cache)
        found = list(candidates.find(text, kind, lexicon))
        settled = [_span(candidate, 0.85) for candidate in found if candidate.needs == SETTLED]
        yield from settled
        doubts = [each for each in found if each.needs != SETTLED and not each.is_entry]
        asked = self._confirmed(text, doubts)
        yield from asked
        if kind is TextKind.PROSE:
            entries = [] if lone.holds_things(header) else [c for c in found if c.is_entry]
            listed = self._confirmed_entries(text, entries, len(settled + asked))
            yield from listed
            names = settled + asked + listed
            yield from lone.find(text, header, names, lexicon)
            yield from _echoes(text, names, lexicon)

    def _confirmed_entries(self, text: str, entries: list[Candidate], known: int) -> list[Span]:
        """The model takes one dish or species in four for a person, so the whole list decides."""
        if not entries:
            return []
        length = len({entry for entry in _ENTRY_END.split(text) if 1 < len(entry) < 48})
        if length >= 8 and len(entries) + known < 0.3 * length:
            return []
        distinct = {_phrase(text, entry): entry for entry in islice(entries, 10 * _TRIAL)}
        trial = [*distinct.values()][:_TRIAL]
        passed = len(self._confirmed(text, trial))
        is_of_people = passed and (len(trial) <= 3 or 2 * passed >= len(trial))
        return self._confirmed(text, entries) if is_of_people else []

    def _confirmed(self, text: str, doubts: list[Candidate]) -> list[Span]:
        if not doubts:
            return []
        from trtguard.scan.detectors.text.names.tagger import open_tagger

        asking: dict[tuple[str, ...], list[tuple[Candidate, int]]] = defaultdict(list)
        for candidate in doubts:
            words, first = _phrase(text, candidate)
            asking[words].append((candidate, first))
        answers = open_tagger(offline=self.offline).scores([*asking])
        return [
            _span(candidate, score)
            for asked, scores in zip(asking.values(), answers, strict=True)
            for candidate, first in asked
            if (score := _score(candidate.tokens, scores[first:])) >= candidate.needs
        ]


def _span(candidate: Candidate, confidence: float) -> Span:
    # The whole run, so that scrubbing leaves no part of a name behind.
    first, last = candidate.tokens[0], candidate.tokens[-1]
    return Span("PERSON", first.start, last.end, round(confidence, 2))


def _score(tokens: Sequence[Token], scores: Sequence[float]) -> float:
    return max(score for token, score in zip(tokens, scores, strict=False) if not token.is_filler)


def _phrase(text: str, candidate: Candidate) -> tuple[tuple[str, ...], int]:
    """The words to show the model, cased as it was trained, and where the candidate starts."""
    tokens = candidate.tokens
    name = tuple(map(_as_name, tokens))
    if not candidate.in_sentence:
        return name, 0
    start, end = tokens[0].start, tokens[-1].end
    left = _SENTENCE_END.split(text[max(start - 60, 0) : start])[-1]
    right = _SENTENCE_END.split(text[end : end + 60])[0]
    if tokens[0].text.isupper():
        left, right = left.lower(), right.lower()
    # Lines of a log that differ only in their numbers are one question.
    before = _PIECE.findall(_NUMBER.sub("1", left))[-_CONTEXT_WORDS:]
    after = _PIECE.findall(_NUMBER.sub("1", right))[:_CONTEXT_WORDS]
    # The model learned from whole sentences, and misses a name that nothing follows.
    return (*before, *name, *(after or ".")), len(before)


def _as_name(token: Token) -> str:
    mixed = not (token.text.islower() or token.text.isupper())
    return token.text if mixed or (token.is_filler and len(token.text) > 1) else token.text.title()


def _echoes(text: str, names: Sequence[Span], lexicon: Lexicon) -> Iterator[Span]:
    """Where one word of a full name stands again nearby, as in "Ann Okafor … Okafor said"."""
    places: dict[str, list[int]] = defaultdict(list)
    for name in sorted(names, key=lambda name: name.start):
        for match in WORD.finditer(text, name.start, name.end):
            if len(match[0]) > 2 and match[0].istitle() and not lexicon.look_up(match[0]).ordinary:
                places[match[0]].append(match.start())
    for match in occurrences(text, {*places}):
        known, start = places[match[0]], match.start()
        index = bisect_left(known, start)
        between = (sorted((start, place)) for place in known[max(index - 1, 0) : index + 1])
        if start not in known[index : index + 1] and any(
            high - low < _ECHO_REACH and "\x00" not in text[low:high] for low, high in between
        ):
            yield Span("PERSON", *match.span(), 0.7)
