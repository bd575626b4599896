"""Wider ranges for the deep layers, when they were calibrated on synthetic pictures.

Generated pictures excite the layers that see edges and textures as photographs do. They show no
real objects, so some of the layers that respond to objects reach less than half as far.
"""

import onnx_ir as ir

from trtguard.engine.graph.editing import MOVES, inputs_of, measured_name, name_of
from trtguard.engine.graph.layers import find_layers

# Other data cannot make these give much more.
_BOUNDED = frozenset({"Clip", "HardSigmoid", "LayerNormalization", "Sigmoid", "Softmax", "Tanh"})


def headroom_factors(model: ir.Model, most: float) -> dict[str, float]:
    """By tensor: 1 at the input, rising with the square of the depth to `most`."""
    layers = find_layers(model)
    names = {layer.name for layer in layers}
    depths: dict[ir.Value, int] = {}
    bounded: set[ir.Value] = set()
    for node in model.graph:
        before = max((depths.get(value, 0) for value in inputs_of(node)), default=0)
        depths |= dict.fromkeys(node.outputs, before + (name_of(node) in names))
        if node.op_type in _BOUNDED or (node.op_type in MOVES and set(node.inputs[:1]) <= bounded):
            bounded.update(node.outputs)
    sites = {site.tensor for layer in layers for site in layer.sites}
    calibrated = {value: depth for value, depth in depths.items() if measured_name(value) in sites}
    deepest = max(calibrated.values(), default=0) or 1
    return {
        measured_name(value): 1 + (most - 1) * (depth / deepest) ** 2
        for value, depth in calibrated.items()
        if value not in bounded
    }
