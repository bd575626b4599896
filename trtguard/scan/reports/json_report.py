"""The JSON report, version 1: every occurrence, one to a line."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import lru_cache
from itertools import islice
from typing import Any

from trtguard.core.report import Finding, ScanReport, Severity, Status, Waived

VERSION = 1

_quoted = lru_cache(maxsize=1024)(json.dumps)


def write(report: ScanReport) -> Iterator[str]:
    yield f'{{"schema": {VERSION}, "status": "{report.status}", "files": {report.files}'
    yield from _array("findings", (f"{{{_fields(finding)}}}" for finding in report.findings))
    yield from _array("unscanned", (json.dumps(asdict(entry)) for entry in report.unscanned))
    yield from _array("waived", map(_waived, report.waived))
    yield from _array("warnings", (json.dumps(asdict(advice)) for advice in report.warnings))
    yield "}\n"


def _fields(finding: Finding) -> str:
    # Spelled out, because a million calls of json.dumps take ten times as long.
    return (
        f'"rule": {_quoted(finding.rule)}, "severity": "{finding.severity}", '
        f'"confidence": {finding.confidence}, "file": {_quoted(finding.file)}, '
        f'"line": {finding.line or "null"}, "where": {_quoted(finding.where)}, '
        f'"fingerprint": "{finding.fingerprint}"'
    )


def _waived(waived: Waived) -> str:
    why = f'"reason": {_quoted(waived.reason)}, "expires": "{waived.expires}"'
    scope = ', "whole_column": true' if waived.whole_column else ""
    return f"{{{_fields(waived.finding)}, {why}{scope}}}"


def _array(name: str, rows: Iterable[str]) -> Iterator[str]:
    yield f',\n "{name}": ['
    remaining, separator = iter(rows), "\n  "
    while batch := list(islice(remaining, 4096)):
        yield separator + ",\n  ".join(batch)
        separator = ",\n  "
    yield "]"


def schema() -> dict[str, Any]:
    file = _text("The path as it was given, with any personal part masked.")
    line = {"type": ["integer", "null"], "minimum": 1, "description": "Null if there are no lines."}
    finding = {
        "rule": _text("The rule's id."),
        "severity": {"enum": [severity.value for severity in Severity]},
        "confidence": {"type": "number", "minimum": 0, "maximum": 1},
        "file": file,
        "line": line,
        "where": _text("The place in the file, such as a column or an archive's member."),
        "fingerprint": _text("A keyed digest of the value, or of the file if there is no value."),
    }
    waiver = {"reason": _text("The waiver's reason."), "expires": _text("Its last day.")}
    waived = _list(**finding, **waiver)
    waived["items"]["properties"]["whole_column"] = {
        "const": True,
        "description": "Present only if the waiver admits any value in the finding's column.",
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "trtguard scan report",
    } | _object(
        schema={"const": VERSION},
        status={"enum": [status.value for status in Status]},
        files={"type": "integer", "minimum": 0},
        findings=_list(**finding),
        unscanned=_list(file=file, reason=_text("The cause and the next step.")),
        waived=waived,
        warnings=_list(file=file, message=_text("It changes no exit code."), line=line),
    )


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": _object(**properties)}
