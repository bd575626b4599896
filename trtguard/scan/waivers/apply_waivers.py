"""Making the report of a scan, with the findings that waivers admit set apart."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path

from trtguard.core.config import WAIVERS_FILE
from trtguard.core.report import Advice, Finding, ScanReport, Severity, Unscanned, Waived
from trtguard.core.snapshot import Dataset
from trtguard.runtime.placeholders import mask_spans
from trtguard.scan.findings import FileFindings, findings_by_file, list_warnings
from trtguard.scan.masking.masker import Masker
from trtguard.scan.masking.paths import parts_of
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import RULES, enabled_rules
from trtguard.scan.run.results import ColumnDigests
from trtguard.scan.run.scanner import Scanner, ScanResults
from trtguard.scan.run.targets import ScanTarget
from trtguard.scan.waivers.columns import project_paths
from trtguard.scan.waivers.datasets import member_key
from trtguard.scan.waivers.file import NOT_SCANNED, Waiver, Waivers, today

_WARN_BEFORE_EXPIRY = timedelta(days=14)
_MOST_WORDS = 12  # In a value that a reason quotes.


@dataclass
class WaiverUse:
    """What one waiver admitted in a scan."""

    reason: str = ""  # Masked.
    findings: int = 0
    places: dict[tuple[ScanTarget, str], None] = field(default_factory=dict)  # Files and `where`s.


def apply_waivers(
    results: ScanResults,
    scanner: Scanner,
    waivers: Waivers,
    datasets_near: Callable[[ScanTarget], Iterable[Dataset]],
    project: Path,
) -> tuple[ScanReport, dict[Waiver, WaiverUse]]:
    """The report, and each waiver that admitted something.

    `datasets_near` gives the data sets that may hold a file, and `project` is the folder of the
    waivers file.
    """
    matcher, masker = _WaiverMatcher(waivers), results.masker
    findings: list[Finding] = []
    unscanned = [Unscanned(masker.file(m.file), masker.text(m.reason)) for m in results.missed]
    for file in findings_by_file(results, scanner.plan):
        datasets = list(datasets_near(file.target)) if file.in_name or file.in_content else []
        is_table = waivers.entries and any(file.columns)
        paths = project_paths(file.target, project, masker.encoding) if is_table else []
        findings += matcher.unwaived_findings(file, paths, datasets)
        unscanned += (*file.failures, *matcher.unwaived_parts(file))
    first_use = {waiver: finding for finding, waiver in reversed(matcher.waived)}
    reasons = mask_reasons([waiver.reason for waiver in first_use], masker, scanner, waivers)
    for waiver, use in matcher.uses.items():
        use.reason = reasons[waiver.reason]
    warnings = (
        *list_warnings(results),
        *_expiry_warnings(matcher.expired | first_use),
        *_misspelt_rules(waivers, scanner.plan),
    )
    report = ScanReport(
        results.files,
        tuple(findings),
        tuple(sorted(unscanned, key=lambda entry: parts_of(entry.file))),
        tuple(
            Waived(found, reasons[w.reason], w.expires, w.kind == "column")
            for found, w in matcher.waived
        ),
        tuple(dict.fromkeys(warnings)),
    )
    return report, matcher.uses


def mask_reasons(
    reasons: Iterable[str], masker: Masker, scanner: Scanner, waivers: Waivers
) -> dict[str, str]:
    """Each reason, masked. It reaches reports and the provenance, and may quote a value."""
    digests = {waiver.digest for waiver in waivers.entries}

    def waived_values(reason: str) -> Iterator[tuple[int, int]]:
        """Of a waived value that this scan did not meet, only the waiver's own digest is known."""
        # A Chinese character is a word by itself, and "_" joins words in names.
        pattern = r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|\d+|\+"
        words = [match.span() for match in re.finditer(pattern, reason)]
        for first, (start, _) in enumerate(words):
            for _, end in words[first : first + _MOST_WORDS]:
                spellings = {reason[start:end], re.sub("[_.-]", " ", reason[start:end])}
                if not digests.isdisjoint(map(waivers.key.of_value, spellings)):
                    yield start, end

    distinct = list(dict.fromkeys(reasons))
    masked = [masker.text(mask_spans(reason, waived_values(reason))) for reason in distinct]
    return dict(zip(distinct, scanner.mask(masked), strict=True))


