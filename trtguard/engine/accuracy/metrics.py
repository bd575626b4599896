"""The comparison of one output with FP32's. It takes a batch at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Metric, NotChecked
from trtguard.engine.accuracy.decisions import Decisions, Distances, LabelAgreement, Masks
from trtguard.engine.accuracy.layout import OutputLayout
from trtguard.engine.accuracy.signal import BoxOverlap, MetricValue, Signal
from trtguard.engine.accuracy.survey import LARGEST, as_floats
from trtguard.engine.graph.editing import Array

DECIDED_KINDS = ("labels", "label map", "ranking")
_FIXED_MINIMUMS = {"finite": 1.0, "exact_indices": 1.0, "sorted_snr_db": None}


class Meter(Protocol):
    def add(self, expected: Array, actual: Array) -> None: ...
    def values(self) -> Iterator[MetricValue]: ...


class Comparison:
    """Every metric that fits one output. Arrays are arranged as [samples, ..., channels]."""

    def __init__(self, layout: OutputLayout) -> None:
        self.layout, self.name = layout, layout.output.name
        self._finite = self._values = self._exact = self._indices = 0
        self._signal, self._boxes = Signal(layout), BoxOverlap(layout)
        self._sorted: Signal | None = None
        self._has_ties = False
        self._kind = layout.kind
        self._meters = list(self._meters_for_kind()) if layout.seen.count else []

    def _meters_for_kind(self) -> Iterator[Meter]:
        if self._kind in ("classes", "tokens", "vector") or self.layout.chooses_a_step:
            yield Decisions(self.layout, self._signal)
        if self._kind in ("embedding", "vector"):
            yield Distances()
        if self._kind in ("label map", "mask"):
            yield Masks(self.layout)
        if self._kind in ("labels", "ranking") and not self.layout.in_any_order:
            yield LabelAgreement(in_any_order=self._kind == "ranking")

    def add(
        self, expected: Array, actual: Array, stretches: tuple[int, Sequence[int]] = (0, ())
    ) -> None:
        """Compare rows that correspond. `stretches` is as `OutputLayout.stretches` gives it."""
        expected, actual = self._counted(expected, actual)
        if not expected.size or not self.layout.seen.count:
            return
        for meter in self._meters:
            meter.add(expected, actual)
        if self._kind not in DECIDED_KINDS:
            axis, starts = stretches
            pieces = zip(*(np.split(x, starts, axis) for x in (expected, actual)), strict=True)
            for stretch, (ours, theirs) in enumerate(pieces):
                if ours.size:
                    self._signal.add(ours, theirs, stretch)
                    self._boxes.add(ours, theirs, stretch)

    def add_indices(self, expected: Array, actual: Array) -> None:
        """Compare the indices that follow from the same picks, which leaves no room for error."""
        if len(channels := self.layout.index_channels) and expected.size:
            expected, actual = (x[..., channels] for x in _same_shape(expected, actual))
            self._indices += expected.size
            self._exact += int((expected == actual).sum())

    def add_unordered(self, expected: Array, actual: Array) -> None:
        """Compare each channel's values by rank, for rows that have no fixed place."""
        expected, actual = self._counted(expected, actual)
        if expected.size and self.layout.seen.count:
            self._sorted = self._sorted or Signal(self.layout)
            rows = min(1, expected.ndim - 2)
            self._sorted.add(np.sort(expected, rows), np.sort(actual, rows))

    def has_unknown_ties(self) -> None:
        """Note that labels follow from picks whose near ties cannot be told from errors."""
        self._has_ties = True

    def metrics(self, budget: Budget) -> Iterator[Metric]:
        is_ignored = self.layout.output.declared == "ignore"
        for name, value, conclusive in self._measured:
            minimum = _FIXED_MINIMUMS[name] if name in _FIXED_MINIMUMS else getattr(budget, name)
            gated = conclusive and not is_ignored
            yield Metric(
                name=name, output=self.name, value=value, minimum=minimum if gated else None
            )

    def not_checked(self) -> Iterator[NotChecked]:
        """What the samples themselves leave open, whatever the budget."""
        names = {name for name, _, _ in self._measured}
        if reason := self.layout.lack_of_evidence:
            yield NotChecked(output=self.name, reason=reason)
        elif "snr_db" in names and self._signal.is_blank():
            yield NotChecked(output=self.name, reason="it is nearly 0 on every sample")
        elif "snr_db" in names and self._signal.loses_variation():
            reason = "it hardly differs between the samples, and rounding hides what does"
            yield NotChecked(output=self.name, reason=reason)
        elif self._kind in ("label map", "mask") and "mask_overlap" not in names:
            reason = "the samples gave only background; use --eval with real pictures"
            part = "masks" if names - {"finite"} else None
            yield NotChecked(output=self.name, reason=reason, part=part)

    def noise(self) -> float:
        """One figure by which to rank graphs: the error as a share of what tells samples apart."""
        if self.layout.output.declared == "ignore":
            return 0.0
        leads = (meter.noise() for meter in self._meters if isinstance(meter, Decisions))
        noise = max([self._signal.noise(), self._boxes.noise(), *leads])
        if self._kind in DECIDED_KINDS and not self.layout.output.picked:  # No scores are shown.
            noise += sum(1 - value for _, value, _ in self._measured)
        return noise + (self._finite < self._values) + (self._exact < self._indices)

    @cached_property
    def _measured(self) -> list[MetricValue]:
        values: list[MetricValue] = []
        if self._finite < self._values:  # Rounded down, so that one value in millions still fails.
            values.append(("finite", min(self._finite / self._values, 0.999999), True))
        if self._indices:
            share = self._exact / self._indices
            values.append(("exact_indices", share if share == 1 else min(share, 0.999999), True))
        for meter in self._meters:
            values += ((n, v, sure and not self._has_ties) for n, v, sure in meter.values())
        values += [*self._boxes.values(), *self._signal.values()]
        if self._sorted:
            values.append(("sorted_snr_db", self._sorted.worst_db(), True))
        return [(name, round(value, 6), conclusive) for name, value, conclusive in values]

    def _counted(self, expected: Array, actual: Array) -> tuple[Array, Array]:
        """The two as floats of one shape, with zeros for what is not finite, which is counted."""
        expected, actual = _same_shape(as_floats(expected), as_floats(actual))
        if expected.size and not (_is_finite(expected) and _is_finite(actual)):
            counted = np.abs(expected) < LARGEST
            sound = counted & np.isfinite(actual)
            self._values += int(counted.sum())
            self._finite += int(sound.sum())
            # A masked score must stay the lowest, or it would win once it is 0.
            blank = self.layout.seen.low.min(initial=0) if self._meters else 0
            return np.where(counted, expected, blank), np.where(sound, actual, blank)
        self._values += expected.size
        self._finite += expected.size
        return expected, actual


def _is_finite(array: Array) -> bool:
    return bool(array.min() > -LARGEST and array.max() < LARGEST)


def _same_shape(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Fill two lists to one length, so that a lost or extra row is an error."""
    if expected.shape == actual.shape:
        return expected, actual
    if expected.ndim != actual.ndim or expected.shape[-1] != actual.shape[-1]:
        return expected, np.full(expected.shape, np.nan)
    shape = np.maximum(expected.shape, actual.shape)
    padded = [np.pad(a, [(0, gap) for gap in shape - a.shape]) for a in (expected, actual)]
    return padded[0], padded[1]
