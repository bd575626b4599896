"""One streaming pass over the samples, from which every method's ranges follow."""

import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from trtguard.calib.data.samples import Batch, Samples
from trtguard.calib.ranges.histogram import Histogram, as_range
from trtguard.calib.ranges.probe import Probe
from trtguard.core.cleared import Cleared
from trtguard.core.evidence import Method
from trtguard.core.progress import notice, progress

METHODS: tuple[Method, ...] = get_args(Method)

# Of a large tensor, the histogram gets about this many values from all samples together, and at
# least so many from each. Its largest value is always exact.
_VALUES, _VALUES_PER_SAMPLE = 1 << 21, 4096
# Rows of a table are so small that only a batch of them is worth a run.
_SMALL_SAMPLE, _SMALL_BATCH = 1024, 64
_SIGN_BIT = 1 << 31


@dataclass(frozen=True)
class Statistics:
    """Each tensor's peak, and its range by each method. It holds no histogram and no sample."""

    samples: int
    peaks: Mapping[str, float]
    by_method: Mapping[Method, Mapping[str, float]]
    # A range for each float activation that has no histogram: its peak. Only the cache needs them.
    other_ranges: Mapping[str, float] = field(default_factory=dict)

    def peak(self, name: str) -> float | None:
        """The largest finite magnitude that a tensor reached, padding included."""
        return self.peaks.get(name)

    def ranges(self, method: Method) -> dict[str, float]:
        """Each tensor's range (amax): positive and finite."""
        return dict(self.by_method[method])


def collect(
    cleared: Cleared,
    samples: Samples,
    *,
    histograms: Collection[str],
    peaks: Collection[str] = (),
    workspace: Path,
    model: Path | None = None,
    every_activation: bool = False,
) -> Statistics:
    """`model` is a form of the cleared model that onnxruntime runs. What it lacks is skipped.

    `every_activation` fills `other_ranges`.
    """
    names = sorted({*histograms, *peaks})
    probe = Probe(
        cleared, model or cleared.model.path, names, workspace, every_activation=every_activation
    )
    names = [name for name in names if probe.has(name)]
    tally = _Tally(
        samples, sorted({*names, *probe.activations.values()}), set(histograms).intersection(names)
    )
    small = samples.mask is None and samples.largest <= _SMALL_SAMPLE
    # A fixed batch counts `unit` times, so that the share of its filling is a whole number.
    unit = samples.fixed_batch or 1
    with progress("Calibrating", samples.count) as advance:
        for batch in samples.batches(_SMALL_BATCH if small else 1):
            tally.add(batch, probe, unit)
            if batch.count < unit:
                # Each tensor's batch axis is unknown, so the filler rows cannot be cut out. They
                # are copies of one sample: a batch of only that, weighted negatively, cancels them.
                for rows in (samples.rows(batch, name) for name in samples.batch_axes):
                    rows[:] = rows[-1]
                tally.add(batch, probe, batch.count - unit)
            advance(batch.count)
    if tally.histograms and not any(h.largest for h in tally.histograms.values()):
        notice("Every calibrated tensor was zero in every sample, so its range is a placeholder.")
    by_method = {
        method: {name: h.range(method, unit) for name, h in tally.histograms.items()}
        for method in METHODS
    }
    others = {
        name: as_range(tally.peaks.get(source, 0.0))
        for name, source in probe.activations.items()
        if name not in tally.histograms and not {*name} & {*"\r\n"}  # A cache has no such name.
    }
    asked = {name: tally.peaks[name] for name in names if name in tally.peaks}
    return Statistics(samples.count, asked, by_method, others)


class _Tally:
    def __init__(self, samples: Samples, names: list[str], histograms: Collection[str]) -> None:
        self.peaks: dict[str, float] = {}
        self.histograms = {name: Histogram() for name in sorted(histograms)}
        self._names = names
        self._samples = samples
        self._wanted = max(_VALUES_PER_SAMPLE, _VALUES // samples.count)

    def add(self, batch: Batch, probe: Probe, weight: int) -> None:
        tensors = probe.run(batch.feeds)
        mask = None
        if self._samples.mask and not batch.feeds[self._samples.mask].all():
            mask = np.atleast_2d(batch.feeds[self._samples.mask]) > 0
        offsets = self._offsets(batch)
        for name in self._names:
            tensor = tensors[name]
            if not isinstance(tensor, np.ndarray) or not tensor.size:
                continue
            values, peak = _finite(tensor)
            self.peaks[name] = max(self.peaks.get(name, 0.0), peak)
            if not (histogram := self.histograms.get(name)):
                continue
            parts = _per_sample(values, len(offsets), mask, self._wanted)
            histogram.cover(peak if mask is None else max(_finite(part)[1] for part in parts))
            # The offsets line up only if the parts really are the samples.
            if len(parts) != len(offsets):
                histogram.add(np.concatenate(parts), weight)
                continue
            for part, offset in zip(parts, offsets, strict=True):
                step = _step(len(part), self._wanted)
                histogram.add(part[offset % step :: step], weight * step)
        for name, tensor in tensors.items():
            if name not in batch.feeds and isinstance(tensor, np.ndarray):
                tensor.fill(0)

    def _offsets(self, batch: Batch) -> list[int]:
        """A number for each sample that depends on its content, and not on its place."""
        feeds = [self._samples.rows(batch, name) for name in self._samples.batch_axes]
        rows = zip(*feeds, strict=True) if feeds else [batch.feeds.values()]
        return [sum(zlib.crc32(np.ascontiguousarray(x).data) for x in row) for row in rows]


def _finite(tensor: NDArray[Any]) -> tuple[NDArray[np.float32], float]:
    """A tensor with zeros for its infinities and NaNs, and its largest magnitude."""
    values = tensor
    if tensor.dtype != np.float32:
        with np.errstate(over="ignore"):
            values = tensor.astype(np.float32)
    # As integers, floats of one sign sort by magnitude, with NaNs last. So a tensor with no
    # negative value, as after a ReLU, needs one pass and not two.
    bits = int(values.view(np.uint32).max(initial=0))
    if bits >= _SIGN_BIT:
        bits = max(bits - _SIGN_BIT, int(values.view(np.int32).max()))
    peak = float(np.uint32(bits).view(np.float32))
    if math.isfinite(peak):
        return values, peak
    return _finite(np.nan_to_num(values, nan=0, posinf=0, neginf=0))


def _per_sample(
    values: NDArray[np.float32], rows: int, mask: NDArray[np.bool_] | None, wanted: int
) -> list[NDArray[np.float32]]:
    """A tensor's values without those of padding tokens, by sample where its shape shows how."""
    if mask is not None:
        if values.ndim == 2 and len(values) == mask.size:
            values = values.reshape(*mask.shape, -1)
        # Hidden states have their tokens on axis 1, and attention on axis 2 or 3.
        for axis in {3: (1, 2), 4: (2, 3, 1)}.get(values.ndim, ()):
            if (len(values), values.shape[axis]) == mask.shape:
                pairs = zip(values, mask, strict=True)
                return [row.compress(kept, axis - 1).ravel() for row, kept in pairs]
    if values.size > rows * wanted and values.shape[0] == rows:
        return list(values.reshape(rows, -1))
    return [values.ravel()]


@cache
def _step(size: int, wanted: int) -> int:
    """How many values each counted one stands for."""
    if size < 2 * wanted:
        return 1
    # A step that shares no factor with the size visits every channel, row and column alike.
    return next(step for step in count(size // wanted) if math.gcd(step, size) == 1)
