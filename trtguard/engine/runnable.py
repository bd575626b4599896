"""The cleared model in a form that onnxruntime can run, for calibration."""

from pathlib import Path

import onnx_ir as ir

from trtguard.core.cleared import Cleared
from trtguard.engine.graph.editing import name_of, values_of


def runnable_model(cleared: Cleared) -> Path:
    """A file in the folder of the cleared model, whose tensors have that model's names."""
    return runnable_file(cleared.model.path)


def runnable_file(model: Path) -> Path:
    return model


def measurable_tensors(cleared: Cleared) -> set[str]:
    """The names of the tensors that calibration can fetch from the runnable model."""
    graph = ir.load(runnable_model(cleared), "protobuf").graph
    return {name_of(value) for value in values_of(graph) if value.name}
