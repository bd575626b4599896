"""A histogram of magnitudes that grows without loss, and the four ways to cut a range from it."""

import math

import numpy as np
from numpy.typing import NDArray

from trtguard.core.evidence import Method

BINS = 4096
PERCENTILE = 99.99

_LEVELS = 128
# Any scale suits a tensor that was always zero, and this one is harmless if it later is not.
_RANGE_OF_ZEROS = 1.0
# A smaller range would give a scale that FP16, in which Q/DQ graphs store it, rounds to zero.
_SMALLEST_RANGE = 127 * 2.0**-24
# Fewer values than this say nothing about a distribution's tail, so none of it is cut.
_FEWEST_TO_CLIP = 1024
# Spikes, such as those of a flat background, can lure the entropy method far too low.
_ENTROPY_KEEPS = 0.999
_CANDIDATES = 384


class Histogram:
    """Counts of magnitudes, the same in whatever order the samples come.

    Its upper edge is a power of two, so that growing it merges whole bins.
    """

    def __init__(self) -> None:
        self.largest = 0.0
        self._exponent = -100
        # Zero is exact at every scale, so it has no say in the range, and a bin of its own.
        self._counts: NDArray[np.int64] = np.zeros(1 + BINS, np.int64)

    def cover(self, largest: float) -> None:
        """Make room for magnitudes up to `largest`."""
        self.largest = max(self.largest, largest)
        exponent = math.frexp(largest)[1]
        if largest and exponent > self._exponent:
            merged = min(BINS, 2 ** (exponent - self._exponent))
            counts = self._counts[1:].reshape(-1, merged).sum(axis=1)
            self._counts[1:] = np.pad(counts, (0, BINS - len(counts)))
            self._exponent = exponent

    def add(self, values: NDArray[np.float32], weight: int = 1) -> None:
        """Count finite values that `cover` has made room for."""
        scaled = np.abs(values)
        scaled *= np.float32(math.ldexp(BINS, -self._exponent))
        counts = np.bincount(np.ceil(scaled, out=scaled).astype(np.intp))
        counts *= weight
        self._counts[: len(counts)] += counts
        scaled.fill(0)

    def range(self, method: Method, unit: int = 1) -> float:
        """The magnitude to clip at. `unit` is the weight that one value was counted with."""
        if not self.largest:
            return as_range(0.0)
        width = math.ldexp(1 / BINS, self._exponent)
        counts = np.maximum(self._counts[1 : 1 + math.ceil(self.largest / width)], 0) / unit
        if method == "max" or counts.sum() < _FEWEST_TO_CLIP or len(counts) < BINS // 2:
            return as_range(self.largest)
        cut = {"entropy": _entropy, "percentile": _percentile, "mse": _mse}[method](counts)
        return max(min(cut * width, self.largest), _SMALLEST_RANGE)


def as_range(peak: float) -> float:
    """A peak as a range, which must be positive."""
    return max(peak, _SMALLEST_RANGE) if peak else _RANGE_OF_ZEROS


def _percentile(counts: NDArray[np.float64], share: float = PERCENTILE / 100) -> int:
    running = np.cumsum(counts)
    return int(np.searchsorted(running, share * running[-1])) + 1


def _candidates(first: int, last: int) -> NDArray[np.intp]:
    return np.unique(np.geomspace(min(first, last), last, _CANDIDATES).round().astype(np.intp))


def _prefix(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.concatenate(([0.0], np.cumsum(values)))


def _entropy(counts: NDArray[np.float64]) -> int:
    """The cut with the least Kullback-Leibler divergence, every candidate at once."""
    counts = counts.copy()
    counts[0] = counts[1]  # As NVIDIA's calibrator does: the heap beside zero would decide alone.
    cuts = _candidates(max(_LEVELS, _percentile(counts, _ENTROPY_KEEPS)), len(counts))
    mass, filled = _prefix(counts), _prefix(np.sign(counts))
    own = _prefix(counts * np.log(np.maximum(counts, 1e-300)))
    edges = -(-cuts[:, None] * np.arange(_LEVELS + 1) // _LEVELS)
    level_mass, level_filled = np.diff(mass[edges]), np.diff(filled[edges])
    # The reference heaps all that is clipped into its last bin. The quantised copy lacks it.
    clipped, edge = mass[-1] - mass[cuts], counts[cuts - 1]
    level_filled[:, -1] += (edge == 0) & (clipped > 0)
    log_level = np.log(np.maximum(level_mass, 1e-3) / np.maximum(level_filled, 1))
    heap = edge + clipped
    reference = own[cuts - 1] + heap * np.log(np.maximum(heap, 1e-300))
    cross = (level_mass * log_level).sum(axis=1) + clipped * log_level[:, -1]
    divergence = (reference - cross) / mass[-1] + np.log(np.maximum(mass[cuts], 1e-3) / mass[-1])
    return int(cuts[::-1][np.argmin(divergence[::-1])])


def _mse(counts: NDArray[np.float64]) -> int:
    """The cut with the least squared error: of rounding below it, and of clipping above."""
    cuts = _candidates(_LEVELS // 4, len(counts))
    centres = np.arange(len(counts)) + 0.5
    mass, first, second = (_prefix(counts * centres**power) for power in range(3))
    rounding = mass[cuts] * (cuts / (_LEVELS - 1)) ** 2 / 12
    above = [moment[-1] - moment[cuts] for moment in (mass, first, second)]
    clipping = above[2] - 2 * cuts * above[1] + cuts**2 * above[0]
    return int(cuts[np.argmin(rounding + clipping)])
