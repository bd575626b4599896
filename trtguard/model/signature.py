"""Reads a model's inputs and outputs from its file, without loading its weights."""

from pathlib import Path

import onnx

from trtguard.core.errors import UsageError
from trtguard.core.signature import TensorSpec
from trtguard.model.graph import ModelGraph
from trtguard.model.inputs import ModelSignature


def read_signature(path: Path, name: str) -> ModelSignature:
    graph = ModelGraph.read(path, name)
    if not graph.outputs:
        raise UsageError(f"{name} has no outputs. Export the model again.")
    return ModelSignature(
        tuple(_spec(value, name, f"input {n}") for n, value in enumerate(graph.inputs, 1)),
        tuple(_spec(value, name, f"output {n}") for n, value in enumerate(graph.outputs, 1)),
        graph.metadata,
    )


def _spec(value: onnx.ValueInfoProto, model: str, place: str) -> TensorSpec:
    tensor = value.type.tensor_type
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    except KeyError:
        raise UsageError(
            f"{model}: {place} is not a tensor of a known type, which TensorRT needs. Export the "
            "model with tensors only (for scikit-learn, zipmap=False)."
        ) from None
    shape = tuple(
        size.dim_value if size.dim_value > 0 else size.dim_param or "?" for size in tensor.shape.dim
    )
    return TensorSpec(value.name, dtype, shape)
