"""From the workers' results to the public records, file by file, with paths and places masked."""

from collections.abc import Iterator
from dataclasses import dataclass

from trtguard.core.report import Advice, Finding, Severity, Unscanned
from trtguard.scan.masking.paths import parts_of, scanned_parts
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.results import ColumnDigests, JobResult, Occurrence, Problem
from trtguard.scan.run.scanner import ScanResults
from trtguard.scan.run.targets import ScanTarget


@dataclass(frozen=True)
class FileFindings:
    """All that is wrong with one file, grouped by what a waiver for it could bind to."""

    target: ScanTarget
    name: str  # Its path, masked.
    sha256: str  # Of the bytes that were scanned. Empty if the scan did not finish.
    digest: str  # The keyed digest of those bytes: the fingerprint of a finding with no value.
    in_name: list[Finding]
    in_content: list[Finding]
    columns: list[ColumnDigests | None]  # The column of each finding of `in_content`, if any.
    unreadable: list[Unscanned]  # Because of its own bytes, so a waiver for the file admits it.
    failures: list[Unscanned]  # Because the scan failed, which no waiver admits.


def findings_by_file(results: ScanResults, plan: ScanPlan) -> Iterator[FileFindings]:
    names, masker = results.names, results.masker
    severities = {name: rule.severity for name, rule in enabled_rules(plan.rules).items()}

    def finding(found: Occurrence, file: str, where: str, file_digest: str) -> Finding:
        rule, confidence, line, _, digest, _ = found
        severity = severities.get(rule, Severity.HIGH)
        return Finding(rule, severity, confidence, file, line, where, digest or file_digest)

    for target in sorted(results.badly_named | results.by_file.keys(), key=_path_order):
        result = results.by_file.get(target, JobResult())
        file, digest = masker.file(target.origin.name), plan.key.of_file(result.sha256)
        parts = scanned_parts(target.origin)
        in_name = [
            finding(found, file, "file name" if depth == len(parts) else "folder name", digest)
            for depth, part in enumerate(parts if target in results.badly_named else (), 1)
            for found in names.occurrences.get(part, ())
        ]
        occurrences = sorted(result.occurrences, key=lambda found: found.line or 0)
        in_content = [
            finding(found, file, masker.text(result.place(found.place)), digest)
            for found in occurrences
        ]
        columns = [result.columns.get(found.place) for found in occurrences]
        problems = [(masker.text(_reason(result, p)), p.waivable) for p in result.problems]
        unreadable = [Unscanned(file, reason) for reason, waivable in problems if waivable]
        reasons = [reason for reason, waivable in problems if not waivable]
        unchecked = next(filter(None, map(names.problems.get, parts)), None)
        if unchecked and not reasons:
            reasons.append(f"its name could not be checked: {unchecked.reason}")
        failures = [Unscanned(file, reason) for reason in dict.fromkeys(reasons)]
        yield FileFindings(
            target, file, result.sha256, digest, in_name, in_content, columns, unreadable, failures
        )


def list_warnings(results: ScanResults) -> Iterator[Advice]:
    masker = results.masker
    for advice in results.advice:
        yield Advice(masker.file(advice.file), masker.path(advice.message))
    for target in sorted(results.by_file, key=_path_order):
        for message, line in results.by_file[target].remarks:
            yield Advice(masker.file(target.origin.name), message, line)


def _reason(result: JobResult, problem: Problem) -> str:
    line = f"line {problem.line}" if problem.line else ""
    place = ", ".join(filter(None, (result.place(problem.place), line)))
    return f"{place}: {problem.reason}" if place else problem.reason


def _path_order(target: ScanTarget) -> tuple[list[str], str]:
    return parts_of(target.origin.name), target.mode
