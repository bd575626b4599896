"""Whether a build's record meets the policy. These decisions read no file and no clock."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from trtguard.core.config.release import Requirements
from trtguard.core.evidence import BuildRecord, EngineRecord, Measurement, SourceRecord, Verdict
from trtguard.core.report import count

# The builder's clock and ours may differ by this much.
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str
    cause: str = ""  # Why it failed, for the ledger, so without any path, which may be personal.


def check_record(
    record: BuildRecord, engines: Sequence[EngineRecord], wanted: Requirements, now: datetime
) -> Iterator[Check]:
    """One check for each requirement. `engines` are the ones being released."""
    yield _gate(record)
    yield from _waivers(record, wanted, now)
    if wanted.synthetic_only:
        yield _synthetic(record)
    yield _accuracy(record, engines, wanted)
    if wanted.all_outputs_checked:
        yield _all_checked(record, engines)
    if wanted.repository or wanted.branch:
        yield _source(record.source, wanted)
    if wanted.isolated:
        yield _isolated(record)
    if wanted.intact_environment:
        yield _environment(record)
    if wanted.max_age_days is not None:
        yield _age(record, wanted.max_age_days, now)
    if wanted.runtime or wanted.runtime_version or wanted.gpus or wanted.platform:
        yield _target(engines, wanted)


def verdicts(record: BuildRecord) -> list[Verdict]:
    """The gate's verdict on the build, and on the data behind its calibration table."""
    table = record.calibration.table_verdict if record.calibration else None
    return [record.verdict, table] if table else [record.verdict]


def exceptions(passed: Sequence[Verdict]) -> list[str]:
    """Descriptions of the waivers, allow lists and disabled rules that relaxed the gate."""
    waivers = sum(len(verdict.waivers) for verdict in passed)
    # A table and its build often share one list. With no lasting key, only its size can tell.
    lists = {
        (v.allow_list.entries, v.allow_list.digest if v.key_id or not v.is_keyed else None)
        for v in passed
    }
    allowed = sum(entries for entries, _ in lists)
    disabled = sorted({rule for verdict in passed for rule in verdict.disabled_rules})
    used = [f"the build used {count(waivers, 'waiver')}"] if waivers else []
    if allowed:
        used.append(f"the allow list has {count(allowed, 'value')}")
    if disabled:
        used.append(f"{', '.join(disabled)} disabled")
    return used


def _check(name: str, problems: Sequence[str], fine: str, step: str) -> Check:
    if problems:
        cause = "; ".join(problems)
        return Check(name, False, f"{cause}. {step}", cause)
    return Check(name, True, fine)


def _gate(record: BuildRecord) -> Check:
    problems = [f'its status is "{v.status}"' for v in verdicts(record) if v.status != "clean"]
    if record.calibration and record.calibration.table_key and not record.calibration.table_verdict:
        problems.append("the calibration table carries no verdict")
    scanned = count(sum(verdict.files for verdict in verdicts(record)), "file")
    return _check("gate", problems, f"clean, {scanned} scanned", "Build again.")


def _waivers(record: BuildRecord, wanted: Requirements, now: datetime) -> Iterator[Check]:
    waivers = [waiver for verdict in verdicts(record) for waiver in verdict.waivers]
    if wanted.no_waivers:
        yield _check(
            "no waivers",
            exceptions(verdicts(record)),
            "no waiver, allow list or disabled rule",
            "Remove the data and these exceptions, and build again.",
        )
    if waivers:
        first = min(waiver.expires for waiver in waivers)
        expired = [f"a waiver expired on {first}"] if first < now.date() else []
        yield _check(
            "waivers",
            expired,
            f"{count(len(waivers), 'waiver')}, valid through {first}",
            "Renew it or remove the data, and build again.",
        )


def _synthetic(record: BuildRecord) -> Check:
    if record.calibration is None:
        return Check("synthetic only", True, "no engine was calibrated")
    source = record.calibration.source
    problems = [f"the calibration data is {source}"] if source != "synthetic" else []
    return _check("synthetic only", problems, "calibrated on synthetic data", "Use --synthetic.")


def _accuracy(record: BuildRecord, engines: Sequence[EngineRecord], wanted: Requirements) -> Check:
    problems = []
    for engine in engines:
        measured = _measurements(record, [engine])
        metrics = [metric for measurement in measured for metric in measurement.metrics]
        if wanted.min_accuracy:
            problems += [
                f"{engine.precision} {name} was not checked, so it meets no minimum"
                for measurement in measured
                for name in measurement.unchecked_outputs
            ]
        for metric in metrics:
            floors = (metric.minimum, wanted.min_accuracy.get(metric.name))
            floor = max((floor for floor in floors if floor is not None), default=None)
            if floor is not None and not metric.value >= floor:
                problems.append(
                    f"{engine.precision} {metric.name} of {metric.output} is {metric.value:.6g}, "
                    f"below {floor:g}"
                )
        names = sorted({metric.name for metric in metrics})
        # FP32 is the reference, so there is nothing to measure it against.
        if engine.precision != "fp32" or metrics:
            problems += [
                f"{engine.precision} has no metric {name} (it has: {', '.join(names) or 'none'})"
                for name in wanted.min_accuracy
                if name not in names
            ]
    fine = f"within budget on {record.accuracy.samples} {record.accuracy.data} samples"
    left_open = (entry for m in _measurements(record, engines) for entry in m.not_checked)
    fine += "".join(f"; NOT CHECKED: {entry}" for entry in dict.fromkeys(left_open))
    return _check("accuracy", problems, fine, "See accuracy.json.")


