"""Float tensors that hold indices, sizes or counts. FP16 holds no odd number above 2048."""

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import (
    MOVES,
    inputs_of,
    is_constant,
    nodes_inside,
    producer_op,
    read,
    subgraphs_of,
    tensor_of,
)

LAYERS = frozenset(
    {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"}
)
_CARRIES = MOVES | {"Cast", "Compress", "ScatterElements", "ScatterND"}
_LARGEST_EXACT = 2048


def is_float(value: ir.Value) -> bool:
    return value.dtype is not None and value.dtype.is_floating_point()


def reads_of(node: ir.Node) -> list[ir.Value]:
    """A node's inputs, and the values of its own graph that its subgraphs read."""
    inner = nodes_inside(node)
    captured = (value for part in inner for value in inputs_of(part) if value.graph is node.graph)
    return list(dict.fromkeys([*inputs_of(node), *captured]))


def before_layers(model: ir.Model) -> set[ir.Node]:
    """The nodes whose results reach a layer, and the layers. The rest is post-processing."""
    found: set[ir.Node] = set()
    for node in reversed(model.graph):
        parts = [node, *nodes_inside(node)]
        if any(p.op_type in LAYERS for p in parts) or not found.isdisjoint(node.successors()):
            found.update(parts)
    return found


def after_layers(model: ir.Model) -> set[ir.Value]:
    """The tensors whose values depend on a layer's."""
    found: set[ir.Value] = set()
    for node in model.graph:
        parts = [node, *nodes_inside(node)]
        follows = node.op_type not in ("Shape", "Size") and not found.isdisjoint(reads_of(node))
        if follows or any(part.op_type in LAYERS for part in parts):
            found.update(node.outputs)
    return found


class IndexFlow:
    """Follows integers from where they become floats. `nodes` must not round what they compute."""

    def __init__(self, model: ir.Model) -> None:
        self.nodes: list[ir.Node] = []
        self.pure: set[ir.Value] = set()  # Computed from integers and constants alone.
        self._mixed: set[ir.Value] = set()  # Indices beside other numbers, or added to them.
        self._filled: set[ir.Value] = set()  # Constants, spread to a size that the inputs set.
        self._before_layers = before_layers(model)
        self._follow(model.graph)

    def _follow(self, graph: ir.Graph) -> None:
        for node in graph:
            if bodies := subgraphs_of(node):
                self._follow_bodies(node, bodies)
            elif (kind := self._kind(node)) is not None:
                kind.update(filter(is_float, node.outputs))
                if kind is not self._filled:
                    self.nodes.append(node)

    def _follow_bodies(self, node: ir.Node, bodies: list[ir.Graph]) -> None:
        for body in bodies:
            # A loop's inputs line up with its body's from the end, and so do their outputs.
            for outer, inner in zip(node.inputs[::-1], list(body.inputs)[::-1], strict=False):
                if self._holds_index(outer):
                    self._mixed.add(inner)
            self._follow(body)
            for outer, inner in zip(node.outputs[::-1], list(body.outputs)[::-1], strict=False):
                if self._holds_index(inner):
                    self._mixed.add(outer)

    def _kind(self, node: ir.Node) -> set[ir.Value] | None:
        """The set that a node's results belong to, if any."""
        if node.op_type in ("Shape", "Size"):
            return None
        floats = [value for value in inputs_of(node) if is_float(value)]
        varying = [value for value in floats if not (is_constant(value) or value in self._filled)]
        if _makes_indices(node):
            return self.pure
        if not varying:
            spreads = node.op_type in ("ConstantOfShape", "Expand", "Reshape", "Tile")
            return self._filled if spreads or not self._filled.isdisjoint(floats) else None
        if not any(map(self._holds_index, varying)) or _is_learned(node):
            return None
        if self.pure.issuperset(varying):
            return self.pure
        # Inside the network, a position or a mask that joins activations becomes one of them.
        carried = node.op_type in _CARRIES or node not in self._before_layers
        return self._mixed if carried else None

    def _holds_index(self, value: ir.Value | None) -> bool:
        return value in self.pure or value in self._mixed


def _makes_indices(node: ir.Node) -> bool:
    if not (node.inputs and node.outputs and is_float(node.outputs[0])):
        return False
    first = inputs_of(node)[0]
    if node.op_type in ("Cast", "CastLike"):  # Truth values and bytes are exact in FP16.
        return first.dtype is not None and first.dtype.is_integer() and first.dtype.bitwidth > 8
    if node.op_type == "CumSum":  # Positions, counted along a mask.
        source = first.producer()
        return source is not None and source.op_type == "Cast" and not is_float(reads_of(source)[0])
    if node.op_type.startswith("Gather") and is_constant(first):  # A table of ids or positions.
        return _is_table_of_ids(tensor_of(first))
    return node.op_type == "Range"


def _is_table_of_ids(tensor: ir.TensorProtocol) -> bool:
    if sum(size > 4 for size in tensor.shape.numpy()) > 1:  # An embedding, and slow to read.
        return False
    table = read(tensor)
    return bool(np.abs(table).max(initial=0) > _LARGEST_EXACT and (table == np.rint(table)).all())


def _is_learned(node: ir.Node) -> bool:
    """Whether a node is a layer. An outer product of positions and frequencies is none."""
    if node.op_type == "MatMul":
        second = inputs_of(node)[1]
        weighted = is_constant(second) or producer_op(second) == "DequantizeLinear"
        return weighted and not (second.shape and second.shape[0] == 1)
    return node.op_type in LAYERS or node.op_type == "QuantizeLinear"
