"""Replace the types that TensorRT cannot compute in: float64, and short or unsigned integers."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import (
    FLOAT,
    QDQ,
    Editor,
    converted,
    read,
    retype,
    values_of,
)
from trtguard.engine.graph.plugins import is_plugin
from trtguard.engine.passes.lowering.interface import REPAIRED, REWRITTEN, NodeWriter, replace_node
from trtguard.engine.passes.type_inference import InferTypes

_TYPE = ir.DataType
_WIDER = {
    **dict.fromkeys((_TYPE.INT8, _TYPE.UINT8, _TYPE.INT16, _TYPE.UINT16), _TYPE.INT32),
    _TYPE.UINT32: _TYPE.INT64,
}
# Their results can leave the range of a short type, and then wrap around.
_WRAPPING = ("Abs", "Add", "Cast", "CumSum", "Mul", "Neg", "Sub")
_FLOAT_ONLY = ("MaxPool", "Resize")


def change_type(value: ir.Value, dtype: ir.DataType) -> None:
    """Give a tensor another type, in its content or in the attributes that set it."""
    old, node = value.dtype, value.producer()
    retype(value, dtype)
    if value.const_value is not None:
        value.const_value = converted(value.const_value, dtype)
    for name, attribute in list(node.attributes.items()) if node else ():
        assert node is not None
        if name in ("to", "dtype", "output_dtype") and attribute.value == old:
            node.attributes.add(ir.AttrInt64(name, int(dtype)))
        elif attribute.type is ir.AttributeType.TENSOR and attribute.value.dtype is old:
            array = read(attribute.value).astype(dtype.numpy())
            node.attributes.add(ir.AttrTensor(name, ir.Tensor(array)))


class ReplaceFloatTypes(ir.passes.InPlacePass):
    """Make float64 and bfloat16 float32, in the model's inputs and outputs too.

    TensorRT's parser does so to float64 unasked, and onnxruntime cannot measure bfloat16.
    """

    def call(self, model: ir.Model) -> PassResult:
        modified = False
        for dtype, mark in ((_TYPE.DOUBLE, REWRITTEN), (_TYPE.BFLOAT16, REPAIRED)):
            for value in _values(model, dtype):
                change_type(value, FLOAT)
                modified = model.graph.meta[mark] = True
        return PassResult(model, modified)


class WidenIntegers(ir.passes.InPlacePass):
    """Compute in a wider integer type. The model's inputs and outputs keep their own.

    TensorRT takes uint8 only as an input that goes straight to a Cast, or an output that comes
    straight from one. It takes int8 in few operators but Q/DQ, and the other types in none.
    """

    def call(self, model: ir.Model) -> PassResult:
        modified = False
        for narrow, wide in _WIDER.items():
            values = [value for value in _values(model, narrow) if not _is_at_edge(value, model)]
            nodes = {node for x in values for node in (x.producer(), *x.consumers()) if node}
            if values and not any(map(_needs_its_types, nodes)):
                self._widen(model, values, narrow, wide)
                modified = model.graph.meta[REWRITTEN] = True
        return PassResult(model, modified)

    def _widen(
        self, model: ir.Model, values: list[ir.Value], narrow: ir.DataType, wide: ir.DataType
    ) -> None:
        main, editor = model.graph, Editor(model)
        outputs = [index for index, value in enumerate(main.outputs) if value in values]
        for value in values:
            if value in main.inputs:
                uses = list(value.uses())
                copy = editor.cast(value, wide, before=main[0])
                for user, index in uses:
                    user.replace_input_with(index, copy)
            else:
                change_type(value, wide)
        for node in {node: None for value in values if (node := value.producer())}:
            if node.op_type in (*_WRAPPING, *_FLOAT_ONLY):
                writer = NodeWriter(model, editor, node)
                replace_node(writer, _in_range(writer, narrow, wide))
        for index in outputs:
            editor.cast_output(main, index, narrow)
        InferTypes()(model)


def _in_range(w: NodeWriter, narrow: ir.DataType, wide: ir.DataType) -> list[ir.Value]:
    """A node's results in the wide type, with the values that the narrow one would hold."""
    operator, inputs, attributes = w.node.op_type, list(w.node.inputs), w.node.attributes
    if operator in _FLOAT_ONLY:
        inputs[0] = w.op("Cast", inputs[0], to=int(FLOAT))
        result, *others = w.ops(len(w.node.outputs), operator, *inputs, **attributes)
        return [w.op("Cast", result, to=int(wide)), *others]
    limits, result = np.iinfo(narrow.numpy()), w.op(operator, *inputs, **attributes)
    least, count = np.array(limits.min, wide.numpy()), np.array(2**limits.bits, wide.numpy())
    if not least:
        return [w.op("Mod", result, count)]
    return [w.op("Add", w.op("Mod", w.op("Sub", result, least), count), least)]


def _values(model: ir.Model, dtype: ir.DataType) -> list[ir.Value]:
    values = (value for graph in model.graphs() for value in values_of(graph))
    return [x for x in values if isinstance(x.type, ir.TensorType) and x.dtype is dtype]


def _is_at_edge(value: ir.Value, model: ir.Model) -> bool:
    source = value.producer()
    if source is None:
        return value in model.graph.inputs and all(n.op_type == "Cast" for n in value.consumers())
    return source.op_type == "Cast" and value in model.graph.outputs and not value.uses()


def _needs_its_types(node: ir.Node) -> bool:
    operator = node.op_type
    is_quantised = operator in QDQ or "Integer" in operator or operator.endswith("Linear")
    return (
        is_quantised
        or operator.startswith(("Bit", "QLinear"))
        or bool(node.domain)
        or is_plugin(node)
    )
