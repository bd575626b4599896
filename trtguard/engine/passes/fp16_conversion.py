"""The FP16 and BF16 rewrites, for strongly typed TensorRT networks."""

from functools import cache

import onnx
import onnx_ir as ir
from onnx_ir.passes import PassResult, common

from trtguard.engine.graph.editing import (
    BFLOAT16,
    FLOAT,
    HALF,
    MOVES,
    QDQ,
    Editor,
    converted,
    input_of,
    inputs_of,
    name_of,
    retype,
    subgraphs_of,
)
from trtguard.engine.graph.plugins import unrunnable_nodes

# In a node's `meta`: set when the node must stay in FP32.
KEEP_FP32 = "keep_fp32"

# Control flow keeps FP32 at its edges. The rest have no FP16 form in TensorRT or onnxruntime,
# or give sizes and positions, which FP16 would round.
_NEVER_HALF = frozenset(
    {
        *("If", "Loop", "Scan", "CastLike", "CumSum", "NonMaxSuppression", "Range", "RoiAlign"),
        *("EyeLike", "RandomNormalLike", "RandomUniformLike", "STFT"),
        *("Celu", "MeanVarianceNormalization", "TensorScatter"),
    }
)
# TensorRT-RTX 1.7 builds these in BF16. It refuses ConvTranspose and HardSwish.
_HAVE_BF16 = frozenset(
    {
        *(*MOVES, *QDQ, "Cast", "Shape", "Size", "Conv", "Einsum", "Gemm", "MatMul"),
        *("Add", "Div", "Mul", "Sub", "Clip", "Erf", "Gelu", "HardSigmoid", "LeakyRelu", "PRelu"),
        *("Relu", "Sigmoid", "Softmax", "Tanh", "LayerNormalization"),
        *("AveragePool", "GlobalAveragePool", "ReduceMean", "Resize"),
    }
)
_BF16_OPSET, _BF16_IR_VERSION = 22, 10  # The first in which a convolution takes BF16.
_SUFFIXES = {HALF: "fp16", BFLOAT16: "bf16"}


class ToFp16(ir.passes.InPlacePass):
    """Run in FP16 every node that can and is not marked. Inputs and outputs keep their types."""

    half = HALF

    def call(self, model: ir.Model) -> PassResult:
        self._editor, self._opset = Editor(model), model.opset_imports.get("", 1)
        self._narrowed: set[ir.Value] = set()
        self._copies: dict[tuple[ir.Value, ir.Graph | None], ir.Value] = {}
        self._unmeasured = unrunnable_nodes(model)
        self._convert(model.graph, keep=False)
        common.RemoveUnusedNodesPass()(model)
        return PassResult(model, modified=bool(self._narrowed))

    def _convert(self, graph: ir.Graph, *, keep: bool) -> None:
        for node in list(graph):
            is_kept = keep or node in self._unmeasured
            reads, writes = (set(), set()) if is_kept else self._half_slots(node)
            for index, value in enumerate(node.inputs):
                if value is None:
                    continue
                if index in reads and value.dtype is FLOAT:
                    node.replace_input_with(index, self._copy(value, self.half, node))
                elif index not in reads and value in self._narrowed:
                    node.replace_input_with(index, self._copy(value, FLOAT, node))
            for index in writes:
                retype(node.outputs[index], self.half)
                self._narrowed.add(node.outputs[index])
            for body in subgraphs_of(node):
                # TensorRT fails to build a Scan with casts in its body.
                self._convert(body, keep=is_kept or node.op_type == "Scan")
        for index, value in enumerate(graph.outputs):
            if value in self._narrowed:
                self._editor.cast_output(graph, index, FLOAT)

    def _half_slots(self, node: ir.Node) -> tuple[set[int], set[int]]:
        """The inputs and outputs of a node that become FP16."""
        tensors = [value for value in (*inputs_of(node), *node.outputs) if value.name]
        untyped = any(not isinstance(value.type, ir.TensorType) for value in tensors)
        if node.meta.get(KEEP_FP32) or node.domain or node.op_type in _NEVER_HALF or untyped:
            return set(), set()
        if node.op_type in ("GRU", "LSTM", "RNN") and input_of(node, 4) is not None:
            return set(), set()  # TensorRT's parser pads sequences of given lengths with FP32.
        if node.op_type in ("Cast", "Shape", "Size"):  # They take either type as it comes.
            return ({0} if node.inputs[0] in self._narrowed else set()), set()
        inputs, outputs = _half_parameters(node.op_type, self._opset, self.half)
        reads = {
            index
            for index, value in enumerate(node.inputs)
            if value is not None
            and (value.dtype is FLOAT or value in self._narrowed)
            and inputs[min(index, len(inputs) - 1)]
        }
        bound = {inputs[min(index, len(inputs) - 1)] for index in reads}
        writes = {
            index
            for index, value in enumerate(node.outputs)
            if value.dtype is FLOAT and outputs[min(index, len(outputs) - 1)] in bound
        }
        if node.op_type == "DequantizeLinear" and reads:  # Its output has the type of its scale.
            node.attributes.pop("output_dtype", None)
            writes = {0}
        if node.op_type == "Resize":  # Its region is in fractions of a picture.
            reads &= {0}
        return reads, writes

    def _copy(self, value: ir.Value, dtype: ir.DataType, user: ir.Node) -> ir.Value:
        tensor = value.const_value
        key = value, None if tensor is not None else user.graph
        if key not in self._copies:
            self._copies[key] = (
                self._editor.cast(value, dtype, before=user)
                if tensor is None
                else self._editor.constant(
                    f"{name_of(value)}/{_SUFFIXES[dtype]}", converted(tensor, dtype)
                )
            )
        return self._copies[key]


class ToBf16(ToFp16):
    """The same in BF16, for the operators that TensorRT has in that type."""

    half = BFLOAT16

    def call(self, model: ir.Model) -> PassResult:
        opset = model.opset_imports[""]
        for node in model.graph.all_nodes():
            node.meta[KEEP_FP32] = node.meta.get(KEEP_FP32) or node.op_type not in _HAVE_BF16
            if node.op_type == "GridSample" and opset < 20:  # That opset renamed its modes.
                mode = node.attributes.get_string("mode", "bilinear").removeprefix("bi")
                node.attributes.add(ir.AttrString("mode", mode))
        model.opset_imports[""] = max(opset, _BF16_OPSET)
        model.ir_version = max(model.ir_version, _BF16_IR_VERSION)
        return super().call(model)


@cache
def _half_parameters(
    op: str, opset: int, half: ir.DataType
) -> tuple[list[str | None], list[str | None]]:
    """For each input and output of an operator, its type variable if that can be `half`."""
    if not onnx.defs.has(op, opset):
        return [None], [None]
    schema = onnx.defs.get_schema(op, opset)
    inputs, outputs = (
        [item.type_str if f"tensor({half.name.lower()})" in item.types else None for item in side]
        for side in (schema.inputs, schema.outputs)
    )
    return inputs, outputs
