"""Agreement on what an output decides: a class, a token, a pixel's class or a label."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from trtguard.engine.accuracy.layout import FEWEST_VALUES, OutputLayout
from trtguard.engine.accuracy.signal import FAINT_MASK, LEAST_VARIATION, MetricValue, Signal
from trtguard.engine.graph.editing import Array

_EMBEDDINGS_KEPT = 128
_TOKEN_TIE = 1.0  # In logits: the best token is less than e times as likely as the next.
_FEWEST_SYMBOLS = 30
_PIXEL_TIE = 0.25  # As a share of the scores' spread.
_FEWEST_PIXELS = 32


def _best_two(scores: Array) -> tuple[Array, Array, Array]:
    """Each row's best channel, its score and the next best score, without sorting or copying."""
    best = scores.argmax(-1)[..., None]
    first = np.take_along_axis(scores, best, -1)
    np.put_along_axis(scores, best, -np.inf, -1)
    second = scores.max(-1)
    np.put_along_axis(scores, best, first, -1)
    return best[..., 0], first[..., 0], second


class Decisions:
    """Top-1 agreement. Synthetic samples belong to no class, so near ties are counted apart."""

    def __init__(self, layout: OutputLayout, signal: Signal) -> None:
        self._signal, self._among_steps = signal, layout.chooses_a_step
        self._of_tokens = layout.kind == "tokens" or self._among_steps
        self._in_logs = self._of_tokens and bool(layout.seen.unit.all())
        self._batches: list[tuple[Array, Array, Array]] = []
        self._shift = self._energy = 0.0

    def add(self, expected: Array, actual: Array) -> None:
        if self._among_steps:
            expected, actual = expected[..., 0], actual[..., 0]
        if expected.shape[-1] < 2:
            return
        best, first, second = _best_two(expected)
        margins = first - second
        if self._of_tokens:
            chosen, top, _ = found = _best_two(actual)
            at_best = np.take_along_axis(actual, best[..., None], -1)[..., 0]
            lead = at_best - np.where(chosen == best, found[2], top)
            self._shift += float(np.square(lead - margins, dtype=np.float64).sum())
            self._energy += float(np.square(margins, dtype=np.float64).sum())
        else:
            chosen = actual.argmax(-1)
        if self._in_logs:
            margins = np.log(np.maximum(first, 1e-30) / np.maximum(second, 1e-30))
        self._batches.append((best.ravel(), chosen.ravel(), margins.ravel()))

    def values(self) -> Iterator[MetricValue]:
        if not self._batches:
            return
        best, chosen, margins = map(np.concatenate, zip(*self._batches, strict=True))
        agreed, spread = best == chosen, self._signal.spread()
        if self._of_tokens:
            clear = margins > (_TOKEN_TIE if self._in_logs else min(_TOKEN_TIE, spread / 2))
            # Most steps may be CTC's blank or a tagger's "other", which would hide all the rest.
            usual = np.bincount(best).argmax()
            symbols = clear & ((best != usual) | (chosen != usual))
            if (best == usual).mean() > 0.5 and symbols.sum() >= _FEWEST_SYMBOLS:
                clear = symbols
        else:
            clear = margins > spread
            yield "top1_agreement", float(agreed.mean()), True
        if clear.sum() >= FEWEST_VALUES:
            name = "token_agreement" if self._of_tokens else "clear_top1_agreement"
            yield name, float(agreed[clear].mean()), True

    def noise(self) -> float:
        """How far the best tokens' leads move. What all of a step's logits share cancels out."""
        return self._shift / self._energy if self._energy else 0.0


