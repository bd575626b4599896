"""Runs the name model: how likely each word of a phrase is part of a person's name."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, chain

import numpy as np

from trtguard.scan.detectors.text import models

_BATCH_TOKENS = 384
_MOST_PIECES = 6  # Of one word. The model labels only the first.
_PERSON = [index for index, label in enumerate(models.LABELS) if label.endswith("PER")]


class Tagger:
    def __init__(self, *, offline: bool) -> None:
        graph = models.graph(offline=offline)
        from tokenizers import Tokenizer
        from tokenizers.models import WordPiece

        from trtguard.core.inference import open_session

        ids = {token: index for index, token in enumerate(models.vocabulary(offline=offline))}
        self._first, self._last = ids["[CLS]"], ids["[SEP]"]
        self._tokenizer = Tokenizer(WordPiece(ids)).compile()
        self._session = open_session(graph, threads=1)  # Each core has a worker of its own.

    def scores(self, phrases: Sequence[Sequence[str]]) -> list[list[float]]:
        pieces = {
            word: self._tokenizer.encode(word).ids[:_MOST_PIECES] for word in set(chain(*phrases))
        }
        rows = [
            [self._first, *chain.from_iterable(pieces[word] for word in phrase), self._last]
            for phrase in phrases
        ]
        scores: list[list[float]] = [[] for _ in phrases]
        for batch in _batches(rows):
            ids = np.zeros((len(batch), len(rows[batch[-1]])), np.int64)
            for row, index in zip(ids, batch, strict=True):
                row[: len(rows[index])] = rows[index]
            feeds = {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64)}
            odds = np.exp(self._session.run(None, feeds)[0])
            person = odds[..., _PERSON].sum(-1) / odds.sum(-1)
            for row, index in zip(person, batch, strict=True):
                lengths = (len(pieces[word]) for word in phrases[index][:-1])
                scores[index] = row[list(accumulate(lengths, initial=1))].tolist()
        return scores


@cache
def open_tagger(*, offline: bool) -> Tagger:
    return Tagger(offline=offline)


def _batches(rows: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Rows of about one length, shortest first, because padding costs as much as words do."""
    batch: list[int] = []
    for index in sorted(range(len(rows)), key=lambda index: len(rows[index])):
        length = len(rows[index])
        if batch and (
            (len(batch) + 1) * length > _BATCH_TOKENS or length > len(rows[batch[0]]) + 2
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
