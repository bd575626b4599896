"""What TensorRT or onnxruntime will refuse, named before any long work.

This runs before the gate, so a message names operators and counts, never a node or a tensor.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx_ir as ir

from trtguard.core.errors import BuildError, UsageError
from trtguard.core.obstacles import Obstacle
from trtguard.engine.graph.editing import QDQ, input_of, inputs_of, read
from trtguard.engine.passes.prepare import load_prepared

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
_INTEGER_KERNELS = re.compile(r"QLinear|Integer|DynamicQuantize|NBits|Bnb4|^Q[A-Z]")
_ONNXRUNTIME_DOMAINS = (
    "ai.onnx.ml",
    "ai.onnx.preview",
    "ai.onnx.preview.training",
    "com.microsoft",
    "com.microsoft.nchwc",
)
_NO_STRINGS = (
    "TensorRT has no strings. Give the labels and categories numbers before training, and map them "
    "outside the model."
)
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_.]{0,60}\d{0,3}[A-Za-z_]{0,20}")


def model_obstacles(model: Path, name: str) -> list[Obstacle]:
    """All that no TensorRT can build in a model, and that no rewrite takes away."""
    try:
        prepared = load_prepared(model)
    except (BuildError, UsageError) as error:
        return [Obstacle(type(error)(str(error).replace(model.name, name, 1)))]
    return [Obstacle(BuildError(message)) for message in _refusals(prepared, name)]


def is_refused(node: ir.Node) -> bool:
    """Whether `model_obstacles` names this node. Any other unknown operator may be a plug-in."""
    return (
        _advice(node) is not None
        or any(_qdq_faults(node))
        or any(
            has_refused_type(x)
            for x in (*inputs_of(node), *node.outputs)
            if x.is_graph_input() or x.is_graph_output()
        )
    )


def spell_operator(node: ir.Node) -> str:
    parts = filter(None, (node.domain, node.op_type))
    return "::".join(part if _IDENTIFIER.fullmatch(part) else "…" for part in parts)


def list_operators(counts: Counter[str]) -> str:
    return ", ".join(
        f"{what} ({count} node{'s' * (count > 1)})" for what, count in counts.most_common(10)
    )


def _refusals(model: ir.Model, name: str) -> Iterator[str]:
    by_advice: dict[str, Counter[str]] = {}
    for node in model.graph.all_nodes():
        if advice := _advice(node):
            by_advice.setdefault(advice, Counter())[spell_operator(node)] += 1
    for advice, counts in by_advice.items():
        yield f"{name} has unsupported operators: {list_operators(counts)}. {advice}"
    for side, values in (("input", model.graph.inputs), ("output", model.graph.outputs)):
        for index, value in enumerate(values, 1):
            if (advice := _type_advice(value)) and not any(
                map(_advice, filter(None, [value.producer()]))
            ):
                yield f"{side.capitalize()} {index} of {name} {advice}"
    if faults := Counter(f for node in model.graph.all_nodes() for f in _qdq_faults(node)):
        yield (
            f"{name} is already quantised, in a way that TensorRT refuses: "
            f"{list_operators(faults)}. Build from its FP32 original, or quantise it again with "
            "symmetric INT8 scales and the biases left in float."
        )


def _advice(node: ir.Node) -> str | None:
    """What to do about an operator that no TensorRT builds, or None for any other."""
    if node.domain not in _ONNXRUNTIME_DOMAINS and (node.domain or node.op_type not in UNSUPPORTED):
        return None
    if _INTEGER_KERNELS.search(node.op_type):
        return "It was quantised for onnxruntime's own kernels. Build from its FP32 original."
    if any(value.dtype is ir.DataType.STRING for value in (*inputs_of(node), *node.outputs)):
        return _NO_STRINGS
    if node.op_type == "SVMClassifier":
        return "Its probabilities have no form in TensorRT. Train it with probability=False."
    if "Sequence" in node.op_type:
        return (
            "TensorRT has no sequences, and the length of these is not fixed. Export the model "
            "with fixed sizes, or with tensors in place of lists."
        )
    if node.op_type.startswith("TreeEnsemble"):
        return (
            "TensorRT runs no decision trees. Serve them with onnxruntime or Triton's FIL back "
            "end, or compile them to tensor operators with Hummingbird."
        )
    if node.domain.startswith("com.microsoft"):
        return "They are onnxruntime's own. Build from the export that its optimiser started from."
    return (
        "Export the model again with standard ONNX operators that TensorRT supports, or move that "
        "step out of the model."
    )


def has_refused_type(value: ir.Value) -> bool:
    return _type_advice(value) is not None


def _type_advice(value: ir.Value) -> str | None:
    if value.type is None or value.dtype is None:
        return None
    if not isinstance(value.type, ir.TensorType):
        return "is not a tensor, which TensorRT needs. Export each of its tensors by itself."
    if value.dtype is ir.DataType.STRING:
        return f"holds strings. {_NO_STRINGS}"
    if value.dtype.name in ("INT16", "UINT16", "UINT32", "UINT64", "COMPLEX64", "COMPLEX128"):
        return (
            f"is {value.dtype.name.lower()}, a type that TensorRT lacks. Export it as int32, int64 "
            "or float32."
        )
    return None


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
