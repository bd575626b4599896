"""The ledger's records, and what they say about one bundle. Nothing here reads a file."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from trtguard.attest.provenance import BundleProvenance
from trtguard.core.evidence import Record
from trtguard.release.requirements import input_files, verdicts


class BuildFacts(Record):
    """What the ledger keeps of a bundle, so that it can answer after the bundle is gone."""

    started: datetime
    engines: dict[str, str]
    files: dict[str, tuple[str, ...]]  # The inputs' digests, by role.
    calibration: str  # "synthetic", "real", "mixed" or "none".
    calibration_samples: int
    evaluation: str
    waivers: int
    waived_rules: tuple[str, ...]
    lawful_bases: tuple[str, ...]
    isolated: bool

    @classmethod
    def of(cls, bundle: BundleProvenance) -> "BuildFacts":
        record = bundle.record
        files: dict[str, set[str]] = {}
        for file in input_files(record):
            files.setdefault(file.role, set()).add(file.sha256)
        waivers = [waiver for verdict in verdicts(record) for waiver in verdict.waivers]
        return cls(
            started=record.started,
            engines=bundle.engines,
            files={role: tuple(sorted(digests)) for role, digests in files.items()},
            calibration=record.calibration.source if record.calibration else "none",
            calibration_samples=record.calibration.samples if record.calibration else 0,
            evaluation=record.accuracy.data,
            waivers=len(waivers),
            waived_rules=tuple(sorted({waiver.rule or "any rule" for waiver in waivers})),
            lawful_bases=tuple(sorted({w.lawful_basis for w in waivers if w.lawful_basis})),
            isolated=record.protections.no_network,
        )


class Event(Record):
    # A "failure" follows a promotion whose target failed at the last step.
    kind: Literal["promotion", "refusal", "revocation", "failure"]
    time: datetime
    policy: str
    bundle: str | None = None  # None: it could not be read.
    name: str | None = None
    env: str | None = None
    location: str | None = None
    precision: str | None = None
    builder: str | None = None
    approvers: tuple[str, ...] = ()
    reason: str | None = None
    facts: BuildFacts | None = None  # They can be long, so only a bundle's first record has them.


class Entry(Event):
    version: Literal[1]
    number: int  # From 1.
    previous: str | None  # The digest of the line before.
    key: str


def facts_by_bundle(entries: Iterable[Entry]) -> dict[str, BuildFacts]:
    return {entry.bundle: entry.facts for entry in entries if entry.bundle and entry.facts}


def promotions(entries: Iterable[Entry], bundle: str) -> list[Entry]:
    """The bundle's last promotion or failure at each place."""
    last = {
        (entry.location, entry.env): entry
        for entry in entries
        if entry.bundle == bundle and entry.kind in ("promotion", "failure")
    }
    return list(last.values())


class Revocations:
    def __init__(self, entries: Sequence[Entry]) -> None:
        known = facts_by_bundle(entries)
        self._revoked = [
            (entry, known.get(entry.bundle or ""))
            for entry in entries
            if entry.kind == "revocation"
        ]

    def find(self, digest: str, facts: BuildFacts) -> Entry | None:
        """The record that revokes this bundle, or another packaging of the same engines."""
        for entry, revoked in self._revoked:
            if entry.bundle == digest or (revoked and _same_engines(facts, revoked)):
                return entry
        return None


def _same_engines(facts: BuildFacts, revoked: BuildFacts) -> bool:
    shared = set(facts.engines.values()) & set(revoked.engines.values())
    # A small model can build to the same bytes twice, and a new build is a new decision.
    return bool(shared) and facts.started == revoked.started
