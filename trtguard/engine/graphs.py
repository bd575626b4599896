"""From a cleared model to the FP32, FP16 and INT8 graphs that TensorRT builds, each measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import onnx_ir as ir

from trtguard.core.errors import AccuracyError, UsageError
from trtguard.core.evidence import Measurement, Precision
from trtguard.core.progress import notice
from trtguard.core.snapshot import Role
from trtguard.engine.accuracy.gate import (
    budget_for,
    require_precision_reached,
    require_within_budget,
)
from trtguard.engine.accuracy.outputs import output_specs
from trtguard.engine.accuracy.reference import Reference, SampleSource
from trtguard.engine.accuracy.tuning import Tuning, chosen_from
from trtguard.engine.fp16.overflow import nodes_to_keep, tensor_peaks, watched_tensors
from trtguard.engine.fp16.search import HalfPlan, half_graph, plan_half
from trtguard.engine.graph.layers import Layer, Work, count_work, find_layers, is_quantised
from trtguard.engine.graph.prepared_model import PreparedModel
from trtguard.engine.graph.ranges import complete_ranges
from trtguard.engine.graph.refusals import require_supported
from trtguard.engine.graph.sessions import needs_side_file, write
from trtguard.engine.int8.headroom import headroom_factors
from trtguard.engine.int8.search import Task, search_int8
from trtguard.engine.passes.editing import HALF, name_of, values_of
from trtguard.engine.passes.prepare import load, prepare
from trtguard.engine.passes.top_k_outputs import score_outputs
from trtguard.model.inputs import PICTURE_KINDS, describe_inputs

if TYPE_CHECKING:
    from collections.abc import Iterable

    from trtguard.calib.data.samples import Samples
    from trtguard.calib.ranges.statistics import Statistics
    from trtguard.core.cleared import Cleared
    from trtguard.core.config import Config
    from trtguard.core.signature import TensorSpec


@dataclass(frozen=True)
class Wanted:
    """What calibration must measure, by the tensors' names in the original model."""

    histograms: tuple[str, ...]
    peaks: tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    precision: Precision
    path: Path
    measurement: Measurement
    ranges: dict[str, float]  # The amax of each calibrated tensor. Empty but for INT8.
    outputs: tuple[TensorSpec, ...]
    flagged: Path | None  # An FP32 graph with the same names, for TensorRT 10's builder flags.


@dataclass(frozen=True)
class _Draft:
    model: ir.Model
    measurement: Measurement
    ranges: dict[str, float]


def check_model(model: Path, name: str, config: Config) -> None:
    """Refuse at once what would fail after the scan and the calibration."""
    try:
        loaded = load(model)
    except Exception:  # Protobuf, onnx and onnx-ir each raise their own, and quote the model.
        raise UsageError(
            f"{name} is not a valid ONNX model. Check it with onnx.checker, or export it again."
        ) from None
    require_supported(loaded, name)
    if config.build.top_k or config.build.grades:
        score_outputs(prepare(loaded), config.build)


def tensors_to_measure(cleared: Cleared, config: Config) -> Wanted:
    model = prepare(load(cleared.model.path))
    floats = [v for v in model.graph.inputs if v.dtype and v.dtype.is_floating_point()]
    sites = [site.tensor for layer in find_layers(model) for site in layer.sites]
    histograms = dict.fromkeys([*map(name_of, floats), *sites])
    # Inlining and upgrading make tensors that the user's file does not have.
    known = {value.name for value in values_of(ir.load(cleared.model.path, "protobuf").graph)}
    return Wanted(
        tuple(name for name in histograms if name in known),
        tuple(name for name in watched_tensors(model) if name in known),
    )


def make_graphs(
    cleared: Cleared,
    config: Config,
    *,
    statistics: Statistics | None,
    calibration: Samples | None,
    evaluation: Samples,
    out: Path,
    name: str,
    workspace: Path,
    synthetic_table: bool = False,
) -> tuple[Graph, ...]:
    """Write one graph for each precision asked for, or raise AccuracyError."""
    with (
        PreparedModel.open(cleared, config, workspace) as subject,
        chosen_from(calibration or evaluation) as tuning,
        subject.reference(SampleSource.of(evaluation), "Running FP32") as reference,
    ):
        rewriter = _Rewriter(
            subject, config, statistics, calibration, tuning, evaluation, reference
        )
        if synthetic_table or cleared.source(Role.CALIBRATION) == "synthetic":
            rewriter.add_headroom()
        drafts = [rewriter.draft(precision) for precision in config.build.precision]
        flagged = None
        if config.build.backend == "trt10":
            write(subject.model, flagged := workspace / f"{name}.flagged.onnx")
        graphs = []
        for draft in drafts:
            precision = draft.measurement.precision
            path = out / f"{name}.{precision}.onnx"
            write(draft.model, path, side_file=needs_side_file(subject.model))
            specs = output_specs(draft.model)
            graphs.append(Graph(precision, path, draft.measurement, draft.ranges, specs, flagged))
    return tuple(graphs)


