"""The few samples on which candidate graphs are compared."""

import bisect
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from trtguard.calib.data.samples import Batch, Samples
from trtguard.engine.accuracy.reference import SampleSource, batch_size

_MOST, _FEWEST = 256, 8
_MOST_BYTES = 32 << 20


@dataclass(frozen=True)
class TuningSet:
    chosen: Sequence[Batch]  # The smallest batches that the model takes.
    samples: Samples  # Where they are from.

    @property
    def count(self) -> int:
        return sum(batch.count for batch in self.chosen)

    @property
    def typical(self) -> Batch:
        return sorted(self.chosen, key=lambda batch: batch.size)[len(self.chosen) // 2]

    @property
    def source(self) -> SampleSource:
        return SampleSource(self.batches, self.count, self.samples.mask, self.samples.fixed_batch)

    def first(self, batches: float, *, fewest: int) -> "TuningSet":
        return TuningSet(self.chosen[: max(int(batches), fewest)], self.samples)

    def batches(self) -> Iterator[Batch]:
        for _, alike in groupby(sorted(self.chosen, key=lambda b: b.shapes), lambda b: b.shapes):
            rows = list(alike)
            most = 1 if self.samples.fixed_batch else self.samples.most_in_batch
            step = min(batch_size(rows[0].size), most)
            for start in range(0, len(rows), step):
                joined = self._join(rows[start : start + step])
                try:
                    yield joined
                finally:
                    joined.erase()

    def _join(self, rows: Sequence[Batch]) -> Batch:
        axes = self.samples.batch_axes
        feeds = {
            name: np.concatenate([row.feeds[name] for row in rows], axes[name])
            if name in axes
            else feed.copy()
            for name, feed in rows[0].feeds.items()
        }
        return Batch(feeds, sum(row.count for row in rows))


@contextmanager
def tuning_set(samples: Samples, *, fewest: int = _FEWEST) -> Iterator[TuningSet]:
    """Choose the samples with the lowest digests: a random choice that ignores their order."""
    kept: list[tuple[bytes, Batch]] = []
    chosen_bytes = 0
    try:
        for batch in samples.batches(1):
            digest = hashlib.sha256()
            for name in sorted(batch.feeds):
                digest.update(np.ascontiguousarray(batch.feeds[name]).data)
            copy = Batch({name: feed.copy() for name, feed in batch.feeds.items()}, batch.count)
            bisect.insort(kept, (digest.digest(), copy), key=lambda entry: entry[0])
            chosen_bytes += _bytes(copy)
            while len(kept) > _MOST or (chosen_bytes > _MOST_BYTES and len(kept) > fewest):
                dropped = kept.pop()[1]
                chosen_bytes -= _bytes(dropped)
                dropped.erase()
        yield TuningSet([batch for _, batch in kept], samples)
    finally:
        for _, batch in kept:
            batch.erase()


def _bytes(batch: Batch) -> int:
    return sum(feed.nbytes for feed in batch.feeds.values())
