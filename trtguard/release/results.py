"""The release commands' results, as lines for a person and as fields for JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.report.engine_facts import (
    describe_engine,
    describe_share,
    engine_cautions,
    loads_in,
    not_run,
)
from trtguard.attest.report.headlines import not_checked
from trtguard.core.evidence import BuildRecord
from trtguard.core.path_text import path_text
from trtguard.core.report import count, printable
from trtguard.release.bundle.contents import Differences
from trtguard.release.diff import BundleDiff, Change
from trtguard.release.erasure import Release, Trace
from trtguard.release.ledger.chain import Ledger
from trtguard.release.requirements import verdicts
from trtguard.release.status import Deployment
from trtguard.release.verification import SignedFolder, Verification

_MAX_FILES = 10


def render(output_format: str, lines: Iterable[str], fields: Mapping[str, Any]) -> str:
    if output_format == "json":
        result = _as_text({"schema": 1, **fields})
        return json.dumps(result, indent=2, default=lambda time: time.isoformat())
    # A name from a bundle must not be able to add a line, or to steer the terminal.
    return "\n".join(printable(path_text(line)) for line in lines)


def _as_text(value: object) -> object:
    """The value with each path in it decoded, since JSON cannot hold bytes."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_text, value)]
    return path_text(value) if isinstance(value, str) else value


def verification_lines(verification: Verification) -> Iterator[str]:
    for each in verification.all:
        signed = each.signed
        about = f": {signed.bundle.record.name}, sha256:{signed.bundle.digest}" if signed else ""
        yield f"{'FAILED' if each.failures else 'Verified'} {each.location}{about}"
        width = max(len(check.name) for check in each.checks)
        for check in each.checks:
            yield f"  {'ok  ' if check.passed else 'FAIL'}  {check.name:{width}}  {check.detail}"
        names = {key.id: key.name for key in each.policy.approvers}
        yield from (f"  note  Approved by {names[remark.key]}: {remark}" for remark in each.remarks)
        yield from (f"  note  {note}" for note in each.notes)


def verification_fields(verification: Verification) -> dict[str, Any]:
    signed = verification.signed
    return {
        "status": "failed" if verification.failures else "verified",
        "bundle": verification.location,
        "name": signed and signed.bundle.record.name,
        "digest": signed and signed.bundle.digest,
        "builder": signed and signed.builder.id,
        "compiled_from": [
            {"digest": origin.digest, "signer": origin.signer}
            for origin in (signed.bundle.record.origins if signed else ())
        ],
        "env": verification.policy.env,
        "policy": verification.policy.digest,
        "checks": [
            {"name": check.name, "passed": check.passed, "detail": check.detail}
            for check in verification.checks
        ],
        **asdict(signed.differences if signed else Differences()),
        "approvers": [each.key.id for each in verification.approvals],
        "remarks": [remark.model_dump() for remark in verification.remarks],
        "engines": [
            engine.model_dump(include={"precision", "runtime", "runtime_version", "gpus"})
            | {"file": signed.names[engine.file], "sha256": signed.bundle.engines[engine.precision]}
            for engine in signed.engines
        ]
        if signed
        else [],
        "not_checked": [
            {"precision": measured.precision, **entry.model_dump()}
            for measured in (signed.bundle.record.accuracy.measurements if signed else ())
            for entry in measured.not_checked
        ],
        "notes": verification.notes,
        "other_plans": [*map(verification_fields, verification.others)],
    }


def review_lines(signed: SignedFolder) -> Iterator[str]:
    """The build's source, data, engines, accuracy and exceptions, for an approver to review."""
    for label, text in _review(signed.bundle.record):
        yield f"  {label:12}  {text}"


