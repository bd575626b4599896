"""Reads a model's inputs and outputs from its file, without loading its weights."""

from pathlib import Path

import onnx

from trtguard.core.errors import UsageError
from trtguard.core.signature import TensorSpec
from trtguard.formats.onnx import protobuf
from trtguard.formats.onnx.model import open_model
from trtguard.model.inputs import ModelSignature

# Field numbers in onnx.proto.
_GRAPH, _METADATA = 7, 14
_INITIALIZER, _INPUT, _OUTPUT = 5, 11, 12
_TENSOR_NAME = 8


def read_signature(path: Path, name: str) -> ModelSignature:
    values: dict[int, list[onnx.ValueInfoProto]] = {_INPUT: [], _OUTPUT: []}
    constants, metadata = set[str](), {}
    with open_model(path, name) as model:
        for number, _, _, data in protobuf.fields(model):
            if number == _METADATA:
                entry = onnx.StringStringEntryProto.FromString(bytes(data))
                metadata[entry.key] = entry.value
            for part, _, _, value in protobuf.fields(data) if number == _GRAPH else ():
                if part in values:
                    values[part].append(onnx.ValueInfoProto.FromString(bytes(value)))
                elif part == _INITIALIZER:
                    fields = protobuf.fields(value)
                    constants.update(
                        str(text, "utf-8") for n, _, _, text in fields if n == _TENSOR_NAME
                    )
    if not values[_OUTPUT]:
        raise UsageError(f"{name} has no outputs. Export the model again.")
    # Old exporters list every weight as an input too.
    inputs = [value for value in values[_INPUT] if value.name not in constants]
    return ModelSignature(
        tuple(_spec(value, name, f"input {n}") for n, value in enumerate(inputs, 1)),
        tuple(_spec(value, name, f"output {n}") for n, value in enumerate(values[_OUTPUT], 1)),
        metadata,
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
