"""Reads a model's inputs and outputs from its file, without loading its weights."""

from pathlib import Path

import onnx

from trtguard.core.errors import UsageError
from trtguard.core.signature import TensorSpec
from trtguard.model.described import ModelSignature
from trtguard.model.graph import ModelGraph
from trtguard.model.tracing import trace_input, traced_sizes, weight_sizes


def read_signature(path: Path, name: str) -> ModelSignature:
    graph = ModelGraph.read(path, name)
    if not graph.outputs:
        raise UsageError(f"{name} has no outputs. Export the model again.")
    inputs = tuple(_spec(value) for value in graph.inputs)
    for position, spec in enumerate(inputs, 1):
        if spec is None:
            raise UsageError(
                f"{name}: input {position} is not a tensor of a known type, which TensorRT needs. "
                "Export the model with tensors only."
            )
    specs = tuple(filter(None, inputs))
    return ModelSignature(
        specs,
        # Another kind of output, such as scikit-learn's ZipMap, is rewritten or refused later.
        tuple(_spec(v) or TensorSpec(v.name, "float32", ("?", "?")) for v in graph.outputs),
        graph.metadata,
        {position: trace_input(graph, spec) for position, spec in enumerate(specs)},
        weight_sizes(graph),
        traced_sizes(graph),
    )


def _spec(value: onnx.ValueInfoProto) -> TensorSpec | None:
    tensor = value.type.tensor_type
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    except KeyError:
        return None
    shape = tuple(
        size.dim_value if size.dim_value > 0 else size.dim_param or "?" for size in tensor.shape.dim
    )
    return TensorSpec(value.name, dtype, shape)
