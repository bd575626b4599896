"""Reading a model's graph. Its large weights stay in their file until they are needed."""

from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common

from trtguard.core.errors import UsageError
from trtguard.engine.graph.editing import tensor_of
from trtguard.formats.onnx import protobuf

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # Field numbers in onnx.proto.
_LARGE_BYTES = 1 << 16


def load(path: Path) -> ir.Model:
    """Read a model, with its nodes sorted and its local functions inlined."""
    try:
        model = read_model(path)
        if "ai.onnx" in model.opset_imports:
            model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
        model.ir_version = max(model.ir_version, 4)  # Before it, every initializer was an input.
        common.RemoveInitializersFromInputsPass()(model)
        common.TopologicalSortPass()(model)
        common.InlinePass()(model)
        for node in model.graph.all_nodes():
            if node.domain:  # Tools that add their own operators often forget the import.
                model.opset_imports.setdefault(node.domain, 1)
            elif not _has_its_inputs(node, model.opset_imports.get("", 0)):
                raise ValueError
        common.RemoveUnusedNodesPass()(model)
        reads = (value for node in model.graph.all_nodes() for value in node.inputs if value)
        if not all(map(_is_defined, (*reads, *model.graph.outputs))):
            raise ValueError
    except (OSError, MemoryError):
        raise
    except Exception:  # Protobuf, onnx and onnx-ir each raise their own, and quote the model.
        raise UsageError(
            f"{path.name} is not a valid ONNX model. Check it with onnx.checker, or export it "
            "again."
        ) from None
    return model


def _has_its_inputs(node: ir.Node, opset: int) -> bool:
    """The least that every pass relies on. onnx.checker refuses much that TensorRT builds."""
    if not onnx.defs.has(node.op_type, opset):
        return True
    schema = onnx.defs.get_schema(node.op_type, opset)
    # Exporters leave out the region and the scales that opset 11 asks a Resize to have.
    formal = schema.inputs[:1] if node.op_type == "Resize" else schema.inputs
    return schema.min_input <= len(node.inputs) <= schema.max_input and all(
        value is not None or each.option != onnx.defs.OpSchema.FormalParameterOption.Single
        for each, value in zip(formal, node.inputs, strict=False)
    )


def _is_defined(value: ir.Value) -> bool:
    return value.producer() is not None or value.is_graph_input() or value.is_initializer()


def read_model(path: Path) -> ir.Model:
    """The graph as the file has it."""
    path = path.absolute()
    file = np.memmap(path, np.uint8, "r")
    rest, graphs = _take_field(file.data, _GRAPH)
    proto, places = onnx.ModelProto.FromString(rest), {}
    for graph in graphs:
        rest, tensors = _take_field(graph, _INITIALIZER)
        proto.graph.MergeFromString(rest)
        for tensor in tensors:
            is_large = len(tensor) > _LARGE_BYTES
            rest, contents = _take_field(tensor, _RAW_DATA) if is_large else (bytes(tensor), [])
            (added := proto.graph.initializer.add()).MergeFromString(rest)
            if contents and added.data_location != onnx.TensorProto.EXTERNAL:
                places[added.name] = np.frombuffer(contents[-1], np.uint8)
    model = from_proto(proto)
    ir.external_data.set_base_dir(model.graph, path.parent)
    for name, content in places.items():
        value = model.graph.initializers[name]
        empty, offset = tensor_of(value), content.ctypes.data - file.ctypes.data
        if empty.nbytes != content.size:
            raise ValueError
        shape = ir.Shape(empty.shape.numpy())
        value.const_value = ir.ExternalTensor(
            path.name,
            offset,
            content.size,
            empty.dtype,
            shape=shape,
            name=name,
            base_dir=path.parent,
        )
    return model


def from_proto(proto: onnx.ModelProto) -> ir.Model:
    """A map, such as ZipMap's result, is left with no type, because onnx-ir has none for it."""
    for info in (*proto.graph.input, *proto.graph.output, *proto.graph.value_info):
        if info.type.HasField("map_type") or info.type.sequence_type.elem_type.HasField("map_type"):
            info.ClearField("type")
    return ir.serde.deserialize_model(proto)


def _take_field(message: memoryview, wanted: int) -> tuple[bytes, list[memoryview]]:
    """A message without one of its fields, and the values of that field."""
    rest, taken = bytearray(), []
    for number, wire, _, data in protobuf.fields(message):
        if number == wanted:
            taken.append(data)
        else:
            length = _varint(len(data)) if wire == protobuf.BYTES else b""
            rest += _varint(number << 3 | wire) + length + data
    return bytes(rest), taken


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
