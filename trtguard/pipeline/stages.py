"""The order of the stages that touch data. All of this runs in the sandbox."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from trtguard.attest.report import contact_sheet
from trtguard.attest.report.page import ActivationRange, Figures
from trtguard.calib.data.samples import Samples, open_samples
from trtguard.calib.data.variety import require_variety
from trtguard.calib.input_summary import summarise_inputs
from trtguard.calib.ranges.statistics import Statistics, collect
from trtguard.calib.table import Preprocessing, TableRecord
from trtguard.calib.trt_cache import has_sound_scales, write_cache
from trtguard.core import progress
from trtguard.core.atomic import write_atomically
from trtguard.core.cleared import Cleared
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import (
    CACHE_FILE,
    SCAN_FILE,
    AccuracyReport,
    BuildRecord,
    CalibrationRecord,
    Measurement,
    Method,
    SamplesRecord,
)
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role, Snapshot
from trtguard.core.version import VERSION
from trtguard.engine.backends.building import Engine, build_engine
from trtguard.engine.backends.job import CalibrationData
from trtguard.engine.backends.on_gpu import measure_engine
from trtguard.engine.graphs import Graph, make_graphs, tensors_to_measure
from trtguard.engine.runnable import runnable_model
from trtguard.model.generated import RECIPE_FILE, GeneratedInput, for_reading_set
from trtguard.model.inputs import describe_inputs
from trtguard.model.preparation import as_applied
from trtguard.model.profile import choose_profile
from trtguard.pipeline.clearing import clear, masked_messages, renamed_build_plan, renamed_data_plan
from trtguard.pipeline.evidence import (
    describe_toolchain,
    file_records,
    from_table,
    samples_record,
    with_inputs,
)
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.scan.reports import render
from trtguard.synth.recipe import generated_inputs


@dataclass(frozen=True)
class _Evaluation:
    samples: Samples
    kind: Literal["eval", "calibration", "synthetic"]


def make_engines(
    snapshot: Snapshot, plan: BuildPlan, out: Path, started: datetime
) -> tuple[BuildRecord, Figures]:
    """scan → calibrate → graphs → accuracy gate → TensorRT. The files go into `out`."""
    cleared = clear(snapshot, plan.data)
    with masked_messages(cleared):
        plan = renamed_build_plan(plan, cleared.renaming)
        return _make_engines(snapshot, cleared, plan, out, started)


def _make_engines(
    snapshot: Snapshot, cleared: Cleared, plan: BuildPlan, out: Path, started: datetime
) -> tuple[BuildRecord, Figures]:
    table, toolkit, key = plan.data.table, plan.tensorrt.toolkit, plan.data.gate.scan.key
    inputs, source = plan.data.inputs, cleared.source(Role.CALIBRATION)

    calibration = samples_of(cleared, Role.CALIBRATION, plan.data)
    evaluation = _evaluation(cleared, plan, calibration)
    used = list(filter(None, dict.fromkeys((calibration, evaluation.samples))))
    for samples in used:
        _require_usable(cleared, samples)
    measured = calibration or evaluation.samples
    seen = table.record.shapes if table else measured.shapes()
    profile = choose_profile(inputs.signature, seen, inputs.options.shapes)
    int8 = "int8" in plan.graphs.precisions
    statistics = table.statistics if table else _measure(snapshot, cleared, measured, int8=int8)

    # A masked name would put brackets, which shells expand, into the engines' names, and a
    # decoded one may be a wrong guess.
    is_unchanged = cleared.model.name == cleared.model.relative
    name = Path(cleared.model.name).stem if is_unchanged else "model"
    graphs = make_graphs(
        cleared,
        plan.graphs,
        statistics=statistics,
        calibration=calibration,
        evaluation=evaluation.samples,
        out=out,
        name=name,
        workspace=snapshot.workspace("graphs"),
        synthetic_ranges=(table.record.source if table else source) == "synthetic",
        for_builder_flags=toolkit.backend == "trt10",
    )
    data = CalibrationData(cleared, calibration.inputs, plan.data.samples) if calibration else None
    built = [_build(cleared, plan, graph, profile, data, evaluation.samples) for graph in graphs]
    engines, measurements = zip(*built, strict=True)

    write_atomically(out / SCAN_FILE, render(cleared.report, "json"))
    unused = Role.EVALUATION if evaluation.kind == "calibration" else None
    made: tuple[SamplesRecord, ...] = (table.record.data,) if table and table.record.data else ()
    made += tuple(samples.record for samples in used)
    prepared = {name for each in made for name in each.prepared}
    if table and not table.record.data:  # It is older, and does not say.
        prepared = {inp.name for inp in inputs}
    record = BuildRecord(
        name=name,
        started=started,
        finished=now(),
        files=file_records(file for file in cleared.files if file.role is not unused),
        verdict=cleared.verdict,
        options=with_inputs(plan.recorded_options, as_applied(inputs, prepared), key),
        inputs=inputs.signature.inputs,
        outputs=graphs[0].outputs,
        profile=profile,
        calibration=_calibration_record(cleared, plan.data, statistics, measurements[-1]),
        data=tuple(samples_record(each, cleared) for each in made),
        accuracy=AccuracyReport(
            data=evaluation.kind, samples=evaluation.samples.count, measurements=measurements
        ),
        engines=tuple(engine.record for engine in engines),
        toolchain=describe_toolchain(),
    )
    shown = calibration if source == "synthetic" else None
    shown = shown or (evaluation.samples if evaluation.kind == "synthetic" else None)
    return record, replace(_figures(statistics, graphs[-1], shown), mask=cleared.mask)


def make_table(snapshot: Snapshot, plan: DataPlan, method: Method, out: Path) -> TableRecord:
    """scan → calibrate. The table has every method's ranges, and its cache those of `method`."""
    cleared = clear(snapshot, plan)
    with masked_messages(cleared):
        plan = renamed_data_plan(plan, cleared.renaming)
        return _make_table(snapshot, cleared, plan, method, out)


