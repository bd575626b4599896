"""What `build`, `compile` and `calibrate` print when they are done."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from trtguard.attest.public_key import short_id, spell_signer
from trtguard.attest.report.engine_facts import (
    describe_engine,
    describe_share,
    engine_cautions,
    loads_in,
    not_run,
)
from trtguard.attest.report.file_counts import describe_files, table_files
from trtguard.attest.report.headlines import headlines, not_checked
from trtguard.core.evidence import NO_KEY, BuildRecord, Bundle, SamplesRecord, Verdict
from trtguard.core.path_text import path_text
from trtguard.core.report import count, printable
from trtguard.core.signature import ShapeRange, spell_shape
from trtguard.release.requirements import exceptions, verdicts

if TYPE_CHECKING:
    from trtguard.calib.table import CalibrationTable

_EVALUATED_ON = {
    "eval": "samples from --eval",
    "calibration": "calibration samples",
    "synthetic": "fresh synthetic samples",
}
_LISTED_NODES = 4
_LISTED_WARNINGS = 3


def summarise_bundle(bundle: Bundle, *, signed: bool) -> str:
    record = bundle.record
    gate = _gate(describe_files(record.files, table_files(record)), verdicts(record))
    rows = [("Name", record.name), *_origins(record), ("Gate", gate), *_calibration(record)]
    rows += [*_left_out(record.data), *_accuracy(record), *_shapes(record)]
    rows += [*_engines(record), *_warnings(record), *_cautions(record)]
    made = "Compiled" if record.origins else "Built"
    done = f"{made} and signed" if signed else f"{made}, without a signature,"
    return _table(f"{done} {path_text(bundle.location)} (digest {short_id(bundle.digest)})", rows)


def summarise_table(table: "CalibrationTable") -> str:
    record = table.record
    measured, others = len(record.ranges[record.method]), len(record.other_ranges)
    unsigned = "no, so only `build --unsigned` accepts it"
    rows = [
        ("Gate", _gate(describe_files(record.files), [record.verdict])),
        ("Samples", f"{record.samples} {record.source}"),
        *_left_out([record.data] if record.data else []),
        ("Tensors", f"{measured} by {record.method}, and {others} by their peaks"),
        ("Signed", unsigned if table.key == NO_KEY else f"with the key {short_id(table.key)}"),
    ]
    return _table(f"Wrote the calibration table {path_text(table.name)}", rows)


def _table(title: str, rows: list[tuple[str, str]]) -> str:
    return "\n".join([title, *(f"  {label:<12}{printable(text)}" for label, text in rows)])


def _origins(record: BuildRecord) -> Iterator[tuple[str, str]]:
    for number, origin in reversed(list(enumerate(record.origins))):
        made = f"{'compiled' if number else 'built'} on {origin.finished:%Y-%m-%d}"
        yield "From", f"{short_id(origin.digest)}, {made} by {spell_signer(origin.signer)}"


def _gate(files: str, passed: Sequence[Verdict]) -> str:
    if used := exceptions(passed):
        return f"{files}, passed with exceptions: {'; '.join(used)}"
    return f"{files}, no personal data found"


def _calibration(record: BuildRecord) -> Iterator[tuple[str, str]]:
    if made := record.calibration:
        table = ", from a table" if made.table_key else ""
        yield "Calibration", f"{made.samples} {made.source} samples{table}, {made.method} method"


def _left_out(data: Sequence[SamplesRecord]) -> Iterator[tuple[str, str]]:
    for made in data:
        for part in made.left_out:
            yield "Left out", f"{count(part.count, f'{made.role} {part.what}')}: {part.reason}"


def _accuracy(record: BuildRecord) -> Iterator[tuple[str, str]]:
    accuracy = record.accuracy
    measured = " and ".join(dict.fromkeys(f"{m.measured}s" for m in accuracy.measurements))
    data = f"{accuracy.samples} {_EVALUATED_ON[accuracy.data]}"
    carried = ", carried from the build" * bool(record.origins)
    yield "Accuracy", f"{measured} against FP32, on {data}{carried}"
    for measurement in accuracy.measurements:
        yield f"  {measurement.precision.upper()}", ", ".join(headlines(measurement))
        if not record.engines:
            yield from (("", line) for line in describe_share(record, measurement.precision))
        for kind, nodes in (("FP32", measurement.kept_fp32), ("FP16", measurement.kept_fp16)):
            if nodes:
                more = f" and {len(nodes) - _LISTED_NODES} more" * (len(nodes) > _LISTED_NODES)
                yield "", f"kept in {kind}: {', '.join(nodes[:_LISTED_NODES])}{more}"
    yield from (("NOT CHECKED", entry) for entry in not_checked(accuracy))


def _shapes(record: BuildRecord) -> Iterator[tuple[str, str]]:
    for number, profile in enumerate(record.profiles):  # As TensorRT numbers them.
        label = f"Profile {number}" if record.more_profiles else "Shapes"
        yield from ((label, line) for line in _ranges(profile))
    for name, span in record.shape_values.items():
        yield "Shapes", f"values of {name} from {spell_shape(span.min)} to {spell_shape(span.max)}"


def _ranges(profile: Mapping[str, ShapeRange]) -> Iterator[str]:
    """One row for each range, as a decoder's many caches all have the same."""
    names: dict[str, list[str]] = {}
    for name, span in profile.items():
        names.setdefault(f"from {spell_shape(span.min)} to {spell_shape(span.max)}", []).append(
            name
        )
    for spelled, (first, *others) in names.items():
        alike = (
            f"{first} and {len(others)} more" if len(others) > 2 else ", ".join([first, *others])
        )
        yield f"{alike} {spelled}"


def _engines(record: BuildRecord) -> Iterator[tuple[str, str]]:
    if not record.engines:
        yield "Engines", "none: `trtguard compile` makes them from these graphs"
    targets: dict[str, list[str]] = {}
    for engine in record.engines:
        targets.setdefault(loads_in(engine), []).append(engine.precision.upper())
    for text, names in targets.items():
        yield "Loads in", text + f" ({', '.join(names)})" * (len(targets) > 1)
    for engine in record.engines:
        for number, line in enumerate(describe_engine(record, engine)):
            yield "" if number else f"  {engine.precision.upper()}", line
    yield from (("Not run", line) for line in not_run(record))
    yield from (("CAUTION", sentence) for sentence in engine_cautions(record))


def _warnings(record: BuildRecord) -> Iterator[tuple[str, str]]:
    accounts = (engine.account for engine in record.engines if engine.account)
    warnings = list(dict.fromkeys(text for account in accounts for text in account.warnings))
    yield from (("TensorRT", f"warning: {text}") for text in warnings[:_LISTED_WARNINGS])
    if more := warnings[_LISTED_WARNINGS:]:
        yield "", f"and {count(len(more), 'more warning')}, in engines.json and report.html"


def _cautions(record: BuildRecord) -> Iterator[tuple[str, str]]:
    environment, source = record.environment, record.source
    if source.model_tracked is False and (source.commit or source.repository):
        yield "Source", "the model was not shown to be in the commit, as a source policy requires"
    if environment.checked and not environment.intact:
        faults = len(environment.changed) + len(environment.unowned) + len(environment.off_lock)
        yield "Packages", f"{faults} changed, stray or off the lock; report.html lists them"
    if not record.protections.no_network:
        yield "Isolation", "this system could not block the network during the build"
