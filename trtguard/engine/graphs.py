"""From a cleared model to the FP32, FP16 and INT8 graphs that TensorRT builds, each measured."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import onnx_ir as ir

from trtguard.calib.data.samples import Samples
from trtguard.calib.ranges.statistics import Statistics
from trtguard.core.cleared import Cleared
from trtguard.core.errors import AccuracyError, UsageError
from trtguard.core.evidence import Measurement, Precision
from trtguard.core.progress import notice
from trtguard.core.signature import TensorSpec
from trtguard.engine.accuracy.gate import (
    require_precision_reached,
    require_within_budget,
)
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import Reference, SampleSource
from trtguard.engine.accuracy.tuning import TuningSet, tuning_set
from trtguard.engine.fp16.overflow import nodes_to_keep, tensor_peaks, watched_tensors
from trtguard.engine.fp16.search import Fp16Choice, choose_fp32_nodes, fp16_graph
from trtguard.engine.graph.editing import HALF, name_of, values_of
from trtguard.engine.graph.layers import Layer, MacCounts, count_macs, find_layers, is_quantised
from trtguard.engine.graph.outputs import output_specs
from trtguard.engine.graph.refusals import require_supported
from trtguard.engine.graph.sessions import needs_side_file, write
from trtguard.engine.int8.headroom import headroom_factors
from trtguard.engine.int8.search import Int8Task, search_int8
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.engine.passes.prepare import load, prepare
from trtguard.engine.passes.top_k_outputs import score_outputs
from trtguard.engine.ranges import complete_ranges
from trtguard.model.inputs import PICTURE_KINDS


@dataclass(frozen=True)
class TensorsToMeasure:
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


def check_model(model: Path, name: str, outputs: OutputOptions) -> None:
    """Refuse at once what would fail after the scan and the calibration."""
    try:
        loaded = load(model)
    except Exception:  # Protobuf, onnx and onnx-ir each raise their own, and quote the model.
        raise UsageError(
            f"{name} is not a valid ONNX model. Check it with onnx.checker, or export it again."
        ) from None
    require_supported(loaded, name)
    if outputs.replaces_scores:
        score_outputs(prepare(loaded), outputs)


def tensors_to_measure(cleared: Cleared) -> TensorsToMeasure:
    model = prepare(load(cleared.model.path))
    floats = [v for v in model.graph.inputs if v.dtype and v.dtype.is_floating_point()]
    sites = [site.tensor for layer in find_layers(model) for site in layer.sites]
    histograms = dict.fromkeys([*map(name_of, floats), *sites])
    # Inlining and upgrading make tensors that the user's file does not have.
    known = {value.name for value in values_of(ir.load(cleared.model.path, "protobuf").graph)}
    return TensorsToMeasure(
        tuple(name for name in histograms if name in known),
        tuple(name for name in watched_tensors(model) if name in known),
    )


def make_graphs(
    cleared: Cleared,
    options: GraphOptions,
    *,
    statistics: Statistics | None,
    calibration: Samples | None,
    evaluation: Samples,
    out: Path,
    name: str,
    workspace: Path,
    synthetic_ranges: bool,
    for_builder_flags: bool = False,
) -> tuple[Graph, ...]:
    """Write one graph for each precision asked for, or raise AccuracyError.

    `synthetic_ranges` says that `statistics` come from generated data. `for_builder_flags` adds
    the FP32 graph that TensorRT 10 builds from.
    """
    with (
        PreparedModel.open(cleared, options, workspace) as prepared,
        tuning_set(calibration or evaluation) as tuning,
        prepared.reference(SampleSource.of(evaluation), "Running FP32") as reference,
    ):
        rewriter = _Rewriter(
            prepared, options, statistics, calibration, tuning, evaluation, reference
        )
        if synthetic_ranges:
            rewriter.add_headroom()
        drafts = [rewriter.draft(precision) for precision in options.precisions]
        flagged = None
        if for_builder_flags:
            write(prepared.model, flagged := workspace / f"{name}.flagged.onnx")
        graphs = []
        for draft in drafts:
            precision = draft.measurement.precision
            path = out / f"{name}.{precision}.onnx"
            write(draft.model, path, side_file=needs_side_file(prepared.model))
            specs = output_specs(draft.model)
            graphs.append(Graph(precision, path, draft.measurement, draft.ranges, specs, flagged))
    return tuple(graphs)


class _Rewriter:
    def __init__(
        self,
        prepared: PreparedModel,
        options: GraphOptions,
        statistics: Statistics | None,
        calibration: Samples | None,
        tuning: TuningSet,
        evaluation: Samples,
        reference: Reference,
    ) -> None:
        self._prepared, self._options, self._reference = prepared, options, reference
        self._tuning, self._calibration, self._evaluation = tuning, calibration, evaluation
        model, settings = prepared.model, options.quantize
        self._quantised = is_quantised(model)
        self._pinned = prepared.matching(settings.keep_fp32, "quantize.keep_fp32")
        self._excluded = prepared.matching(settings.exclude, "quantize.exclude") | self._pinned
        self._work: MacCounts = count_macs(model, tuning.typical.feeds, prepared.weight_store)
        int8 = "int8" in options.precisions
        self._ranges = complete_ranges(prepared, statistics, calibration or evaluation, int8=int8)
        self._peaks = tensor_peaks(model, self._ranges.peak)
        self._kept = frozenset(nodes_to_keep(model, self._peaks) | self._pinned)

    def add_headroom(self) -> None:
        if self._evaluation.inputs.has(*PICTURE_KINDS):
            model, most = self._prepared.model, self._options.quantize.synthetic_headroom
            factors = headroom_factors(model, find_layers(model), most)
            self._ranges = replace(self._ranges, headroom=factors)

    def draft(self, precision: Precision) -> _Draft:
        if precision == "fp32":
            draft = self._fp32()
        elif precision == "fp16" or self._quantised:
            draft = self._fp16(precision)
        else:
            draft = self._int8()
            if not draft.measurement.passed and self._keeps_more_in_fp32():
                draft = self._int8()
        require_within_budget(draft.measurement)
        require_precision_reached(draft.measurement, self._options.quantize.min_int8_share)
        return draft

    def _fp32(self) -> _Draft:
        model = self._prepared.model
        score = self._prepared.score(model, self._reference, "Measuring FP32")
        metrics = score.metrics(self._options.budget(int8=self._quantised))
        return _Draft(model, self._measurement("fp32", model, metrics=metrics), {})

    def _fp16(self, precision: Precision) -> _Draft:
        if self._quantised:
            notice(
                f"The model has Q/DQ nodes of its own. The {precision.upper()} graph keeps them."
            )
        budget = self._options.budget(int8=self._quantised)
        choice = self._choose_fp32_nodes()
        model = fp16_graph(self._prepared.model, choice.kept)
        if precision == "fp16" and not _computes_in_half(model):
            raise AccuracyError(
                "No node of the model can run in FP16 without overflow, so an FP16 engine would "
                "be one only in name. Scale the model's inputs down, or build with "
                "--precision fp32."
            )
        measurement = self._measurement(
            precision, model, metrics=choice.score.metrics(budget), steps=choice.steps
        )
        return _Draft(model, measurement, {})

    def _choose_fp32_nodes(self) -> Fp16Choice:
        choice = choose_fp32_nodes(
            self._prepared,
            self._kept,
            self._peaks,
            self._work,
            self._reference,
            self._options.budget(int8=self._quantised),
            search=self._options.quantize.search,
        )
        self._kept = choice.kept  # What FP16 needed, the float part of INT8 needs too.
        return choice

    def _keeps_more_in_fp32(self) -> bool:
        """Repair the INT8 graph's FP16 part, if no FP16 graph did. Say if any node changed."""
        if "fp16" in self._options.precisions or not self._options.quantize.search:
            return False
        before = self._kept
        return self._choose_fp32_nodes().kept != before

    def _int8(self) -> _Draft:
        layers = find_layers(self._prepared.model)
        task = Int8Task(
            self._prepared,
            self._options,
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
            metrics=found.score.metrics(self._options.accuracy.int8),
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
        nodes = self._prepared.model.graph.all_nodes()
        return tuple(name_of(node) for node in nodes if node.name in wanted)


def _computes_in_half(model: ir.Model) -> bool:
    nodes = (node for node in model.graph.all_nodes() if node.op_type != "Cast")
    return any(value.dtype is HALF for node in nodes for value in node.outputs)
