"""Operators that ONNX has dropped, and forms of others that its converter cannot upgrade."""

from typing import Any

import numpy as np
import onnx_ir as ir

from trtguard.engine.passes.lowering.interface import (
    REPAIRED,
    NodeWriter,
    Rule,
    Rules,
    constant_of,
    rank_of,
)

# The first opset that ONNX's converter and onnxruntime both take whole.
OLDEST_OPSET = 7
_DROPPED_ATTRIBUTES = ("broadcast", "consumed_inputs", "is_test", "output_sequence")
_BROADCASTING = ("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")


def tidy_attributes(node: ir.Node, opset: int) -> None:
    """Give a node from before opset 7 the attributes that mean the same in opset 7."""
    attributes = node.attributes
    if node.op_type in _BROADCASTING and not attributes.get_int("broadcast"):
        attributes.pop("axis", None)
    if node.op_type == "BatchNormalization" and not any(x.uses() for x in node.outputs[1:]):
        node.resize_outputs(1)  # From opset 7 on, more outputs mean training.
    for name in _DROPPED_ATTRIBUTES:
        attributes.pop(name, None)
    if node.op_type == "Concat" and "axis" not in attributes:
        attributes.add(ir.AttrInt64("axis", 1))
    if node.op_type == "Cast" and isinstance(to := attributes["to"].value, str):
        attributes.add(ir.AttrInt64("to", ir.DataType[to.upper()]))
    if "paddings" in attributes:
        attributes.add(ir.AttrInt64s("pads", attributes.pop("paddings").value))
    if node.op_type.endswith("LpPool") and opset < 2 and "p" in attributes:
        attributes.add(ir.AttrInt64("p", int(attributes["p"].value)))
    if "width_scale" in attributes:
        scales = [attributes.pop(f"{side}_scale").value for side in ("height", "width")]
        attributes.add(ir.AttrFloat32s("scales", [1.0, 1.0, *scales]))
    if node.op_type == "Upsample" and attributes.get_string("mode") == "bilinear":
        attributes.add(ir.AttrString("mode", "linear"))


def _from_axis(w: NodeWriter, x: ir.Value, y: ir.Value, axis: int) -> ir.Value:
    """`y`, shaped so that its first axis meets the given axis of `x`."""
    rank, own = rank_of(x), rank_of(y)
    if rank is None or own is None:
        raise ValueError
    axes = list(range(own, rank - axis % rank))
    return w.op("Unsqueeze", y, axes=axes) if axes else y


def _broadcast(w: NodeWriter, x: ir.Value, y: ir.Value) -> ir.Value | None:
    axis = w.get("axis")
    return None if axis is None else w.op(w.node.op_type, x, _from_axis(w, x, y, axis))


def _prelu(w: NodeWriter, x: ir.Value, slope: ir.Value) -> ir.Value | None:
    is_by_channel = rank_of(slope) == 1 and rank_of(x) not in (0, 1, 2)
    return w.op("PRelu", x, _from_axis(w, x, slope, 1)) if is_by_channel else None


def _reshape(w: NodeWriter, x: ir.Value, shape: ir.Value | None = None) -> ir.Value | None:
    return None if shape else w.op("Reshape", x, list(w.get("shape")))


def _tile(w: NodeWriter, x: ir.Value, tiles: ir.Value, axis: ir.Value | None = None) -> Any:
    count, along, rank = constant_of(tiles), constant_of(axis), rank_of(x)
    if count is None or along is None or rank is None:
        return None
    return w.op("Tile", x, [int(count.item()) if i == along % rank else 1 for i in range(rank)])


def _batch_norm(w: NodeWriter, x: ir.Value, *statistics: ir.Value) -> ir.Value | None:
    """spatial=0 means statistics for each position, but MXNet sets it with those by channel."""
    if w.get("spatial", 1):
        return None
    w.model.graph.meta[REPAIRED] = True
    epsilon = w.get("epsilon", 1e-5)
    if rank_of(statistics[0]) == 1:
        return w.op("BatchNormalization", x, *statistics, epsilon=epsilon)
    gain, shift, mean, variance = statistics
    factor = w.op("Div", gain, w.op("Sqrt", w.op("Add", variance, w.like(epsilon, variance))))
    return w.op("Add", w.op("Mul", w.op("Sub", x, mean), factor), shift)


def _scale(w: NodeWriter, x: ir.Value, factor: str = "scale") -> ir.Value:
    return w.op("Mul", x, w.like(w.get(factor, 1), x))


def _affine(w: NodeWriter, x: ir.Value) -> ir.Value:
    return w.op("Add", _scale(w, x, "alpha"), w.like(w.get("beta", 0), x))


def _image_scaler(w: NodeWriter, x: ir.Value) -> ir.Value:
    return w.op("Add", _scale(w, x), w.like(np.reshape(w.get("bias", 0), (-1, 1, 1)), x))


def _scaled(operator: str) -> Rule:
    def rule(w: NodeWriter, x: ir.Value) -> ir.Value:
        inner = w.op(operator, _scale(w, x, "beta"))
        return w.op("Mul", inner, w.like(w.get("alpha", 1), x))

    return rule


def _crop(w: NodeWriter, x: ir.Value) -> ir.Value:
    left, top, right, bottom = w.get("border")
    ends = [-bottom or 2**31 - 1, -right or 2**31 - 1]
    if size := w.get("scale"):
        ends = [top + size[0], left + size[1]]
    return w.op("Slice", x, [top, left], ends, [2, 3])


def _mean_variance_norm(w: NodeWriter, x: ir.Value) -> ir.Value | None:
    if not {"across_channels", "normalize_variance"} & w.node.attributes.keys():
        return None
    axes = [0, 1, 2, 3] if w.get("across_channels") else [0, 2, 3]
    if w.get("normalize_variance", 1):
        return w.op("MeanVarianceNormalization", x, axes=axes)
    return w.op("Sub", x, w.op("ReduceMean", x, axes))


# These two write opset 7, and run before the converter.
BEFORE_OPSET_7: Rules = {
    **{("", operator): _broadcast for operator in _BROADCASTING},
    ("", "PRelu"): _prelu,
    ("", "Reshape"): _reshape,
    ("", "Tile"): _tile,
}
BEFORE_OPSET_9: Rules = {("", "BatchNormalization"): _batch_norm}

RULES: Rules = {
    ("", "Affine"): _affine,
    ("", "Crop"): _crop,
    ("", "DynamicSlice"): lambda w, *inputs: w.op("Slice", *inputs),
    ("", "ImageScaler"): _image_scaler,
    ("", "MeanVarianceNormalization"): _mean_variance_norm,
    ("", "ParametricSoftplus"): _scaled("Softplus"),
    ("", "Scale"): _scale,
    ("", "ScaledTanh"): _scaled("Tanh"),
}
