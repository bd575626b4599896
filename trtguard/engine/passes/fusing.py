"""Undo what exporters spell out, because TensorRT's fused kernels match the short forms."""

from collections.abc import Sequence

import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import (
    FLOAT,
    Array,
    inputs_of,
    is_constant,
    only_consumer,
    read,
    replace_result,
    tensor_of,
)


class RemoveIdentities(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> PassResult:
        nodes = [node for node in model.graph if node.op_type == "Identity"]
        for node in nodes:
            source, result = inputs_of(node)[0], node.outputs[0]
            if not result.is_graph_output():
                result.replace_all_uses_with(source)
                model.graph.remove(node, safe=True)
        return PassResult(model, modified=bool(nodes))


class UnflattenSoftmax(ir.passes.InPlacePass):
    """Remove the Flatten and Reshape that ONNX's converter puts around a last-axis Softmax."""

    def call(self, model: ir.Model) -> PassResult:
        modified = False
        for flatten in [node for node in model.graph if node.op_type == "Flatten"]:
            if not (chain := _followed_by(flatten, ("Softmax", "Reshape"))):
                continue
            (softmax, reshape), source = chain, inputs_of(flatten)[0]
            shape = inputs_of(reshape)[1].producer()
            if (
                shape is not None
                and (shape.op_type, shape.inputs[0], len(shape.attributes)) == ("Shape", source, 0)
                and _is_last(flatten.attributes.get_int("axis", 1), source)
                and softmax.attributes.get_int("axis", -1) in (1, -1)
            ):
                softmax.replace_input_with(0, source)
                softmax.attributes.add(ir.AttrInt64("axis", -1))
                replace_result(reshape, softmax.outputs[0])
                modified = True
        return PassResult(model, modified)


class FuseLayerNorm(ir.passes.InPlacePass):
    """Make a spelled-out layer norm one node, which sums in FP32 and so needs no casts."""

    def call(self, model: ir.Model) -> PassResult:
        modified = False
        for centring in [n for n in model.graph if n.op_type == "Sub" and not n.domain]:
            if found := _layer_norm(centring):
                last, inputs, epsilon = found
                norm = ir.node("LayerNormalization", inputs, {"epsilon": epsilon}, name=last.name)
                norm.outputs[0].type = last.outputs[0].type
                last.append(norm)
                replace_result(last, norm.outputs[0])
                modified = True
        return PassResult(model, modified)


def _layer_norm(centring: ir.Node) -> tuple[ir.Node, list[ir.Value], float] | None:
    """The last node, the inputs and the epsilon of the normalisation that starts at x - mean."""
    (x, mean), centred = inputs_of(centring), centring.outputs[0]
    square = next((node for node in centred.consumers() if node.op_type == "Pow"), None)
    if square is None or x.dtype is not FLOAT or square.inputs[0] is not centred:
        return None
    chain = _followed_by(square, ("ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"))
    if not chain or not all(map(_averages_last_axis, (mean.producer(), chain[0]))):
        return None
    _, guard, _, division, scaling, shifting = chain
    if mean.producer() not in x.consumers() or division.inputs[0] is not centred:
        return None
    constants = [_constant_of(node) for node in (square, guard, scaling, shifting)]
    if len(known := [value for value in constants if value is not None]) < 4:
        return None
    power, epsilon, gain, shift = (read(tensor_of(value)) for value in known)
    if not _is_number(power) or power.item() != 2 or not _is_number(epsilon):
        return None
    if gain.ndim != 1 or gain.size == 1 or gain.shape != shift.shape:
        return None
    return shifting, [x, *known[2:]], float(epsilon.item())


def _followed_by(node: ir.Node, operators: Sequence[str]) -> list[ir.Node]:
    """The nodes that come next, if they are these and nothing else reads what passes."""
    chain = [node]
    for operator in operators:
        after = only_consumer(chain[-1].outputs[0])
        if after is None or after.op_type != operator or after.graph is not node.graph:
            return []
        chain.append(after)
    return chain[1:]


def _averages_last_axis(node: ir.Node | None) -> bool:
    if node is None or node.op_type != "ReduceMean" or not node.attributes.get_int("keepdims", 1):
        return False
    axes = _constant_of(node)
    listed = read(tensor_of(axes)).tolist() if axes is not None else []
    return len(listed) == 1 and _is_last(listed[0], inputs_of(node)[0])


def _is_last(axis: int, value: ir.Value) -> bool:
    return axis == -1 or (value.shape is not None and axis == len(value.shape) - 1)


def _constant_of(node: ir.Node) -> ir.Value | None:
    return next(filter(is_constant, node.inputs), None)


def _is_number(array: Array) -> bool:
    return array.size == 1 and array.ndim <= 1
