"""Turning what a scan finds today into waivers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UsageError
from trtguard.core.report import ScanReport
from trtguard.scan.findings import FileFindings, findings_by_file
from trtguard.scan.masking.masker import Masker
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.scanner import open_scanner
from trtguard.scan.run.targets import FileLister, ScanKind
from trtguard.scan.waivers.apply_waivers import apply_waivers
from trtguard.scan.waivers.datasets import DatasetFinder, read_dataset
from trtguard.scan.waivers.file import NOT_SCANNED, Kind, Waiver, load_waivers, today
from trtguard.scan.waivers.writing import add_waivers, lasting_key

# Nobody reviews more entries than this for one rule in one file, so the file gets one instead.
MOST_VALUES = 100


@dataclass(frozen=True)
class WaiverRequest:
    reason: str
    expires: date
    rules: tuple[str, ...] = ()  # If empty: every rule that finds something, but not NOT_SCANNED.
    lawful_basis: str | None = None  # With it, each path is admitted as a whole data set.

    def covers(self, rule: str) -> bool:
        """Nobody has seen what an unreadable file holds, so that is waived only when named."""
        return rule in self.rules if self.rules else rule != NOT_SCANNED

    def waiver(
        self, kind: Kind, rule: str | None, digest: str, seen_in: str, files: int | None = None
    ) -> Waiver:
        return Waiver(
            kind=kind,
            rule=rule,
            digest=digest,
            reason=self.reason,
            expires=self.expires,
            lawful_basis=self.lawful_basis or None,
            files=files,
            seen_in=seen_in,
        )


@dataclass(frozen=True)
class Grant:
    waivers: tuple[Waiver, ...]
    remaining: ScanReport  # The same scan, with the new waivers applied.


def grant(
    paths: Sequence[Path | str],
    config: Config,
    request: WaiverRequest,
    kind: ScanKind,
    model: Path | None = None,
) -> Grant:
    """Scan the paths, and add a waiver to the project's file for what the request covers."""
    _check(request, config.rules)
    lister = FileLister(config.scan, config.folder)
    with (
        lasting_key(config.waivers_file) as key,
        open_scanner(ScanPlan.of(config, key).for_model(model, config)) as scanner,
    ):
        results = scanner.scan_paths(paths, lister, kind)
        files = list(findings_by_file(results, scanner.plan))
        request = _without_values(request, results.masker)
        if request.lawful_basis:
            named = [(read_dataset(p, lister, key), results.masker.path(str(p))) for p in paths]
            wanted = [
                request.waiver("dataset", rule, dataset.digest, name, len(dataset.members))
                for dataset, name in named
                for rule in request.rules or [None]
                if dataset.members
            ]
        else:
            wanted = [waiver for file in files for waiver in _waivers_for(file, request)]
        new = list({waiver.identity: waiver for waiver in reversed(wanted)}.values())[::-1]
        if new:
            add_waivers(config.waivers_file, key, new)
        waivers = load_waivers(config.waivers_file)
        datasets = DatasetFinder(waivers, paths, lister)
        remaining, _ = apply_waivers(results, scanner, waivers, datasets.near)
    return Grant(tuple(new), remaining)


def _check(request: WaiverRequest, rules: RuleSettings) -> None:
    if not request.reason.strip():
        raise UsageError("--reason is empty. Say why this is accepted, for whoever reviews it.")
    if request.expires < today():
        raise UsageError(f"--expires {request.expires} has passed. Name today or a later day.")
    if request.lawful_basis and NOT_SCANNED in request.rules:
        raise UsageError(
            f"A data set's waiver cannot admit {NOT_SCANNED}. Waive those files alone."
        )
    known = [*enabled_rules(rules), NOT_SCANNED]
    for rule in request.rules:
        if rule not in known:
            close = get_close_matches(rule, known, n=1)
            step = f'Did you mean "{close[0]}"?' if close else "Name it as the report does."
            raise UsageError(f'--rule "{rule}" is not a rule that is on. {step}')


def _without_values(request: WaiverRequest, masker: Masker) -> WaiverRequest:
    """Mask any found value that the request quotes, because the waivers file is committed."""
    basis = request.lawful_basis and masker.text(request.lawful_basis)
    return replace(request, reason=masker.text(request.reason), lawful_basis=basis)


def _waivers_for(file: FileFindings, request: WaiverRequest) -> Iterator[Waiver]:
    """A waiver for each value, or one for the file where a rule found no value or very many."""
    for finding in file.in_name:
        if request.covers(finding.rule):
            yield request.waiver("value", finding.rule, finding.fingerprint, file.name)
    fingerprints: dict[str, dict[str, None]] = {}
    for finding in file.in_content:
        fingerprints.setdefault(finding.rule, {})[finding.fingerprint] = None
    if file.unreadable:
        fingerprints[NOT_SCANNED] = {file.digest: None}
    for rule in filter(request.covers, fingerprints):
        is_too_many = file.sha256 and len(fingerprints[rule]) > MOST_VALUES
        for digest in [file.digest] if is_too_many else fingerprints[rule]:
            kind: Kind = "file" if digest == file.digest else "value"
            yield request.waiver(kind, rule, digest, file.name)
