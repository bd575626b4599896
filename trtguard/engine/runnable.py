"""The user's model in onnxruntime, as near to their own file as onnxruntime allows."""

import functools
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes import common

from trtguard.core.cleared import Cleared
from trtguard.core.errors import BuildError, file_errors
from trtguard.engine.graph.editing import name_of, values_of
from trtguard.engine.graph.plugins import is_plugin, runnable_part
from trtguard.engine.graph.sessions import (
    Run,
    Tensors,
    expose,
    is_large,
    loads_in_onnxruntime,
    random_nodes,
    running_file,
    write,
)
from trtguard.engine.graph.weight_store import WeightStore
from trtguard.engine.passes.loading import load, read_model
from trtguard.engine.passes.lowering.interface import REPAIRED, REWRITTEN
from trtguard.engine.passes.prepare import FileVersion, load_prepared


def runnable_model(cleared: Cleared) -> Path:
    """A file in the folder of the cleared model, whose tensors have that model's names."""
    return runnable_file(cleared.model.path)


def runnable_file(model: Path) -> Path:
    """The model's private copy if onnxruntime can run it, or else its prepared form beside it."""
    return _runnable(FileVersion.of(model))


@functools.lru_cache(maxsize=1)
def _runnable(file: FileVersion) -> Path:
    model = load_prepared(file.path)
    marks = model.graph.meta
    if not (marks.get(REPAIRED) or any(map(is_plugin, model.graph.all_nodes()))) and (
        not marks.get(REWRITTEN) or loads_in_onnxruntime(file.path, large=is_large(model))
    ):
        return file.path
    with (
        file_errors("a working copy of the model", "write"),
        tempfile.NamedTemporaryFile(suffix=".onnx", dir=file.path.parent, delete=False) as copy,
    ):
        path = Path(copy.name)
    part = runnable_part(model)
    if not part.graph.outputs:  # It starts with a plug-in, and onnxruntime wants an output.
        part.graph.outputs.extend(part.graph.inputs)
    write(part, path)
    return path


def measurable_tensors(cleared: Cleared) -> set[str]:
    """The names of the tensors that calibration can fetch from the runnable model."""
    graph = read_model(runnable_model(cleared)).graph
    return {name_of(value) for value in values_of(graph) if value.name}


@contextmanager
def running_original(
    path: Path, prepared: ir.Model, inner: Sequence[str], weight_store: WeightStore
) -> Iterator[Run]:
    """Give a prepared model's outputs and `inner` tensors from the user's own nodes.

    Accuracy is measured against this, so the gate covers the preparation too. Only what the user's
    model does not compute, such as a top-k step, comes from the prepared one.
    """
    model = runnable_part(expose(prepared, inner))
    types = {name_of(x): x.dtype.numpy() for x in model.graph.outputs if x.dtype is not None}
    with ExitStack() as stack:
        try:
            if model.graph.meta.get(REPAIRED):
                raise BuildError
            stages = [stack.enter_context(stage) for stage in _stages(path, model, weight_store)]
        except BuildError:  # onnxruntime cannot load the user's nodes.
            stack.close()
            stages = [stack.enter_context(weight_store.running(model))]
        names = [name_of(value) for value in model.graph.outputs]

        def run(feeds: Tensors) -> Tensors:
            known = dict(feeds)
            for stage in stages:
                known |= stage(known)
            return {
                name: known[name].astype(types.get(name, known[name].dtype), copy=False)
                for name in names
            }

        yield run


def _stages(
    path: Path, model: ir.Model, weight_store: WeightStore
) -> list[AbstractContextManager[Run]]:
    """The user's model, and then the steps that the prepared one adds."""
    wanted, original = [name_of(value) for value in model.graph.outputs], load(path)
    nodes = [node for node in original.graph if node.op_type != "ZipMap"]  # It gives no array.
    own = {value.name: value for node in nodes for value in node.outputs if value.name}
    rest = _computed_from(model, [name for name in wanted if name not in own], own)
    needed = [own[name] for name in (*wanted, *map(name_of, rest.graph.inputs)) if name in own]
    if set(needed) == set(original.graph.outputs) and not random_nodes(original):
        first = running_file(path, large=is_large(model))
    else:
        original.graph.outputs.clear()
        original.graph.outputs.extend(dict.fromkeys(needed))
        common.RemoveUnusedNodesPass()(original)
        first = weight_store.running_whole(original)
    return [first, weight_store.running(rest)]


def _computed_from(model: ir.Model, outputs: Sequence[str], given: Collection[str]) -> ir.Model:
    """The part of a model that computes some of its outputs, with the given tensors as inputs."""
    model = model.clone()
    graph = model.graph
    kept = [value for value in graph.outputs if value.name in outputs]
    graph.outputs.clear()
    graph.outputs.extend(kept)
    inputs = list(graph.inputs)
    for value in [value for node in graph for value in node.outputs if value.name in given]:
        inputs.append(ir.Value(name=value.name, type=value.type))
        value.replace_all_uses_with(inputs[-1])
        value.name = f"{value.name}/replaced"
    common.RemoveUnusedNodesPass()(model)
    graph.inputs.clear()
    graph.inputs.extend(value for value in inputs if value.uses())
    return model
