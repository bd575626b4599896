"""Signal-to-noise ratios and the centred cosine of an output, and of each of its parts."""

import math
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np

from trtguard.engine.accuracy.boxes import overlap
from trtguard.engine.accuracy.layout import FAINT_SCORE, FEWEST_VALUES, ChannelPart, OutputLayout
from trtguard.engine.graph.editing import Array

# A metric's name, its value, and whether there is evidence enough to gate on it.
MetricValue = tuple[str, float, bool]

# An output that varies by less than this share of its size is constant, as far as FP16 can tell.
LEAST_VARIATION = 0.005
FAINT_MASK = 0.01  # The share of a picture that counts as found.
_MOST_DB, _FP32_NOISE = 120.0, 1e-12
_LEAST_SCORE = 1e-6  # FP16 holds little below it.
# Scores and boxes that hardly vary may still be off by these shares of their size.
_LEAST_LOG_SPREAD, _LEAST_MOVE = 0.25, 0.06
_LEAST_SIZE = 0.03  # As a share of the picture.


def decibels(signal: float, noise: float) -> float:
    if noise <= signal * 10 ** (-_MOST_DB / 10):
        return _MOST_DB
    ratio = signal / noise
    return max(10 * math.log10(ratio), -_MOST_DB) if ratio > 0 else -_MOST_DB


class _Sums:
    """Sums for each channel. Values are taken from a centre, so that FP32 sums lose no digits."""

    def __init__(self, centre: Array) -> None:
        self._centre = centre.astype(np.float32)
        self._sums = np.zeros((5, len(centre)))
        self.rows = self.samples = 0

    def add(self, expected: Array, actual: Array) -> None:
        value, error = expected - self._centre, actual - expected
        axes = ascii_lowercase[: expected.ndim]
        pairs = (value, value), (error, error), (value, error)
        self._sums += [
            *(np.einsum(f"{axes}->{axes[-1]}", x) for x in (value, error)),
            *(np.einsum(f"{axes},{axes}->{axes[-1]}", x, y) for x, y in pairs),
        ]
        self.rows += expected.size // len(self._centre)
        self.samples += len(expected)

    def merge(self, other: "_Sums") -> None:
        self._sums += other._sums
        self.rows += other.rows
        self.samples = max(self.samples, other.samples)

    def energies(self, channels: Array | slice) -> tuple[float, float]:
        """Of the signal and of the error."""
        value, _, square, error, _ = self._sums[:, channels]
        centre = self._centre[channels].astype(np.float64)
        signal = (square + 2 * centre * value + self.rows * centre**2).sum()
        return max(float(signal), 0.0), _bounded(error.sum())

    def centred(self, channels: Array | slice) -> tuple[float, float, float]:
        """The same, and their product, after removing each channel's mean."""
        v, e, vv, ee, ve = self._sums[:, channels]
        signal, error, shared = (
            (total - x * y / self.rows).sum()
            for total, x, y in ((vv, v, v), (ee, e, e), (ve, v, e))
        )
        return max(float(signal), 0.0), _bounded(error), float(shared)


def _bounded(energy: float) -> float:
    return max(float(energy), 0.0) if math.isfinite(energy) else 1e300


