"""A layer's weights in INT8 or FP8, with what corrects their bias."""

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import Array, read, tensor_of
from trtguard.engine.graph.layers import Layer
from trtguard.engine.graph.quantised_types import INT8, QuantisedType
from trtguard.engine.int8.channels import ChannelStatistics
from trtguard.engine.passes.folding import for_input_channels
from trtguard.engine.passes.qdq_insertion import QuantisedWeight, Smoothing, scale_for


def quantise_weight(
    kind: QuantisedType,
    node: ir.Node,
    layer: Layer,
    channels: ChannelStatistics | None,
    smoothing: Smoothing | None,
    *,
    wide: bool,
) -> QuantisedWeight:
    assert layer.weight is not None
    weight = read(tensor_of(node.inputs[layer.weight]))
    if smoothing:
        weight = weight / for_input_channels(smoothing.gain, node)
    others = tuple(axis for axis in range(weight.ndim) if axis != layer.axis)
    scales = scale_for(np.abs(weight).max(others, keepdims=True), kind, wide=wide)
    exact = weight / scales
    levels = exact.clip(-kind.largest, kind.largest)
    if kind is not INT8:
        levels = levels.astype(kind.dtype.numpy()).astype(np.float32)
    elif node.op_type == "Conv":
        _balance_kernels(exact, np.rint(levels, out=levels))
    else:
        np.rint(levels, out=levels)
    shift = None
    if channels:
        mean = channels.mean * (smoothing.gain if smoothing else 1)
        exact -= levels
        shift = _response(node, layer, exact, mean.astype(np.float32)) * scales.ravel()
    return QuantisedWeight(
        ir.Tensor(levels.astype(kind.dtype.numpy(), order="C")),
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
    levels.clip(-INT8.largest, INT8.largest, out=levels)


def _response(node: ir.Node, layer: Layer, weight: Array, mean: Array) -> Array:
    """What each output channel gives, without its bias, for an input that is flat at its mean."""
    if node.op_type != "Conv":
        return np.asarray(mean @ weight if layer.axis == 1 else weight @ mean)
    groups, inputs = node.attributes.get_int("group", 1), weight.shape[1]
    kernels = weight.reshape(groups, len(weight) // groups, inputs, -1).sum(-1)
    return np.asarray(kernels @ mean.reshape(groups, inputs, 1)).ravel()