class _Rewriter:
    def __init__(
        self,
        subject: PreparedModel,
        config: Config,
        statistics: Statistics | None,
        calibration: Samples | None,
        tuning: Tuning,
        evaluation: Samples,
        reference: Reference,
    ) -> None:
        self._subject, self._config, self._reference = subject, config, reference
        self._tuning, self._calibration, self._evaluation = tuning, calibration, evaluation
        model, settings = subject.model, config.quantize
        self._quantised = is_quantised(model)
        self._pinned = subject.matching(settings.keep_fp32, "quantize.keep_fp32")
        self._excluded = subject.matching(settings.exclude, "quantize.exclude") | self._pinned
        self._work: Work = count_work(model, tuning.typical.feeds, subject.shelf)
        int8 = "int8" in config.build.precision
        self._ranges = complete_ranges(subject, statistics, calibration or evaluation, int8=int8)
        self._peaks = tensor_peaks(model, self._ranges.peak)
        self._kept = frozenset(nodes_to_keep(model, self._peaks) | self._pinned)

    def add_headroom(self) -> None:
        inputs = describe_inputs(self._evaluation.signature, self._config)
        if any(one.kind in PICTURE_KINDS for one in inputs):
            model, most = self._subject.model, self._config.quantize.synthetic_headroom
            factors = headroom_factors(model, find_layers(model), most)
            self._ranges = replace(self._ranges, headroom=factors)

    def draft(self, precision: Precision) -> _Draft:
        if precision == "fp32":
            draft = self._full()
        elif precision == "fp16" or self._quantised:
            draft = self._half(precision)
        else:
            draft = self._int8()
            if not draft.measurement.passed and self._keeps_more_in_fp32():
                draft = self._int8()
        require_within_budget(draft.measurement)
        require_precision_reached(draft.measurement, self._config)
        return draft

    def _full(self) -> _Draft:
        model = self._subject.model
        score = self._subject.score(model, self._reference, "Measuring FP32")
        metrics = score.metrics(budget_for(self._config, int8=self._quantised))
        return _Draft(model, self._measurement("fp32", model, metrics=metrics), {})

    def _half(self, precision: Precision) -> _Draft:
        if self._quantised:
            notice(
                f"The model has Q/DQ nodes of its own. The {precision.upper()} graph keeps them."
            )
        budget = budget_for(self._config, int8=self._quantised)
        plan = self._plan_half()
        model = half_graph(self._subject.model, plan.kept)
        if precision == "fp16" and not _computes_in_half(model):
            raise AccuracyError(
                "No node of the model can run in FP16 without overflow, so an FP16 engine would "
                "be one only in name. Scale the model's inputs down, or build with "
                "--precision fp32."
            )
        measurement = self._measurement(
            precision, model, metrics=plan.score.metrics(budget), steps=plan.steps
        )
        return _Draft(model, measurement, {})

    def _plan_half(self) -> HalfPlan:
        plan = plan_half(
            self._subject,
            self._kept,
            self._peaks,
            self._work,
            self._reference,
            budget_for(self._config, int8=self._quantised),
            search=self._config.quantize.search,
        )
        self._kept = plan.kept  # What FP16 needed, the float part of INT8 needs too.
        return plan

    def _keeps_more_in_fp32(self) -> bool:
        """Where no FP16 graph was asked for, the fault may lie in INT8's float part."""
        if "fp16" in self._config.build.precision or not self._config.quantize.search:
            return False
        before = self._kept
        return self._plan_half().kept != before

    def _int8(self) -> _Draft:
        layers = find_layers(self._subject.model)
        task = Task(
            self._subject,
            self._config,
            self._allowed(layers),
            self._kept,
            self._work,
            self._ranges,
            self._tuning,
            self._calibration is not None,
            self._evaluation,
            self._reference,
        )
        found = search_int8(task)
        measurement = self._measurement(
            "int8",
            found.model,
            metrics=found.score.metrics(self._config.accuracy.int8),
            method=found.method,
            kept_fp16=self._in_order({layer.name for layer in layers} - found.int8 - self._kept),
            steps=found.steps,
        )
        return _Draft(found.model, measurement, self._ranges.calibrated(found.method))

    def _allowed(self, layers: Iterable[Layer]) -> list[Layer]:
        allowed = [
            layer for layer in layers if not self._excluded & {site.node for site in layer.sites}
        ]
        if not allowed:
            raise AccuracyError(
                "No layer of the model can run in INT8: that takes a Conv, ConvTranspose, Gemm or "
                'MatMul in the main graph that "quantize.exclude" does not name. Build with '
                "--precision fp16."
            )
        return allowed

    def _measurement(self, precision: Precision, model: ir.Model, **fields: object) -> Measurement:
        int8, half = self._work.shares_by_precision(model)
        kept = () if precision == "fp32" else self._in_order(self._kept)
        return Measurement.model_validate(
            {"precision": precision, "measured": "graph", "kept_fp32": kept}
            | {"int8_share": round(int8, 6), "fp16_share": round(half, 6)}
            | fields
        )

    def _in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        wanted = set(names)
        nodes = self._subject.model.graph.all_nodes()
        return tuple(name_of(node) for node in nodes if node.name in wanted)


def _computes_in_half(model: ir.Model) -> bool:
    nodes = (node for node in model.graph.all_nodes() if node.op_type != "Cast")
    return any(value.dtype is HALF for node in nodes for value in node.outputs)
