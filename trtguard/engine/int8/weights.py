"""A layer's weights in INT8, with what corrects their bias and evens out their input."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import Array, read, tensor_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.int8.channels import ChannelStatistics
from trtguard.engine.passes.folding import along
from trtguard.engine.passes.qdq_insertion import LEVELS, Int8Weight, Smoothing, scale_for

_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Smoothing costs a multiplication, so it must at least cut the layer's noise to this share.
_WORTH_SMOOTHING = 0.7
_SMALLEST_GAIN = float(np.finfo(np.float16).smallest_normal)
_COLUMNS_SAMPLED = 512
_OUTLIERS = 24
# Evened channels all just reach the range, so on new samples some would pass it.
_MARGIN = 1.3


def quantise_weight(
    node: ir.Node,
    layer: Layer,
    channels: ChannelStatistics | None,
    smoothing: Smoothing | None,
    *,
    wide: bool,
) -> Int8Weight:
    assert layer.weight is not None
    weight = read(tensor_of(node.inputs[layer.weight]))
    if smoothing:
        assert layer.axis is not None
        weight = weight / along(smoothing.gain, 1 - layer.axis, 2)
    others = tuple(axis for axis in range(weight.ndim) if axis != layer.axis)
    scales = scale_for(np.abs(weight).max(others, keepdims=True), wide=wide)
    exact = weight / scales
    levels = np.rint(exact).clip(-LEVELS, LEVELS)
    if node.op_type == "Conv":
        _balance_kernels(exact, levels)
    shift = None
    if channels:
        mean = channels.mean * (smoothing.gain if smoothing else 1)
        exact -= levels
        shift = _response(node, layer, exact, mean.astype(np.float32)) * scales.ravel()
    return Int8Weight(
        ir.Tensor(levels.astype(np.int8, order="C")),
        scales.reshape(() if layer.axis is None else -1),
        shift,
        smoothing,
    )


def _balance_kernels(exact: Array, levels: Array) -> None:
    """Round a few weights the other way, so that the errors in each kernel cancel.

    Neighbouring pixels are alike, so a kernel's error acts mostly through its sum.
    """
    taps = exact[0, 0].size
    if taps == 1:
        return
    error = (exact - levels).reshape(-1, taps)
    excess = np.rint(error.sum(1, keepdims=True))
    direction = np.sign(excess)
    nearest_to_a_tie = np.argsort(np.argsort(-error * direction, 1), 1)
    levels += (direction * (nearest_to_a_tie < np.abs(excess))).reshape(levels.shape)
    levels.clip(-LEVELS, LEVELS, out=levels)


def _response(node: ir.Node, layer: Layer, weight: Array, mean: Array) -> Array:
    """What each output channel gives, without its bias, for an input that is flat at its mean."""
    if node.op_type != "Conv":
        return np.asarray(mean @ weight if layer.axis == 1 else weight @ mean)
    groups, inputs = node.attributes.get_int("group", 1), weight.shape[1]
    kernels = weight.reshape(groups, len(weight) // groups, inputs, -1).sum(-1)
    return np.asarray(kernels @ mean.reshape(groups, inputs, 1)).ravel()


def rounding_noise(
    node: ir.Node,
    layer: Layer,
    channels: ChannelStatistics,
    smoothing: Smoothing | None,
    amax: float,
) -> float:
    """The noise that INT8 should add to a layer's output, as a share of the output's variance.

    It takes the input's channels as independent, and needs no run of the model.
    """
    weight = read(tensor_of(node.inputs[1]))
    weight = weight if layer.axis == 0 else weight.T
    groups = node.attributes.get_int("group", 1)
    # By group, output channel, input channel and tap.
    weight = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    variance = channels.variance.reshape(groups, -1)
    power = variance + np.square(channels.mean).reshape(groups, -1)
    if smoothing:
        gain, amax = smoothing.gain, smoothing.range
        weight, variance, power = weight / gain[:, None], variance * gain**2, power * gain**2
    energy = np.einsum("goit,goit->gi", weight, weight)
    # A channel that stays within one step loses no more than it holds.
    of_input = (energy * np.minimum((amax / LEVELS) ** 2 / 12, power)).sum()
    steps = np.maximum(weight.max((2, 3)), -weight.min((2, 3))) / LEVELS
    of_weights = np.square(steps).sum(1) @ variance.sum(1) * weight.shape[3] / 12
    noise, signal = float(of_input + of_weights), float((energy * variance).sum())
    return noise / (noise + signal) if 0 < noise + signal < np.inf else 0.0


def choose_smoothing(
    readers: Sequence[tuple[ir.Node, Layer]], channels: ChannelStatistics, peak: float
) -> Smoothing | None:
    """Move an input's outlying channels into the matrices that read it, where that helps.

    `peak` is the input's largest value in all the calibration data. `channels` saw only some.
    """
    if not channels.peak.any() or any(node.op_type == "Conv" for node, _ in readers):
        return None
    matrices = []
    for node, layer in readers:
        matrix = read(tensor_of(node.inputs[1]))
        matrix = matrix if layer.axis == 1 else matrix.T
        matrices.append(np.abs(matrix[:, :: max(matrix.shape[1] // _COLUMNS_SAMPLED, 1)]))
    weight = np.concatenate(matrices, 1)
    # Only a few are evened out: any channel that is quiet in these samples may be loud in service.
    peaks = np.sort(channels.peak[channels.peak > 0])
    excess = np.maximum(
        channels.peak / peaks[max((len(peaks) - 1) // 2, len(peaks) - _OUTLIERS)], 1
    )
    gains = [_exact_in_half(excess**-strength) for strength in _STRENGTHS]
    noises = [_expected_noise(weight, channels, gain) for gain in gains]
    best = int(np.argmin(noises))
    if noises[best] >= _WORTH_SMOOTHING * noises[0]:
        return None
    unseen = max(peak / float(channels.peak.max()), 1.0)
    return Smoothing(gains[best], _reach(channels, gains[best]) * unseen)


def _reach(channels: ChannelStatistics, gain: Array) -> float:
    return float(min((channels.peak * gain).max() * _MARGIN, channels.peak.max()))


def _exact_in_half(gain: Array) -> Array:
    return np.asarray(np.maximum(gain, _SMALLEST_GAIN), np.float16).astype(np.float32)


def _expected_noise(weight: Array, channels: ChannelStatistics, gain: Array) -> float:
    """The output's error from rounding the input, and from rounding the weights."""
    weight = (weight / gain[:, None]).astype(np.float64)
    of_input = _reach(channels, gain) ** 2 * np.square(weight).sum()
    of_weights = np.square(weight.max(0)).sum() * (channels.variance * gain**2).sum()
    return float(of_input + of_weights)
