"""The operators that onnxruntime's optimiser fuses. TensorRT fuses their parts for itself."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from trtguard.engine.passes.lowering.interface import NodeWriter, Rule, Rules, rank_of

_Optional = ir.Value | None


def _plus(w: NodeWriter, x: ir.Value, *terms: _Optional) -> ir.Value:
    dtype = x.dtype or next((term.dtype for term in terms if term and term.dtype), None)
    for term in filter(None, terms):
        x = w.op("Add", x, term)
        x.type = ir.TensorType(dtype) if dtype else None
    return x


def gelu(w: NodeWriter, x: ir.Value, bias: _Optional = None, *, tanh: bool = False) -> ir.Value:
    x = _plus(w, x, bias)
    if tanh or w.get("approximate") == "tanh":
        cube = w.op("Mul", w.op("Pow", x, w.like(3, x)), w.like(0.044715, x))
        step = w.op("Tanh", w.op("Mul", w.op("Add", x, cube), w.like(math.sqrt(2 / math.pi), x)))
    else:
        step = w.op("Erf", w.op("Div", x, w.like(math.sqrt(2), x)))
    return w.op("Mul", w.op("Mul", x, w.op("Add", step, w.like(1, x))), w.like(0.5, x))


def _quick_gelu(w: NodeWriter, x: ir.Value) -> ir.Value:
    return w.op("Mul", x, w.op("Sigmoid", w.op("Mul", x, w.like(w.get("alpha", 1.702), x))))


def _fused_matmul(w: NodeWriter, *factors: ir.Value) -> ir.Value | None:
    if w.get("transBatchA") or w.get("transBatchB"):
        return None
    sides = list(factors)
    for index, side in enumerate("AB"):
        if w.get(f"trans{side}") and (rank := rank_of(sides[index])) != 1:
            if rank is None:
                return None
            sides[index] = w.op(
                "Transpose", sides[index], perm=[*range(rank - 2), rank - 1, rank - 2]
            )
    product, alpha = w.op("MatMul", *sides), w.get("alpha", 1.0)
    return product if alpha == 1 else w.op("Mul", product, w.like(alpha, factors[1]))


def _own_attributes(w: NodeWriter) -> dict[str, Any]:
    return {n: a for n, a in w.node.attributes.items() if not n.startswith("activation")}


def _fused_gemm(w: NodeWriter, *inputs: _Optional) -> ir.Value:
    given = {name: w.get(f"activation_{name}") for name in ("alpha", "beta", "gamma")}
    return w.op(w.get("activation"), w.op("Gemm", *inputs, **_own_attributes(w)), **given)


def _fused_conv(w: NodeWriter, x: ir.Value, weight: ir.Value, *more: _Optional) -> ir.Value:
    y = _plus(w, w.op("Conv", x, weight, *more[:1], **_own_attributes(w)), *more[1:])
    activation, numbers = w.get("activation", "Identity"), w.get("activation_params", ())
    if activation == "Clip":
        return w.op("Clip", y, *(w.like(bound, weight) for bound in numbers))
    return w.op(activation, y, **dict(zip(("alpha", "beta"), numbers, strict=False)))


def _layer_norm(w: NodeWriter, x: ir.Value, gain: ir.Value, shift: _Optional) -> ir.Value:
    return w.op("LayerNormalization", x, gain, shift, epsilon=w.get("epsilon", 1e-12))


def _rms_norm(w: NodeWriter, x: ir.Value, gain: ir.Value, epsilon: float = 1e-5) -> ir.Value | None:
    if w.get("axis", -1) not in (-1, (rank_of(x) or 0) - 1):
        return None
    mean = w.op("ReduceMean", w.op("Pow", x, w.like(2, gain)), [-1])
    root = w.op("Sqrt", w.op("Add", mean, w.like(w.get("epsilon", epsilon), gain)))
    return w.op("Mul", w.op("Div", x, root), gain)


def _skip_layer_norm(
    w: NodeWriter,
    x: ir.Value,
    skip: ir.Value,
    gain: ir.Value,
    shift: _Optional = None,
    bias: _Optional = None,
) -> list[_Optional]:
    total = _plus(w, x, bias, skip)
    return [_layer_norm(w, total, gain, shift), None, None, total]


def _skip_rms_norm(
    w: NodeWriter, x: ir.Value, skip: ir.Value, gain: ir.Value, bias: _Optional = None
) -> list[_Optional]:
    total = _plus(w, x, bias, skip)
    return [_rms_norm(w, total, gain, 1e-12), None, None, total]


def _embed_layer_norm(w: NodeWriter, ids: ir.Value, *inputs: Any) -> list[_Optional]:
    segments, words, places, kinds, gain, shift = inputs[:6]
    mask, positions = (*inputs[6:], None, None)[:2]
    if positions is None:
        place = w.op("Slice", places, [0], w.op("Shape", ids, start=1), [0])
    else:
        place = w.op("Gather", places, positions)
    total = _plus(
        w, w.op("Gather", words, ids), place, segments and w.op("Gather", kinds, segments)
    )
    lengths = mask and w.op("ReduceSum", mask, [1], keepdims=0)
    if lengths:
        lengths.shape = ir.Shape([None])
    return [_layer_norm(w, total, gain, shift), lengths, total]


def _attention(
    w: NodeWriter, x: ir.Value, weight: ir.Value, bias: _Optional = None, *more: _Optional
) -> ir.Value | None:
    """Self-attention with no cache, under a mask of each key or of each row's length."""
    mask, past, score_bias = (*more, None, None, None)[:3]
    heads = w.get("num_heads")
    if past or w.get("do_rotary") or not weight.shape or (mask and rank_of(mask) not in (1, 2)):
        return None
    sizes = list(w.get("qkv_hidden_sizes") or [weight.shape.numpy()[1] // 3] * 3)
    parts = w.ops(3, "Split", _plus(w, w.op("MatMul", x, weight), bias), sizes, axis=-1)
    query, key, value = (
        w.op("Transpose", w.op("Reshape", part, [0, 0, heads, size // heads]), perm=order)
        for part, size, order in zip(
            parts, sizes, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True
        )
    )
    scale = w.get("scale") or (sizes[0] // heads) ** -0.5
    scores = _plus(w, w.op("Mul", w.op("MatMul", query, key), w.like(scale, weight)), score_bias)
    length = w.op("Squeeze", w.op("Shape", x, start=1, end=2), [0])
    steps = w.op("Range", np.array(0, np.int64), length, np.array(1, np.int64))
    seen = []
    if mask and rank_of(mask) == 1:
        lengths = w.op("Unsqueeze", w.cast(mask, ir.DataType.INT64), [1, 2, 3])
        seen.append(w.op("Less", steps, lengths))
    elif mask:
        seen.append(w.op("Unsqueeze", w.op("Greater", mask, np.array(0, np.int32)), [1, 2]))
    if w.get("unidirectional"):
        seen.append(w.op("LessOrEqual", steps, w.op("Unsqueeze", steps, [1])))
    for allowed in seen:
        penalty = w.like(w.get("mask_filter_value", -10000), weight)
        scores = w.op("Add", scores, w.op("Where", allowed, w.like(0, weight), penalty))
    mixed = w.op("MatMul", w.op("Softmax", scores, axis=-1), value)
    return w.op("Reshape", w.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, sizes[2]])


def _standard(w: NodeWriter, *inputs: _Optional) -> ir.Value:
    """An operator that ONNX has since adopted as it was."""
    return w.op(w.node.op_type, *inputs, **w.node.attributes)


_MICROSOFT: dict[str, Rule] = {
    "Attention": _attention,
    "BiasGelu": gelu,
    "DequantizeLinear": _standard,
    "EmbedLayerNormalization": _embed_layer_norm,
    "FastGelu": partial(gelu, tanh=True),
    "FusedConv": _fused_conv,
    "FusedGemm": _fused_gemm,
    "FusedMatMul": _fused_matmul,
    "GatherND": _standard,
    "Gelu": gelu,
    "GridSample": _standard,
    "QuantizeLinear": _standard,
    "QuickGelu": _quick_gelu,
    "SkipLayerNormalization": _skip_layer_norm,
    "SkipSimplifiedLayerNormalization": _skip_rms_norm,
    "Trilu": _standard,
}
RULES: Rules = {
    **{("com.microsoft", operator): rule for operator, rule in _MICROSOFT.items()},
    ("", "SimplifiedLayerNormalization"): _rms_norm,
}
