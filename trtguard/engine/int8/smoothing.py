"""Evening out the channels of a layer's input by a multiplication, which its weights undo."""

from collections.abc import Sequence

import numpy as np

from trtguard.engine.graph.editing import Array
from trtguard.engine.int8.equalisation import evening_gain, range_factors
from trtguard.engine.int8.noise_model import LayerNoise
from trtguard.engine.passes.qdq_insertion import Smoothing

_STRENGTHS = (0.25, 0.5, 0.75, 1.0)
# The multiplication takes time, so it must at least cut the layers' noise to this share. Between
# two convolutions it may also split a kernel that TensorRT would fuse.
_WORTH_FOR_MATRICES, _WORTH_FOR_CONVOLUTIONS = 0.7, 0.35
_SMALLEST_GAIN = float(np.finfo(np.float16).smallest_normal)
_OUTLIERS = 24
# Evened channels all just reach the range, so on new samples some would pass it.
_MARGIN = 1.3


def smooth_convolutions(
    readers: Sequence[LayerNoise], amax: float, depth: float
) -> Smoothing | None:
    """What equalisation would do, for a tensor behind a SiLU or the like, which passes no gain."""
    channels, ranged = readers[0].channels, [(reader, amax) for reader in readers]
    if (gain := evening_gain(ranged, [channels], depth, _WORTH_FOR_CONVOLUTIONS)) is None:
        return None
    gain = _exact_in_half(gain)
    return Smoothing(gain, amax * range_factors(channels, gain)[1])


def smooth_matrices(readers: Sequence[LayerNoise], peak: float) -> Smoothing | None:
    """Move a tensor's few outlying channels into the matrices that read it, where that helps.

    `peak` is its largest value in all the calibration data. Its statistics saw only some.
    """
    channels = readers[0].channels
    if not channels.peak.any():
        return None
    # Only a few are evened out: any channel that is quiet in these samples may be loud in service.
    peaks = np.sort(channels.peak[channels.peak > 0])
    level = peaks[max((len(peaks) - 1) // 2, len(peaks) - _OUTLIERS)]
    excess, unseen = np.maximum(channels.peak / level, 1), max(peak / peaks[-1], 1.0)

    def smoothing(strength: float) -> Smoothing:
        gain = _exact_in_half(excess**-strength)
        reach = min((channels.peak * gain).max() * _MARGIN, peaks[-1])
        return Smoothing(gain, float(reach * unseen))

    def noise(each: Smoothing) -> float:
        return sum(reader.ratio(each.range, each.gain) for reader in readers)

    best = min(map(smoothing, _STRENGTHS), key=noise)
    return best if noise(best) < _WORTH_FOR_MATRICES * noise(smoothing(0)) else None


def _exact_in_half(gain: Array) -> Array:
    return np.asarray(np.maximum(gain, _SMALLEST_GAIN), np.float16).astype(np.float32)
