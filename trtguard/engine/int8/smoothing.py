"""Moving a few outlying channels of a layer's input into its weights, by a multiplication."""

from collections.abc import Sequence

import numpy as np

from trtguard.engine.graph.editing import Array
from trtguard.engine.int8.channels import ChannelStatistics
from trtguard.engine.int8.noise_model import LayerNoise
from trtguard.engine.passes.qdq_insertion import Smoothing

_STRENGTHS = (0.25, 0.5, 0.75, 1.0)
# Smoothing costs a multiplication, so it must at least cut a layer's noise to this share. Between
# two convolutions it also splits a kernel that TensorRT would fuse.
_WORTH_FOR_MATRIX, _WORTH_FOR_CONVOLUTION = 0.7, 0.25
_SMALLEST_GAIN = float(np.finfo(np.float16).smallest_normal)
_OUTLIERS = 24
# Evened channels all just reach the range, so on new samples some would pass it.
_MARGIN = 1.3


def choose_smoothing(
    readers: Sequence[LayerNoise], channels: ChannelStatistics, peak: float, clipped: float
) -> Smoothing | None:
    """The gains that leave the least noise in the layers that read one tensor, if any are worth it.

    `peak` is the tensor's largest value in all the calibration data, of which `channels` saw only
    some. `clipped` is its range by a method that clips.
    """
    if not channels.peak.any():
        return None
    # Only a few are evened out: any channel that is quiet in these samples may be loud in service.
    peaks = np.sort(channels.peak[channels.peak > 0])
    level = peaks[max((len(peaks) - 1) // 2, len(peaks) - _OUTLIERS)]
    excess, unseen = np.maximum(channels.peak / level, 1), max(peak / peaks[-1], 1.0)

    def smoothing(strength: float) -> Smoothing:
        gain = _exact_in_half(excess**-strength)
        return Smoothing(
            gain, float(min((channels.peak * gain).max() * _MARGIN, peaks[-1]) * unseen)
        )

    def noise(each: Smoothing) -> float:
        return sum(_odds(reader.share(each.range, each.gain)) for reader in readers)

    best = min(map(smoothing, _STRENGTHS), key=noise)
    # A matrix needs its outliers whole. A convolution does well with them clipped.
    is_convolution = channels.axis == 1
    plain = Smoothing(np.ones_like(best.gain), clipped if is_convolution else peak)
    worth = _WORTH_FOR_CONVOLUTION if is_convolution else _WORTH_FOR_MATRIX
    return best if noise(best) < worth * noise(plain) else None


def _odds(share: float) -> float:
    return share / max(1 - share, 1e-12)


def _exact_in_half(gain: Array) -> Array:
    return np.asarray(np.maximum(gain, _SMALLEST_GAIN), np.float16).astype(np.float32)
