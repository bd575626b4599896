"""Standard operators, or uses of them, that TensorRT's parser lacks."""

from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from trtguard.engine.passes.lowering.fused import gelu
from trtguard.engine.passes.lowering.interface import NodeWriter, Rules

# ONNX defines each of these by a function of simpler operators. TensorRT reads Attention, but
# builds it only for the types and sizes that it has a fused kernel for; it fuses the parts too.
_DEFINED = ("Attention", "CenterCropPad", "GeGLU", "GroupedMatMul", "SwiGLU", "Swish")
_DEFINITIONS = "trtguard.definitions"


def _call_definition(w: NodeWriter, *inputs: ir.Value | None) -> list[ir.Value | None] | None:
    """A call of the function that ONNX defines the operator by, to be inlined."""
    node, model, opset = w.node, w.model, w.model.opset_imports[""]
    if not onnx.defs.has(node.op_type, opset) or any(x and x.type is None for x in inputs):
        return None
    schema = onnx.defs.get_schema(node.op_type, opset)
    proto = _definition(schema, node, opset)
    # It lists every output of the operator, but computes only those that the node has.
    made, places = {name for step in proto.node for name in step.output}, list(proto.output)
    proto.output[:] = [name for name in places if name in made]
    if not proto.output:
        return None
    function = ir.serde.deserialize_function(proto)
    function.domain, function.name = _DEFINITIONS, f"{node.op_type}{len(model.functions)}"
    function.opset_imports[""] = opset
    model.functions[function.identifier()], model.opset_imports[_DEFINITIONS] = function, 1
    defaults = (each.default_value for each in schema.attributes.values())
    given = {each.name: ir.serde.deserialize_attribute(each) for each in defaults if each.name}
    results = w.ops(len(function.outputs), function.name, *inputs, **{**given, **node.attributes})
    w.written[-1].domain = _DEFINITIONS
    return [dict(zip(proto.output, results, strict=True)).get(name) for name in places]


def _definition(schema: Any, node: ir.Node, opset: int) -> onnx.FunctionProto:
    data = b""
    if versions := [v for v in schema.context_dependent_function_opset_versions if v <= opset]:
        types = [onnx.TypeProto() for _ in node.inputs]
        for proto, value in zip(types, node.inputs, strict=True):
            if value is not None:
                proto.CopyFrom(ir.serde.serialize_value(value).type)
        data = schema.get_context_dependent_function_with_opset_version(
            max(versions),
            ir.serde.serialize_node(node).SerializeToString(),
            [proto.SerializeToString() for proto in types],
        )
    elif versions := [v for v in schema.function_opset_versions if v <= opset]:
        data = schema.get_function_with_opset_version(max(versions))
    definition: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    return definition


def _cast_like(w: NodeWriter, x: ir.Value, like: ir.Value) -> ir.Value | None:
    """As a Cast, it can be folded, and does not hold its neighbours in FP32."""
    if like.dtype is None or x.dtype is None:
        return None
    return x if x.dtype is like.dtype else w.op("Cast", x, to=int(like.dtype), **w.node.attributes)


def _reduce_booleans(w: NodeWriter, x: ir.Value, *axes: ir.Value | None) -> ir.Value | None:
    """`any` and `all`. TensorRT reduces only numbers."""
    if x.dtype is not ir.DataType.BOOL:
        return None
    numbers = w.op(w.node.op_type, w.cast(x, ir.DataType.INT32), *axes, **w.node.attributes)
    return w.op("Greater", numbers, np.array(0, np.int32))


def _affine_grid(w: NodeWriter, theta: ir.Value, size: ir.Value) -> ir.Value:
    """Each position, from -1 to 1 along every axis, times the matrix."""
    rank = (theta.shape or ir.Shape([]))[1]
    if not isinstance(rank, int):
        raise ValueError
    terms = w.ops(rank + 1, "Split", theta, [1] * (rank + 1), axis=2)
    *factors, grid = (w.op("Reshape", term, [0, *[1] * rank, rank]) for term in terms)
    zero, one = np.array(0, np.int64), np.array(1, np.int64)
    for axis, factor in enumerate(reversed(factors)):
        count = w.op("Gather", size, np.array(axis + 2, np.int64))
        steps = w.op("CastLike", w.op("Range", w.op("Sub", one, count), count, one + one), theta)
        span = w.op("Max", w.op("Sub", count, one if w.get("align_corners") else zero), one)
        positions = w.op("Div", steps, w.op("CastLike", span, theta))
        along = w.op("Reshape", positions, [-1, *[1] * (rank - axis)])
        grid = w.op("Add", grid, w.op("Mul", along, factor))
    return grid


def _time_major(w: NodeWriter, *inputs: ir.Value | None) -> list[ir.Value] | None:
    """A recurrent layer with its batch first, which onnxruntime does not run."""
    if not w.get("layout"):
        return None
    turned = [
        w.op("Transpose", x, perm=[1, 0, 2]) if x and index in (0, 5, 6) else x
        for index, x in enumerate(inputs)
    ]
    attributes = {**w.node.attributes, "layout": 0}
    steps, *states = w.ops(len(w.node.outputs), w.node.op_type, *turned, **attributes)
    states = [w.op("Transpose", state, perm=[1, 0, 2]) for state in states]
    return [w.op("Transpose", steps, perm=[2, 0, 1, 3]), *states]


def _early_gelu(w: NodeWriter, x: ir.Value) -> ir.Value | None:
    """TensorRT takes Gelu in any opset, and onnxruntime only from 20 on."""
    return None if onnx.defs.has("Gelu", w.model.opset_imports[""]) else gelu(w, x)


RULES: Rules = {
    **{("", operator): _call_definition for operator in _DEFINED},
    **{("", operator): _time_major for operator in ("GRU", "LSTM", "RNN")},
    ("", "AffineGrid"): _affine_grid,
    ("", "CastLike"): _cast_like,
    ("", "Gelu"): _early_gelu,
    ("", "ReduceMax"): _reduce_booleans,
    ("", "ReduceMin"): _reduce_booleans,
}
