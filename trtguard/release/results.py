"""The release commands' results, as lines for a person and as fields for JSON."""

import json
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
from trtguard.release.erasure import Release, Trace
from trtguard.release.ledger.chain import Ledger
from trtguard.release.requirements import verdicts
from trtguard.release.verify import SignedFolder, Verification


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
    signed = verification.signed
    about = f": {signed.bundle.record.name}, sha256:{signed.bundle.digest}" if signed else ""
    yield f"{'FAILED' if verification.failures else 'Verified'} {verification.location}{about}"
    width = max(len(check.name) for check in verification.checks)
    for check in verification.checks:
        yield f"  {'ok  ' if check.passed else 'FAIL'}  {check.name:{width}}  {check.detail}"
    yield from (f"  note  {note}" for note in verification.notes)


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
        "approvers": [key.id for key in verification.approvers],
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
    }


def review_lines(signed: SignedFolder) -> Iterator[str]:
    """The build's source, data, engines, accuracy and exceptions, for an approver to review."""
    for label, text in _review(signed.bundle.record):
        yield f"  {label:12}  {text}"


def release_lines(release: Release) -> Iterator[str]:
    yield from (f"  compiled from sha256:{digest}" for digest in reversed(release.compiled_from))
    for place in release.promotions:
        doubt = "" if place.confirmed else "; the target failed, so check whether it is there"
        yield f"  promoted to {place.env} on {place.time:%Y-%m-%d}: {place.location}{doubt}"
    if not release.promotions:
        yield "  never promoted under this ledger"


def trace_lines(traces: Sequence[Trace]) -> Iterator[str]:
    for trace in traces:
        used = f"used by {count(len(trace.releases), 'bundle')}"
        yield f"{trace.sample}: {used if trace.releases else 'no release used it'}"
        for use in trace.releases:
            revoked = f", revoked on {use.revoked.time:%Y-%m-%d}" if use.revoked else ""
            yield f"  {use.name}, sha256:{use.digest} ({', '.join(use.roles)}){revoked}"
            yield from (f"  {line}" for line in release_lines(use))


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
        yield f"{entry.number:4}  {entry.time:%Y-%m-%d %H:%M:%S}Z  {entry.kind:10}  {bundle}"
        changed = policies.get(entry.env, entry.policy) != entry.policy
        policies[entry.env] = entry.policy
        details = {
            "from": ", ".join(map(short_id, ledger.compiled_from(entry))),
            "to": " ".join(filter(None, (entry.env, entry.location, entry.precision))),
            "by": names[entry.key],
            "approved": ", ".join(names.get(key, short_id(key)) for key in entry.approvers),
            "policy": short_id(entry.policy) + (" (changed)" if changed else ""),
            "reason": entry.reason,
        }
        yield from (f"        {label:8}  {text}" for label, text in details.items() if text)
    if not ledger.entries:
        yield f"{ledger.file} has no records yet."


def _review(record: BuildRecord) -> Iterator[tuple[str, str]]:
    for number, run in enumerate(record.runs):
        source = run.source
        known = " ".join(filter(None, (source.repository, source.ref, source.commit)))
        where = (known or "an unknown source") + ", with uncommitted changes" * bool(source.dirty)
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
