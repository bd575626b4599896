"""The work of a graph's layers, for a first-release bundle, which does not record it."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import onnx_ir as ir

from trtguard.core.faults import suppress_unless_fault
from trtguard.core.signature import ShapeRange
from trtguard.engine.graph.layer_work import COUNTED_OPERATORS, layer_macs

_MOST_SHAPE_VALUES = 1024  # A larger constant is a weight, and sets no shape.


def infer_macs(graph: Path, profile: Mapping[str, ShapeRange]) -> dict[str, float]:
    """Each layer's multiply-accumulates at the tuned shapes, or nothing unless all are known.

    Like a build's, they are those of one sample, which is what an engine's account expects.
    """
    batch = min((span.opt[0] for span in profile.values()), default=1) or 1
    # If the graph is at fault, TensorRT's parser will say why.
    with suppress_unless_fault(Exception):
        model = _at_tuned_shapes(onnx.load(graph, load_external_data=False), profile)
        macs = _count(ir.from_proto(onnx.shape_inference.infer_shapes(model, data_prop=True)))
        return {name: work / batch for name, work in macs.items()}
    return {}


def _count(inferred: ir.Model) -> dict[str, float]:
    macs = {}
    for node in inferred.graph.all_nodes():
        if node.op_type not in COUNTED_OPERATORS:
            continue
        inputs = [_sizes(value) for value in (*node.inputs, None, None)[:3]]
        output = _sizes(node.outputs[0])
        known = [sizes for sizes in inputs if sizes is not None]
        # How often a layer in a branch or a loop runs depends on the data.
        if node.graph is not inferred.graph or len(known) < 3 or output is None or not node.name:
            return {}
        macs[node.name] = float(layer_macs(node, known, output))
    return macs


def _at_tuned_shapes(model: onnx.ModelProto, profile: Mapping[str, ShapeRange]) -> onnx.ModelProto:
    graph = model.graph
    del graph.value_info[:]
    for info in graph.output:
        info.type.tensor_type.ClearField("shape")
    for info in (info for info in graph.input if info.name in profile):
        for axis, size in zip(
            info.type.tensor_type.shape.dim, profile[info.name].opt, strict=False
        ):
            axis.dim_value = size
    for tensor in graph.initializer:  # Inference copies the model, and needs no weight's values.
        if len(tensor.raw_data) > 8 * _MOST_SHAPE_VALUES:
            tensor.ClearField("raw_data")
    return model


def _sizes(value: ir.Value | None) -> list[int] | None:
    if value is None:  # An optional input.
        return [1]
    if value.shape is None or not value.shape.is_static():
        return None
    return list(value.shape.numpy())