def _make_table(
    snapshot: Snapshot, cleared: Cleared, plan: DataPlan, method: Method, out: Path
) -> TableRecord:
    samples, source = samples_of(cleared, Role.CALIBRATION, plan), cleared.source(Role.CALIBRATION)
    assert samples and source
    _require_usable(cleared, samples)
    applied = as_applied(plan.inputs, _without_waived_columns(samples, cleared))
    statistics = _measure(snapshot, cleared, samples, int8=True)
    write_atomically(out / SCAN_FILE, render(cleared.report, "json"))
    return TableRecord(
        made=now(),
        trtguard=VERSION,
        source=source,
        samples=statistics.samples,
        method=method,
        preprocessing=Preprocessing.of(applied),
        shapes=dict(samples.shapes()),
        outlines=summarise_inputs(describe_inputs(plan.inputs.signature, applied), samples),
        peaks=dict(statistics.peaks),
        ranges={each: statistics.ranges(each) for each in statistics.by_method},
        verdict=cleared.verdict,
        files=file_records(file for file in cleared.files if file.role is not Role.TABLE),
        data=samples_record(samples.record, cleared),
        renamed=tuple(cleared.renaming.names.values()),
    )


def _without_waived_columns(samples: Samples, cleared: Cleared) -> set[str]:
    """The inputs whose samples were prepared, under settings that a table may repeat."""
    prepared = set(samples.record.prepared)
    for inp in samples.inputs:
        columns = inp.settings.columns
        words = [*columns, *(word for column in columns.values() for word in column.categories)]
        if inp.name in prepared and any(cleared.mask(word) != word for word in words):
            prepared.remove(inp.name)
            progress.notice(
                f'The columns of "{inp.name}" hold a waived value, so the table leaves them out. '
                "A build that reads rows with --eval needs them in its own settings."
            )
    return prepared


