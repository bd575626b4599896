"""From a survey to a report: masking each name, and setting waived findings apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from trtguard.core.report import Advice, Finding, ScanReport, Severity, Unscanned, Waived
from trtguard.formats.items import TextKind
from trtguard.scan.masking.file_names import Names
from trtguard.scan.masking.paths import mask_spans, parts_of, repeats, scanned_parts
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.scan_files import Session, Survey
from trtguard.scan.run.targets import ScanTarget
from trtguard.scan.run.workers.jobs import Answer, Cause, Problem
from trtguard.scan.waivers.datasets import DatasetFinder
from trtguard.scan.waivers.file import NOT_SCANNED, Waiver, Waivers, today

_NOTICE = timedelta(days=14)


@dataclass(frozen=True, slots=True)
class Case:
    """A finding, with what a waiver for it could bind to."""

    finding: Finding
    target: ScanTarget
    has_value: bool
    sha256: str | None  # Of the file. None for a finding in its name, which is not in its bytes.


@dataclass(frozen=True)
class Judgement:
    report: ScanReport
    used: dict[Waiver, str]  # Each waiver that admitted something, with its reason masked.


def cases(survey: Survey, session: Session) -> Iterator[Case]:
    """Everything that stands in the way and that a waiver could admit, file by file."""
    key, names = session.setup.key, survey.names
    rules = enabled_rules(session.setup.config.rules)

    def finding(
        rule: str, confidence: float, file: str, line: int | None, where: str, digest: str
    ) -> Finding:
        severity = rules[rule].severity if rule in rules else Severity.HIGH
        return Finding(rule, severity, confidence, file, line, where, digest)

    badly_named = set(survey.badly_named)
    for target in sorted({*survey.answers, *badly_named}, key=_in_order):
        file = names.show(target.origin.name)
        parts = scanned_parts(target.origin) if target in badly_named else []
        for depth, part in enumerate(parts, 1):
            where = "file name" if depth == len(parts) else "folder name"
            for rule, confidence, _, _, digest in names.occurrences.get(part, ()):
                found = finding(rule, confidence, file, None, where, digest or "")
                yield Case(found, target, True, None)
        answer = survey.answers.get(target, Answer())
        whole = key.of_file(answer.sha256)
        for rule, confidence, line, place, digest in sorted(answer.occurrences, key=_by_line):
            found = finding(rule, confidence, file, line, answer.place(place), digest or whole)
            yield Case(found, target, digest is not None, answer.sha256)
        for problem in answer.problems:
            if problem.cause is Cause.CONTENT:
                found = finding(NOT_SCANNED, 1.0, file, None, _reason(answer, problem), whole)
                yield Case(found, target, False, answer.sha256)


def judge(
    survey: Survey, session: Session, waivers: Waivers, named: Sequence[Path | str]
) -> Judgement:
    matcher = _Matcher(waivers, named, session)
    findings, admitted = [], []
    unscanned = list(_faults(survey))
    lapsed: dict[Waiver, Finding] = {}
    for case in cases(survey, session):
        finding, waiver = case.finding, matcher.best(case)
        if waiver and not waiver.expired:
            admitted.append((finding, waiver))
            continue
        if waiver:
            lapsed.setdefault(waiver, finding)
        if finding.rule == NOT_SCANNED:
            unscanned.append(Unscanned(finding.file, finding.where))
        else:
            findings.append(finding)
    first = {waiver: finding for finding, waiver in reversed(admitted)}
    reasons = mask_reasons([waiver.reason for waiver in first], session, waivers)
    report = ScanReport(
        survey.files,
        tuple(findings),
        tuple(sorted(unscanned, key=lambda entry: parts_of(entry.file))),
        tuple(Waived(found, reasons[waiver.reason], waiver.expires) for found, waiver in admitted),
        tuple(dict.fromkeys((*_advice(survey), *_expiries(lapsed | first)))),
    )
    return Judgement(report, {waiver: reasons[waiver.reason] for waiver in reversed(first)})


def mask_reasons(reasons: Sequence[str], session: Session, waivers: Waivers) -> dict[str, str]:
    """A reason is free text that reaches reports and the provenance, and may quote the value."""
    digests = {waiver.digest for waiver in waivers.entries}
    plain = {
        reason: mask_spans(
            reason, repeats(reason, lambda run: waivers.key.of_value(run) in digests)
        )
        for reason in set(reasons)
    }
    checked = Names(session.cache, TextKind.PROSE)
    if job := checked.job(plain.values()):
        for _, answer in session.workers.run([job]):
            checked.learn(job, answer)
    return {reason: checked.masked.get(text, text) for reason, text in plain.items()}


class _Matcher:
    def __init__(self, waivers: Waivers, named: Sequence[Path | str], session: Session) -> None:
        self._key = waivers.key
        # Of two waivers for one thing, the one that lasts longer comes later and wins.
        entries = sorted(waivers.entries, key=lambda waiver: waiver.expires)
        self._index = {waiver.identity: waiver for waiver in entries}
        self._datasets = DatasetFinder(entries, named, session.setup.config, waivers.key)
        self._file: tuple[ScanTarget, str | None] | None = None
        self._file_digest, self._file_datasets = "", list[Waiver]()

    def best(self, case: Case) -> Waiver | None:
        """The narrowest waiver in force for a case, else one that has expired."""
        if not self._index:
            return None
        if self._file != (case.target, case.sha256):
            self._file = case.target, case.sha256
            self._file_digest = self._key.of_file(case.sha256) if case.sha256 else ""
            self._file_datasets = self._datasets.waivers_for(case.target, case.sha256)
        rule = case.finding.rule
        matches = [
            self._index.get(("value", rule, case.finding.fingerprint)) if case.has_value else None,
            self._index.get(("file", rule, self._file_digest)),
            *(w for w in self._file_datasets if rule != NOT_SCANNED and w.rule in (None, rule)),
        ]
        return min(filter(None, matches), key=lambda waiver: waiver.expired, default=None)


def _faults(survey: Survey) -> Iterator[Unscanned]:
    """What no waiver can admit, because there are no known bytes or no finished scan of them."""
    names = survey.names
    for entry in survey.missed:
        yield Unscanned(names.show(entry.file), entry.reason)
    for target in sorted({*survey.answers, *survey.badly_named}, key=_in_order):
        answer = survey.answers.get(target, Answer())
        reasons = [_reason(answer, p) for p in answer.problems if p.cause is not Cause.CONTENT]
        for part in scanned_parts(target.origin):
            if (problem := names.problems.get(part)) and not reasons:
                reasons.append(f"its name could not be checked: {problem.reason}")
        for reason in dict.fromkeys(reasons):
            yield Unscanned(names.show(target.origin.name), reason)


def _advice(survey: Survey) -> Iterator[Advice]:
    for advice in survey.advice:
        yield Advice(survey.names.show(advice.file), survey.names.show(advice.message))
    for target in sorted(survey.answers, key=_in_order):
        for message, line in survey.answers[target].notes:
            yield Advice(survey.names.show(target.origin.name), message, line)


def _expiries(waivers: dict[Waiver, Finding]) -> Iterator[Advice]:
    for waiver, finding in waivers.items():
        if waiver.expires < today() + _NOTICE:
            ends = "expired" if waiver.expired else "expires"
            yield Advice(
                finding.file,
                f"the waiver for {waiver.rule or 'this data set'} {ends} on {waiver.expires}; "
                "review it, and renew it with `trtguard waive`",
            )


def _reason(answer: Answer, problem: Problem) -> str:
    line = f"line {problem.line}" if problem.line else ""
    place = ", ".join(filter(None, (answer.place(problem.place), line)))
    return f"{place}: {problem.reason}" if place else problem.reason


def _in_order(target: ScanTarget) -> list[str]:
    return parts_of(target.origin.name)


def _by_line(occurrence: tuple[str, float, int | None, int, str | None]) -> int:
    return occurrence[2] or 0