def release_lines(release: Release, *, has_ledger: bool = True) -> Iterator[str]:
    yield from (f"  compiled from sha256:{digest}" for digest in reversed(release.compiled_from))
    for place in release.promotions:
        doubt = "" if place.confirmed else "; the target failed, so check whether it is there"
        yield f"  promoted to {place.env} on {place.time:%Y-%m-%d}: {place.location}{doubt}"
    if not release.promotions:
        doubt = "" if has_ledger else ", or promoted under a ledger that is not here"
        yield f"  never promoted{doubt or ' under this ledger'}"


def trace_lines(traces: Sequence[Trace], *, has_ledger: bool = True) -> Iterator[str]:
    unused = "no release used it" if has_ledger else "in none of the named bundles"
    for trace in traces:
        used = f"used by {count(len(trace.releases), 'bundle')}"
        barred = f"; revoked on {trace.revoked.time:%Y-%m-%d}" if trace.revoked else ""
        yield f"{trace.sample}: {used if trace.releases else unused}{barred}"
        for use in trace.releases:
            revoked = f", revoked on {use.revoked.time:%Y-%m-%d}" if use.revoked else ""
            yield f"  {use.name}, sha256:{use.digest} ({', '.join(use.roles)}){revoked}"
            yield from (f"  {line}" for line in release_lines(use, has_ledger=has_ledger))


def ledger_fields(ledger: Ledger) -> dict[str, Any]:
    records = [
        entry.model_dump(mode="json", exclude={"facts"})
        | {"compiled_from": ledger.compiled_from(entry)}
        for entry in ledger.entries
    ]
    return {"records": records}


def ledger_lines(ledger: Ledger, keys: Sequence[PublicKey]) -> Iterator[str]:
    names = {key.id: key.name for key in keys}
    policies: dict[str | None, str] = {}
    for entry in ledger.entries:
        bundle = f"{entry.name} {short_id(entry.bundle)}" if entry.bundle else "unknown bundle"
        if entry.samples:
            bundle = f"whatever used {count(len(entry.samples), 'file')}"
        yield f"{entry.number:4}  {entry.time:%Y-%m-%d %H:%M:%S}Z  {entry.kind:10}  {bundle}"
        changed = policies.get(entry.env, entry.policy) != entry.policy
        policies[entry.env] = entry.policy
        details = {
            "from": ", ".join(map(short_id, ledger.compiled_from(entry))),
            "to": " ".join(filter(None, (entry.env, entry.location, entry.precision))),
            "by": names[entry.key],
            "approved": ", ".join(names.get(key, short_id(key)) for key in entry.approvers),
            "policy": short_id(entry.policy) + (" (changed)" if changed else ""),
            "remarks": " | ".join(map(str, entry.remarks)),
            "reason": entry.reason,
        }
        yield from (f"        {label:8}  {text}" for label, text in details.items() if text)
        yield from (f"        file      sha256:{digest}" for digest in entry.samples)
    if not ledger.entries:
        missing = "" if ledger.exists else "does not exist, so it "
        yield f"{ledger.name} {missing}has no records yet."


def status_lines(found: Mapping[str, Sequence[Deployment]]) -> Iterator[str]:
    for env, deployments in found.items():
        yield env
        for each in deployments:
            what = ", ".join(
                filter(None, (each.name, f"sha256:{short_id(each.digest)}", each.precision))
            )
            since = "since" if each.state == "live" else "promoted"
            yield f"  {each.state:10}  {each.location}"
            details = [f"{what}, {since} {each.since:%Y-%m-%d %H:%M}Z", *each.notes]
            if each.revoked:
                details.append(f"REVOKED on {each.revoked.time:%Y-%m-%d}: {each.revoked.reason}")
            yield from (f"  {'':10}  {detail}" for detail in details)
        if not deployments:
            yield "  nothing was promoted"


