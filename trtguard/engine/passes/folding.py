"""Fold what is constant into the weights, so that the values quantised are the values used."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.engine.passes.editing import (
    QDQ,
    Array,
    Editor,
    converted,
    derived,
    input_of,
    inputs_of,
    is_constant,
    name_of,
    only_consumer,
    read,
    subgraphs_of,
    tensor_of,
)
from trtguard.engine.sessions import evaluate_node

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


class FoldBatchNorm(ir.passes.InPlacePass):
    """Merge each BatchNormalization into the layer before it."""

    def call(self, model: ir.Model) -> PassResult:
        editor, modified = Editor(model), False
        for norm in list(model.graph):
            if norm.op_type != "BatchNormalization" or not all(map(is_constant, norm.inputs[1:])):
                continue
            source = inputs_of(norm)[0]
            layer = source.producer()
            if layer is None or only_consumer(source) is not norm or not is_scalable(layer):
                continue
            if any(extra.uses() for extra in norm.outputs[1:]):
                continue
            gain, shift, mean, variance = (read(tensor_of(value)) for value in norm.inputs[1:])
            gain = gain / np.sqrt(variance + norm.attributes.get_float("epsilon", 1e-5))
            scale_outputs(editor, layer, gain, shift - mean * gain)
            # The result keeps the name under which it was measured.
            result = norm.outputs[0]
            name, source.shape = result.name, result.shape
            result.replace_all_uses_with(source, replace_graph_outputs=True)
            model.graph.remove(norm, safe=True)
            source.name, modified = name, True
        return PassResult(model, modified)


def output_axis(layer: ir.Node) -> int:
    """The axis of a layer's weights that runs over its output channels."""
    if layer.op_type == "Gemm":
        return 0 if layer.attributes.get_int("transB", 0) else 1
    return 0 if layer.op_type == "Conv" else 1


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


def scale_outputs(editor: Editor, layer: ir.Node, gain: Array, shift: Array | None = None) -> None:
    """Make a layer give `gain * y + shift`. Its constants may be shared, so they are replaced."""
    weight, bias = layer.inputs[1], input_of(layer, 2)
    tensor = tensor_of(weight)
    factor = along(gain, output_axis(layer), len(tensor.shape))
    scaled = derived(tensor, lambda array: array * factor)
    layer.replace_input_with(1, editor.constant(f"{name_of(weight)}/scaled", scaled))
    if bias is not None:
        set_bias(editor, layer, read(tensor_of(bias)) * gain + (0 if shift is None else shift))
    elif shift is not None:
        set_bias(editor, layer, shift)


def set_bias(editor: Editor, layer: ir.Node, bias: Array) -> None:
    layer.resize_inputs(3)
    layer.replace_input_with(2, editor.constant(f"{layer.name}/bias", bias.astype(np.float32)))


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector shaped to broadcast along one axis of a tensor."""
    return vector.reshape([-1 if index == axis % rank else 1 for index in range(rank)])
