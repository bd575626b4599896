"""Opening an ONNX file before the scan, and finding the files that hold its weights."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from google.protobuf.message import DecodeError

from trtguard.core.errors import UsageError, file_errors
from trtguard.core.snapshot import InputFile
from trtguard.formats import registry
from trtguard.formats.onnx.messages import mapped, tensors_in
from trtguard.formats.onnx.weights import StoredTensor, locate_weights
from trtguard.formats.recognition import recognise
from trtguard.formats.source import ReadOptions, UnreadableError, open_source


def external_files(model: InputFile) -> list[InputFile]:
    """The files beside the model that hold its weights."""
    with open_model(model.path, model.name) as data:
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
def open_model(path: Path, name: str) -> Iterator[memoryview]:
    """The file's bytes, mapped. Damage that the block meets in them becomes a UsageError."""
    if path.is_dir():
        raise UsageError(f"{name} is a folder. Name the .onnx file in it.")
    try:
        with file_errors(name), open_source(path, ReadOptions()) as source:
            known = recognise(source)
            if not source.size:
                raise UsageError(f"{name} is empty. Export or download the model again.")
            if known.is_pointer:
                raise UsageError(f"{name} is not an ONNX model: {known.refusal}")
            if known is not registry.ONNX:
                seen = "" if known is registry.UNKNOWN else f" (its format is {known.name})"
                raise UsageError(f"{name} is not an ONNX model{seen}. Export the model as ONNX.")
            yield mapped(source)
    except (EOFError, ValueError, DecodeError, UnreadableError):
        raise UsageError(
            f"{name} is damaged or cut short, and is no valid ONNX model. "
            "Export or download it again."
        ) from None
