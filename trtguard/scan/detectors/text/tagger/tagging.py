"""Tags the lines under one header: the screen sees every word, and the encoder those it picks."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from trtguard.scan.detectors.text.tagger import models, tokenizer
from trtguard.scan.detectors.text.tagger.screen import WordScreen
from trtguard.scan.detectors.text.tagger.tokenizer import LetterCase, PieceTokenizer

if TYPE_CHECKING:
    from trtguard.scan.detectors.text.tagger.encoder import Encoder

_LONGEST_WINDOW = 56  # In tokens, as are the next two.
_SELF_CONTAINED = 14  # A line this long is read without its neighbours.
_MARGIN = 3  # The encoder's verdict counts this far beyond the words that the screen picked.
UNSEEN = -20.0


class Entity(IntEnum):
    """The encoder's classes."""

    NONE = 0
    PERSON = 1
    ADDRESS = 2
    THING = 3  # A company, place, product, species or anything else that has a name.


class Networks:
    """Loads the screen at once, and the encoder when it is first needed."""

    def __init__(self, *, offline: bool) -> None:
        self._offline = offline
        pieces = models.prepared("pieces", offline=offline).decode().split("\n")
        self.tokenizer = PieceTokenizer(
            pieces, array("f", models.prepared("scores", offline=offline))
        )
        self.screen = WordScreen(offline=offline)

    @cached_property
    def encoder(self) -> Encoder:
        from trtguard.scan.detectors.text.tagger.encoder import Encoder

        return Encoder(offline=self._offline)


@cache
def open_networks(*, offline: bool) -> Networks:
    return Networks(offline=offline)


@dataclass(frozen=True, slots=True)
class Mention:
    """A run of words in one line that the encoder takes for a name or an address."""

    entity: Entity
    line: int
    start: int  # In characters.
    end: int
    log_odds: float
    is_one_word: bool  # A Chinese name of two characters or more is not.
    fills_line: bool
    is_in_noise: bool = (
        False  # Whether the text around it is like random bytes or a wrong encoding.
    )


class TokenLines:
    """Simplified lines that are not blank, as tokens. An array has a row for each word."""

    def __init__(self, networks: Networks, header: str, texts: Sequence[str]) -> None:
        self._networks, self.texts = networks, texts
        self._header = networks.tokenizer.header(header)
        self._lines = [networks.tokenizer.line(text) for text in texts]
        self._tokens = np.concatenate(self._lines)
        self._word_edges = np.append(tokenizer.word_starts(self._tokens), len(self._tokens))
        self._line_edges = np.append(tokenizer.line_starts(self._tokens), len(self._tokens))
        self._first_words = np.searchsorted(self._word_edges, self._line_edges)
        self.cases = tokenizer.cases(self._tokens[self._word_edges[:-1]])
        self.is_letters = self.cases > LetterCase.NUMBER

    def by_line(self, values: NDArray[np.generic]) -> NDArray[np.float64]:
        """The sum of a value over each line's words of letters."""
        return np.add.reduceat(values * self.is_letters, self._first_words[:-1], dtype=np.float64)

    def of_words(self, values: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Each line's value, for each of its words."""
        return np.repeat(values, np.diff(self._first_words))

    def screened(self) -> NDArray[np.float32]:
        """The screen's log odds of a name and of an address."""
        odds = self._networks.screen.log_odds(self._header, self._lines)
        return np.maximum.reduceat(odds, self._word_edges[:-1])

    def tagged(
        self,
        picked: NDArray[np.bool_],
        context: int,
        thing_weight: float = 1,
        *,
        alone: bool = False,
    ) -> NDArray[np.float32]:
        """The encoder's log odds of each entity, for the picked words and those beside them.

        The chance of a named thing is multiplied by `thing_weight`. With `alone`, not even a short
        line is read with its neighbours.
        """
        windows = list(self._windows(np.flatnonzero(picked).tolist(), context, alone))
        edges, odds = self._word_edges, np.full((len(picked), len(Entity)), UNSEEN, np.float32)
        stretches = [self._tokens[edges[seen.start] : edges[seen.stop]] for seen, _ in windows]
        results = self._networks.encoder.logits(self._header, stretches) if windows else []
        for (seen, judged), logits in zip(windows, results, strict=True):
            starts = edges[seen.start : seen.stop + 1] - edges[seen.start]
            of_words = np.add.reduceat(logits, starts[:-1]) / np.diff(starts)[:, None]
            kept = of_words[judged.start - seen.start : judged.stop - seen.start]
            kept[:, Entity.THING] += np.log(thing_weight)
            odds[judged] = np.maximum(odds[judged], _log_odds(kept))
        return odds

    def _windows(
        self, picked: list[int], context: int, alone: bool
    ) -> Iterator[tuple[slice, slice]]:
        """The words that the encoder sees at once, and those of them that it judges."""
        edges, lines = self._word_edges, self._line_edges
        words = np.array(picked, np.intp)
        line = np.searchsorted(self._first_words, words, side="right") - 1
        # Short lines see their neighbours, as far as the next long line.
        is_long = (np.diff(lines) >= _SELF_CONTAINED) | alone
        cuts = lines[np.r_[True, is_long[1:] | is_long[:-1], True]]
        block = np.searchsorted(cuts, lines[line], side="right")

        def around(reach: int) -> list[list[int]]:
            first = np.maximum(edges[words] - reach, cuts[block - 1])
            last = np.minimum(edges[words + 1] + reach, cuts[block])
            return [np.searchsorted(edges, side).tolist() for side in (first, last)]

        (starts, stops), (first_judged, last_judged) = around(context), around(_MARGIN)
        first = 0
        for last in range(len(picked)):
            following = last + 1
            if (
                following == len(picked)
                or starts[following] >= stops[last]
                or edges[stops[following]] - edges[starts[first]] > _LONGEST_WINDOW
            ):
                yield (
                    slice(starts[first], stops[last]),
                    slice(first_judged[first], last_judged[last]),
                )
                first = following

    def mentions(
        self, odds: NDArray[np.float32], entity: Entity, least: float
    ) -> Iterator[Mention]:
        """The runs of words that lean to this entity, if one of their words reaches `least`."""
        inside = odds[:, entity] > min(least, -1)
        strong = np.flatnonzero((odds[:, entity] >= least) & self.is_letters)
        for line in np.unique(np.searchsorted(self._first_words, strong, side="right") - 1):
            offset, end = self._first_words[line : line + 2]
            spans = self._networks.tokenizer.word_spans(self.texts[line])
            letters = self.is_letters[offset:end]
            worded = letters | (entity is Entity.ADDRESS) & (
                self.cases[offset:end] == LetterCase.NUMBER
            )
            changes = np.flatnonzero(np.diff(inside[offset:end], prepend=False, append=False))
            for start, stop in changes.reshape(-1, 2):
                words = start + np.flatnonzero(worded[start:stop])
                named = words[letters[words]]
                if len(named) and (score := odds[offset + named, entity].max()) >= least:
                    first, last = spans[words[0]][0], spans[words[-1]][1]
                    around = self.texts[line][max(first - 40, 0) : last + 40]
                    is_chinese = last - first > 1 and self.texts[line][first] >= "\u2e80"
                    yield Mention(
                        *(entity, int(line), first, last, float(score)),
                        is_one_word=len(named) == 1 and not is_chinese,
                        fills_line=len(named) == letters.sum(),
                        is_in_noise=self._networks.tokenizer.is_noise(around),
                    )


def _log_odds(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds: NDArray[np.float32] = np.log(
        chances / (chances @ (1 - np.eye(len(Entity))) + 1e-9) + 1e-9
    )
    return odds
