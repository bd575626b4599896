"""What a build needs to know of an ONNX file before the scan: its signature and its weights."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from trtguard.core.errors import UsageError, file_error
from trtguard.core.signature import ModelSignature, TensorSpec
from trtguard.core.snapshot import InputFile
from trtguard.formats import registry
from trtguard.formats.onnx import protobuf
from trtguard.formats.onnx.messages import mapped, tensors_in
from trtguard.formats.onnx.weights import StoredTensor, locate_weights
from trtguard.formats.recognition import recognise
from trtguard.formats.source import ReadOptions, UnreadableError, open_source

if TYPE_CHECKING:
    import onnx

# Field numbers in onnx.proto.
_GRAPH, _METADATA = 7, 14
_INITIALIZER, _INPUT, _OUTPUT = 5, 11, 12
_TENSOR_NAME = 8


def read_signature(path: Path, name: str) -> ModelSignature:
    """The model's inputs and outputs, without reading its weights."""
    import onnx

    values: dict[int, list[onnx.ValueInfoProto]] = {_INPUT: [], _OUTPUT: []}
    constants, metadata = set[str](), {}
    with _open_model(path, name) as model:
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


def external_files(model: InputFile) -> list[InputFile]:
    """The files beside the model that hold its weights."""
    with _open_model(model.path, model.name) as data:
        stored = (StoredTensor.parse(tensor) for tensor in tensors_in(data))
        locations = sorted({tensor.location for tensor in stored if tensor.location is not None})
    files = {}
    for location in locations:
        try:
            path = locate_weights(model.path, location)
        except UnreadableError as error:
            # The location is the model's own text, and may hold a home folder.
            plain = re.fullmatch(r"[\w.-]+", location)
            raise UsageError(
                f"{model.name}: {error}" + (f" It looks for {location}." if plain else "")
            ) from None
        relative = (PurePosixPath(model.relative).parent / location).as_posix()
        files[relative] = InputFile(path, str(Path(model.name).parent / location), relative)
    return list(files.values())


@contextmanager
def _open_model(path: Path, name: str) -> Iterator[memoryview]:
    from google.protobuf.message import DecodeError

    if path.is_dir():
        raise UsageError(f"{name} is a folder. Name the .onnx file in it.")
    try:
        with open_source(path, ReadOptions()) as source:
            known = recognise(source)
            if not source.size:
                raise UsageError(f"{name} is empty. Export or download the model again.")
            if known.is_pointer:
                raise UsageError(f"{name} is not an ONNX model: {known.refusal}")
            if known is not registry.ONNX:
                seen = "" if known is registry.UNKNOWN else f" (its format is {known.name})"
                raise UsageError(f"{name} is not an ONNX model{seen}. Export the model as ONNX.")
            yield mapped(source)
    except OSError as error:
        raise file_error(name, error) from None
    except (EOFError, ValueError, DecodeError, UnreadableError):
        raise UsageError(
            f"{name} is damaged or cut short, and is no valid ONNX model. "
            "Export or download it again."
        ) from None


def _spec(value: onnx.ValueInfoProto, model: str, place: str) -> TensorSpec:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor = value.type.tensor_type
    try:
        dtype = tensor_dtype_to_np_dtype(tensor.elem_type).name
    except KeyError:
        raise UsageError(
            f"{model}: {place} is not a tensor of a known type, which TensorRT needs. Export the "
            "model with tensors only (for scikit-learn, zipmap=False)."
        ) from None
    shape = tuple(
        size.dim_value if size.dim_value > 0 else size.dim_param or "?" for size in tensor.shape.dim
    )
    return TensorSpec(value.name, dtype, shape)
