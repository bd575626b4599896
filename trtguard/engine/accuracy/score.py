"""How far one graph or engine is from FP32, over all of its outputs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Metric, NotChecked
from trtguard.core.signature import Shape
from trtguard.engine.accuracy.detections import Detections
from trtguard.engine.accuracy.heads import Head
from trtguard.engine.accuracy.layout import OutputLayout
from trtguard.engine.accuracy.metrics import DECIDED_KINDS, Comparison
from trtguard.engine.accuracy.survey import LARGEST
from trtguard.engine.accuracy.user_metric import UserMetrics
from trtguard.engine.graph.editing import Array
from trtguard.engine.graph.outputs import OutputInfo, SinglePick
from trtguard.engine.graph.sessions import Tensors

# Two picks are a near tie if FP32's scores for them differ by less than this share of the scores'
# spread, or by less than FP16 can tell.
_TIE, _FP16_STEP = 0.1, 2.0**-9


@dataclass(frozen=True)
class BatchResults:
    expected: Tensors
    actual: Tensors
    # FP32's results for the rows that `actual` picked. An engine's picks cannot be seen.
    at_picks: Tensors | None
    count: int  # Of samples. Further rows only filled the batch.
    shapes: Mapping[str, Shape]  # In FP32's run: of its inputs, results and joined parts.
    mask: Array | None  # [samples, tokens]: false for padding.


class Score:
    def __init__(
        self,
        outputs: Sequence[OutputInfo],
        layouts: Iterable[OutputLayout],
        heads: Iterable[Head],
        user_metrics: UserMetrics | None,
    ) -> None:
        self.comparisons = tuple(map(Comparison, layouts))
        self._outputs, self._detections = outputs, list(map(Detections, heads))
        self._layouts = {part.name: part.layout for part in self.comparisons}
        self._user_metrics, self._user_sums, self._user_count = user_metrics, Counter[str](), 0

    def add(self, batch: BatchResults) -> None:
        with np.errstate(all="ignore"):  # A ruined graph's values overflow, and that is counted.
            for comparison in self.comparisons:
                _compare(comparison, batch)
            for detections in self._detections:
                self._match(detections, batch)
        if self._user_metrics:
            self._measure(self._user_metrics, batch)

    def metrics(self, budget: Budget) -> tuple[Metric, ...]:
        """Those that a release is decided on come first."""
        means = {name: total / self._user_count for name, total in self._user_sums.items()}
        return (
            *(self._user_metrics.metrics(means, budget) if self._user_metrics else ()),
            *(metric for part in self._detections for metric in part.metrics(budget)),
            *(metric for part in self.comparisons for metric in part.metrics(budget)),
        )

    def meets(self, budget: Budget) -> bool:
        return not self.failures(budget)

    def failures(self, budget: Budget) -> list[Metric]:
        return [metric for metric in self.metrics(budget) if not metric.passed]

    def not_checked(self, metrics: Iterable[Metric]) -> tuple[NotChecked, ...]:
        """The outputs, and the parts of outputs, that these final metrics leave open."""
        gated = {m.output for m in metrics if m.minimum is not None and not m.custom}
        comparisons = {part.name: part for part in self.comparisons}
        entries = []
        for output in (output for output in self._outputs if not output.inner):
            if output.unmeasurable:
                entries.append(NotChecked(output=output.name, reason=output.unmeasurable))
                continue
            entry = next(comparisons[output.name].not_checked(), None)
            if entry and not entry.part and self._is_checked_by_its_scores(output):
                entry = None
            if output.name not in gated and (entry is None or entry.part):
                entry = NotChecked(output=output.name, reason=_why_ungated(output))
            entries += [entry] if entry else []
        whole = {entry.output for entry in entries if entry.part is None}
        entries += (e for d in self._detections for e in d.not_checked() if e.output not in whole)
        matched = {name for detections in self._detections for name in detections.head.tensors}
        entries += (
            NotChecked(
                output=output.name, reason="no boxes with scores were found", part="detections"
            )
            for output in self._outputs
            if output.declared == "detections" and output.name not in matched | whole
        )
        return tuple(entries)

    @property
    def noise(self) -> float:
        return sum(part.noise() for part in self.comparisons)

    def noise_of(self, metrics: Iterable[Metric]) -> float:
        """The noise of the outputs that some metrics are about, and of what those pick from."""
        names = {metric.output for metric in metrics}
        for output in self._outputs:
            names.update(output.picked.sources if output.picked and output.name in names else ())
        if not names <= self._layouts.keys():  # The user's own metric may read any output.
            return self.noise
        return sum(part.noise() for part in self.comparisons if part.name in names)

    def _is_checked_by_its_scores(self, output: OutputInfo) -> bool:
        """Whether it is labels that never change, but are picked from scores that do."""
        names = output.picked.sources if output.picked and output.declared != "ignore" else ()
        sources = [self._layouts[name] for name in names if name in self._layouts]
        has_labels = output.is_index and self._layouts[output.name].seen.count > 0
        return has_labels and any(source.lack_of_evidence is None for source in sources)

    def _match(self, detections: Detections, batch: BatchResults) -> None:
        names = detections.head.tensors

        def arranged(results: Tensors) -> Tensors:
            return {n: self._layouts[n].axes.arranged(results[n], batch.count) for n in names}

        if all(batch.actual[name].ndim == batch.expected[name].ndim for name in names):
            at_picks = batch.at_picks or {}
            same_rows = arranged(at_picks) if at_picks.keys() >= set(names) else None
            picked = self._layouts[names[0]].output.picked
            # Layers may find something in the last query picked, where a near tie decided.
            swapped = picked and picked.through_layers and _only_ties(picked.first, batch)
            expected = same_rows if same_rows and swapped else arranged(batch.expected)
            detections.add(expected, arranged(batch.actual), same_rows)

    def _measure(self, user_metrics: UserMetrics, batch: BatchResults) -> None:
        layouts = [layout for layout in self._layouts.values() if not layout.output.inner]
        expected, actual = (
            {o.output.name: _real_rows(results[o.output.name], o, batch.count) for o in layouts}
            for results in (batch.expected, batch.actual)
        )
        # A graph that overflows fails as "finite" and may be repaired. The file is not at fault.
        gated = (o.output.name for o in layouts if o.output.declared != "ignore")
        if any(np.isfinite(expected[n]).all() and not np.isfinite(actual[n]).all() for n in gated):
            return
        for name, value in user_metrics.measure(expected, actual).items():
            self._user_sums[name] += value * batch.count  # type: ignore[assignment]
        self._user_count += batch.count


def _why_ungated(output: OutputInfo) -> str:
    if output.picked and output.picked.hidden:
        return "a loop or a branch picks its rows, so only what they are picked from was compared"
    if output.picked and output.picked.reordered:
        return "near ties decide its rows on these samples, and an engine does not show the scores"
    return "the samples give too few clear values of it"


def _real_rows(result: Array, layout: OutputLayout, count: int) -> Array:
    axis = layout.axes.batch
    return result if axis is None else result[(slice(None),) * axis + (slice(count),)]


def _compare(comparison: Comparison, batch: BatchResults) -> None:
    layout, name = comparison.layout, comparison.name
    expected, actual, picked = batch.expected[name], batch.actual[name], layout.output.picked
    if actual.ndim != expected.ndim:
        same = actual.size == expected.size
        actual = actual.reshape(expected.shape) if same else np.full(expected.shape, np.nan)
    same_rows = (batch.at_picks or {}).get(name) if picked else None

    def arranged(array: Array) -> Array:
        return layout.axes.arranged(array, batch.count)

    choice = picked.choice if picked else None
    if same_rows is not None and not (choice and choice.is_output):
        comparison.add_indices(arranged(same_rows), arranged(actual))
    elif not picked and layout.kind not in DECIDED_KINDS:
        comparison.add_indices(arranged(expected), arranged(actual))
    if layout.in_any_order:
        if not layout.output.inner:
            comparison.add_unordered(arranged(expected), arranged(actual))
        if same_rows is None or layout.output.is_index:
            return
        expected = same_rows
    elif choice and layout.kind in DECIDED_KINDS:
        tied = _near_ties(choice, actual, batch)
        if tied is not None and tied.size == actual.size and actual.shape == expected.shape:
            actual = np.where(tied.reshape(actual.shape), expected, actual)
        elif same_rows is not None and not choice.is_output and layout.kind != "label map":
            comparison.has_unknown_ties()
    ours, theirs = arranged(expected), arranged(actual)
    tokens = _tokens(layout, ours.shape, batch) if ours.shape == theirs.shape else None
    if tokens is None:
        comparison.add(ours, theirs, layout.stretches(expected.shape, batch.shapes))
    else:  # Nobody reads the outputs for padding, or calibrated for them.
        for a, b, kept in zip(ours, theirs, tokens, strict=True):
            comparison.add(a[kept][None], b[kept][None])


def _tokens(layout: OutputLayout, shape: Shape, batch: BatchResults) -> Array | None:
    """Which steps of a sequence output are no padding, if any are."""
    mask = batch.mask
    if mask is None or len(shape) != 3 or shape[0] != len(mask) or layout.in_any_order:
        return None
    return None if mask.shape[1] != shape[1] or mask.all() else mask


def _only_ties(choice: SinglePick | None, batch: BatchResults) -> bool:
    tied = _near_ties(choice, None, batch) if choice else None
    if choice is None or tied is None:
        return False
    same = batch.expected[choice.picks] == batch.actual[choice.picks]
    return bool((same.ravel() | tied.ravel()).all())


def _near_ties(choice: SinglePick, actual: Array | None, batch: BatchResults) -> Array | None:
    """For each pick, whether FP32 scores it about as high as its own pick in that place."""
    scores, ours = batch.expected.get(choice.scores), batch.expected.get(choice.picks)
    theirs = batch.actual.get(choice.picks, actual if choice.is_output else None)
    if (
        scores is None
        or ours is None
        or theirs is None
        or ours.size != theirs.size
        or not ours.size
    ):
        return None
    if np.array_equal(ours.ravel(), theirs.ravel()):
        return np.zeros(ours.shape, bool)
    shape, last = list(scores.shape), scores.shape[choice.axis] - 1
    shape[choice.axis] = -1
    best, other = (
        np.take_along_axis(scores, picks.astype(np.int64).clip(0, last).reshape(shape), choice.axis)
        for picks in (ours, theirs)
    )
    spread = scores.std(dtype=np.float64, where=np.abs(scores) < LARGEST)
    near = np.abs(best - other) <= np.maximum(_TIE * spread, _FP16_STEP * np.abs(best))
    return np.asarray(near & (ours.reshape(shape) != theirs.reshape(shape)))
