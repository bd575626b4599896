"""A model's nodes and small constants, read in place. It loads no weight and no graph library."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from trtguard.core.signature import Shape
from trtguard.formats.onnx import protobuf
from trtguard.formats.onnx.model import open_model

# Field numbers in onnx.proto.
_GRAPH, _METADATA = 7, 14
_NODE, _INITIALIZER, _INPUT, _OUTPUT = 1, 5, 11, 12
_TENSOR_DIMS, _TENSOR_NAME = 1, 8
_SMALL_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class GraphNode:
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]  # Those that are numbers, or lists of them.


Reader = tuple[GraphNode, int]  # A node, and which of its inputs a tensor is.


@dataclass(repr=False)
class ModelGraph:
    """The nodes of the main graph and of its subgraphs, such as an If's branches, as one graph."""

    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    outputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)  # Of every constant.
    makers: dict[str, GraphNode] = field(default_factory=dict)
    results: list[str] = field(default_factory=list)  # Of the main graph's nodes alone.
    readers: dict[str, list[Reader]] = field(default_factory=lambda: defaultdict(list))
    _small: dict[str, onnx.TensorProto] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, name: str) -> "ModelGraph":
        """`name` is the file's, for the UsageError that damage raises."""
        graph = cls()
        with open_model(path, name) as model:
            for number, _, _, data in protobuf.fields(model):
                if number == _METADATA:
                    entry = onnx.StringStringEntryProto.FromString(bytes(data))
                    graph.metadata[entry.key] = entry.value
                for part, _, _, value in protobuf.fields(data) if number == _GRAPH else ():
                    graph._add_part(part, value)
        # Old exporters list every weight as an input too.
        graph.inputs = [value for value in graph.inputs if value.name not in graph.shapes]
        return graph

    def constant(self, name: str) -> NDArray[Any] | None:
        """A small constant's numbers."""
        tensor = self._small.get(name)
        if tensor is None or tensor.data_location == onnx.TensorProto.EXTERNAL:
            return None
        try:
            values = onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError):
            return None
        return None if values.dtype.kind == "O" else values

    def constant_shape(self, name: str) -> Shape | None:
        """A constant's shape, also where it is stored in another type or shared with a layer."""
        for _ in range(4):
            node = self.makers.get(name)
            if name in self.shapes or not node or not node.inputs:
                break
            if node.op in ("Identity", "Cast", "DequantizeLinear", "QuantizeLinear"):
                name = node.inputs[0]
        return self.shapes.get(name)

    def downstream(self, name: str, passes: Callable[[GraphNode, int], bool]) -> Iterator[str]:
        """A tensor, and all that are made from it by nodes that `passes`, nearest first."""
        queue, seen = [name], {name}
        for tensor in queue:
            yield tensor
            for node, place in self.readers.get(tensor, ()):
                if passes(node, place):
                    queue += [output for output in node.outputs if output and output not in seen]
                    seen.update(node.outputs)

    def uses(self, name: str, passes: Callable[[GraphNode, int], bool]) -> list[Reader]:
        """The readers of the tensors `downstream`."""
        tensors = self.downstream(name, passes)
        return [reader for tensor in tensors for reader in self.readers.get(tensor, ())]

    def _add_part(self, number: int, data: memoryview) -> None:
        if number in (_INPUT, _OUTPUT):
            values = self.inputs if number == _INPUT else self.outputs
            values.append(onnx.ValueInfoProto.FromString(bytes(data)))
        elif number == _NODE:
            self._add_node(node := onnx.NodeProto.FromString(bytes(data)))
            self.results += node.output
        elif number == _INITIALIZER and len(data) < _SMALL_BYTES:
            tensor = onnx.TensorProto.FromString(bytes(data))
            self._add_constant(tensor.name, tensor)
        elif number == _INITIALIZER:
            name, dims = "", list[int]()
            for part, wire, value, text in protobuf.fields(data):
                if part == _TENSOR_NAME:
                    name = str(text, "utf-8")
                elif part == _TENSOR_DIMS:
                    dims += [value] if wire == protobuf.VARINT else protobuf.varints(text)
            self.shapes[name] = tuple(dims)

    def _add_constant(self, name: str, tensor: onnx.TensorProto) -> None:
        self.shapes[name] = tuple(tensor.dims)
        if tensor.ByteSize() < _SMALL_BYTES:
            self._small[name] = tensor

    def _add_node(self, proto: onnx.NodeProto) -> None:
        node = GraphNode(proto.op_type, tuple(proto.input), tuple(proto.output), {})
        for attribute in proto.attribute:
            if attribute.type in (attribute.INT, attribute.INTS, attribute.FLOAT, attribute.FLOATS):
                node.attributes[attribute.name] = onnx.helper.get_attribute_value(attribute)
            elif attribute.type == attribute.TENSOR and node.op == "Constant" and node.outputs:
                self._add_constant(node.outputs[0], attribute.t)
            elif attribute.type == attribute.GRAPH:
                self._add_subgraph(node, attribute.g)
        if node.op == "Constant" and node.outputs and node.attributes:
            numbers = np.array(next(iter(node.attributes.values())))
            self._add_constant(node.outputs[0], onnx.numpy_helper.from_array(numbers))
        self._link(node)

    def _add_subgraph(self, owner: GraphNode, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            self._add_constant(tensor.name, tensor)
        for inner in graph.node:
            self._add_node(inner)
        if owner.op == "If":
            for result, output in zip(graph.output, owner.outputs, strict=False):
                self._link(GraphNode("Identity", (result.name,), (output,), {}))

    def _link(self, node: GraphNode) -> None:
        for place, name in enumerate(node.inputs):
            if name:
                self.readers[name].append((node, place))
        self.makers.update(dict.fromkeys(node.outputs, node))
