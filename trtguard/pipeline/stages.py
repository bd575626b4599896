"""The order of the stages that touch data. All of this runs in the sandbox."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from trtguard.attest.report import contact_sheet
from trtguard.attest.report.page import ActivationRange, Figures
from trtguard.calib.data.samples import Samples
from trtguard.calib.outline import outline_inputs
from trtguard.calib.ranges.statistics import Statistics, collect
from trtguard.calib.table import Preprocessing, TableRecord
from trtguard.calib.trt_cache import has_sound_scales, write_cache
from trtguard.core import progress
from trtguard.core.atomic import write_atomically
from trtguard.core.config import Config
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import (
    CACHE_FILE,
    SCAN_FILE,
    AccuracyReport,
    BuildRecord,
    CalibrationRecord,
    Measurement,
)
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role, Snapshot
from trtguard.core.version import VERSION
from trtguard.engine.backends.job import CalibrationData, Toolkit
from trtguard.engine.backends.on_gpu import measure_engine
from trtguard.engine.backends.plans import Engine, build_engine, check_operators
from trtguard.engine.graphs import Graph, make_graphs, tensors_to_measure
from trtguard.model.profile import choose_profile
from trtguard.pipeline.clearing import Job, clear_for_build, clear_for_table
from trtguard.pipeline.evidence import describe_options, describe_toolchain, file_records
from trtguard.runtime.placeholders import REDACTED
from trtguard.scan.reports import render


@dataclass(frozen=True)
class _Evaluation:
    samples: Samples
    kind: Literal["eval", "calibration", "synthetic"]


def make_engines(
    snapshot: Snapshot,
    model: Path,
    out: Path,
    config: Config,
    toolkit: Toolkit,
    trusted: Sequence[str] | None,
) -> tuple[BuildRecord, Figures]:
    """snapshot → scan → calibrate → graphs → accuracy gate → TensorRT."""
    started = _now()
    job = clear_for_build(snapshot, model, config, trusted)
    cleared, config = job.cleared, job.config
    check_operators(cleared, toolkit)

    calibration = job.samples(Role.CALIBRATION)
    evaluation = _evaluation(job, calibration)
    seen = job.table.record.shapes if job.table else (calibration or evaluation.samples).shapes()
    profile = choose_profile(job.signature, seen, config.build)
    statistics = _statistics(job, calibration or evaluation.samples, snapshot)

    # A masked name would put brackets, which shells expand, into the engines' names.
    name = "model" if REDACTED in cleared.model.name else Path(cleared.model.name).stem
    graphs = make_graphs(
        cleared,
        config,
        statistics=statistics,
        calibration=calibration,
        evaluation=evaluation.samples,
        out=out,
        name=name,
        workspace=snapshot.workspace("graphs"),
        synthetic_table=bool(job.table and job.table.record.source == "synthetic"),
    )
    built = [_build(job, graph, toolkit, profile, evaluation.samples) for graph in graphs]
    engines, measurements = zip(*built, strict=True)

    write_atomically(out / SCAN_FILE, render(cleared.report, "json"))
    unused = Role.EVALUATION if evaluation.kind == "calibration" else None
    record = BuildRecord(
        name=name,
        started=started,
        finished=_now(),
        files=file_records(file for file in cleared.files if file.role is not unused),
        verdict=cleared.verdict,
        options=describe_options(config),
        inputs=job.signature.inputs,
        outputs=graphs[0].outputs,
        profile=profile,
        calibration=_calibration_record(job, statistics, measurements[-1]),
        accuracy=AccuracyReport(
            data=evaluation.kind, samples=evaluation.samples.count, measurements=measurements
        ),
        engines=tuple(engine.record for engine in engines),
        toolchain=describe_toolchain(),
    )
    shown = calibration if cleared.source(Role.CALIBRATION) == "synthetic" else None
    shown = shown or (evaluation.samples if evaluation.kind == "synthetic" else None)
    return record, _figures(statistics, graphs[-1], shown)


def make_table(snapshot: Snapshot, model: Path, out: Path, config: Config) -> TableRecord:
    """snapshot → scan → calibrate."""
    job = clear_for_table(snapshot, model, config)
    cleared, config = job.cleared, job.config
    samples, source = job.samples(Role.CALIBRATION), cleared.source(Role.CALIBRATION)
    assert samples and source
    statistics = _statistics(job, samples, snapshot)
    write_atomically(out / SCAN_FILE, render(cleared.report, "json"))
    return TableRecord(
        made=_now(),
        trtguard=VERSION,
        source=source,
        samples=statistics.samples,
        method=config.quantize.method or "entropy",
        preprocessing=Preprocessing.of(config),
        shapes=dict(samples.shapes()),
        outlines=outline_inputs(samples, config),
        peaks=dict(statistics.peaks),
        ranges={method: statistics.ranges(method) for method in statistics.by_method},
        verdict=cleared.verdict,
        files=file_records(file for file in cleared.files if file.role is not Role.TABLE),
    )


def _evaluation(job: Job, calibration: Samples | None) -> _Evaluation:
    real = job.cleared.source(Role.CALIBRATION) in ("real", "mixed")
    if calibration and real and not job.config.data.eval:
        return _Evaluation(calibration, "calibration")
    if samples := job.samples(Role.EVALUATION):
        return _Evaluation(samples, "eval" if job.config.data.eval else "synthetic")
    assert calibration  # A part of a synthetic set, named without its recipe.
    return _Evaluation(calibration, "calibration")


def _statistics(job: Job, samples: Samples, snapshot: Snapshot) -> Statistics:
    if job.table:
        return job.table.statistics
    wanted = tensors_to_measure(job.cleared, job.config)
    int8 = "int8" in job.config.build.precision
    progress.notice(f"{'Calibrating' if int8 else 'Measuring ranges'} on {samples.count} samples")
    return collect(
        job.cleared,
        samples,
        histograms=wanted.histograms if int8 else (),
        peaks=wanted.peaks,
        workspace=snapshot.workspace("statistics"),
    )


def _build(
    job: Job, graph: Graph, toolkit: Toolkit, profile: dict[str, ShapeRange], evaluation: Samples
) -> tuple[Engine, Measurement]:
    cleared, config = job.cleared, job.config

    def attempt(data: CalibrationData | None) -> tuple[Engine, Measurement]:
        engine = build_engine(graph, toolkit, profile, config.build, data)
        measurement = measure_engine(cleared, config, graph, engine, toolkit, profile, evaluation)
        if graph.ranges:
            cache = engine.cache or write_cache(graph.ranges)
            write_atomically(graph.path.with_name(CACHE_FILE), cache)
        return engine, measurement

    progress.notice(f"Building the {graph.precision.upper()} engine with {toolkit.backend}")
    # TensorRT 10's own calibrator knows entropy alone. For another method it gets our ranges.
    entropy = config.quantize.method in (None, "entropy")
    if toolkit.backend == "trt10" and graph.ranges and entropy and cleared.of(Role.CALIBRATION):
        with suppress(AccuracyError):
            engine, measurement = attempt(CalibrationData(cleared, job.signature, config))
            if engine.cache and has_sound_scales(engine.cache):
                return engine, measurement.model_copy(update={"method": "entropy"})
        progress.notice("TensorRT's own calibration is not good enough. Trying trtguard's ranges.")
    return attempt(None)


def _calibration_record(
    job: Job, statistics: Statistics, last: Measurement
) -> CalibrationRecord | None:
    if last.method is None:  # No INT8 engine, or a model that came with its own scales.
        return None
    if job.table:
        return job.table.calibration(last.method)
    source = job.cleared.source(Role.CALIBRATION)
    assert source
    return CalibrationRecord(source=source, samples=statistics.samples, method=last.method)


def _figures(statistics: Statistics, last: Graph, synthetic: Samples | None) -> Figures:
    ranges = [
        ActivationRange(name, statistics.peak(name) or clip, clip)
        for name, clip in last.ranges.items()
    ]
    if synthetic is None or not synthetic.batched:
        return Figures(ranges)
    # A batch is zeroed when the next is asked for.
    shown = [
        {name: batch.feeds[name][0].copy() for name in synthetic.batched}
        for batch in islice(synthetic.batches(1), contact_sheet.SAMPLES)
    ]
    sheets = {name: contact_sheet.thumbnails([one[name] for one in shown]) for name in shown[0]}
    return Figures(ranges, sheets)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
