"""FP32's results on a set of samples, and how far another graph is from them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

import numpy as np

from trtguard.core.config.accuracy import Budget
from trtguard.core.errors import file_error
from trtguard.core.evidence import Metric
from trtguard.core.progress import progress
from trtguard.engine.metrics import Comparison
from trtguard.engine.outputs import Output
from trtguard.engine.passes.editing import Array
from trtguard.engine.sessions import Run, Tensors


class Batch(Protocol):
    @property
    def feeds(self) -> Tensors: ...
    @property
    def count(self) -> int: ...


@dataclass(frozen=True)
class Score:
    comparisons: tuple[Comparison, ...]

    def metrics(self, budget: Budget) -> tuple[Metric, ...]:
        return tuple(metric for part in self.comparisons for metric in part.metrics(budget))

    def meets(self, budget: Budget) -> bool:
        return all(metric.passed for metric in self.metrics(budget))

    @property
    def noise(self) -> float:
        return sum(part.noise() for part in self.comparisons)


@dataclass(frozen=True)
class Reference:
    outputs: Sequence[Output]
    batches: Callable[[], Iterable[Batch]]
    count: int
    results: IO[bytes]  # On disk, so that memory does not grow with the samples.

    def score(self, run: Run, label: str) -> Score:
        comparisons = {output.name: Comparison(output) for output in self.outputs}
        self.results.seek(0)
        with progress(label, self.count) as advance:
            for batch in self.batches():
                actual = run(batch.feeds)
                for name, comparison in comparisons.items():
                    comparison.add(np.load(self.results), _real_rows(actual[name], batch))
                advance(batch.count)
        return Score(tuple(comparisons.values()))


@contextmanager
def recorded(
    fp32: AbstractContextManager[Run],
    outputs: Sequence[Output],
    batches: Callable[[], Iterable[Batch]],
    count: int,
    workspace: Path,
) -> Iterator[Reference]:
    """Run FP32 over the samples once, for any number of comparisons."""
    with tempfile.TemporaryFile(dir=workspace) as results:
        with fp32 as run, progress("Running FP32", count) as advance:
            for batch in batches():
                expected = run(batch.feeds)
                try:
                    for output in outputs:
                        np.save(results, _real_rows(expected[output.name], batch))
                except OSError as error:
                    raise file_error("FP32's results", error, "keep") from None
                advance(batch.count)
        yield Reference(outputs, batches, count, results)


def _real_rows(result: Array, batch: Batch) -> Array:
    """Leave out the rows that only filled a fixed batch."""
    rows = {len(feed) for feed in batch.feeds.values() if feed.ndim}
    return result[: batch.count] if result.ndim and rows == {len(result)} else result
