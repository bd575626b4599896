"""The layers that can run in INT8, the tensors quantised for them, and the work that each does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from trtguard.engine.graph.editing import (
    FLOAT,
    HALF,
    Editor,
    input_of,
    inputs_of,
    is_constant,
    measured_name,
    name_of,
    only_consumer,
    output_axis,
    producer_op,
    tensor_of,
)
from trtguard.engine.graph.layer_work import COUNTED_OPERATORS, QUANTISABLE_OPERATORS, layer_macs
from trtguard.engine.graph.plugins import unrunnable_nodes
from trtguard.engine.graph.sessions import Tensors
from trtguard.engine.graph.weight_store import WeightStore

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
    group: str  # The layers of a group are one kernel in TensorRT, so they share a precision.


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
    """Join the projections that read one tensor, and the two products of an attention block."""
    groups = {node: name_of(node) for node in nodes}
    readers: dict[ir.Value | None, str] = {}
    for node in nodes:
        if node.op_type != "MatMul":
            continue
        if is_constant(node.inputs[1]):
            groups[node] = readers.setdefault(node.inputs[0], groups[node])
            continue
        path = [node]
        while (after := only_consumer(path[-1].outputs[0])) and after.op_type in _BETWEEN_ATTENTION:
            path.append(after)
        if after in groups and any(step.op_type == "Softmax" for step in path):
            groups[after] = groups[node]
    return groups


def _residual(node: ir.Node) -> Iterator[tuple[ir.Node, int]]:
    """The shortcut that is added to a convolution. With it in INT8, TensorRT fuses the sum."""
    output = node.outputs[0]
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


@dataclass(frozen=True)
class MacCounts:
    """The multiply-accumulates of each layer, for one batch."""

    macs: Mapping[str, float]

    @property
    def total(self) -> float:
        return sum(self.macs.values()) or 1.0

    def share(self, names: Iterable[str]) -> float:
        return sum(self.macs.get(name, 0.0) for name in sorted(names)) / self.total

    def shares_by_precision(self, model: ir.Model) -> tuple[float, float]:
        """The shares that a finished graph runs in INT8 and in FP16."""
        nodes = [node for node in model.graph.all_nodes() if node.name in self.macs]
        int8 = {node for node in nodes if all(map(_is_dequantised, node.inputs[:2]))}
        half = [node for node in nodes if node not in int8 and inputs_of(node)[0].dtype is HALF]
        return self.share(map(name_of, int8)), self.share(map(name_of, half))


def _is_dequantised(value: ir.Value | None) -> bool:
    while value and (node := value.producer()) and node.op_type in ("Reshape", "Transpose"):
        value = node.inputs[0]
    return producer_op(value) == "DequantizeLinear"


def count_macs(model: ir.Model, feeds: Tensors, weight_store: WeightStore) -> MacCounts:
    """Run the model once for the shapes that each layer sees."""
    probe = model.clone()
    graph, editor = probe.graph, Editor(probe)
    nodes = [node for node in graph.all_nodes() if node.op_type in COUNTED_OPERATORS]
    unmeasured = unrunnable_nodes(probe)
    wanted = {
        value: editor.add("Shape", [value], f"{value.name}/shape", ir.DataType.INT64, before=graph)
        for node in nodes
        if node.graph is graph and node not in unmeasured
        for value in (*inputs_of(node)[:3], *node.outputs[:1])
        if value.name and not is_constant(value)
    }
    graph.outputs.extend(wanted.values())
    with weight_store.running(probe) as run:
        results = run(feeds)

    def shape(value: ir.Value | None) -> list[int]:
        if value in wanted:
            return list(results[name_of(wanted[value])].tolist())
        # Inside a branch or a loop, or behind a plug-in, an unknown size counts as 1.
        known = value.shape if value is not None and value.shape is not None else [1]
        return [size if isinstance(size, int) else 1 for size in known]

    return MacCounts(
        {
            name_of(node): layer_macs(
                node, [shape(input_of(node, index)) for index in range(3)], shape(node.outputs[0])
            )
            for node in nodes
        }
    )
