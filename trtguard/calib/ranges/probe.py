"""The cleared model in onnxruntime, with some of its inner tensors as outputs."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.inference import open_session
from trtguard.core.signature import spell_shape
from trtguard.core.snapshot import Role
from trtguard.model.inputs import ModelSignature

_SMALL_MODEL = 16 << 20


class Probe:
    def __init__(
        self, cleared: Cleared, signature: ModelSignature, names: Sequence[str], workspace: Path
    ) -> None:
        self._model = cleared.model.name
        inputs = {spec.name for spec in signature.inputs}
        outputs = {spec.name for spec in signature.outputs}
        self._fetched = [name for name in names if name not in inputs]
        added = [name for name in self._fetched if name not in outputs]
        try:
            self._session = _open(cleared, added, workspace)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # onnxruntime's errors share no base class.
            raise UsageError(
                f"onnxruntime cannot load {self._model} ({type(error).__name__}). Check it with "
                "onnx.checker, and export it with standard operators only."
            ) from None

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
        """The inputs and the inner tensors, by name."""
        if not self._fetched:
            return dict(feeds)
        try:
            values = self._session.run(self._fetched, feeds)
        except MemoryError:
            raise
        except Exception as error:  # Its text may quote a value, such as an index out of range.
            shapes = ", ".join(f"{name}:{spell_shape(x.shape)}" for name, x in feeds.items())
            raise UsageError(
                f"{self._model} cannot run on a batch of {shapes} ({type(error).__name__}). Check "
                "the samples' sizes, and that ids and categories are ones that the model knows; "
                "[inputs.NAME] takes size, multiple, max_length and range."
            ) from None
        return {**feeds, **dict(zip(self._fetched, values, strict=True))}


def _open(cleared: Cleared, added: Sequence[str], workspace: Path) -> Any:
    # Protocol buffers merge when joined, so outputs are added without parsing the weights.
    graph = onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in added])
    addition = onnx.ModelProto(graph=graph).SerializeToString()
    model, has_side_files = cleared.model, bool(cleared.of(Role.WEIGHTS))
    if has_side_files or model.size < _SMALL_MODEL:
        entries = {
            "session.model_external_initializers_file_folder_path": str(model.path.parent),
            # Side files are mapped from disk, and packing would copy them.
            "session.disable_prepacking": str(int(has_side_files)),
        }
        return open_session(model.path.read_bytes() + addition, entries=entries)
    # A session keeps the bytes that it was made from, so a large model goes by way of a file.
    copy = workspace / "calibrated.onnx"
    try:
        shutil.copyfile(model.path, copy)
        with copy.open("ab") as file:
            file.write(addition)
        return open_session(copy)
    finally:
        copy.unlink(missing_ok=True)