class Distances:
    """How well the distances between embeddings are kept. SNR misses a collapse to one point."""

    def __init__(self) -> None:
        self._pairs: list[Array] = []

    def add(self, expected: Array, actual: Array) -> None:
        if expected.shape[-1] >= 4 and (room := _EMBEDDINGS_KEPT - len(self._pairs)):
            tokens = tuple(range(1, expected.ndim - 1))
            pooled = [x[:room].mean(tokens, np.float64) for x in (expected, actual)]
            self._pairs += list(np.stack(pooled, 1))

    def values(self) -> Iterator[MetricValue]:
        if len(self._pairs) < 4:
            return
        vectors = np.stack(self._pairs, 1)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
        first, second = np.triu_indices(len(self._pairs), 1)
        cosines = (vectors @ vectors.transpose(0, 2, 1))[:, first, second]
        expected, actual = np.sqrt(np.maximum(2 - 2 * cosines, 0))
        if size := float(np.linalg.norm(expected)):
            kept = max(0.0, 1 - float(np.linalg.norm(actual - expected)) / size)
            yield "sample_distances", kept, bool(expected.mean() > 2 * LEAST_VARIATION)


class Masks:
    """Intersection over union: of all that is not background, and of each class by itself."""

    def __init__(self, layout: OutputLayout) -> None:
        seen, self._is_map = layout.seen, layout.kind == "label map"
        self._threshold = 0.5 if seen.unit.all() else 0.0
        self._exclusive = layout.channels > 1 and (seen.sums_to_one or not self._threshold)
        self._tie = _PIXEL_TIE * float(seen.rows.std())
        self._union = self._missed = self._clear = self._pixels = 0
        self._shared, self._either = Counter[int](), Counter[int]()

    def add(self, expected: Array, actual: Array) -> None:
        ours: Array
        theirs: Array
        if self._is_map:
            ours, theirs = expected.astype(np.int64), actual.astype(np.int64)
            clear = np.ones(ours.shape, bool)
        elif self._exclusive:  # Class 0 is the background.
            (ours, lead), (theirs, _) = _winners(expected), _winners(actual)
            clear = lead > self._tie
        else:
            classes = np.arange(1, expected.shape[-1] + 1, dtype=np.int32)
            ours, theirs = ((x > self._threshold) * classes for x in (expected, actual))
            clear = np.abs(expected - self._threshold) > self._tie
        found, differs = (ours != 0) | (theirs != 0), ours != theirs
        self._pixels += ours.size
        self._union += int(found.sum())
        self._missed += int(differs.sum())
        self._clear += int((found := found & clear).sum())
        wrong = differs & clear
        self._shared.update(_counts(ours[found & ~differs]))
        self._either.update(_counts(ours[found]))
        self._either.update(_counts(theirs[wrong]))

    def values(self) -> Iterator[MetricValue]:
        if not self._union:
            return
        union = max(self._union, self._pixels * FAINT_MASK)
        yield "mask_overlap", 1 - self._missed / union, 2 * self._clear >= self._union
        classes = [(self._shared[c], n) for c, n in self._either.items() if c]
        if overlaps := [shared / n for shared, n in classes if n >= _FEWEST_PIXELS]:
            yield "class_overlap", min(overlaps), True


def _winners(scores: Array) -> tuple[Array, Array]:
    """Each pixel's best class and its lead. It goes by planes, as channels are seldom last."""
    first, second = scores[..., 0].copy(), np.full(scores.shape[:-1], -np.inf, scores.dtype)
    best = np.zeros(first.shape, np.int32)
    for channel in range(1, scores.shape[-1]):
        plane = scores[..., channel]
        np.copyto(best, channel, where=plane > first)
        np.maximum(second, np.minimum(first, plane), out=second)
        np.maximum(first, plane, out=first)
    return best, first - second


def _counts(labels: Array) -> dict[int, int]:
    values, counts = np.unique(labels, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


class LabelAgreement:
    def __init__(self, *, in_any_order: bool) -> None:
        self._in_any_order = in_any_order
        self._same = self._count = 0

    def add(self, expected: Array, actual: Array) -> None:
        if self._in_any_order and expected.ndim > 2:
            rows = zip(*(x.reshape(-1, x.shape[-2]) for x in (expected, actual)), strict=True)
            self._same += sum(int(np.isin(b, a).sum()) for a, b in rows)
        else:
            self._same += int((expected == actual).sum())
        self._count += expected.size

    def values(self) -> Iterator[MetricValue]:
        if self._count:
            yield "label_agreement", self._same / self._count, self._count >= FEWEST_VALUES
