"""Wider ranges for the deep layers, when they were calibrated on synthetic pictures.

Generated pictures excite the layers that see edges and textures as photographs do. They show no
real objects, so some of the layers that respond to objects reach less than half as far.
"""

import onnx_ir as ir

from trtguard.engine.graph.editing import MOVES, measured_name, producer_op
from trtguard.engine.graph.layers import relative_depths

# Other data cannot make these give much more.
_BOUNDED = frozenset({"Clip", "HardSigmoid", "LayerNormalization", "Sigmoid", "Softmax", "Tanh"})


def headroom_factors(model: ir.Model, most: float) -> dict[str, float]:
    """By tensor: 1 at the input, rising with the square of the depth to `most`."""
    bounded: set[ir.Value] = set()
    for node in model.graph:
        if node.op_type in _BOUNDED or (node.op_type in MOVES and set(node.inputs[:1]) <= bounded):
            bounded.update(node.outputs)
    return {
        measured_name(value): _factor(value, 1 + (most - 1) * min(depth, 1) ** 2)
        for value, depth in relative_depths(model).items()
        if value not in bounded
    }


def _factor(value: ir.Value, factor: float) -> float:
    """A convolution's own result is dense, so it depends less on rare features than a ReLU's."""
    return factor**0.5 if producer_op(value) == "Conv" else factor
