"""FP32's results on a set of samples, and how far another graph is from them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import onnx_ir as ir

from trtguard.calib.data.samples import Batch, Samples
from trtguard.core.config.accuracy import Budget
from trtguard.core.errors import file_errors
from trtguard.core.evidence import Metric
from trtguard.core.progress import progress
from trtguard.engine.accuracy.metrics import Comparison
from trtguard.engine.accuracy.user_metric import UserMetrics
from trtguard.engine.graph.editing import Array
from trtguard.engine.graph.outputs import OutputInfo
from trtguard.engine.graph.sessions import Run
from trtguard.engine.graph.weight_store import WeightStore

# Small samples are batched up to this many values. Past it, a larger batch is no faster.
_BATCH_VALUES = 1 << 17
_MOST_IN_BATCH = 64


@dataclass(frozen=True)
class SampleSource:
    """Samples that give the same batches each time."""

    batches: Callable[[], Iterable[Batch]]
    count: int
    mask: str | None  # The input that tells tokens from padding.
    fixed_batch: int | None

    @classmethod
    def of(cls, samples: Samples, size: int | None = None) -> "SampleSource":
        # Texts go in pairs: padding wastes time, but without any, a broken mask would not show.
        size = size or (2 if samples.mask else batch_size(samples.largest))
        return cls(lambda: samples.batches(size), samples.count, samples.mask, samples.fixed_batch)


def batch_size(values_per_sample: int) -> int:
    return min(max(_BATCH_VALUES // max(values_per_sample, 1), 1), _MOST_IN_BATCH)


@dataclass(frozen=True)
class Score:
    comparisons: tuple[Comparison, ...]

    def metrics(self, budget: Budget) -> tuple[Metric, ...]:
        return tuple(metric for part in self.comparisons for metric in part.metrics(budget))

    def meets(self, budget: Budget) -> bool:
        return not self.failures(budget)

    def failures(self, budget: Budget) -> list[Metric]:
        return [metric for metric in self.metrics(budget) if not metric.passed]

    @property
    def noise(self) -> float:
        return sum(part.noise() for part in self.comparisons)


@dataclass(frozen=True)
class Reference:
    outputs: Sequence[OutputInfo]
    source: SampleSource
    results: IO[bytes]  # On disk, so that memory does not grow with the samples.

    def score(self, run: Run, label: str | None) -> Score:
        comparisons = {output.name: Comparison(output) for output in self.outputs}
        self.results.seek(0)
        with _progress(label, self.source.count) as advance:
            for batch in self.source.batches():
                results = run(batch.feeds)
                for name, comparison in comparisons.items():
                    expected = np.load(self.results)
                    actual = _real_rows(results[name], batch, self.source.fixed_batch)
                    for pair in self._without_padding(expected, actual, batch):
                        comparison.add(*pair)
                advance(batch.count)
        return Score(tuple(comparisons.values()))

    def _without_padding(
        self, expected: Array, actual: Array, batch: Batch
    ) -> list[tuple[Array, Array]]:
        """Leave out the outputs for padding tokens, which nobody reads or calibrated for."""
        if self.source.mask and expected.shape == actual.shape and expected.ndim == 3:
            tokens = batch.feeds[self.source.mask][: batch.count] > 0
            if tokens.shape == expected.shape[:2]:
                rows = zip(expected, actual, tokens, strict=True)
                return [(a[kept][None], b[kept][None]) for a, b, kept in rows]
        return [(expected, actual)]


@contextmanager
def record_reference(
    fp32: AbstractContextManager[Run],
    outputs: Sequence[OutputInfo],
    source: SampleSource,
    workspace: Path,
    label: str | None,
    *,
    model: ir.Model | None = None,
    weight_store: WeightStore | None = None,
    user_metrics: UserMetrics | None = None,
) -> Iterator[Reference]:
    """Run FP32 over the samples once, for any number of comparisons."""
    with tempfile.TemporaryFile(dir=workspace) as results:
        with fp32 as run, _progress(label, source.count) as advance:
            for batch in source.batches():
                expected = run(batch.feeds)
                with file_errors("FP32's results", "keep"):
                    for output in outputs:
                        rows = _real_rows(expected[output.name], batch, source.fixed_batch)
                        np.save(results, rows)
                    results.flush()
                advance(batch.count)
        yield Reference(outputs, source, results)


def _progress(label: str | None, count: int) -> AbstractContextManager[Callable[[int], None]]:
    """A progress bar, or none without a label: the caller then shows its own."""
    return progress(label, count) if label else nullcontext(lambda _: None)


def _real_rows(result: Array, batch: Batch, rows: int | None) -> Array:
    """Leave out the rows that only filled a fixed batch."""
    return result[: batch.count] if result.ndim and len(result) == rows else result
