"""Comparisons of one output with FP32's. Each takes a batch at a time, in constant memory."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Metric
from trtguard.engine.graph.editing import Array
from trtguard.engine.graph.outputs import OutputInfo

_MOST_DB = 120.0
# Channels whose peaks are this many times apart are in different groups.
_GROUP_GAP = 8.0
# An output that varies by less than this share of its size is constant, as far as FP16 can tell.
_LEAST_VARIATION = 0.005
# A score this low is no detection. Errors are weighed against it when nothing is found.
_FAINT_SCORE = 0.05
_FAINT_MASK = 0.01  # The share of a picture that counts as found.
_LEAST_CLEAR = 8
_EMBEDDINGS_KEPT = 128

# A metric's name, its value, and whether there is evidence enough to gate on it.
MetricValue = tuple[str, float, bool]


class Meter(Protocol):
    def add(self, expected: Array, actual: Array) -> None: ...
    def values(self) -> Iterator[MetricValue]: ...


class Comparison:
    """Every metric that fits one output."""

    def __init__(self, output: OutputInfo) -> None:
        self._output = output
        self._finite = self._values = 0
        self._signal = _Signal(output)
        meters: dict[str, list[Meter]] = {
            "labels": [_Labels(in_any_order=False)],
            "ranking": [_Labels(in_any_order=True)],
            "classes": [self._signal, _Decisions(self._signal)],
            "embedding": [self._signal, _Distances()],
            "vector": [self._signal, _Decisions(self._signal), _Distances()],
            "mask": [self._signal, _Masks(output.channel_axis)],
        }
        self._meters = meters.get(output.kind, [self._signal])

    def add(self, expected: Array, actual: Array) -> None:
        pair = np.atleast_1d(expected.astype(np.float64), actual.astype(np.float64))
        expected, actual = _same_shape(*pair)
        counted, sound = np.isfinite(expected), np.isfinite(actual)
        self._values += int(counted.sum())
        self._finite += int((counted & sound).sum())
        expected[~counted] = 0
        actual[~(counted & sound)] = 0
        if expected.size:
            for meter in self._meters:
                meter.add(expected, actual)

    def metrics(self, budget: Budget) -> Iterator[Metric]:
        name, kind = self._output.name, self._output.kind
        if self._finite < self._values:
            share = self._finite / self._values
            yield Metric(
                name="finite", output=name, value=share, minimum=None if kind == "ignore" else 1.0
            )
        for meter in self._meters:
            for metric, value, conclusive in meter.values():
                gated = conclusive and kind not in ("ignore", "picked")
                minimum = getattr(budget, metric) if gated else None
                yield Metric(name=metric, output=name, value=round(value, 6), minimum=minimum)

    def noise(self) -> float:
        """One figure by which to rank graphs: the error as a share of what tells samples apart."""
        if self._output.kind in ("ignore", "picked", "labels", "ranking"):
            return 0.0
        return self._signal.noise() + (self._finite < self._values)


def _same_shape(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Fill two lists of detections to one length, so that a lost or extra one is an error."""
    if expected.shape == actual.shape:
        return expected, actual
    shape = np.maximum(expected.shape, actual.shape)
    padded = [np.pad(a, [(0, gap) for gap in shape - a.shape]) for a in (expected, actual)]
    return padded[0], padded[1]


def _decibels(signal: float, noise: float) -> float:
    if noise <= signal * 10 ** (-_MOST_DB / 10):
        return _MOST_DB
    return max(10 * math.log10(signal / noise), -_MOST_DB) if signal else -_MOST_DB


class _Signal:
    """Sums per channel, from which come the signal-to-noise ratios and the centred cosine."""

    def __init__(self, output: OutputInfo) -> None:
        self._output = output
        self._sums: Array = np.zeros((6, 0))
        self._peaks: Array = np.zeros(0)
        self._rows = self._samples = 0
        self._scores = True  # Whether every value so far lies in 0..1.

    def add(self, expected: Array, actual: Array) -> None:
        axis = self._output.channel_axis
        a, b = (
            x.reshape(-1, 1)
            if axis is None
            else np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
            for x in (expected, actual)
        )
        if not self._rows:
            self._sums, self._peaks = np.zeros((6, a.shape[1])), np.zeros(a.shape[1])
        error = a - b
        products = [np.einsum("nc,nc->c", *pair) for pair in ((a, a), (b, b), (a, b), (error,) * 2)]
        self._sums += [a.sum(0), b.sum(0), *products]
        self._peaks = np.maximum(self._peaks, np.abs(a).max(0))
        self._scores &= bool(a.min() >= 0 and a.max() <= 1)
        self._rows += len(a)
        self._samples += len(expected)

    def values(self) -> Iterator[MetricValue]:
        if not self._rows:
            return
        everything = np.arange(len(self._peaks))
        yield "snr_db", _decibels(*self._energies(everything)), True
        if len(groups := self._groups()) > 1:
            yield "group_snr_db", min(_decibels(*self._energies(part)) for part in groups), True
        ours, theirs, shared = self._centred()
        if ours > 0:
            cosine = shared / math.sqrt(ours * theirs) if theirs > ours * 1e-12 else 0.0
            yield "centred_cosine", cosine, self._varies()

    def noise(self) -> float:
        if not self._rows:
            return 0.0
        ratios = [error / (signal or 1.0) for signal, error in map(self._energies, self._groups())]
        centred = self._sums[5].sum() / self._centred()[0] if self._varies() else 0.0
        return float(max([centred, *ratios]))

    def spread(self) -> float:
        """By how much a value typically differs from one sample to the next."""
        return math.sqrt(max(self._centred()[0], 0) / (self._rows * len(self._peaks)))

    def _centred(self) -> tuple[float, float, float]:
        a, b, aa, bb, ab, _ = self._sums
        parts = aa - a * a / self._rows, bb - b * b / self._rows, ab - a * b / self._rows
        return parts[0].sum(), parts[1].sum(), parts[2].sum()

    def _varies(self) -> bool:
        variation, energy = self._centred()[0], self._sums[2].sum()
        floor = self._floor(len(self._peaks)) if self._scores and self._is_sparse() else 0.0
        return self._rows >= 4 and variation > max(energy * _LEAST_VARIATION**2, floor)

    def _is_sparse(self) -> bool:
        return self._output.kind in ("mask", "values")

    def _floor(self, channels: int) -> float:
        """The energy that scores would have if little but something were found."""
        values = self._rows * channels
        if self._output.kind == "mask":
            return values * _FAINT_MASK
        return min(values * _FAINT_SCORE**2, self._samples)

    def _energies(self, channels: Array) -> tuple[float, float]:
        total, _, signal, _, _, error = self._sums[:, channels].sum(1)
        scores = self._peaks[channels].max() <= 1 and total >= 0 and self._is_sparse()
        if scores and (self._scores or self._peaks.max() > _GROUP_GAP):
            signal = max(signal, self._floor(len(channels)))
        return signal, error

    def _groups(self) -> list[Array]:
        """Channels of like size. Those too small to mean anything are in no group."""
        order = np.argsort(-self._peaks)
        order = order[self._peaks[order] >= _FAINT_SCORE * min(1.0, self._peaks.max())]
        peaks = self._peaks[order]
        return np.split(order, np.flatnonzero(peaks[:-1] > _GROUP_GAP * peaks[1:]) + 1)


