"""The cleared model in onnxruntime, with some of its inner tensors as outputs."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from trtguard.calib.ranges.activations import activation_sources
from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.inference import open_session
from trtguard.core.signature import spell_shape
from trtguard.core.snapshot import Role
from trtguard.model.graph import ModelGraph

_SMALL_MODEL = 16 << 20
_FLOATS = ("tensor(float)", "tensor(float16)", "tensor(double)")


class Probe:
    def __init__(
        self,
        cleared: Cleared,
        model: Path,
        names: Sequence[str],
        workspace: Path,
        *,
        every_activation: bool = False,
    ) -> None:
        """`model` is the cleared model or a runnable form of it, which may lack some of `names`.

        `every_activation` also fetches what it takes to know the peak of each float tensor.
        """
        self._model = cleared.model.name
        graph = ModelGraph.read(model, self._model)
        self._inputs = [value.name for value in graph.inputs]
        outputs = {value.name for value in graph.outputs}
        wanted = [name for name in names if name in graph.makers or name in graph.shapes]
        self._known = {*self._inputs, *wanted}
        sources = activation_sources(graph) if every_activation else {}
        more = [name for name in dict.fromkeys(sources.values()) if name not in self._known]
        added = [name for name in (*wanted, *more) if name not in outputs]
        try:
            self._session = _open(model, bool(cleared.of(Role.WEIGHTS)), added, workspace)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # onnxruntime's errors share no base class.
            raise UsageError(
                f"onnxruntime cannot load {self._model} ({type(error).__name__}). Check it with "
                "onnx.checker, and export it with standard operators only."
            ) from None
        typed = (*self._session.get_inputs(), *self._session.get_outputs())
        floats = {value.name for value in typed if value.type in _FLOATS}
        self._fetched = [*wanted, *(name for name in more if name in floats)]
        # Each float activation, and the fetched tensor that has its values.
        self.activations = {name: source for name, source in sources.items() if source in floats}

    def has(self, name: str) -> bool:
        return name in self._known

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
        """The inputs and the inner tensors, by name."""
        if not self._fetched:
            return dict(feeds)
        try:
            values = self._session.run(self._fetched, {name: feeds[name] for name in self._inputs})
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


def _open(model: Path, has_side_files: bool, added: Sequence[str], workspace: Path) -> Any:
    # Protocol buffers merge when joined, so outputs are added without parsing the weights.
    graph = onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in added])
    addition = onnx.ModelProto(graph=graph).SerializeToString()
    if has_side_files or model.stat().st_size < _SMALL_MODEL:
        entries = {
            "session.model_external_initializers_file_folder_path": str(model.parent),
            # Side files are mapped from disk, and packing would copy them.
            "session.disable_prepacking": str(int(has_side_files)),
        }
        return open_session(model.read_bytes() + addition, trust_axis_names=False, entries=entries)
    # A session keeps the bytes that it was made from, so a large model goes by way of a file.
    copy = workspace / "calibrated.onnx"
    try:
        shutil.copyfile(model, copy)
        with copy.open("ab") as file:
            file.write(addition)
        return open_session(copy, trust_axis_names=False)
    finally:
        copy.unlink(missing_ok=True)
