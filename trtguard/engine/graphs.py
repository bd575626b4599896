"""From a cleared model to a measured graph in each precision, for TensorRT to build."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType

import onnx_ir as ir

from trtguard.calib.channel_summary import ChannelSummary
from trtguard.calib.data.samples import Samples
from trtguard.calib.ranges.statistics import Statistics
from trtguard.core.cleared import Cleared
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import Measurement, Precision
from trtguard.core.progress import notice
from trtguard.core.signature import TensorSpec
from trtguard.engine.accuracy.gate import require_precision_reached, require_within_budget
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.reference import SampleSource
from trtguard.engine.accuracy.tuning import tuning_set
from trtguard.engine.fp16.overflow import nodes_to_keep, tensor_peaks, watched_tensors
from trtguard.engine.fp16.search import search_fp16
from trtguard.engine.graph.editing import name_of
from trtguard.engine.graph.layers import find_layers, is_quantised
from trtguard.engine.graph.mac_counts import MacCounts, count_macs
from trtguard.engine.graph.outputs import output_specs
from trtguard.engine.graph.quantised_types import QUANTISED_TYPES
from trtguard.engine.graph.sessions import needs_side_file, write
from trtguard.engine.int8.channels import ChannelStatistics
from trtguard.engine.int8.eligibility import why_not_quantised
from trtguard.engine.int8.headroom import headroom_factors
from trtguard.engine.int8.search import search_quantised
from trtguard.engine.options import GraphOptions
from trtguard.engine.passes.prepare import load_prepared
from trtguard.engine.ranges import complete_ranges
from trtguard.engine.runnable import measurable_tensors
from trtguard.engine.task import RewriteTask, RewrittenGraph
from trtguard.model.inputs import PICTURE_KINDS

_OBJECTS_PER_COLLECTION = 200_000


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
    macs: Mapping[str, float]  # The multiply-accumulates of each layer.
    flagged: Path | None  # An FP32 graph with the same names, for TensorRT 10's builder flags.
    other_ranges: Mapping[str, float] = field(default_factory=dict)

    @property
    def cache_ranges(self) -> dict[str, float]:
        """A range for every float activation, as a calibration cache needs. Only INT8 has any."""
        return {**self.other_ranges, **self.ranges} if self.ranges else {}


def tensors_to_measure(cleared: Cleared) -> TensorsToMeasure:
    model = load_prepared(cleared.model.path)
    floats = [v for v in model.graph.inputs if v.dtype and v.dtype.is_floating_point()]
    sites = [site.tensor for layer in find_layers(model) for site in layer.sites]
    histograms = dict.fromkeys([*map(name_of, floats), *sites])
    # Inlining and upgrading make tensors that the user's file does not have.
    known = measurable_tensors(cleared)
    return TensorsToMeasure(
        tuple(name for name in histograms if name in known),
        tuple(name for name in watched_tensors(model) if name in known),
    )


def make_graphs(
    cleared: Cleared,
    options: GraphOptions,
    *,
    statistics: Statistics,
    calibration: Samples | None,
    evaluation: Samples,
    out: Path,
    name: str,
    workspace: Path,
    synthetic_ranges: bool,
    stored_channels: Mapping[str, ChannelSummary] = MappingProxyType({}),
    for_builder_flags: bool = False,
) -> tuple[Graph, ...]:
    """Write one graph for each precision asked for, or raise AccuracyError.

    An INT8 graph that is optional is left out if the model has too little to quantise.
    `synthetic_ranges` says that `statistics` come from generated data. `stored_channels` are
    a calibration table's. `for_builder_flags` adds the FP32 graph that TensorRT 10 builds from.
    """
    with ExitStack() as stack:
        prepared = stack.enter_context(PreparedModel.open(cleared, options, workspace))
        tuning = stack.enter_context(tuning_set(calibration or evaluation))
        model = prepared.model
        pinned = prepared.matching(options.quantize.keep_fp32, "quantize.keep_fp32")
        excluded = prepared.matching(options.quantize.exclude, "quantize.exclude") | pinned
        work = count_macs(model, tuning.typical.feeds, prepared.weight_store)
        left_out = _int8_left_out(model, options, excluded, work)
        precisions = [each for each in options.precisions if each != "int8" or not left_out]
        source, int8 = SampleSource.of(evaluation), bool(QUANTISED_TYPES.keys() & precisions)
        reference = stack.enter_context(prepared.reference(source, "Running FP32"))
        ranges = complete_ranges(prepared, statistics, calibration or evaluation, int8=int8)
        if synthetic_ranges and evaluation.inputs.has(*PICTURE_KINDS):
            factors = headroom_factors(model, options.quantize.synthetic_headroom)
            ranges = replace(ranges, headroom=factors)
        peaks = tensor_peaks(model, ranges.peak)
        task = RewriteTask(
            prepared,
            options,
            work,
            ranges,
            peaks,
            tuning,
            bool(calibration),
            {tensor: ChannelStatistics.of(each) for tensor, each in stored_channels.items()},
            evaluation,
            reference,
        )
        kept, rewrites = nodes_to_keep(model, peaks) | pinned, []
        for precision in precisions:
            is_bf16 = precision == "bf16"  # It has FP32's range, so nothing overflows in it.
            rewrites.append(
                rewrite := _rewrite(task, precision, pinned if is_bf16 else kept, excluded)
            )
            require_within_budget(rewrite.measurement)
            require_precision_reached(rewrite.measurement, options.quantize.min_int8_share)
            if not is_bf16:  # The float part of an INT8 or FP8 graph needs them too.
                kept |= set(rewrite.measurement.kept_fp32)
        flagged = workspace / f"{name}.flagged.onnx" if for_builder_flags else None
        if flagged:
            write(model, flagged)
        graphs, others = [], ranges.others()
        for rewrite in rewrites:
            measurement, specs = rewrite.measurement, output_specs(rewrite.model)
            if left_out:  # So that the signed record says why it has no INT8 engine.
                steps = (*measurement.steps, left_out)
                measurement = measurement.model_copy(update={"steps": steps})
            precision = measurement.precision
            path = out / f"{name}.{precision}.onnx"
            write(rewrite.model, path, side_file=needs_side_file(model))
            graphs.append(
                Graph(
                    precision, path, measurement, rewrite.ranges, specs, work.macs, flagged, others
                )
            )
    return tuple(graphs)


def _int8_left_out(
    model: ir.Model, options: GraphOptions, excluded: set[str], work: MacCounts
) -> str | None:
    """Say that INT8 is left out, and why. For a type that was asked for, that is an error."""
    for kind in filter(None, map(QUANTISED_TYPES.get, options.precisions)):
        if cause := why_not_quantised(model, kind, excluded, work, options.quantize.min_int8_share):
            if not options.int8_is_optional:
                raise AccuracyError(f"{cause} Build with --precision fp16.")
            notice(message := f"{cause} So this build has no INT8 engine.")
            return message
    return None


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Python's cycle collector would take two fifths of the time spent copying deep graphs."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_seldom_collecting()
def _rewrite(
    task: RewriteTask, precision: Precision, kept: set[str], excluded: set[str]
) -> RewrittenGraph:
    """The best graph in one precision. `kept` nodes stay in FP32, and `excluded` in FP16."""
    model, options = task.prepared.model, task.options
    if precision == "fp32":
        score = task.prepared.score(model, task.reference, "Measuring FP32")
        return RewrittenGraph(model, task.measurement(precision, model, score))
    if is_quantised(model):
        notice(f"The model has Q/DQ nodes of its own. The {precision.upper()} graph keeps them.")
        return search_fp16(task, precision, kept, task.budget(precision))
    if not (kind := QUANTISED_TYPES.get(precision)):
        return search_fp16(task, precision, kept, options.accuracy.fp16)
    rewrite = search_quantised(task, kind, kept, excluded)
    # With no FP16 graph before it, the fault may lie in the INT8 graph's float part.
    may_repair = options.quantize.search and "fp16" not in options.precisions
    if may_repair and not rewrite.measurement.passed:
        more = set(search_fp16(task, precision, kept, options.accuracy.fp16).measurement.kept_fp32)
        if more != kept:
            return search_quantised(task, kind, more, excluded)
    return rewrite
