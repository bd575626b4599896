"""The stages from arrays to measured graphs, without TensorRT."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from tests.support.cleared import cleared
from tests.support.data import any_ids, samples_in
from trtguard.calib.ranges.statistics import collect
from trtguard.core.config import Config
from trtguard.core.snapshot import Role
from trtguard.engine.checking import settings_obstacles
from trtguard.engine.graph.refusals import model_obstacles
from trtguard.engine.graphs import Graph, make_graphs, tensors_to_measure
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.engine.passes.prepare import load_prepared
from trtguard.engine.runnable import runnable_model
from trtguard.model.signature import read_signature

# [quantize] settings that put every layer in INT8, however small, and repair nothing.
EVERY_LAYER = {"search": False, "spare_share": 0}


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def pictures(count=16, channels=3, size=32):
    return normal(count, channels, size, size) + 2 * normal(count, channels, 1, 1, seed=2)


def tokens(count=24, length=12):
    random = np.random.default_rng(1)
    mask = np.arange(length) < random.integers(3, length + 1, (count, 1))
    ids = random.integers(1, 1000, (count, length)) * mask
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    feeds = feeds if isinstance(feeds, dict) else {"input": feeds}
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


@dataclass
class Made:
    """A graph, with ways to look inside its file."""

    graph: Graph

    def __post_init__(self):
        self.path, self.measurement = self.graph.path, self.graph.measurement
        self.model = onnx.load(self.path)
        self.nodes = {node.name: node for node in self.model.graph.node}
        self.makers = {name: node for node in self.model.graph.node for name in node.output}
        self.constants = {t.name: numpy_helper.to_array(t) for t in self.model.graph.initializer}
        self.operators = [node.op_type for node in self.model.graph.node]
        self.steps = " ".join(self.measurement.steps)
        self.metrics = {metric.name: metric.value for metric in self.measurement.metrics}

    def int8_inputs(self, name):
        makers = (self.makers.get(value) for value in self.nodes[name].input)
        return [i for i, node in enumerate(makers) if node and node.op_type == "DequantizeLinear"]


def graph_options(config):
    outputs = OutputOptions.of(config.build)
    return GraphOptions(config.build.precision, outputs, config.quantize, config.accuracy)


def check(model, options=None):
    """Raise the first fault that a build finds in a model before it runs it."""
    for obstacle in model_obstacles(model, model.name):
        raise obstacle.error
    options = options or graph_options(Config())
    for obstacle in settings_obstacles(load_prepared(model), model.name, options):
        raise obstacle.error


def make(model, data, precision="int8", *, evaluation=None, synthetic=False, **settings):
    """Calibrate on an array, or on arrays by name, and make the graph of one precision."""
    folder = Path(tempfile.mkdtemp(dir="."))
    settings["build"] = {"precision": [precision], **settings.get("build", {})}
    config, files = Config.model_validate(settings), {}
    for role, arrays in (("calibration", data), ("evaluation", evaluation)):
        if arrays is not None:
            files[role] = folder / f"{role}.npz"
            np.savez(files[role], **arrays if isinstance(arrays, dict) else {"input": arrays})
    if (side_file := model.with_suffix(".data")).exists():
        files[Role.WEIGHTS.value] = side_file
    if isinstance(data, dict) and "input_ids" in data:
        files["tokenizer"] = any_ids(folder / "tokenizer.json")
    options = graph_options(config)
    check(model, options)
    proof = cleared(model=model, **files)
    signature = read_signature(model, model.name)
    calibration = judged = samples_in(proof, signature, config)
    if evaluation is not None:
        judged = samples_in(proof, signature, config, Role.EVALUATION)
    wanted = tensors_to_measure(proof)
    statistics = collect(
        proof,
        calibration,
        histograms=wanted.histograms,
        peaks=wanted.peaks,
        workspace=folder,
        model=runnable_model(proof),
    )
    (graph,) = make_graphs(
        proof,
        options,
        statistics=statistics,
        calibration=calibration,
        evaluation=judged,
        out=folder,
        name="model",
        workspace=folder,
        synthetic_ranges=synthetic,
    )
    return Made(graph)
