"""Reading and adding nodes and constants. Weights are read on need and never kept."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT = ir.DataType.FLOAT
HALF = ir.DataType.FLOAT16
BFLOAT16 = ir.DataType.BFLOAT16
QDQ = ("QuantizeLinear", "DequantizeLinear")
# Operators that only move or pick values, so they neither round nor enlarge them.
MOVES = frozenset(
    {
        *("Abs", "Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather"),
        *("GatherElements", "GatherND", "GlobalMaxPool", "Identity", "Max", "MaxPool", "Min"),
        *("Neg", "Pad", "ReduceMax", "ReduceMin", "Reshape", "Slice", "SpaceToDepth", "Split"),
        *("Squeeze", "Tile", "TopK", "Transpose", "Unsqueeze", "Where"),
    }
)
# Constants up to this size may be shapes or axes, which shape inference must see.
SMALL_BYTES = 1024
# In a value's `meta`: the name under which calibration saw it in the original model.
MEASURED_AS = "measured_as"


def measured_name(value: ir.Value) -> str:
    return str(value.meta.get(MEASURED_AS, value.name))


def name_of(item: ir.Value | ir.Node | None) -> str:
    assert item is not None and item.name
    return item.name


def input_of(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def inputs_of(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]


def is_constant(value: ir.Value | None) -> bool:
    return value is not None and value.const_value is not None


def producer_op(value: ir.Value | None) -> str | None:
    producer = value.producer() if value is not None else None
    return producer.op_type if producer else None


def only_consumer(value: ir.Value) -> ir.Node | None:
    """The one node that reads a value, if nothing else can see it."""
    consumers = value.consumers()
    return consumers[0] if len(consumers) == 1 and not value.is_graph_output() else None


def output_axis(layer: ir.Node) -> int:
    """The axis of a layer's weights that runs over its output channels."""
    if layer.op_type == "Gemm":
        return 0 if layer.attributes.get_int("transB", 0) else 1
    return 0 if layer.op_type == "Conv" else 1


def subgraphs_of(node: ir.Node) -> list[ir.Graph]:
    attributes = node.attributes.values()
    return [item.as_graph() for item in attributes if item.type is ir.AttributeType.GRAPH]


def nodes_inside(node: ir.Node) -> list[ir.Node]:
    """The nodes of a branch's or a loop's bodies, at any depth."""
    return [inner for body in subgraphs_of(node) for inner in body.all_nodes()]


def values_of(graph: ir.Graph) -> Iterator[ir.Value]:
    yield from graph.inputs
    yield from graph.initializers.values()
    for node in graph:
        yield from node.outputs


def tensor_of(value: ir.Value | None) -> ir.TensorProtocol:
    assert value is not None and value.const_value is not None
    return value.const_value


def read(tensor: ir.TensorProtocol) -> Array:
    if isinstance(tensor, ir.ExternalTensor) and tensor.dtype.bitwidth >= 8:
        # A memory map would keep every page that was touched resident.
        dtype, offset = tensor.dtype.numpy(), tensor.offset or 0
        flat = np.fromfile(tensor.path, dtype, tensor.size, offset=offset)
        return flat.reshape(tensor.shape.numpy())
    return np.asarray(tensor.numpy())


def derived(
    source: ir.TensorProtocol,
    change: Callable[[Array], Array],
    *,
    dtype: ir.DataType | None = None,
    shape: Sequence[int] | None = None,
) -> ir.TensorProtocol:
    """A constant that is computed from another each time that it is read."""
    kind = dtype or source.dtype

    def compute() -> ir.TensorProtocol:
        with np.errstate(over="ignore"):
            return ir.Tensor(np.asarray(change(read(source)), kind.numpy(), order="C"))

    size = source.shape.numpy() if shape is None else shape
    return ir.LazyTensor(compute, dtype=kind, shape=ir.Shape(size))


def converted(source: ir.TensorProtocol, dtype: ir.DataType) -> ir.TensorProtocol:
    return derived(source, lambda array: array, dtype=dtype)


def retype(value: ir.Value, dtype: ir.DataType) -> None:
    # Clones of a model share their type objects, so none may be changed in place.
    value.type = ir.TensorType(dtype)


def replace_result(node: ir.Node, by: ir.Value) -> None:
    """Replace a node by a value, which takes over the name that calibration knows it by."""
    result, graph = node.outputs[0], node.graph
    assert graph is not None
    name, by.shape = result.name, result.shape
    result.replace_all_uses_with(by, replace_graph_outputs=True)
    graph.remove(node, safe=True)
    by.name = name


class Editor:
    """Adds nodes and constants to a model, each under a name that is still free."""

    def __init__(self, model: ir.Model) -> None:
        self._main = model.graph
        self._names = {value.name for graph in model.graphs() for value in values_of(graph)}
        self._names |= {node.name for node in model.graph.all_nodes()}

    def fresh(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self._names:
            count += 1
            name = f"{wanted}_{count}"
        self._names.add(name)
        return name

    def constant(self, name: str, content: Array | ir.TensorProtocol) -> ir.Value:
        tensor = ir.Tensor(content) if isinstance(content, np.ndarray) else content
        value = ir.Value(
            name=self.fresh(name),
            type=ir.TensorType(tensor.dtype),
            shape=ir.Shape(tensor.shape.numpy()),
            const_value=tensor,
        )
        self._main.register_initializer(value)
        return value

    def add(
        self,
        op: str,
        inputs: Sequence[ir.Value],
        name: str,
        dtype: ir.DataType,
        *,
        before: ir.Node | ir.Graph,
        **attributes: Any,
    ) -> ir.Value:
        """Put a node before another, or at the end of a graph, and return its output."""
        output = ir.Value(name=self.fresh(name), type=ir.TensorType(dtype))
        node = ir.node(op, inputs, attributes, outputs=[output], name=self.fresh(f"{name}/{op}"))
        if isinstance(before, ir.Graph):
            before.append(node)
        else:
            before.prepend(node)
        return output

    def cast(self, value: ir.Value, dtype: ir.DataType, *, before: ir.Node | ir.Graph) -> ir.Value:
        name = f"{value.name}/{dtype.name.lower()}"
        return self.add("Cast", [value], name, dtype, before=before, to=int(dtype))

    def cast_output(self, graph: ir.Graph, index: int, dtype: ir.DataType) -> None:
        """Give an output its type back, under its own name."""
        inner = graph.outputs[index]
        outer = self.cast(inner, dtype, before=graph)
        outer.shape = inner.shape
        inner.name, outer.name = self.fresh(f"{inner.name}/inner"), inner.name
        graph.outputs[index] = outer
