"""Damages the layers behind a model's outputs, one at a time, and asks the accuracy gate."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir

from trtguard.core.config import Config
from trtguard.core.evidence import Metric, NotChecked
from trtguard.core.snapshot import open_snapshot
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import SampleSource
from trtguard.engine.graph.editing import Editor, inputs_of, is_constant, output_axis, read
from trtguard.engine.graph.indices import LAYERS, reads_of
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.pipeline.checking import ModelCheck
from trtguard.pipeline.clearing import clear, renamed_build_plan
from trtguard.pipeline.planning import plan_build
from trtguard.pipeline.sampling import build_samples

DAMAGES = ("noise", "zeroed", "scaled", "shuffled")


@dataclass(frozen=True)
class Trial:
    """What the gate said of one graph. `layer` and `damage` are None for the sound one."""

    outputs: tuple[str, ...]  # Those that the layer lies behind.
    layer: str | None
    damage: str | None
    metrics: tuple[Metric, ...]
    not_checked: tuple[NotChecked, ...]
    changes_outputs: bool  # False if it gives the sound model's results on these samples.

    @property
    def refused(self):
        return not all(metric.passed for metric in self.metrics)


def trials_of_file(model, config, damages=DAMAGES):
    """`trials` for a model's file, on the evaluation samples of a build with these settings."""
    with open_snapshot() as snapshot:
        check = ModelCheck(snapshot, Path(model), config)
        check.require_inputs()
        check.require_buildable()
        plan = plan_build(check)
        files = clear(snapshot, plan.data)
        plan = renamed_build_plan(plan, files.renaming)
        samples = build_samples(files, plan).evaluation
        with PreparedModel.open(files, plan.graphs, None) as prepared:
            return list(trials(prepared, samples, config.accuracy.int8, damages))


def opened(files, config=None):
    """The prepared model among cleared files, as a context manager."""
    config = config or Config()
    options = GraphOptions(
        ("int8",), OutputOptions.of(config.build), config.quantize, config.accuracy
    )
    return PreparedModel.open(files, options, Path.cwd())


def trials(prepared, samples, budget=None, damages=DAMAGES) -> Iterator[Trial]:
    """The sound model, and then each damage to each last layer. The budget is INT8's by default."""
    budget, digests = budget or Config().accuracy.int8, []
    with prepared.reference(SampleSource.of(samples), None) as reference:

        def trial(model, outputs=(), layer=None, damage=None):
            digest = hashlib.sha256()

            def watched(feeds):
                results = run(feeds)
                for name in sorted(results.keys() & {o.name for o in model.graph.outputs}):
                    digest.update(results[name].tobytes())
                return results

            with prepared.simulated(model) as run:
                score = reference.score(watched, None)
            digests.append(digest.digest())
            metrics, changes = score.metrics(budget), digests[-1] != digests[0]
            return Trial(
                tuple(outputs), layer, damage, metrics, score.not_checked(metrics), changes
            )

        yield trial(prepared.model)
        for layer, outputs in last_layers(prepared.model).items():
            for damage in damages:
                if (model := damaged(prepared.model, layer, damage)) is not None:
                    yield trial(model, outputs, layer, damage)


def last_layers(model):
    """The name of each layer that no other separates from an output, with those outputs."""
    found = {}
    for output in model.graph.outputs:
        front, seen = [output], set()
        while front:
            node = front.pop().producer()
            if node is None or node in seen or node.op_type in ("Shape", "Size"):
                continue
            seen.add(node)
            if _has_weights(node):
                found.setdefault(node.name, []).append(output.name)
            else:
                front += reads_of(node)
    return found


def damaged(model, layer, damage):
    """A copy of a model with one layer's weights damaged, or None if that would change nothing."""
    model = model.clone()
    node = next(node for node in model.graph if node.name == layer)
    weights = read(inputs_of(node)[1].const_value)
    if damage == "shuffled":
        axis = -1 if node.op_type == "MatMul" else output_axis(node)
        changed = np.roll(weights, weights.shape[axis] // 2 | 1, axis)
    elif damage == "noise":
        changed = weights + np.random.default_rng(0).normal(0, 3 * weights.std(), weights.shape)
    else:
        changed = weights * {"zeroed": 0, "scaled": 4}[damage]
    if np.array_equal(changed, weights):
        return None
    node.replace_input_with(1, Editor(model).constant("damaged", changed.astype(weights.dtype)))
    return model


def _has_weights(node: ir.Node):
    """Whether a node is a layer. A few fixed numbers, as in YOLO's box decoding, are no weights."""
    if node.op_type not in LAYERS or len(node.inputs) < 2 or not is_constant(node.inputs[1]):
        return False
    weights = read(node.inputs[1].const_value)
    return not np.array_equal(2 * weights, np.rint(2 * weights))