def samples_of(cleared: Cleared, role: Role, plan: DataPlan) -> Samples | None:
    """A role's samples, or None if it has no files. A synthetic set is read as it was made."""
    if not (files := cleared.of(role)):
        return None
    generated: dict[str, GeneratedInput] = {}
    for file in files:
        if file.synthetic and file.path.name == RECIPE_FILE:
            generated |= generated_inputs(file.path.parent)
    return open_samples(cleared, role, for_reading_set(plan.inputs, generated), plan.samples)


def _require_usable(cleared: Cleared, samples: Samples) -> None:
    if cleared.source(Role(samples.record.role)) != "synthetic":
        require_variety(samples)


def _evaluation(cleared: Cleared, plan: BuildPlan, calibration: Samples | None) -> _Evaluation:
    """The samples to measure accuracy on: --eval, else real calibration data, else fresh ones."""
    real = cleared.source(Role.CALIBRATION) in ("real", "mixed")
    if calibration and real and not plan.has_evaluation_data:
        return _Evaluation(calibration, "calibration")
    if samples := samples_of(cleared, Role.EVALUATION, plan.data):
        return _Evaluation(samples, "eval" if plan.has_evaluation_data else "synthetic")
    assert calibration  # A part of a synthetic set, named without its recipe.
    return _Evaluation(calibration, "calibration")


def _measure(snapshot: Snapshot, cleared: Cleared, samples: Samples, *, int8: bool) -> Statistics:
    wanted = tensors_to_measure(cleared)
    progress.notice(f"{'Calibrating' if int8 else 'Measuring ranges'} on {samples.count} samples")
    return collect(
        cleared,
        samples,
        histograms=wanted.histograms if int8 else (),
        peaks=wanted.peaks,
        workspace=snapshot.workspace("statistics"),
        model=runnable_model(cleared),
    )


def _build(
    cleared: Cleared,
    plan: BuildPlan,
    graph: Graph,
    profile: dict[str, ShapeRange],
    calibration: CalibrationData | None,
    evaluation: Samples,
) -> tuple[Engine, Measurement]:
    """Build one graph's engine, and measure it if a GPU can run it."""
    tensorrt, backend = plan.tensorrt, plan.tensorrt.toolkit.backend

    def attempt(data: CalibrationData | None) -> tuple[Engine, Measurement]:
        engine = build_engine(graph, tensorrt, profile, data)
        measurement = measure_engine(
            cleared, plan.graphs, graph, engine, tensorrt, profile, evaluation
        )
        if graph.ranges:
            cache = engine.cache or write_cache(graph.ranges)
            write_atomically(graph.path.with_name(CACHE_FILE), cache)
        return engine, measurement

    progress.notice(f"Building the {graph.precision.upper()} engine with {backend}")
    # TensorRT 10's own calibrator has only the entropy method. For another, it gets our ranges.
    entropy = plan.graphs.quantize.method in (None, "entropy")
    if backend == "trt10" and graph.ranges and entropy and calibration:
        with suppress(AccuracyError):
            engine, measurement = attempt(calibration)
            if engine.cache and has_sound_scales(engine.cache):
                return engine, measurement.model_copy(update={"method": "entropy"})
        progress.notice("TensorRT's own calibration is not good enough. Trying trtguard's ranges.")
    return attempt(None)


def _calibration_record(
    cleared: Cleared,
    plan: DataPlan,
    statistics: Statistics,
    last: Measurement,
) -> CalibrationRecord | None:
    if last.method is None:  # No INT8 engine, or a model that came with its own scales.
        return None
    if plan.table:
        return from_table(plan.table.calibration(last.method), cleared, plan.gate.scan.key)
    source = cleared.source(Role.CALIBRATION)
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
    sheets = {name: contact_sheet.thumbnails([feeds[name] for feeds in shown]) for name in shown[0]}
    return Figures(ranges, sheets)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