class _Decisions:
    """Top-1 agreement. Synthetic samples belong to no class, so near ties are counted apart."""

    def __init__(self, signal: _Signal) -> None:
        self._signal = signal
        self._margins: list[Array] = []
        self._agreed: list[Array] = []

    def add(self, expected: Array, actual: Array) -> None:
        if expected.shape[-1] > 1:
            second, first = np.moveaxis(np.partition(expected, -2)[..., -2:], -1, 0)
            self._margins.append((first - second).ravel())
            self._agreed.append((expected.argmax(-1) == actual.argmax(-1)).ravel())

    def values(self) -> Iterator[MetricValue]:
        if self._agreed:
            agreed = np.concatenate(self._agreed)
            yield "top1_agreement", float(agreed.mean()), True
            clear = agreed[np.concatenate(self._margins) > self._signal.spread()]
            if len(clear) >= _LEAST_CLEAR:
                yield "clear_top1_agreement", float(clear.mean()), True


class _Distances:
    """How well the distances between embeddings are kept. SNR misses a collapse to one point."""

    def __init__(self) -> None:
        self._pairs: list[Array] = []

    def add(self, expected: Array, actual: Array) -> None:
        if expected.ndim > 1 and expected.shape[-1] >= 4:
            pair = np.stack([expected, actual], 1)[: _EMBEDDINGS_KEPT - len(self._pairs)]
            self._pairs += list(pair.mean(tuple(range(2, pair.ndim - 1))))  # Tokens are pooled.

    def values(self) -> Iterator[MetricValue]:
        if len(self._pairs) < 4:
            return
        vectors = np.stack(self._pairs, 1)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
        cosines = (vectors @ vectors.transpose(0, 2, 1))[:, *np.triu_indices(len(self._pairs), 1)]
        expected, actual = np.sqrt(np.maximum(2 - 2 * cosines, 0))
        if size := float(np.linalg.norm(expected)):
            kept = max(0.0, 1 - float(np.linalg.norm(actual - expected)) / size)
            yield "sample_distances", kept, bool(expected.mean() > 2 * _LEAST_VARIATION)


class _Masks:
    def __init__(self, channel_axis: int | None) -> None:
        self._axis = channel_axis
        self._union = self._missed = self._pixels = 0

    def add(self, expected: Array, actual: Array) -> None:
        scores = expected.min() >= 0 and expected.max() <= 1
        axis = self._axis
        exclusive = axis is not None and expected.shape[axis] > 1
        if exclusive and (not scores or np.allclose(expected.sum(axis), 1, atol=0.01)):
            a, b = expected.argmax(axis), actual.argmax(axis)  # Class 0 is the background.
        else:
            a, b = (x > (0.5 if scores else 0.0) for x in (expected, actual))
        self._union += int(np.logical_or(a, b).sum())
        self._missed += int((a != b).sum())
        self._pixels += a.size

    def values(self) -> Iterator[MetricValue]:
        if self._pixels:
            union = max(self._union, self._pixels * _FAINT_MASK)
            yield "mask_overlap", 1 - self._missed / union, True


class _Labels:
    def __init__(self, *, in_any_order: bool) -> None:
        self._in_any_order = in_any_order
        self._same = self._count = 0

    def add(self, expected: Array, actual: Array) -> None:
        if self._in_any_order:
            rows = zip(*(x.reshape(-1, x.shape[-1]) for x in (expected, actual)), strict=True)
            self._same += sum(int(np.isin(a, b).sum()) for a, b in rows)
        else:
            self._same += int((expected == actual).sum())
        self._count += expected.size

    def values(self) -> Iterator[MetricValue]:
        if self._count:
            yield "label_agreement", self._same / self._count, self._count >= _LEAST_CLEAR
