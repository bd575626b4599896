"""From the measured graphs to engines, each judged by TensorRT's account and run on any GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trtguard.calib.trt_cache import has_sound_scales, with_version, write_cache
from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.errors import AccuracyError, BuildError
from trtguard.core.evidence import EngineRecord, GraphRecord, Measurement
from trtguard.engine.backends import comparison
from trtguard.engine.backends.building import Engine, build_engine
from trtguard.engine.backends.job import (
    BuilderRefusalError,
    CalibrationData,
    EngineJob,
    TensorRtOptions,
    UnmeasurableError,
    WeakTyping,
)
from trtguard.engine.backends.on_gpu import measure_engine
from trtguard.engine.graph.editing import name_of
from trtguard.engine.graph.plugins import unrunnable_nodes
from trtguard.engine.graphs import Graph
from trtguard.engine.passes.loading import load
from trtguard.engine.runnable import runnable_model
from trtguard.model.profile import Profile
from trtguard.model.sizes import PAST
from trtguard.pipeline.plan import BuildPlan
from trtguard.pipeline.sampling import BuildSamples

_BY_FLAGS = ("fp32", "fp16", "int8")  # What TensorRT 10 builds from an FP32 graph and flags.
# An engine from flags is not really INT8 if it has less than this part of the graph's share.
_LEAST_OF_GRAPH = 0.75


@dataclass(frozen=True)
class Product:
    """One precision's part of a bundle."""

    graph: Graph
    measurement: Measurement  # The one that is signed.
    engine: EngineRecord | None = None
    own_cache: str | None = None  # The calibration cache that TensorRT 10 built the engine from.

    @property
    def graph_record(self) -> GraphRecord:
        graph = self.graph
        own = graph.measurement if self.measurement.measured == "engine" else None
        macs = dict(graph.macs)
        return GraphRecord(
            precision=graph.precision, file=graph.path.name, macs=macs, measurement=own
        )

    def calibration_cache(self, version: str | None) -> str | None:
        """The bundle's cache, for the TensorRT that is asked for, or the TensorRT 10 here."""
        if self.own_cache:
            return with_version(self.own_cache, version) if version else self.own_cache
        if self.engine and self.engine.backend == "trt10":
            version = version or self.engine.runtime_version
        ranges = self.graph.cache_ranges
        return write_cache(ranges, version=version) if ranges else None


def build_all(
    cleared: Cleared, plan: BuildPlan, graphs: Sequence[Graph], samples: BuildSamples
) -> tuple[Profile, list[Product]]:
    """Build every engine for one first profile: the widest that TensorRT takes."""
    if plan.tensorrt is None:
        return samples.profile, [Product(graph, graph.measurement) for graph in graphs]
    try:
        products = [
            _Builder(cleared, plan, plan.tensorrt, each, samples).build() for each in graphs
        ]
    except BuilderRefusalError:  # A crash, a time-out or an unread graph would only happen again.
        if not (narrower := samples.profile.narrower):
            raise
        progress.notice(
            "warning: TensorRT could not build that. Trying a narrower range of shapes."
        )
        narrower.announce()
        return build_all(cleared, plan, graphs, replace(samples, profile=narrower))
    engines = comparison.compare_with_fp16([each.engine for each in products if each.engine])
    pairs = zip(products, engines, strict=True)
    return samples.profile, [replace(product, engine=engine) for product, engine in pairs]


class _SetAsideError(Exception):
    """Why an engine from TensorRT 10's flags will not do. It completes "The engine from flags"."""


