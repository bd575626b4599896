"""The layers that can run in INT8, and the tensors that are quantised for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from trtguard.engine.graph.editing import (
    FLOAT,
    inputs_of,
    is_constant,
    measured_name,
    name_of,
    only_consumer,
    output_axis,
    tensor_of,
)
from trtguard.engine.graph.layer_work import QUANTISABLE_OPERATORS
from trtguard.engine.graph.plugins import unrunnable_nodes

_AVERAGES = ("AveragePool", "GlobalAveragePool")
_BETWEEN_ATTENTION = ("Add", "Cast", "Div", "Dropout", "Mul", "Reshape", "Softmax", "Where")


@dataclass(frozen=True)
class QuantisedInput:
    """An input of a node that is read in INT8."""

    node: str
    index: int
    tensor: str  # As calibration names it.


@dataclass(frozen=True)
class Layer:
    name: str
    sites: tuple[QuantisedInput, ...]
    weight: int | None  # Which input is the constant. A product of two activations has none.
    axis: int | None  # The weight's axis of output channels, or None for one scale in all.
    group: str  # A group shares a kernel or a quantised input, and so a precision.


def find_layers(model: ir.Model) -> tuple[Layer, ...]:
    unmeasured = unrunnable_nodes(model)
    nodes = [node for node in model.graph if _is_quantisable(node) and node not in unmeasured]
    groups = _groups(nodes)
    layers = []
    for node in nodes:
        weight = next((index for index in (1, 0) if is_constant(node.inputs[index])), None)
        slots = [(node, index) for index in (0, 1) if index != weight]
        slots += [slot for slot in (*_residual(node), *_pooling(node)) if slot[0] not in unmeasured]
        sites = tuple(
            QuantisedInput(name_of(reader), index, measured_name(inputs_of(reader)[index]))
            for reader, index in slots
        )
        layers.append(Layer(name_of(node), sites, weight, _scale_axis(node, weight), groups[node]))
    return tuple(layers)


def is_quantised(model: ir.Model) -> bool:
    return any(node.op_type == "DequantizeLinear" for node in model.graph.all_nodes())


def _is_quantisable(node: ir.Node) -> bool:
    if (
        node.op_type not in QUANTISABLE_OPERATORS
        or node.domain
        or node.outputs[0].dtype is not FLOAT
    ):
        return False
    first, second = map(is_constant, node.inputs[:2])
    if node.op_type == "MatMul":
        return not (first and second)
    # TensorRT has no INT8 kernel for a grouped deconvolution's per-channel scales.
    grouped = node.op_type == "ConvTranspose" and node.attributes.get_int("group", 1) != 1
    return second and not first and not grouped


def _scale_axis(node: ir.Node, weight: int | None) -> int | None:
    if weight is None:
        return None
    if node.op_type != "MatMul":
        return output_axis(node)
    return weight if len(tensor_of(node.inputs[weight]).shape) == 2 else None


def _groups(nodes: Sequence[ir.Node]) -> dict[ir.Node, str]:
    """Join the layers that read one tensor, and the layers of an attention block.

    TensorRT fuses INT8 attention only if its result is quantised at once. So the projection that
    follows the two products belongs to their group.
    """
    groups = {node: name_of(node) for node in nodes}
    readers: dict[tuple[str, ir.Value | None], str] = {}
    for node in nodes:
        if node.op_type in ("Conv", "MatMul") and is_constant(node.inputs[1]):
            groups[node] = readers.setdefault((node.op_type, node.inputs[0]), groups[node])
        elif (second := second_attention_product(node)) and second in groups:
            groups[second] = groups[node]
            if (projection := _projection(second)) and projection in groups:
                groups[projection] = groups[node]
    return groups


def _projection(attention: ir.Node) -> ir.Node | None:
    """The layer with weights that reads an attention block's result, once its heads are joined."""
    node = attention
    while len(users := [each for each in node.successors() if each.op_type != "Shape"]) == 1:
        if (node := users[0]).op_type not in ("Reshape", "Transpose"):
            is_layer = node.op_type in ("Gemm", "MatMul") and is_constant(node.inputs[1])
            return node if is_layer else None
    return None


def second_attention_product(node: ir.Node) -> ir.Node | None:
    """For the product of queries and keys, the one that applies its softmax to the values."""
    if node.op_type != "MatMul" or is_constant(node.inputs[1]):
        return None
    path = [node]
    while (after := only_consumer(path[-1].outputs[0])) and after.op_type in _BETWEEN_ATTENTION:
        path.append(after)
    has_softmax = any(step.op_type == "Softmax" for step in path)
    is_product = after and after.op_type == "MatMul" and not any(map(is_constant, after.inputs))
    return after if has_softmax and is_product else None


def _residual(node: ir.Node) -> Iterator[tuple[ir.Node, int]]:
    """The shortcut that is added to a convolution. With it in INT8, TensorRT fuses the sum."""
    output = _after_silu(node.outputs[0])
    add = only_consumer(output)
    if node.op_type != "Conv" or add is None or add.op_type != "Add" or add.graph is not node.graph:
        return
    index = 1 if add.inputs[0] is output else 0
    shortcut = inputs_of(add)[index]
    if shortcut is output or is_constant(shortcut) or _is_broadcast(shortcut.shape, output.shape):
        return
    # Where both sides are convolutions, the one at the end of the longer branch takes the sum.
    other = shortcut.producer()
    rival = other if other and other.op_type == "Conv" and only_consumer(shortcut) is add else None
    if rival is None or (_is_branch_start(node), 1 - index) < (_is_branch_start(rival), index):
        yield add, index


def _after_silu(value: ir.Value) -> ir.Value:
    """The result of `value * sigmoid(value)`, which TensorRT fuses too, or else the value."""
    users = {node.op_type: node for node in value.consumers()}
    if len(value.consumers()) == 2 and users.keys() == {"Mul", "Sigmoid"}:
        is_silu = only_consumer(users["Sigmoid"].outputs[0]) is users["Mul"]
        return users["Mul"].outputs[0] if is_silu else value
    return value


def _is_branch_start(node: ir.Node) -> bool:
    return len(inputs_of(node)[0].consumers()) > 1


def _is_broadcast(first: ir.Shape | None, second: ir.Shape | None) -> bool:
    """Whether one tensor is known to be broadcast to the other."""
    if first is None or second is None:
        return False
    return len(first) != len(second) or any(
        (a == 1) != (b == 1) for a, b in zip(first[1:], second[1:], strict=True)
    )


def _pooling(node: ir.Node) -> Iterator[tuple[ir.Node, int]]:
    """The average pooling before a layer, which needs its own Q/DQ pair, unlike max pooling."""
    source = inputs_of(node)[0].producer()
    while source is not None and source.op_type in ("Flatten", "Reshape", "Squeeze"):
        source = inputs_of(source)[0].producer()
    if source is not None and source.op_type in _AVERAGES and not is_constant(source.inputs[0]):
        yield source, 0


def relative_depths(model: ir.Model) -> dict[ir.Value, float]:
    """How many layers lie before each tensor: 0 at the input, and 1 for the last layer's input."""
    layers = find_layers(model)
    names = {layer.name for layer in layers}
    sites = {site.tensor for layer in layers for site in layer.sites}
    depths: dict[ir.Value, int] = {}
    for node in model.graph:
        before = max((depths.get(value, 0) for value in inputs_of(node)), default=0)
        depths |= dict.fromkeys(node.outputs, before + (name_of(node) in names))
    deepest = max((n for value, n in depths.items() if measured_name(value) in sites), default=0)
    return {value: depth / (deepest or 1) for value, depth in depths.items()}
