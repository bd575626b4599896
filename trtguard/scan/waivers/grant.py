"""Turning what a scan finds today into waivers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from trtguard.core.config import Config
from trtguard.core.config.rules import RuleSettings
from trtguard.core.errors import UsageError
from trtguard.core.evidence import WaiverKind
from trtguard.core.report import Finding, ScanReport
from trtguard.formats.items import TextKind
from trtguard.scan.findings import FileFindings, findings_by_file
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.masker import Masker
from trtguard.scan.masking.paths import mask_path, parts_of
from trtguard.scan.plan import ScanPlan
from trtguard.scan.reports.groups import Group
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.scanner import Scanner, open_scanner
from trtguard.scan.run.targets import FileLister, ScanKind
from trtguard.scan.waivers.apply_waivers import apply_waivers
from trtguard.scan.waivers.columns import project_paths
from trtguard.scan.waivers.datasets import DatasetFinder, read_dataset
from trtguard.scan.waivers.file import NOT_SCANNED, Waiver, load_waivers, today
from trtguard.scan.waivers.records import first_places
from trtguard.scan.waivers.writing import add_waivers, lasting_key

# Nobody reviews more entries than this for one rule in one file, so the file gets one instead.
MOST_VALUES = 100


@dataclass(frozen=True)
class WaiverRequest:
    reason: str
    expires: date
    rules: tuple[str, ...] = ()  # If empty: every rule that finds something, but not NOT_SCANNED.
    lawful_basis: str | None = None  # With it, each path is admitted as a whole data set.
    columns: tuple[str, ...] = ()  # With them, only these columns are waived, and as a whole.

    def covers(self, rule: str) -> bool:
        """Nobody has seen what an unreadable file holds, so that is waived only when named."""
        return rule in self.rules if self.rules else rule != NOT_SCANNED

    def waiver(self, kind: WaiverKind, rule: str | None, digest: str, **fields: Any) -> Waiver:
        return Waiver(
            kind=kind,
            rule=rule,
            digest=digest,
            reason=self.reason,
            expires=self.expires,
            lawful_basis=self.lawful_basis or None,
            **fields,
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
        request = _without_values(request, results.masker)
        if request.lawful_basis:
            named = [(read_dataset(p, lister, key), results.masker.path(str(p))) for p in paths]
            wanted = [
                request.waiver(
                    "dataset", rule, dataset.digest, seen_in=name, files=len(dataset.members)
                )
                for dataset, name in named
                for rule in request.rules or [None]
                if dataset.members
            ]
        else:
            files, masker = list(findings_by_file(results, scanner.plan)), results.masker
            names = [project_paths(f.target, config.folder, masker.encoding)[0] for f in files]
            shown = _masked_paths(names, masker, scanner)
            wanted = list(
                _for_columns(files, list(zip(names, shown, strict=True)), request, key)
                if request.columns
                else _for_findings(files, shown, request)
            )
        new = list({waiver.identity: waiver for waiver in reversed(wanted)}.values())[::-1]
        if new:
            add_waivers(config.waivers_file, key, new)
        waivers = load_waivers(config.waivers_file)
        datasets = DatasetFinder(waivers, paths, lister)
        remaining, _ = apply_waivers(results, scanner, waivers, datasets.near, config.folder)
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
    if request.columns and request.lawful_basis:
        raise UsageError("--column and --dataset exclude each other. Run `waive` once for each.")
    if request.columns and NOT_SCANNED in request.rules:
        raise UsageError(f"A column's waiver cannot admit {NOT_SCANNED}. Leave --column out.")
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


def _for_findings(
    files: Sequence[FileFindings], paths: Sequence[str], request: WaiverRequest
) -> Iterator[Waiver]:
    """The waivers for the files' findings, each with every file and place that it applies to."""
    places: dict[tuple[WaiverKind, str, str], list[str]] = {}
    for file, path in zip(files, paths, strict=True):
        for (kind, rule, digest), findings in _bindings(file).items():
            if request.covers(rule):
                where = Group(path, rule, findings).places
                seen = f"{path}, {where}" if where else path
                places.setdefault((kind, rule, digest), []).append(seen)
    for (kind, rule, digest), seen_in in places.items():
        yield request.waiver(kind, rule, digest, seen_in=first_places(seen_in))


def _bindings(file: FileFindings) -> dict[tuple[WaiverKind, str, str], list[Finding]]:
    """The findings by their value, or by the file where a rule found no value or very many."""
    values = Counter(rule for rule, _ in {(f.rule, f.fingerprint) for f in file.in_content})
    bound: dict[tuple[WaiverKind, str, str], list[Finding]] = defaultdict(list)
    for finding in file.in_name:
        bound["value", finding.rule, finding.fingerprint].append(finding)
    for finding in file.in_content:
        is_too_many = file.sha256 and values[finding.rule] > MOST_VALUES
        if is_too_many or finding.fingerprint == file.digest:
            bound["file", finding.rule, file.digest].append(finding)
        else:
            bound["value", finding.rule, finding.fingerprint].append(finding)
    if file.unreadable:
        bound["file", NOT_SCANNED, file.digest] = []
    return bound


def _for_columns(
    files: Sequence[FileFindings],
    paths: Sequence[tuple[str, str]],
    request: WaiverRequest,
    key: DigestKey,
) -> Iterator[Waiver]:
    """A waiver for each rule that finds something in a named column of each file.

    `paths` has each file's path in the project, as it is and masked.
    """
    found = {
        (path, shown, finding.rule, finding.where, column): None
        for file, (path, shown) in zip(files, paths, strict=True)
        for finding, column in zip(file.in_content, file.columns, strict=True)
        if column and request.covers(finding.rule)
    }
    for number, name in enumerate(request.columns, 1):
        heading, is_met = key.of_heading(name), False
        for path, shown, rule, where, column in found:
            if column.heading == heading or where == name:
                digest, is_met = key.of_column(rule, path, column.place), True
                yield request.waiver("column", rule, digest, file=shown, where=where)
        if not is_met:
            raise _no_such_column(number, request, [where for *_, where, _ in found])


def _no_such_column(number: int, request: WaiverRequest, places: list[str]) -> UsageError:
    """It counts the flags and does not quote the name, which may be personal."""
    flag = f"--column number {number}" if len(request.columns) > 1 else "--column"
    step = "Nothing was found in any column. Leave the flag out to waive single findings."
    if places:
        step = f"Name one of these by its header: {'; '.join(first_places(places))}."
    return UsageError(f"{flag} names no column with a finding to waive. {step}")


def _masked_paths(paths: Sequence[str], masker: Masker, scanner: Scanner) -> list[str]:
    """The paths, masked. A scan from a subfolder has not checked the names of those above it."""
    parts = list(dict.fromkeys(part for path in paths for part in parts_of(path)))
    masked = dict(zip(parts, scanner.mask(parts, TextKind.NAME), strict=True))
    return [masker.text(mask_path(path, masked)) for path in paths]
