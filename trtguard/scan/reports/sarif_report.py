"""SARIF 2.1.0, as GitHub's code scanning takes it.

GitHub opens an alert for every result, suppressed or not. So what fails the gate is a result, and
what was waived is a notification.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from trtguard.core.report import Finding, ScanReport, Severity, Waived, count, printable
from trtguard.core.version import VERSION
from trtguard.scan.detectors.interface import Rule
from trtguard.scan.reports.groups import group, rule_of, waived_how

_LEVELS = {Severity.LOW: "note", Severity.MEDIUM: "warning"}
_SCORES = {Severity.LOW: "2.0", Severity.MEDIUM: "5.0", Severity.HIGH: "8.0"}
# GitHub refuses a run with more than 25,000 results.
_MOST_RESULTS, _MOST_PER_GROUP = 20_000, 100
_NOT_SCANNED = Rule(
    "NOT_SCANNED",
    "something that could not be scanned",
    fix="Do what its reason says, or list it in `exclude` under [scan] in trtguard.toml.",
    docs="docs/scanning.md",
)


def write(report: ScanReport) -> Iterator[str]:
    found = (*report.findings, *(waived.finding for waived in report.waived))
    rules = {f.rule: rule_of(f) for f in {f.rule: f for f in found}.values()}
    if report.unscanned or _NOT_SCANNED.id in rules:
        rules[_NOT_SCANNED.id] = _NOT_SCANNED
    results = [_result(finding, times) for finding, times in _folded(report.findings)]
    for entry in report.unscanned:
        message = _message(f"Not scanned: {entry.reason}", entry.file, None)
        results.append({"ruleId": _NOT_SCANNED.id, "level": "error"} | message)
    warnings = (
        {"level": "warning"} | _message(advice.message, advice.file, advice.line)
        for advice in report.warnings
    )
    invocation = {
        # The scan ran to its end, whatever it found. GitHub discards a run that says otherwise.
        "executionSuccessful": True,
        "exitCode": int(report.exit_code),
        "toolExecutionNotifications": [*warnings, *_waiver_notes(report.waived)],
    }
    driver = {"name": "trtguard", "version": VERSION, "rules": [*map(_rule, rules.values())]}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": _capped(results)}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    yield json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _waiver_notes(waived: tuple[Waived, ...]) -> Iterator[dict[str, Any]]:
    """A notification for each rule in each file, and for each set of terms that waived it."""
    terms = Counter((w.finding.file, w.finding.rule, waived_how(w), w.reason) for w in waived)
    for (file, rule, how, reason), times in terms.items():
        text = f"Waived {how}: {count(times, 'finding')} of {rule}. Reason: {reason}"
        yield {"level": "note", "associatedRule": {"id": rule}} | _message(text, file, None)


def _capped(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The results that fit. For each rule, the first of those that do not counts them all."""
    rest: dict[str, list[dict[str, Any]]] = {}
    for result in results[_MOST_RESULTS:]:
        rest.setdefault(result["ruleId"], []).append(result)
    kept = results[:_MOST_RESULTS]
    for first, *others in rest.values():
        more = sum(result.get("occurrenceCount", 1) for result in others)
        text = first["message"]["text"]
        text += f" ({more:,} more are only in the JSON report)" if more else ""
        times = first.get("occurrenceCount", 1) + more
        kept.append(first | {"message": {"text": text}, "occurrenceCount": times})
    return kept


def _folded(findings: tuple[Finding, ...]) -> Iterator[tuple[Finding, int]]:
    """Findings with how many each stands for. A long group's last one stands for the rest."""
    groups = [found for groups in group(findings).values() for found in groups]
    most = max(1, min(_MOST_PER_GROUP, _MOST_RESULTS // max(1, len(groups))))
    for found in groups:
        *each, last = found.findings[:most]
        yield from ((finding, 1) for finding in each)
        yield last, len(found.findings) - len(each)


def _result(finding: Finding, times: int) -> dict[str, Any]:
    where = f" ({finding.where})" if finding.where else ""
    more = f", and {times - 1:,} more in this file" if times > 1 else ""
    text = f"Found {rule_of(finding).summary}{where}{more}. {rule_of(finding).fix}"
    return {
        "ruleId": finding.rule,
        "level": _LEVELS.get(finding.severity, "error"),
        **_message(text, finding.file, finding.line),
        "occurrenceCount": times,
        "partialFingerprints": {"trtguard/v1": finding.fingerprint},
        "properties": {"confidence": finding.confidence},
    }


def _message(text: str, file: str, line: int | None) -> dict[str, Any]:
    place: dict[str, Any] = {"artifactLocation": {"uri": _uri(file)}}
    if line:
        place["region"] = {"startLine": line}
    return {"message": {"text": printable(text)}, "locations": [{"physicalLocation": place}]}


def _uri(file: str) -> str:
    if "://" in file:  # As a relative address: GitHub refuses every scheme but the checkout's.
        return quote(file)
    path = PurePath(file)
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


def _rule(rule: Rule) -> dict[str, Any]:
    summary = rule.summary[:1].upper() + rule.summary[1:]
    return {
        "id": rule.id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary}. {rule.fix}"},
        "help": {"text": f"{rule.fix} See {rule.docs}."},
        "defaultConfiguration": {"level": _LEVELS.get(rule.severity, "error")},
        "properties": {
            "tags": ["privacy", "security"],
            "security-severity": _SCORES.get(rule.severity, "9.5"),
        },
    }