class Signal:
    """Keeps apart each part of the channels, and each stretch of rows that was concatenated."""

    def __init__(self, layout: OutputLayout) -> None:
        self._layout, self._is_mask = layout, layout.kind == "mask"
        self._stretches: dict[int, _Sums] = defaultdict(lambda: _Sums(layout.seen.mean))
        # Other views: the logarithms of faint scores, how boxes move, and points in their box.
        self._moves: dict[int, _Sums] = defaultdict(lambda: _Sums(np.zeros(4)))
        self._last_boxes: dict[tuple[int, tuple[int, ...]], tuple[Array, Array]] = {}
        self._logs: dict[tuple[int, int], _Sums] = {}
        self._of_points = points = _keypoint_channels(layout)
        self._points: dict[int, _Sums] = defaultdict(lambda: _Sums(np.zeros(len(points))))

    def add(self, expected: Array, actual: Array, stretch: int = 0) -> None:
        self._stretches[stretch].add(expected, actual)
        for number, part in enumerate(self._layout.parts):
            if part.is_faint:
                logs = (_logarithms(x, part.channels) for x in (expected, actual))
                fresh = _Sums(np.full(len(part.channels), math.log(_LEAST_SCORE) / 2))
                self._logs.setdefault((stretch, number), fresh).add(*logs)
        if (boxes := self._layout.boxes) is None:
            return
        corners = boxes.corners(expected)
        if not self._layout.in_any_order:
            self._add_moves(corners, boxes.corners(actual), _LEAST_SIZE * boxes.scale, stretch)
        if len(points := self._of_points):
            centres = np.tile((corners[..., :2] + corners[..., 2:]) / 2, len(points) // 2)
            self._points[stretch].add(*(x[..., points] - centres for x in (expected, actual)))

    def _add_moves(self, expected: Array, actual: Array, least: float, stretch: int) -> None:
        """How each row's box moves from one sample to the next, in units of its own size.

        The anchor cancels out. Without that, boxes that are only their anchors would look sound.
        """
        for ours, theirs in zip(expected, actual, strict=True):
            if (before := self._last_boxes.get((stretch, ours.shape))) is not None:
                both = ours + before[0]
                # A few boxes of almost no size must not outweigh all the others.
                size = np.tile(np.maximum((both[..., 2:] - both[..., :2]) / 2, least), 2)
                moves = (ours - before[0]) / size, (theirs - before[1]) / size
                self._moves[stretch].add(*(np.clip(move, -1, 1) for move in moves))
            self._last_boxes[stretch, ours.shape] = ours, theirs

    def values(self) -> Iterator[MetricValue]:
        if not self._stretches:
            return
        total, everything = self._total(), slice(None)
        signal, error = total.energies(everything)
        yield "snr_db", decibels(max(signal, self._whole_floor(total)), error), True
        if len(groups := list(self._groups())) > 1:
            yield "group_snr_db", min(decibels(*energies) for energies in groups), True
        if parts := list(self._centred_parts()):
            yield "centred_snr_db", min(decibels(*energies) for energies in parts), True
        ours, error, shared = total.centred(everything)
        if ours > signal * _FP32_NOISE:
            theirs = ours + 2 * shared + error
            cosine = (ours + shared) / math.sqrt(ours * theirs) if theirs > ours * 1e-6 else 0.0
            varies = _varies(total, everything, self._whole_floor(total))
            yield "centred_cosine", min(cosine, 1.0) if math.isfinite(cosine) else 0.0, varies

    def worst_db(self) -> float:
        return min((decibels(*energies) for energies in self._groups()), default=_MOST_DB)

    def noise(self) -> float:
        """The worst error, as a share of its signal or of what tells samples apart."""
        if not self._stretches:
            return 0.0
        total, everything = self._total(), slice(None)
        # The centred ratio's budget is the lowest, so its noise counts for less.
        energies = [*self._groups(), *((4 * s, e) for s, e in self._centred_parts())]
        if _varies(total, everything, self._whole_floor(total)):
            energies.append((total.centred(everything)[0], total.energies(everything)[1]))
        return min(max((e / (s or 1.0) for s, e in energies), default=0.0), 1e12)

    def spread(self) -> float:
        """By how much a value typically differs from one sample to the next."""
        total = self._total()
        return math.sqrt(total.centred(slice(None))[0] / (total.rows * self._layout.channels))

    def is_blank(self) -> bool:
        """Whether FP32's scores are all so faint that zeros in their place would pass."""
        total = self._total()
        faint = total.energies(slice(None))[0] < self._whole_floor(total) * FAINT_SCORE
        return faint and not self._logs

    def loses_variation(self) -> bool:
        """Whether noise covers differences between samples that are too small to be gated."""
        if self._layout.output.has_probabilities:  # Their scale is known, so small means harmless.
            return False
        total = self._total()
        for channels in self._layout.targets or [np.arange(self._layout.channels)]:
            signal, error, _ = total.centred(channels)
            is_real = signal > total.energies(channels)[0] * _FP32_NOISE
            if is_real and not _varies(total, channels, 0) and 2 * error > signal:
                return True
        return False

    def _total(self) -> _Sums:
        total = _Sums(self._layout.seen.mean)
        for sums in self._stretches.values():
            total.merge(sums)
        return total

    def _groups(self) -> Iterator[tuple[float, float]]:
        for sums in self._stretches.values():
            for part in self._layout.parts:
                for group in part.groups:
                    signal, error = sums.energies(group)
                    yield max(signal, self._floor(sums, part)), error
        yield from (sums.energies(slice(None)) for sums in self._points.values())

    def _centred_parts(self) -> Iterator[tuple[float, float]]:
        mean = self._layout.seen.mean
        for sums in self._stretches.values():
            for part in self._layout.parts:
                # Only scores near 0 or 1 may vary a little and still say nothing.
                is_settled = abs(mean[part.channels].mean() - 0.5) > 0.5 - FAINT_SCORE
                if _varies(sums, part.channels, self._floor(sums, part) * is_settled):
                    yield sums.centred(part.channels)[:2]
        total, every = self._total(), slice(None)
        yield from (total.centred(c)[:2] for c in self._layout.targets if _varies(total, c, 0))
        for (_, number), sums in self._logs.items():
            # Scores that all shrink alike are ruined too, so here the error keeps its mean.
            least = sums.rows * len(self._layout.parts[number].channels) * _LEAST_LOG_SPREAD**2
            yield max(sums.centred(every)[0], least), sums.energies(every)[1]
        for sums in self._moves.values():
            signal, error = sums.energies(every)
            yield max(signal, 4 * sums.rows * _LEAST_MOVE**2), error

    def _floor(self, sums: _Sums, part: ChannelPart) -> float:
        """The energy that scores would have if little but something were found."""
        values = sums.rows * len(part.channels) * part.is_scores
        return values * FAINT_MASK if self._is_mask else min(values * FAINT_SCORE**2, sums.samples)

    def _whole_floor(self, total: _Sums) -> float:
        parts = self._layout.parts
        return sum(self._floor(total, p) for p in parts) if all(p.is_scores for p in parts) else 0.0


def _varies(sums: _Sums, channels: Array | slice, floor: float) -> bool:
    least = max(sums.energies(channels)[0] * LEAST_VARIATION**2, floor)
    return sums.rows >= 4 and sums.centred(channels)[0] > least


def _logarithms(array: Array, channels: Array) -> Array:
    is_run = channels[-1] - channels[0] + 1 == len(channels)
    scores = array[..., channels[0] : channels[-1] + 1] if is_run else array[..., channels]
    raised = np.maximum(scores, _LEAST_SCORE)
    return np.asarray(np.log(raised, out=raised))


def _keypoint_channels(layout: OutputLayout) -> Array:
    """The pairs of channels after a box that hold positions. The box's own place hides errors."""
    boxes, seen = layout.boxes, layout.seen
    if boxes is None or boxes.scale < 8:
        return np.zeros(0, int)
    after = np.arange(boxes.start + 4, layout.channels)
    points = after[(seen.peaks[after] > boxes.scale / 4) & ~seen.whole[after]]
    return points[: len(points) * (len(points) % 2 == 0)]


class BoxOverlap:
    """The mean IoU of each row's box with FP32's. SNR misses a ruined size beside a large place."""

    def __init__(self, layout: OutputLayout) -> None:
        self._format = layout.boxes
        self._sums: dict[int, Array] = defaultdict(lambda: np.zeros(2))

    def add(self, expected: Array, actual: Array, stretch: int = 0) -> None:
        if boxes := self._format:
            used = expected[..., boxes.start : boxes.start + 4].any(-1)
            shares = overlap(boxes.corners(expected), boxes.corners(actual))[used]
            self._sums[stretch] += shares.sum(dtype=np.float64), shares.size

    def values(self) -> Iterator[MetricValue]:
        if means := [total / n for total, n in self._sums.values() if n >= FEWEST_VALUES]:
            yield "box_overlap", float(min(means)), True

    def noise(self) -> float:
        return max(((1 - value) ** 2 for _, value, _ in self.values()), default=0.0)
