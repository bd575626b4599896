"""The layers that TensorRT runs no faster in 8 bits than in FP16.

The limits are those of NVIDIA's Model Optimizer 0.49 (`modelopt/onnx/quantization/
graph_selection.py`). Tensor cores take channels in blocks, and Q/DQ is work of its own.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from trtguard.core.config.accuracy import QuantizeSettings
from trtguard.engine.graph.editing import inputs_of, is_constant, name_of
from trtguard.engine.graph.layers import Layer, second_attention_product
from trtguard.engine.graph.mac_counts import LayerShapes, MacCounts
from trtguard.engine.graph.quantised_types import FP8, QuantisedType

_PRODUCTS = ("Gemm", "MatMul")
_BLOCK, _HALF_BLOCK = 16, 8
_MOST_INT8_TOKENS, _MOST_FP8_TAPS, _FP8_HEAD_SIZES = 512, 32, range(9, 257)
# Layers of a slow kind that leave less than this share are what the model is made of. Without
# them there would be no 8-bit engine to speak of, so they stay, and the engine's account judges.
_BULK = 0.5


@dataclass(frozen=True)
class SlowLayers:
    reason: str  # What they are, such as "long attention".
    names: frozenset[str]


def slow_layers(
    model: ir.Model,
    layers: Sequence[Layer],
    work: MacCounts,
    kind: QuantisedType,
    settings: QuantizeSettings,
) -> Iterator[SlowLayers]:
    """The layers to keep in FP16, by reason. A `spare_share` that is set limits them too."""
    nodes = {name_of(node): node for node in model.graph}
    least = settings.min_int8_share
    if settings.spare_share is not None:
        least = max(least, 1 - settings.spare_share)
    left = list(layers)
    for reason, is_slow, floor in (
        (f"attention that has no fused {kind} kernel", _is_unfused_attention, 0),
        ("convolutions of few or unaligned channels", _is_small_convolution, _BULK),
        (f"matrices with a side under {_BLOCK}", _is_small_matrix, _BULK),
        ("products with a single row", _has_single_row, _BULK),
    ):
        slow = [each for each in left if is_slow(nodes[each.name], work.shapes[each.name], kind)]
        # The two products of an attention block are one kernel.
        attention = {layer.group for layer in slow if layer.weight is None}
        names = {layer.name for layer in slow}
        names |= {layer.name for layer in left if layer.group in attention and layer.weight is None}
        rest = [layer for layer in left if layer.name not in names]
        if names and rest and work.share(layer.name for layer in rest) >= max(least, floor):
            yield SlowLayers(reason, frozenset(names))
            left = rest


def _is_unfused_attention(node: ir.Node, shapes: LayerShapes, kind: QuantisedType) -> bool:
    if not second_attention_product(node) or not shapes.output:
        return False
    head_size, tokens = shapes.inputs[0][-1], shapes.output[-1]
    return head_size not in _FP8_HEAD_SIZES if kind is FP8 else tokens > _MOST_INT8_TOKENS


def _is_small_convolution(node: ir.Node, shapes: LayerShapes, kind: QuantisedType) -> bool:
    if node.op_type != "Conv":
        return kind is FP8 and node.op_type == "ConvTranspose"  # It has no FP8 kernel.
    outputs, inputs, *kernel = shapes.inputs[1]  # The inputs are those of one group.
    if kind is FP8:
        return min(outputs, inputs) <= _BLOCK or math.prod(kernel) > _MOST_FP8_TAPS
    if min(outputs, inputs) >= _BLOCK:
        return False
    if node.attributes.get_int("group", 1) > 1:
        return outputs % _HALF_BLOCK != 0 or min(kernel) < 3
    is_aligned = outputs % _HALF_BLOCK == 0 or inputs % _HALF_BLOCK == 0
    is_wide = max(outputs, inputs) >= _BLOCK or inputs_of(node)[0].is_graph_input()
    return not (is_aligned and is_wide and len(set(kernel)) == 1)


def _is_small_matrix(node: ir.Node, shapes: LayerShapes, kind: QuantisedType) -> bool:
    if node.op_type not in _PRODUCTS:
        return False
    # Only weights count: the sides of two activations change with the length of a text.
    weights = [shapes.inputs[index] for index in (0, 1) if is_constant(node.inputs[index])]
    return any(len(sizes) < 2 or min(sizes[-2:]) < _BLOCK for sizes in weights)


def _has_single_row(node: ir.Node, shapes: LayerShapes, kind: QuantisedType) -> bool:
    """Whether a sample makes it the product of a vector and a matrix, as in a classifier's head."""
    if node.op_type not in _PRODUCTS:
        return False
    has_weights = is_constant(node.inputs[1])
    return math.prod(shapes.output[:-1] if has_weights else shapes.output[-2:-1]) == 1
