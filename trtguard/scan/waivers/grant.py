"""Turning what a scan finds today into waivers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.core.report import ScanReport
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.paths import mask_spans, repeats
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.runner import scan_session, survey_paths
from trtguard.scan.run.scan_files import Session, Survey
from trtguard.scan.run.targets import Subject
from trtguard.scan.waivers.apply_waivers import Case, cases, judge
from trtguard.scan.waivers.datasets import read_dataset
from trtguard.scan.waivers.file import NOT_SCANNED, Waiver, load_waivers, today
from trtguard.scan.waivers.writing import add_waivers, lasting_key

# Nobody reviews more entries than this for one rule in one file, so the file gets one instead.
MOST_VALUES = 100


@dataclass(frozen=True)
class Request:
    reason: str
    expires: date
    rules: tuple[str, ...] = ()  # None named: every rule that finds something.
    lawful_basis: str | None = None  # With it, each path is admitted as a whole data set.


@dataclass(frozen=True)
class Grant:
    waivers: tuple[Waiver, ...]
    remaining: ScanReport  # The same scan, judged with the new waivers.


def grant(
    paths: Sequence[Path | str], config: Config, request: Request, *, subject: Subject = "data"
) -> Grant:
    _check(request, config)
    with lasting_key(config.waivers_file) as key, scan_session(config, key) as session:
        surveyed = survey_paths(paths, session, subject)
        found = [case for case in cases(surveyed, session) if _is_meant(case, request)]
        request = _without_values(request, found, key)
        if request.lawful_basis:
            new = list(_for_datasets(paths, surveyed, session, request))
        else:
            new = list(_for_cases(found, key, request))
        new = list({waiver.identity: waiver for waiver in reversed(new)}.values())[::-1]
        if new:
            add_waivers(config.waivers_file, key, new)
        remaining = judge(surveyed, session, load_waivers(config.waivers_file), paths).report
    return Grant(tuple(new), remaining)


def _check(request: Request, config: Config) -> None:
    if not request.reason.strip():
        raise UsageError("--reason is empty. Say why this is accepted, for whoever reviews it.")
    if request.expires < today():
        raise UsageError(f"--expires {request.expires} has passed. Name today or a later day.")
    if request.lawful_basis and NOT_SCANNED in request.rules:
        raise UsageError(
            f"A data set's waiver cannot admit {NOT_SCANNED}. Waive those files alone."
        )
    known = [*enabled_rules(config.rules), NOT_SCANNED]
    for rule in request.rules:
        if rule not in known:
            from difflib import get_close_matches

            close = get_close_matches(rule, known, n=1)
            step = f'Did you mean "{close[0]}"?' if close else "Name it as the report does."
            raise UsageError(f'--rule "{rule}" is not a rule that is on. {step}')


def _is_meant(case: Case, request: Request) -> bool:
    """Nobody has seen what an unreadable file holds, so that is waived only when asked for."""
    rule = case.finding.rule
    return rule in request.rules if request.rules else rule != NOT_SCANNED


def _without_values(request: Request, found: Iterable[Case], key: DigestKey) -> Request:
    """The waivers file is committed, and a reason may quote the very value."""
    digests = {case.finding.fingerprint for case in found}

    def masked(text: str) -> str:
        return mask_spans(text, repeats(text, lambda run: key.of_value(run) in digests))

    basis = request.lawful_basis and masked(request.lawful_basis)
    return replace(request, reason=masked(request.reason), lawful_basis=basis)


def _for_cases(found: Sequence[Case], key: DigestKey, request: Request) -> Iterator[Waiver]:
    distinct = {(c.target, c.finding.rule, c.finding.fingerprint): c for c in found}
    values = Counter((target, rule) for target, rule, _ in distinct)
    whole = set()
    for (target, rule, digest), case in distinct.items():
        by_value = case.has_value and (not case.sha256 or values[target, rule] <= MOST_VALUES)
        if by_value or (target, rule) not in whole:
            if not by_value:
                whole.add((target, rule))
            yield Waiver(
                kind="value" if by_value else "file",
                rule=rule,
                digest=digest if by_value else key.of_file(case.sha256 or ""),
                reason=request.reason,
                expires=request.expires,
                seen_in=case.finding.file,
            )


def _for_datasets(
    paths: Sequence[Path | str], surveyed: Survey, session: Session, request: Request
) -> Iterator[Waiver]:
    for path in paths:
        dataset = read_dataset(path, session.setup.config, session.setup.key)
        for rule in (request.rules or [None]) if dataset.members else ():
            yield Waiver(
                kind="dataset",
                rule=rule,
                digest=dataset.digest,
                reason=request.reason,
                expires=request.expires,
                lawful_basis=request.lawful_basis,
                files=len(dataset.members),
                seen_in=surveyed.names.show(str(path)),
            )
