"""Fold what is constant into the weights, so that the values quantised are the values used."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.graph.editing import (
    QDQ,
    Array,
    Editor,
    converted,
    derived,
    input_of,
    inputs_of,
    is_constant,
    only_consumer,
    output_axis,
    read,
    replace_result,
    subgraphs_of,
    tensor_of,
)
from trtguard.engine.graph.sessions import evaluate_node

# These would give another result on each run, make a weight of a few numbers, or undo INT8.
_NEVER_FOLDED = frozenset(
    {
        *QDQ,
        *("ConstantOfShape", "Dropout", "Expand", "Range", "Tile"),
        *("RandomNormalLike", "RandomUniformLike"),
    }
)


class FoldConstants(ir.passes.InPlacePass):
    """Replace each node that reads only constants, such as a transposed weight, by its result."""

    def call(self, model: ir.Model) -> PassResult:
        editor, modified = Editor(model), False
        for node in list(model.graph):
            if not self._is_foldable(node):
                continue
            output = node.outputs[0]
            if (tensor := self._result(node, model)) is not None:
                output.replace_all_uses_with(editor.constant(f"{output.name}/folded", tensor))
                model.graph.remove(node, safe=True)
                modified = True
        return PassResult(model, modified)

    def _is_foldable(self, node: ir.Node) -> bool:
        inputs = inputs_of(node)
        return (
            bool(inputs)
            and all(map(is_constant, inputs))
            and node.op_type not in _NEVER_FOLDED
            and len(node.outputs) == 1
            and not node.outputs[0].is_graph_output()
            and not subgraphs_of(node)
        )

    def _result(self, node: ir.Node, model: ir.Model) -> ir.TensorProtocol | None:
        source = tensor_of(inputs_of(node)[0])
        dtype = node.outputs[0].dtype
        # These stand before whole weight matrices, which must not all be in memory at once.
        if node.op_type == "Identity":
            return converted(source, source.dtype)
        if node.op_type == "Cast" and dtype is ir.DataType.FLOAT:
            return converted(source, dtype)
        if node.op_type == "Transpose":
            sizes = source.shape.numpy()
            order = node.attributes.get_ints("perm") or range(len(sizes))[::-1]
            shape = [sizes[axis] for axis in order]
            return derived(source, lambda array: array.transpose(tuple(order)), shape=shape)
        result = evaluate_node(node, model)
        return None if result is None else ir.Tensor(result)


class FoldIntoLayers(ir.passes.InPlacePass):
    """Merge into each layer the normalisation, factor or bias of each channel that follows it."""

    def call(self, model: ir.Model) -> PassResult:
        editor, modified = Editor(model), False
        for layer in [node for node in model.graph if is_scalable(node) and not node.domain]:
            source = layer.outputs[0]
            if source.dtype is not ir.DataType.FLOAT:
                continue
            while (after := only_consumer(source)) and (terms := _affine(after, layer)):
                scale_outputs(editor, layer, *terms)
                replace_result(after, source)
                modified = True
        return PassResult(model, modified)


def _affine(node: ir.Node, layer: ir.Node) -> tuple[Array, Array] | None:
    """The factor and the term that a node applies to each of a layer's channels, if that is all."""
    others = [value for value in inputs_of(node) if value is not layer.outputs[0]]
    if node.graph is not layer.graph or not others or not all(map(is_constant, others)):
        return None
    if node.op_type == "BatchNormalization" and not any(x.uses() for x in node.outputs[1:]):
        gain, shift, mean, variance = (read(tensor_of(value)) for value in others)
        gain = gain / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        return gain, shift - mean * gain
    if node.op_type not in ("Add", "Mul"):
        return None
    sizes, shape = tensor_of(layer.inputs[1]).shape.numpy(), tensor_of(others[0]).shape.numpy()
    ones = np.ones(sizes[output_axis(layer)], np.float32)
    padded = (1,) * (len(sizes) - len(shape)) + tuple(shape)
    if padded not in ((1,) * len(sizes), along(ones, 1, len(sizes)).shape):
        return None
    constant = read(tensor_of(others[0])).ravel() * ones
    if not (np.abs(constant) <= np.finfo(np.float16).max).all():
        return None  # A mask would take the whole layer with it into FP32.
    return (ones, constant) if node.op_type == "Add" else (constant, 0 * ones)


def is_scalable(layer: ir.Node) -> bool:
    """Whether a factor and a term for each output channel can be folded into this node."""
    bias = input_of(layer, 2)
    if not is_constant(input_of(layer, 1)) or not (bias is None or is_constant(bias)):
        return False
    if layer.op_type == "Gemm":
        alpha, beta = (layer.attributes.get_float(name, 1.0) for name in ("alpha", "beta"))
        return alpha == beta == 1.0
    if layer.op_type == "ConvTranspose":
        return layer.attributes.get_int("group", 1) == 1
    return layer.op_type == "Conv"


def scale_outputs(editor: Editor, layer: ir.Node, gain: Array, shift: Array) -> None:
    """Make a layer give `gain * y + shift`. Its constants may be shared, so they are replaced."""
    tensor, bias = tensor_of(layer.inputs[1]), input_of(layer, 2)
    factor = along(gain, output_axis(layer), len(tensor.shape))
    scaled = derived(tensor, lambda array: array * factor)
    layer.replace_input_with(1, editor.constant(f"{layer.name}/scaled", scaled))
    set_bias(editor, layer, shift if bias is None else read(tensor_of(bias)) * gain + shift)


def set_bias(editor: Editor, layer: ir.Node, bias: Array) -> None:
    layer.resize_inputs(3)
    layer.replace_input_with(2, editor.constant(f"{layer.name}/bias", bias.astype(np.float32)))


def for_input_channels(vector: Array, layer: ir.Node) -> Array:
    """A figure for each input channel of a Conv, Gemm or MatMul, shaped to meet its weights."""
    outputs, *others = sizes = tensor_of(layer.inputs[1]).shape.numpy()
    if (groups := layer.attributes.get_int("group", 1)) == 1:
        return along(vector, 1 - output_axis(layer), len(sizes))
    by_output = np.repeat(vector.reshape(groups, -1), outputs // groups, 0)
    return by_output.reshape(outputs, others[0], *[1] * len(others[1:]))


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector shaped to broadcast along one axis of a tensor."""
    return vector.reshape([-1 if index == axis % rank else 1 for index in range(rank)])
