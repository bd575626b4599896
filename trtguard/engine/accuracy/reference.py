"""FP32's results on a set of samples, to which any number of graphs are then compared."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import onnx_ir as ir

from trtguard.calib.data.samples import Batch, Samples
from trtguard.core.errors import file_errors
from trtguard.core.progress import progress
from trtguard.core.signature import Shape
from trtguard.engine.accuracy.heads import find_heads
from trtguard.engine.accuracy.layout import OutputLayout
from trtguard.engine.accuracy.score import BatchResults, Score
from trtguard.engine.accuracy.survey import Axes, Survey
from trtguard.engine.accuracy.user_metric import UserMetrics
from trtguard.engine.graph.editing import Array, name_of
from trtguard.engine.graph.outputs import OutputInfo
from trtguard.engine.graph.selections import at_picks
from trtguard.engine.graph.sessions import Run, Tensors
from trtguard.engine.graph.weight_store import WeightStore

__all__ = ["Reference", "SampleSource", "Score", "batch_size", "record_reference"]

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


class _Recording:
    """Each batch's results. They are on disk, so that memory does not grow with the samples."""

    def __init__(self, file: IO[bytes], names: Sequence[str]) -> None:
        self._file, self._names = file, names
        self.shapes: list[dict[str, Shape]] = []  # Of all that a run took and gave, kept or not.
        self.counts: list[int] = []

    def append(self, results: Tensors, count: int) -> None:
        self.counts.append(count)
        self.shapes.append({name: array.shape for name, array in results.items()})
        with file_errors("FP32's results", "keep"):
            for name in self._names:
                np.save(self._file, results[name])
            self._file.flush()

    def __iter__(self) -> Iterator[Tensors]:
        self._file.seek(0)
        for _ in self.counts:
            yield {name: np.load(self._file) for name in self._names}


class _PickFollower:
    """Gives what FP32 would, had it picked the rows that another graph picked."""

    def __init__(
        self, model: ir.Model, store: WeightStore, outputs: Sequence[OutputInfo], stack: ExitStack
    ) -> None:
        self._model, self._store, self._stack = model, store, stack
        self._picks = [output.name for output in outputs if output.holds_picks]
        self._known = [output.name for output in outputs if not output.picked]
        self._followed = [o.name for o in outputs if o.picked and not o.picked.hidden]
        self._run: Run | None = None
        self._inputs: list[str] = []

    def results(self, feeds: Tensors, expected: Tensors, actual: Tensors) -> Tensors:
        picks = {name: actual[name] for name in self._picks}
        if all(np.array_equal(array, expected[name]) for name, array in picks.items()):
            return {name: expected[name] for name in self._followed}
        if not (wanted := [name for name in self._followed if name not in picks]):
            return picks
        if self._run is None:
            tail = at_picks(self._model, self._picks, self._known, wanted)
            self._inputs = list(map(name_of, tail.graph.inputs))
            self._run = self._stack.enter_context(self._store.running(tail))
        given = feeds | expected | picks
        return self._run({name: given[name] for name in self._inputs}) | picks


@dataclass(frozen=True)
class Reference:
    outputs: Sequence[OutputInfo]
    source: SampleSource
    recording: _Recording
    layouts: Sequence[OutputLayout]  # Of the tensors that are compared.
    follower: _PickFollower
    user_metrics: UserMetrics | None

    def score(self, run: Run, label: str | None, *, is_engine: bool = False) -> Score:
        """Compare what `run` returns with FP32. An engine returns no inner tensor."""
        layouts = [layout for layout in self.layouts if not (is_engine and layout.output.inner)]
        score = Score(self.outputs, layouts, find_heads(layouts), self.user_metrics)
        with _progress(label, self.source.count) as advance:
            batches = zip(self.source.batches(), self.recording, self.recording.shapes, strict=True)
            for batch, expected, shapes in batches:
                actual = run(batch.feeds)
                same = None if is_engine else self.follower.results(batch.feeds, expected, actual)
                score.add(
                    BatchResults(expected, actual, same, batch.count, shapes, self._mask(batch))
                )
                advance(batch.count)
        return score

    def _mask(self, batch: Batch) -> Array | None:
        name = self.source.mask
        return np.asarray(batch.feeds[name][: batch.count] > 0) if name else None


@contextmanager
def record_reference(
    fp32: AbstractContextManager[Run],
    outputs: Sequence[OutputInfo],
    source: SampleSource,
    workspace: Path,
    label: str | None,
    *,
    model: ir.Model,
    weight_store: WeightStore,
    user_metrics: UserMetrics | None,
) -> Iterator[Reference]:
    """Run FP32 over the samples once, and learn from its results what each output holds."""
    measurable = [output for output in outputs if not output.unmeasurable]
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=workspace))
        recording, rows = _Recording(file, [output.name for output in measurable]), []
        with fp32 as run, _progress(label, source.count) as advance:
            for batch in source.batches():
                recording.append(batch.feeds | run(batch.feeds), batch.count)
                rows.append(source.fixed_batch or batch.count)
                advance(batch.count)
        layouts = []
        for output in measurable:
            if output.role in ("output", "source"):
                axes = Axes.of(
                    output, recording.shapes, rows, is_open=not source.fixed_batch, mask=source.mask
                )
                layouts.append(OutputLayout(output, axes, recording.shapes[0], Survey(len(rows))))
        _survey(layouts, recording)
        follower = _PickFollower(model, weight_store, measurable, stack)
        yield Reference(outputs, source, recording, layouts, follower, user_metrics)


def _survey(layouts: Sequence[OutputLayout], recording: _Recording) -> None:
    for results, count in zip(recording, recording.counts, strict=True):
        for layout in layouts:
            layout.seen.add(layout.axes.arranged(results[layout.output.name], count))
    scores = {head.scores for head in find_heads(layouts)}
    for layout in layouts:
        layout.is_head = layout.output.name in scores


def _progress(label: str | None, count: int) -> AbstractContextManager[Callable[[int], None]]:
    """A progress bar, or none without a label: the caller then shows its own."""
    return progress(label, count) if label else nullcontext(lambda _: None)
