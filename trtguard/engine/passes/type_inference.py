"""The type and shape of every tensor, from ONNX's own inference."""

import onnx
import onnx_ir as ir
from onnx_ir.passes import PassResult

from trtguard.core.errors import UsageError
from trtguard.engine.graph.editing import SMALL_BYTES, values_of
from trtguard.engine.passes.loading import from_proto


class InferTypes(ir.passes.InPlacePass):
    """Give every tensor a type, and drop stale shapes that an earlier tool left behind."""

    def call(self, model: ir.Model) -> PassResult:
        declared = set(model.graph.outputs)
        for node in model.graph.all_nodes():
            for value in node.outputs:
                if value not in declared:
                    value.shape = None
        try:
            proto = onnx.shape_inference.infer_shapes(without_weights(model))
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            raise UsageError(
                "The types or shapes in the model contradict each other. Check it with "
                "onnx.checker, or export it again."
            ) from None
        inferred = from_proto(proto)
        for graph, typed in zip(model.graphs(), inferred.graphs(), strict=True):
            known = {value.name: value for value in values_of(typed)}
            for value in values_of(graph):
                if value.name and (found := known.get(value.name)) is not None:
                    value.type = value.type or found.type
                    value.shape = found.shape if value.shape is None else value.shape
        return PassResult(model, modified=True)


def without_weights(model: ir.Model) -> onnx.ModelProto:
    """The model with its weights as inputs, because ONNX's own tools stop at 2 GB."""
    light = model.clone()
    graph = light.graph
    for name, value in list(graph.initializers.items()):
        tensor = value.const_value
        assert tensor is not None
        if tensor.nbytes > SMALL_BYTES:
            del graph.initializers[name]
            value.const_value = None
            value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(tensor.shape.numpy())
            graph.inputs.append(value)
        elif isinstance(tensor, ir.ExternalTensor):
            value.const_value = ir.Tensor(tensor.numpy().copy())
    return ir.serde.serialize_model(light)