def _all_checked(record: BuildRecord, engines: Sequence[EngineRecord]) -> Check:
    problems = []
    for measurement in _measurements(record, engines):
        # An older record lists nothing as not checked, so its metrics must tell.
        gated = {metric.output for metric in measurement.metrics if metric.minimum is not None}
        checked = gated - set(measurement.unchecked_outputs)
        problems += [
            f"{measurement.precision} {output.name} was not checked"
            for output in record.outputs
            if output.name not in checked
        ]
    step = "accuracy.json says why. Build again with samples and settings that check it."
    return _check("outputs", problems, "a metric gates every output", step)


def _measurements(record: BuildRecord, engines: Sequence[EngineRecord]) -> list[Measurement]:
    precisions = {engine.precision for engine in engines}
    return [m for m in record.accuracy.measurements if m.precision in precisions]


def _source(source: SourceRecord, wanted: Requirements) -> Check:
    problems = []
    if wanted.repository and _repository(source.repository or "") != _repository(wanted.repository):
        problems.append(
            f"built from {source.repository or 'no known repository'}, not {wanted.repository}"
        )
    # A tag keeps its refs/tags/ prefix, so it cannot pass for the branch of the same name.
    branch = (source.ref or "").removeprefix("refs/heads/")
    pattern = (wanted.branch or "").removeprefix("refs/heads/")
    same_kind = branch.startswith("refs/") == pattern.startswith("refs/")
    if pattern and not (branch and same_kind and fnmatchcase(branch, pattern)):
        problems.append(f"built from {branch or 'no known branch'}, not {wanted.branch}")
    if source.dirty:
        problems.append("the working tree had uncommitted changes")
    fine = " ".join(filter(None, (source.repository, branch, (source.commit or "")[:12])))
    return _check("source", problems, fine, "Build from the required source.")


def _repository(address: str) -> str:
    """The same form for https://host/a/b, git@host:a/b.git and host/a/b."""
    address = re.sub(r"^([a-z+]+://)?([^@/]*@)?", "", address.strip().lower())
    return re.sub(r"^([^/:]+):(\d+/)?", r"\1/", address).rstrip("/").removesuffix(".git")


def _isolated(record: BuildRecord) -> Check:
    problems = [] if record.protections.no_network else ["the build had a network"]
    if not record.protections.no_core_dumps:
        problems.append("the build could dump core")
    step = "Build where the kernel allows isolation; `trtguard doctor` says whether it does."
    return _check("isolated", problems, "no network, no core dumps", step)


def _environment(record: BuildRecord) -> Check:
    found = record.environment
    kinds = {"changed": found.changed, "unowned": found.unowned, "off the lock": found.off_lock}
    problems = [f"{len(names)} {kind}" for kind, names in kinds.items() if names]
    if not found.checked:
        problems.append("the installed packages were not checked")
    fine = f"{count(found.packages, 'package')} intact"
    return _check("environment", problems, fine, "Build in a fresh environment.")


def _age(record: BuildRecord, max_days: float, now: datetime) -> Check:
    age = now - record.finished.replace(tzinfo=record.finished.tzinfo or UTC)
    days = age / timedelta(days=1)
    problems = [f"built {days:.1f} days ago, over {max_days:g}"] if days > max_days else []
    if age < -_CLOCK_SKEW:
        problems.append("the build is dated in the future, so a clock is wrong")
    return _check("age", problems, f"built {max(days, 0):.1f} days ago", "Build again.")


def _target(engines: Sequence[EngineRecord], wanted: Requirements) -> Check:
    problems = []
    version = wanted.runtime_version.split(".") if wanted.runtime_version else []
    for engine in engines:
        if (wanted.runtime or engine.runtime) != engine.runtime:
            problems.append(f"built for {engine.runtime}, and the target runs {wanted.runtime}")
        if engine.runtime_version.split(".")[: len(version)] != version:
            problems.append(
                f"built for version {engine.runtime_version}, and the target runs "
                f"{wanted.runtime_version}"
            )
        if others := [gpu for gpu in wanted.gpus if gpu not in engine.gpus]:
            problems.append(
                f"built for {', '.join(engine.gpus)}, and the target has {', '.join(others)}"
            )
        if (wanted.platform or engine.platform) != engine.platform:
            problems.append(
                f"built on {engine.platform or 'an unknown platform'}, and the target is "
                f"{wanted.platform}"
            )
    fine = "the runtime and the GPUs can load it"
    return _check("target", list(dict.fromkeys(problems)), fine, "Build again for the target.")