def diff_lines(found: BundleDiff) -> Iterator[str]:
    for label, each in (("From", found.old), ("To", found.new)):
        yield f"{label} {each.location}: {each.record.name}, sha256:{each.provenance.digest}"
    for section, changes in found.changes.items():
        if not changes:
            yield f"{section}: {'not compared' if changes is None else 'the same'}"
            continue
        yield f"{section}:"
        # A data set can differ in thousands of files.
        files = [change for change in changes if section == "data" and " file " in change.what]
        hidden = {change.what for change in files[_MAX_FILES:]}
        yield from (f"  {_change(change)}" for change in changes if change.what not in hidden)
        if hidden:
            added, removed = sum(c.old is None for c in files), sum(c.new is None for c in files)
            yield (
                f"  In all {len(files):,} files: {added:,} added, {removed:,} removed and "
                f"{len(files) - added - removed:,} changed. --format json lists them."
            )
    yield from (f"note: {note}" for note in found.notes)


def diff_fields(found: BundleDiff) -> dict[str, Any]:
    old, new = (
        {"bundle": each.location, "name": each.record.name, "digest": each.provenance.digest}
        for each in (found.old, found.new)
    )
    changes = {n: None if c is None else [*map(asdict, c)] for n, c in found.changes.items()}
    return {"old": old, "new": new, "changes": changes, "notes": found.notes}


def _change(change: Change) -> str:
    old, new = _short(change.old), _short(change.new)
    if old == new:  # They differ only in what was cut off.
        old, new = str(change.old), str(change.new)
    if change.old is None or change.new is None:
        return f"+ {change.what}: {new}" if change.old is None else f"- {change.what}: {old}"
    return f"~ {change.what}: {old} -> {new}"


def _short(value: object) -> str:
    if isinstance(value, str):
        return re.sub(r"((?:sha256|hmac):[0-9a-f]{16})[0-9a-f]+", r"\1", value)
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _review(record: BuildRecord) -> Iterator[tuple[str, str]]:
    for number, run in enumerate(record.runs):
        source = run.source
        known = " ".join(filter(None, (source.repository, source.ref, source.commit)))
        where = (known or "an unknown source") + ", with uncommitted changes" * bool(source.dirty)
        where += ", of a model that the commit does not hold" * (source.model_tracked is False)
        yield "compiled" if number else "built", f"{run.finished:%Y-%m-%d %H:%M %Z} from {where}"
    plugins = (library for engine in record.engines for library in engine.libraries)
    for file in dict.fromkeys((*record.files, *plugins)):
        if file.role in ("model", "metric", "plug-in"):
            yield file.role, f"{file.name}, sha256:{file.sha256}"
    if calibration := record.calibration:
        samples = count(calibration.samples, f"{calibration.source} sample")
        yield "calibration", f"{samples}, {calibration.method}"
    for engine in record.engines:
        yield "engine", f"{engine.file} for {loads_in(engine)}"
        yield from (("", line) for line in describe_engine(record, engine))
    for graph in () if record.engines else record.graphs:
        yield "graph", f"{graph.file}, with no engine"
        yield from (("", line) for line in describe_share(record, graph.precision))
    yield from (("CAUTION", sentence) for sentence in engine_cautions(record))
    yield from (("NOT RUN", line) for line in not_run(record))
    for measured in record.accuracy.measurements:
        for metric in measured.metrics:
            what = f"{measured.precision} {measured.measured}, {metric.name} of {metric.output}"
            yield (
                "accuracy",
                f"{what}: {metric.value:.4f}{' (not gated)' * (metric.minimum is None)}",
            )
    yield from (("NOT CHECKED", entry) for entry in not_checked(record.accuracy))
    yield from (("output", str(output)) for output in record.outputs)
    for verdict in verdicts(record):
        for waiver in verdict.waivers:
            what = f"{waiver.rule or 'any rule'} ({waiver.scope}) until {waiver.expires}"
            yield "waiver", f"{what}: {waiver.reason}"
        if verdict.disabled_rules:
            yield "disabled", ", ".join(verdict.disabled_rules)
        if verdict.allow_list.entries:
            yield "allow list", count(verdict.allow_list.entries, "value")
        if verdict.exclude.entries:
            yield "excluded", count(verdict.exclude.entries, "pattern")
