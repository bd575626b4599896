"""Finds names in a text: by the word lists where those suffice, and otherwise by the model."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text.names import candidates, lone
from trtguard.scan.detectors.text.names.candidates import CERTAIN, Candidate
from trtguard.scan.detectors.text.names.runs import WORD, Token, occurrences
from trtguard.scan.detectors.text.names.words import Lexicon, open_lexicon

_CONTEXT_WORDS = 5  # On each side. The model's time grows with them.
_SAMPLE_SIZE = 24  # Entries that the model sees to tell whether a list is one of people.
_REPEAT_REACH = 400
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
        """Yield the names. Listed ones come first, so that they count if the model is missing."""
        if not _TWO_LETTERS.search(text):
            return
        lexicon = open_lexicon(offline=self.offline, trust_cache=self.trust_cache)
        found = list(candidates.find(text, kind, lexicon))
        certain = [_span(candidate, 0.85) for candidate in found if candidate.min_score == CERTAIN]
        yield from certain
        uncertain = [each for each in found if each.min_score != CERTAIN and not each.is_entry]
        confirmed = self._confirmed(text, uncertain)
        yield from confirmed
        if kind is TextKind.PROSE:
            entries = [] if lone.holds_things(header) else [c for c in found if c.is_entry]
            listed = self._confirmed_entries(text, entries, len(certain + confirmed))
            yield from listed
            names = certain + confirmed + listed
            yield from lone.find(text, header, names, lexicon)
            yield from _repeated_words(text, names, lexicon)

    def _confirmed_entries(self, text: str, entries: list[Candidate], known: int) -> list[Span]:
        """The entries of a list that are names, if a sample shows that it is a list of people.

        By itself, the model takes one dish or species in four for a person.
        """
        if not entries:
            return []
        length = len({entry for entry in _ENTRY_END.split(text) if 1 < len(entry) < 48})
        if length >= 8 and len(entries) + known < 0.3 * length:
            return []
        distinct = {
            _model_input(text, entry): entry for entry in islice(entries, 10 * _SAMPLE_SIZE)
        }
        sample = [*distinct.values()][:_SAMPLE_SIZE]
        passed = len(self._confirmed(text, sample))
        is_of_people = passed and (len(sample) <= 3 or 2 * passed >= len(sample))
        return self._confirmed(text, entries) if is_of_people else []

    def _confirmed(self, text: str, uncertain: list[Candidate]) -> list[Span]:
        if not uncertain:
            return []
        from trtguard.scan.detectors.text.names.tagger import open_tagger

        by_input: dict[tuple[str, ...], list[tuple[Candidate, int]]] = defaultdict(list)
        for candidate in uncertain:
            words, first = _model_input(text, candidate)
            by_input[words].append((candidate, first))
        all_scores = open_tagger(offline=self.offline).scores([*by_input])
        return [
            _span(candidate, score)
            for sharing, scores in zip(by_input.values(), all_scores, strict=True)
            for candidate, first in sharing
            if (score := _score(candidate.tokens, scores[first:])) >= candidate.min_score
        ]


def _span(candidate: Candidate, confidence: float) -> Span:
    # The whole run, so that scrubbing leaves no part of a name behind.
    first, last = candidate.tokens[0], candidate.tokens[-1]
    return Span("PERSON", first.start, last.end, round(confidence, 2))


def _score(tokens: Sequence[Token], scores: Sequence[float]) -> float:
    return max(score for token, score in zip(tokens, scores, strict=False) if not token.is_filler)


def _model_input(text: str, candidate: Candidate) -> tuple[tuple[str, ...], int]:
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
    # Lines of a log that differ only in their numbers are scored once.
    before = _PIECE.findall(_NUMBER.sub("1", left))[-_CONTEXT_WORDS:]
    after = _PIECE.findall(_NUMBER.sub("1", right))[:_CONTEXT_WORDS]
    # The model learned from whole sentences, and misses a name that nothing follows.
    return (*before, *name, *(after or ".")), len(before)


def _as_name(token: Token) -> str:
    mixed = not (token.text.islower() or token.text.isupper())
    return token.text if mixed or (token.is_filler and len(token.text) > 1) else token.text.title()


def _repeated_words(text: str, names: Sequence[Span], lexicon: Lexicon) -> Iterator[Span]:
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
            high - low < _REPEAT_REACH and "\x00" not in text[low:high] for low, high in between
        ):
            yield Span("PERSON", *match.span(), 0.7)
