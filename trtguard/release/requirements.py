"""Whether a build's record meets the policy. These decisions read no file and no clock."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from fnmatch import fnmatchcase

from trtguard.attest.report.file_counts import describe_files, table_files
from trtguard.core.config.release import Requirements
from trtguard.core.evidence import (
    BuildRecord,
    Measurement,
    OriginRecord,
    SourceRecord,
    Verdict,
    count_waivers,
)
from trtguard.core.report import count
from trtguard.release.check import Check, check_of
from trtguard.release.engine_requirements import check_engines

# The builder's clock and ours may differ by this much.
_CLOCK_SKEW = timedelta(hours=1)
# The circumstances of the build, or of one compile.
_Run = OriginRecord | BuildRecord


def check_record(
    record: BuildRecord, precisions: Collection[str], wanted: Requirements, now: datetime
) -> Iterator[Check]:
    """One check for each requirement. `precisions` are the ones being released."""
    runs = record.runs
    measurements = [m for m in record.accuracy.measurements if m.precision in precisions]
    yield _gate(record)
    yield from _waivers(record, wanted, now)
    if wanted.synthetic_only:
        yield _synthetic(record)
    yield _accuracy(record, precisions, measurements, wanted)
    if wanted.all_outputs_checked:
        yield _all_checked(record, measurements)
    if wanted.repository or wanted.branch:
        yield _source(runs, wanted)
    if wanted.isolated:
        yield _isolated(runs)
    if wanted.intact_environment:
        yield _environment(runs)
    if wanted.max_age_days is not None:
        yield _age(runs, wanted.max_age_days, now)
    yield from check_engines([e for e in record.engines if e.precision in precisions], wanted)


def verdicts(record: BuildRecord) -> list[Verdict]:
    """The gate's verdict on the build, and on the data behind its calibration table."""
    table = record.calibration.table_verdict if record.calibration else None
    return [record.verdict, table] if table else [record.verdict]


def exceptions(passed: Sequence[Verdict]) -> list[str]:
    """Descriptions of the waivers, allow lists and disabled rules that relaxed the gate."""
    waivers = [waiver for verdict in passed for waiver in verdict.waivers]
    # A table and its build often share one list. With no lasting key, only its size can tell.
    lists = {
        (v.allow_list.entries, v.allow_list.digest if v.key_id or not v.is_keyed else None)
        for v in passed
    }
    allowed = sum(entries for entries, _ in lists)
    disabled = sorted({rule for verdict in passed for rule in verdict.disabled_rules})
    used = [f"the build used {count_waivers(waivers)}"] if waivers else []
    if allowed:
        used.append(f"the allow list has {count(allowed, 'value')}")
    if disabled:
        used.append(f"{', '.join(disabled)} disabled")
    return used


def _gate(record: BuildRecord) -> Check:
    problems = [f'its status is "{v.status}"' for v in verdicts(record) if v.status != "clean"]
    if record.calibration and record.calibration.table_key and not record.calibration.table_verdict:
        problems.append("the calibration table carries no verdict")
    files = describe_files(record.files, table_files(record))
    return check_of("gate", problems, f"clean, {files}", "Build again.")


def _waivers(record: BuildRecord, wanted: Requirements, now: datetime) -> Iterator[Check]:
    waivers = [waiver for verdict in verdicts(record) for waiver in verdict.waivers]
    if wanted.no_waivers:
        yield check_of(
            "no waivers",
            exceptions(verdicts(record)),
            "no waiver, allow list or disabled rule",
            "Remove the data and these exceptions, and build again.",
        )
    if waivers:
        first = min(waiver.expires for waiver in waivers)
        expired = [f"a waiver expired on {first}"] if first < now.date() else []
        yield check_of(
            "waivers",
            expired,
            f"{count_waivers(waivers)}, valid through {first}",
            "Renew it or remove the data, and build again.",
        )


def _synthetic(record: BuildRecord) -> Check:
    if record.calibration is None:
        return Check("synthetic only", True, "no engine was calibrated")
    source = record.calibration.source
    problems = [f"the calibration data is {source}"] if source != "synthetic" else []
    return check_of("synthetic only", problems, "calibrated on synthetic data", "Use --synthetic.")


def _accuracy(
    record: BuildRecord,
    precisions: Collection[str],
    measurements: Sequence[Measurement],
    wanted: Requirements,
) -> Check:
    problems = []
    for precision in precisions:
        measured = [each for each in measurements if each.precision == precision]
        metrics = [metric for measurement in measured for metric in measurement.metrics]
        if wanted.min_accuracy:
            problems += [
                f"{precision} {name} was not checked, so it meets no minimum"
                for measurement in measured
                for name in measurement.unchecked_outputs
            ]
            problems += _of_earlier_engines(measured)
        for metric in metrics:
            floors = (metric.minimum, wanted.min_accuracy.get(metric.name))
            floor = max((floor for floor in floors if floor is not None), default=None)
            if floor is not None and not metric.value >= floor:
                problems.append(
                    f"{precision} {metric.name} of {metric.output} is {metric.value:.6g}, "
                    f"below {floor:g}"
                )
        names = sorted({metric.name for metric in metrics})
        # FP32 is the reference, so there is nothing to measure it against.
        if precision != "fp32" or metrics:
            problems += [
                f"{precision} has no metric {name} (it has: {', '.join(names) or 'none'})"
                for name in wanted.min_accuracy
                if name not in names
            ]
    fine = f"within budget on {record.accuracy.samples} {record.accuracy.data} samples"
    fine += "".join(f"; {line}" for line in _of_earlier_engines(measurements))
    left_open = (entry for m in measurements for entry in m.not_checked)
    fine += "".join(f"; NOT CHECKED: {entry}" for entry in dict.fromkeys(left_open))
    return check_of("accuracy", problems, fine, "See accuracy.json.")