@dataclass(frozen=True)
class _Builder:
    cleared: Cleared
    plan: BuildPlan
    tensorrt: TensorRtOptions
    graph: Graph
    samples: BuildSamples

    def build(self) -> Product:
        name, reason = self.graph.precision.upper(), None
        progress.notice(f"Building the {name} engine with {self.tensorrt.toolkit.backend}")
        if self.graph.flagged and self.graph.precision in _BY_FLAGS:
            try:
                return self._from_flags()
            except _SetAsideError as cause:
                reason = f"The {name} engine from TensorRT's own choice of precisions {cause}."
                progress.notice(f"{reason} Building the measured graph instead.")
        return self._from_graph(reason)

    def _from_graph(self, fallback_reason: str | None) -> Product:
        engine, measurement = self._engine(None), self.graph.measurement
        record = engine.record
        assert record.settings and record.account
        settings = record.settings.model_copy(update={"fallback_reason": fallback_reason})
        record = record.model_copy(update={"settings": settings})
        comparison.require_engine_share(record, self.plan.graphs.quantize.min_int8_share)
        try:
            measurement = self._measured(engine)
        except UnmeasurableError as cause:
            progress.notice(
                f"{record.file} could not be measured on the GPU: {cause}. The graph's figures "
                "stand for it."
            )
        return self._product(record, measurement)

    def _from_flags(self) -> Product:
        """TensorRT 10 chooses these precisions itself, so only a measurement can vouch for them."""
        try:
            engine = self._calibrated_engine()
        except BuildError as error:
            progress.notice(f"warning: {error}")
            raise _SetAsideError("failed to build") from None
        self._require_int8(engine.record)
        try:
            measurement = self._measured(engine)
        except AccuracyError:
            raise _SetAsideError("was over its accuracy budget") from None
        except UnmeasurableError:
            raise _SetAsideError("could not be measured") from None
        if measurement.measured != "engine" and self.graph.precision != "fp32":
            raise _SetAsideError("could not be measured")
        if engine.record.settings and engine.record.settings.built_from == "calibrator":
            measurement = measurement.model_copy(update={"method": "entropy"})
        return replace(self._product(engine.record, measurement), own_cache=engine.cache)

    def _calibrated_engine(self) -> Engine:
        """From TensorRT's own calibration where that can be had, and else from our ranges."""
        assert self.graph.flagged
        measured = self.graph.measurement
        # The flags would also narrow the nodes from a plug-in on, which nothing has measured.
        behind = sorted(map(name_of, unrunnable_nodes(load(self.graph.flagged))))
        weak = WeakTyping(
            (*measured.kept_fp32, *behind), measured.kept_fp16, self.graph.cache_ranges
        )
        if weak.ranges and (data := self._calibration_data()):
            engine = self._engine(replace(weak, data=data))
            if engine.cache and has_sound_scales(engine.cache):
                return engine
            progress.notice(
                "TensorRT's calibration gave unusable scales. Trying trtguard's ranges."
            )
        return self._engine(weak)

    def _calibration_data(self) -> CalibrationData | None:
        """TensorRT has only the entropy method, pads to one shape and feeds no shape tensor."""
        calibration, profile = self.samples.calibration, self.samples.profile
        is_entropy = self.plan.graphs.quantize.method in (None, "entropy")
        if not (calibration and is_entropy) or profile.shape_values or PAST in profile.opt:
            return None
        model = runnable_model(self.cleared)
        options = replace(self.plan.data.samples, profile=profile, model=model)
        return CalibrationData(self.cleared, calibration.inputs, options)

    def _require_int8(self, engine: EngineRecord) -> None:
        if self.graph.precision != "int8":
            return
        share, wanted = engine.quantised_share, self.graph.measurement.int8_share
        if share is None:
            raise _SetAsideError("gave no account of its layers")
        if share < max(_LEAST_OF_GRAPH * wanted, self.plan.graphs.quantize.min_int8_share):
            raise _SetAsideError(f"did {share:.0%} of its work in INT8, and the graph {wanted:.0%}")

    def _engine(self, weak: WeakTyping | None) -> Engine:
        graph, profile = self.graph, self.samples.profile
        job = EngineJob(
            self.tensorrt,
            graph.precision,
            graph.flagged if weak and graph.flagged else graph.path,
            graph.path.with_suffix(".engine"),
            (profile.shapes, *self.samples.extra_profiles),
            profile.shape_values,
            weak,
        )
        return build_engine(job, graph.macs, self.cleared.mask)

    def _measured(self, engine: Engine) -> Measurement:
        if not self.tensorrt.toolkit.can_run(self.graph.precision):
            return self.graph.measurement
        return measure_engine(
            self.cleared,
            self.plan.graphs,
            self.graph.measurement,
            engine.path,
            self.tensorrt,
            self.samples.profile,
            self.samples.evaluation,
        )

    def _product(self, engine: EngineRecord, measurement: Measurement) -> Product:
        signed = comparison.with_engine_shares(measurement, engine)
        return Product(self.graph, signed, comparison.with_latency(engine, measurement.latency_ms))