class _WaiverMatcher:
    """Finds the waiver for each finding, and remembers which were used and which had expired."""

    def __init__(self, waivers: Waivers) -> None:
        # Of two waivers for one thing, the one that lasts longer comes later and wins.
        entries = sorted(waivers.entries, key=lambda waiver: waiver.expires)
        self._index = {waiver.identity: waiver for waiver in entries}
        self._for_datasets = [waiver for waiver in entries if waiver.kind == "dataset"]
        self._key = waivers.key
        self._for_columns: dict[tuple[str, str, ColumnDigests], Waiver | None] = {}
        self.uses: dict[Waiver, WaiverUse] = {}
        self.waived: list[tuple[Finding, Waiver]] = []
        self.expired: dict[Waiver, Finding] = {}

    def unwaived_findings(
        self, file: FileFindings, paths: list[str], datasets: list[Dataset]
    ) -> list[Finding]:
        """`paths` are those by which a column's waiver may name the file."""
        if not self._index:
            return file.in_name + file.in_content
        key = member_key(file.target)
        # A waiver for the file's bytes does not cover its name. One for a data set covers both.
        by_name = self._dataset_waivers(d for d in datasets if key in d.members)
        by_content = self._dataset_waivers(d for d in datasets if d.members.get(key) == file.sha256)
        remaining = [
            finding
            for finding in file.in_name
            if not self._admits(file, finding, self._by_value(finding), *by_name)
        ]
        for finding, column in zip(file.in_content, file.columns, strict=True):
            by_value = None if finding.fingerprint == file.digest else self._by_value(finding)
            by_file = self._by_file(finding.rule, file)
            by_column = [self._by_column(finding.rule, path, column) for path in paths if column]
            # The widest comes last, so that reports count under it only what nothing else admits.
            if not self._admits(file, finding, by_value, by_file, *by_content, *by_column):
                remaining.append(finding)
        return remaining

    def unwaived_parts(self, file: FileFindings) -> Iterator[Unscanned]:
        for part in file.unreadable:
            # Reports list a waived part as a finding, with the reason as its place.
            listed = Finding(
                NOT_SCANNED, Severity.HIGH, 1.0, part.file, None, part.reason, file.digest
            )
            if not self._admits(file, listed, self._by_file(NOT_SCANNED, file)):
                yield part

    def _by_value(self, finding: Finding) -> Waiver | None:
        return self._index.get(("value", finding.rule, finding.fingerprint))

    def _by_file(self, rule: str, file: FileFindings) -> Waiver | None:
        return self._index.get(("file", rule, file.digest)) if file.sha256 else None

    def _by_column(self, rule: str, path: str, column: ColumnDigests) -> Waiver | None:
        if (rule, path, column) not in self._for_columns:
            digest = self._key.of_column(rule, path, column.place)
            self._for_columns[rule, path, column] = self._index.get(("column", rule, digest))
        return self._for_columns[rule, path, column]

    def _dataset_waivers(self, datasets: Iterable[Dataset]) -> list[Waiver]:
        digests = {dataset.digest for dataset in datasets}
        return [waiver for waiver in self._for_datasets if waiver.digest in digests]

    def _admits(self, file: FileFindings, finding: Finding, *candidates: Waiver | None) -> bool:
        """Use the first candidate that is in force for the finding's rule, if there is one."""
        matching = [w for w in candidates if w and w.rule in (None, finding.rule)]
        if waiver := next((w for w in matching if not w.expired), None):
            self.waived.append((finding, waiver))
            use = self.uses.setdefault(waiver, WaiverUse())
            use.findings += 1
            use.places[file.target, finding.where] = None
        elif matching:
            self.expired.setdefault(matching[0], finding)
        return waiver is not None


def _misspelt_rules(waivers: Waivers, plan: ScanPlan) -> Iterator[Advice]:
    """A warning and no error, because a waiver may outlive a rule of the user's own."""
    known = {*RULES, *enabled_rules(plan.rules), NOT_SCANNED}
    for number, waiver in enumerate(waivers.entries, 1):
        if waiver.rule and waiver.rule not in known:
            close = get_close_matches(waiver.rule.upper(), known, n=1)
            step = f'Did you mean "{close[0]}"?' if close else "Delete it."
            yield Advice(WAIVERS_FILE, f"waiver {number} names no rule, and admits nothing. {step}")


def _expiry_warnings(waivers: dict[Waiver, Finding]) -> Iterator[Advice]:
    for waiver, finding in waivers.items():
        if waiver.expires < today() + _WARN_BEFORE_EXPIRY:
            ends = "expired" if waiver.expired else "expires"
            yield Advice(
                finding.file,
                f"the waiver for {waiver.rule or 'this data set'} {ends} on {waiver.expires}; "
                "review it, and renew it with `trtguard waive`",
            )
