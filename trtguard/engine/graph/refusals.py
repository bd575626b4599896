"""What TensorRT or onnxruntime will refuse, named before any long work.

This runs before the gate, so a message names operators and counts, never a node or a tensor.
"""

import re
from collections import Counter
from collections.abc import Iterable

import onnx
import onnx_ir as ir

from trtguard.core.errors import BuildError
from trtguard.engine.graph.editing import QDQ, input_of, inputs_of, read

# Standard operators that TensorRT's ONNX parser has no importer for. A test keeps this true.
UNSUPPORTED = frozenset(
    {
        *("AffineGrid", "Bernoulli", "BitCast", "BitShift", "BitwiseAnd", "BitwiseNot"),
        *("BitwiseOr", "BitwiseXor", "CenterCropPad", "Col2Im", "Compress", "ConcatFromSequence"),
        *("ConvInteger", "CumProd", "DFT", "Det", "DynamicQuantizeLinear", "ImageDecoder"),
        *("MatMulInteger", "MaxRoiPool", "MaxUnpool", "MelWeightMatrix", "Multinomial"),
        *("NegativeLogLikelihoodLoss", "Optional", "OptionalGetElement", "OptionalHasElement"),
        *("QLinearConv", "QLinearMatMul", "RegexFullMatch", "SequenceAt", "SequenceConstruct"),
        *("SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength", "SequenceMap"),
        *("SoftmaxCrossEntropyLoss", "SplitToSequence", "StringConcat", "StringNormalizer"),
        *("StringSplit", "TfIdfVectorizer", "Unique"),
    }
)
_INTEGER_KERNELS = re.compile(r"QLinear|Integer|DynamicQuantize")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_.]{0,60}\d{0,3}[A-Za-z_]{0,20}")


def require_supported(model: ir.Model, name: str) -> None:
    refused = Counter(_spell(node) for node in model.graph.all_nodes() if not _is_supported(node))
    if refused:
        step = (
            "The model was quantised for onnxruntime's own kernels. Build from its FP32 original."
            if any(map(_INTEGER_KERNELS.search, refused))
            else "Export the model again with standard ONNX operators that TensorRT supports, or "
            "move that step out of the model."
        )
        raise BuildError(f"{name} has unsupported operators: {_listing(refused)}. {step}")
    faults = Counter(fault for node in model.graph.all_nodes() for fault in _qdq_faults(node))
    if faults:
        raise BuildError(
            f"{name} is already quantised, in a way that TensorRT refuses: {_listing(faults)}. "
            "Build from its FP32 original, or quantise it again with symmetric INT8 scales and "
            "the biases left in float."
        )


def _is_supported(node: ir.Node) -> bool:
    return not node.domain and onnx.defs.has(node.op_type) and node.op_type not in UNSUPPORTED


def _spell(node: ir.Node) -> str:
    parts = filter(None, (node.domain, node.op_type))
    return "::".join(part if _IDENTIFIER.fullmatch(part) else "…" for part in parts)


def _listing(counts: Counter[str]) -> str:
    return ", ".join(
        f"{what} ({count} node{'s' * (count > 1)})" for what, count in counts.most_common(10)
    )


def _qdq_faults(node: ir.Node) -> Iterable[str]:
    if node.op_type not in QDQ:
        return
    scale, zero = (
        None if value is None else ir.convenience.get_const_tensor(value)
        for value in (input_of(node, 1), input_of(node, 2))
    )
    data = ir.convenience.get_const_tensor(inputs_of(node)[0])
    types = {tensor.dtype for tensor in (data, zero) if tensor is not None}
    if node.op_type == "QuantizeLinear" and input_of(node, 2) is None:
        types.add(ir.DataType(node.attributes.get_int("output_dtype") or ir.DataType.UINT8))
    if zero is not None and read(zero).any():
        yield "a zero point that is not 0"
    elif ir.DataType.UINT8 in types:
        yield "uint8 values, which TensorRT would read as int8"
    if ir.DataType.INT32 in types:
        yield "an int32 bias"
    if scale is not None and not (read(scale) > 0).all():
        yield "a scale that is not positive"