def _of_earlier_engines(measurements: Sequence[Measurement]) -> list[str]:
    return [
        f"{each.precision} has only the figures of an earlier bundle's engine"
        for each in measurements
        if each.measured == "earlier engine"
    ]


def _all_checked(record: BuildRecord, measurements: Sequence[Measurement]) -> Check:
    problems = []
    for measurement in measurements:
        # An older record lists nothing as not checked, so its metrics must tell.
        gated = {metric.output for metric in measurement.metrics if metric.minimum is not None}
        checked = gated - set(measurement.unchecked_outputs)
        problems += [
            f"{measurement.precision} {output.name} was not checked"
            for output in record.outputs
            if output.name not in checked
        ]
    step = "accuracy.json says why. Build again with samples and settings that check it."
    return check_of("outputs", problems, "a metric gates every output", step)


def _source(runs: Sequence[_Run], wanted: Requirements) -> Check:
    """A compile takes its options from its checkout, so one in the build's repository counts."""
    source, *compiles = (run.source for run in runs)
    problems = [*_source_problems(source, wanted, "built")]
    if source.model_tracked is False:
        problems.append("built from a model that the commit does not hold")
    for each in compiles:
        if each.repository and _repository(each.repository) == _repository(source.repository or ""):
            problems += _source_problems(each, wanted, "compiled")
    branch = (source.ref or "").removeprefix("refs/heads/")
    fine = " ".join(filter(None, (source.repository, branch, (source.commit or "")[:12])))
    if source.model_tracked is None:
        fine += "; this build did not record whether the commit holds the model"
    step = "Build from the required source, with the model committed to git or Git LFS."
    return check_of("source", problems, fine, step)


def _source_problems(source: SourceRecord, wanted: Requirements, verb: str) -> Iterator[str]:
    if wanted.repository and _repository(source.repository or "") != _repository(wanted.repository):
        yield f"{verb} from {source.repository or 'no known repository'}, not {wanted.repository}"
    # A tag keeps its refs/tags/ prefix, so it cannot pass for the branch of the same name.
    branch = (source.ref or "").removeprefix("refs/heads/")
    pattern = (wanted.branch or "").removeprefix("refs/heads/")
    same_kind = branch.startswith("refs/") == pattern.startswith("refs/")
    if pattern and not (branch and same_kind and fnmatchcase(branch, pattern)):
        yield f"{verb} from {branch or 'no known branch'}, not {wanted.branch}"
    if source.dirty:
        yield f"{verb} from a working tree with uncommitted changes"


def _repository(address: str) -> str:
    """The same form for https://host/a/b, git@host:a/b.git and host/a/b."""
    address = re.sub(r"^([a-z+]+://)?([^@/]*@)?", "", address.strip().lower())
    return re.sub(r"^([^/:]+):(\d+/)?", r"\1/", address).rstrip("/").removesuffix(".git")


def _isolated(runs: Sequence[_Run]) -> Check:
    problems = []
    for name, run in _named(runs):
        if not run.protections.no_network:
            problems.append(f"the {name} had a network")
        if not run.protections.no_core_dumps:
            problems.append(f"the {name} could dump core")
    step = "Build where the kernel allows isolation; `trtguard doctor` says whether it does."
    return check_of("isolated", problems, "no network, no core dumps", step)


def _environment(runs: Sequence[_Run]) -> Check:
    problems = []
    for name, run in _named(runs):
        found, where = run.environment, f" in the {name}" * (len(runs) > 1)
        kinds = {"changed": found.changed, "unowned": found.unowned, "off the lock": found.off_lock}
        problems += [f"{len(names)} {kind}{where}" for kind, names in kinds.items() if names]
        if not found.checked:
            problems.append(f"the installed packages were not checked{where}")
    fine = f"{count(runs[0].environment.packages, 'package')} intact"
    return check_of("environment", problems, fine, "Build in a fresh environment.")


def _age(runs: Sequence[_Run], max_days: float, now: datetime) -> Check:
    """Compiling an old build again does not make it young."""
    ages = [now - run.finished.replace(tzinfo=run.finished.tzinfo or timezone.utc) for run in runs]
    days = max(ages) / timedelta(days=1)
    problems = [f"built {days:.1f} days ago, over {max_days:g}"] if days > max_days else []
    if min(ages) < -_CLOCK_SKEW:
        problems.append("the build is dated in the future, so a clock is wrong")
    return check_of("age", problems, f"built {max(days, 0):.1f} days ago", "Build again.")


def _named(runs: Sequence[_Run]) -> Iterator[tuple[str, _Run]]:
    return (("compile" if number else "build", run) for number, run in enumerate(runs))
