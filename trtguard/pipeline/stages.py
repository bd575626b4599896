"""The order of the stages that touch data. All of this runs in the sandbox."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

from trtguard.attest.report import contact_sheet
from trtguard.attest.report.page import ActivationRange, Figures
from trtguard.calib.data.samples import Samples
from trtguard.calib.input_summary import summarise_inputs
from trtguard.calib.ranges.statistics import Statistics, collect
from trtguard.calib.table import Preprocessing, TableRecord
from trtguard.core import progress
from trtguard.core.atomic import write_atomically
from trtguard.core.cleared import Cleared
from trtguard.core.evidence import (
    CACHE_FILE,
    SCAN_FILE,
    AccuracyReport,
    BuildRecord,
    CalibrationRecord,
    FileRecord,
    Measurement,
    Method,
    SamplesRecord,
    SourceRecord,
    Verdict,
)
from trtguard.core.record import QUANTISED, Precision
from trtguard.core.signature import TensorSpec
from trtguard.core.snapshot import Role, Snapshot
from trtguard.core.version import VERSION
from trtguard.engine.graphs import Graph, make_graphs, tensors_to_measure
from trtguard.engine.runnable import runnable_model
from trtguard.engine.table_channels import summarise_channels
from trtguard.model.described import SIGNAL_KINDS, quoted
from trtguard.model.inputs import describe_inputs
from trtguard.model.preparation import as_applied
from trtguard.pipeline.answers import advising_on_answers
from trtguard.pipeline.clearing import clear, masked_messages, renamed_build_plan, renamed_data_plan
from trtguard.pipeline.engines import build_all
from trtguard.pipeline.evidence import (
    describe_toolchain,
    file_records,
    from_table,
    samples_record,
    with_inputs,
)
from trtguard.pipeline.naming import choose_names
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.pipeline.sampling import build_samples, table_samples
from trtguard.scan.reports import render


def make_engines(
    snapshot: Snapshot, plan: BuildPlan, out: Path, started: datetime
) -> tuple[BuildRecord, Figures]:
    """scan → calibrate → graphs → accuracy gate → TensorRT. The files go into `out`."""
    with advising_on_answers(snapshot):
        cleared = clear(snapshot, plan.data)
    with masked_messages(cleared):
        plan = renamed_build_plan(plan, cleared.renaming)
        return _make_engines(snapshot, cleared, plan, out, started)


def _make_engines(
    snapshot: Snapshot, cleared: Cleared, plan: BuildPlan, out: Path, started: datetime
) -> tuple[BuildRecord, Figures]:
    table, key = plan.data.table, plan.data.gate.scan.key
    inputs, source = plan.data.inputs, cleared.source(Role.CALIBRATION)
    names = choose_names(plan.names, cleared)

    data = build_samples(cleared, plan)
    calibration, evaluation = data.calibration, data.evaluation
    used = list(filter(None, dict.fromkeys((calibration, evaluation))))
    measured = calibration or evaluation
    precisions = plan.graphs.precisions
    statistics = table.statistics if table else _measure(snapshot, cleared, measured, precisions)

    graphs = make_graphs(
        cleared,
        plan.graphs,
        statistics=statistics,
        calibration=calibration,
        evaluation=evaluation,
        out=out,
        name=names.stem,
        workspace=snapshot.workspace("graphs"),
        synthetic_ranges=(table.record.source if table else source) == "synthetic",
        stored_channels=table.record.channels if table else {},
        for_builder_flags=plan.tensorrt is not None and plan.tensorrt.toolkit.backend == "trt10",
    )
    profile, products = build_all(cleared, plan, graphs, data)
    measurements = tuple(product.measurement for product in products)

    if cache := products[-1].calibration_cache(plan.data.cache_version):
        write_atomically(out / CACHE_FILE, cache)
    unused = Role.EVALUATION if data.evaluation_kind == "calibration" else None
    files, verdict = _record_gate(cleared, out, without=unused)
    made: tuple[SamplesRecord, ...] = (table.record.data,) if table and table.record.data else ()
    made += tuple(samples.record for samples in used)
    prepared = {name for each in made for name in each.prepared}
    if table and not table.record.data:  # It is older, and does not say.
        prepared = {inp.name for inp in inputs}
    record = BuildRecord(
        name=names.model,
        started=started,
        finished=now(),
        files=files,
        verdict=verdict,
        options=with_inputs(plan.recorded_options, as_applied(inputs, prepared), key),
        inputs=_as_built(inputs.signature.inputs),
        outputs=graphs[0].outputs,
        profile=profile.shapes,
        more_profiles=data.extra_profiles,
        shape_values=profile.shape_values,
        calibration=_calibration_record(cleared, plan.data, statistics, measurements[-1]),
        data=tuple(samples_record(each, cleared) for each in made),
        accuracy=AccuracyReport(
            data=data.evaluation_kind, samples=evaluation.count, measurements=measurements
        ),
        graphs=tuple(product.graph_record for product in products),
        engines=tuple(product.engine for product in products if product.engine),
        toolchain=describe_toolchain(),
        source=SourceRecord(settings_file=names.settings_file),  # The parent adds the rest.
        dpia_answers={key: cleared.mask(text) for key, text in plan.dpia_answers.items()},
    )
    shown = calibration if source == "synthetic" else None
    shown = shown or (evaluation if data.evaluation_kind == "synthetic" else None)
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
    (samples, seen), source = table_samples(cleared, plan), cleared.source(Role.CALIBRATION)
    assert source
    applied = as_applied(plan.inputs, _without_waived_columns(samples, cleared))
    statistics = _measure(snapshot, cleared, samples, ["int8"])
    files, verdict = _record_gate(cleared, out, without=Role.TABLE)
    return TableRecord(
        made=now(),
        trtguard=VERSION,
        source=source,
        samples=statistics.samples,
        method=method,
        preprocessing=Preprocessing.of(applied),
        shapes=seen,
        outlines=summarise_inputs(describe_inputs(plan.inputs.signature, applied), samples),
        peaks=dict(statistics.peaks),
        ranges={each: statistics.ranges(each) for each in statistics.by_method},
        other_ranges=dict(statistics.other_ranges),
        cache_version=plan.cache_version,
        channels=summarise_channels(cleared, samples, snapshot.workspace("channels")),
        verdict=verdict,
        files=files,
        data=samples_record(samples.record, cleared),
        renamed=tuple(cleared.renaming.names.values()),
    )


def _record_gate(
    cleared: Cleared, out: Path, *, without: Role | None
) -> tuple[tuple[FileRecord, ...], Verdict]:
    """Write the gate's report, and return the files and the verdict for the record.

    The report and the verdict count exactly those files. The scanner's own count lacks the sets
    that were generated after it ran, and includes the role that the record goes `without`.
    """
    files = file_records(file for file in cleared.files if file.role is not without)
    write_atomically(out / SCAN_FILE, render(replace(cleared.report, files=len(files)), "json"))
    return files, cleared.verdict.model_copy(update={"files": len(files)})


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


def _measure(
    snapshot: Snapshot, cleared: Cleared, samples: Samples, precisions: Sequence[Precision]
) -> Statistics:
    wanted, scaled = tensors_to_measure(cleared), any(each in QUANTISED for each in precisions)
    progress.notice(f"{'Calibrating' if scaled else 'Measuring ranges'} on {samples.count} samples")
    return collect(
        cleared,
        samples,
        histograms=wanted.histograms if scaled else (),
        peaks=wanted.peaks,
        workspace=snapshot.workspace("statistics"),
        model=runnable_model(cleared),
        every_activation="int8" in precisions,
    )


def _as_built(inputs: tuple[TensorSpec, ...]) -> tuple[TensorSpec, ...]:
    if wide := [spec.name for spec in inputs if spec.dtype == "float64"]:
        progress.notice(f"TensorRT has no float64, so the engines take {quoted(wide)} as float32.")
    return tuple(replace(s, dtype="float32") if s.name in wide else s for s in inputs)


def _calibration_record(
    cleared: Cleared,
    plan: DataPlan,
    statistics: Statistics,
    last: Measurement,
) -> CalibrationRecord | None:
    if last.method is None:  # No INT8 or FP8 graph, or a model that came with its own scales.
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
    inputs = synthetic.inputs if synthetic else ()
    signals = [inp.name for inp in inputs if inp.batched and inp.kind in SIGNAL_KINDS]
    if synthetic is None or not signals:
        return Figures(ranges)
    # A batch is zeroed when the next is asked for.
    shown = [
        {name: synthetic.rows(batch, name)[0].copy() for name in signals}
        for batch in islice(synthetic.batches(1), contact_sheet.SAMPLES)
    ]
    sheets = {name: contact_sheet.thumbnails([feeds[name] for feeds in shown]) for name in shown[0]}
    return Figures(ranges, sheets)


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)
