"""The ledger's records."""

from datetime import datetime
from typing import Literal

from trtguard.attest.provenance import BundleProvenance
from trtguard.core.evidence import Record
from trtguard.release.requirements import verdicts


class OriginFacts(Record):
    """What tells an earlier bundle of a compiled bundle's chain, however it is packaged."""

    digest: str
    started: datetime
    engines: dict[str, str]


class BuildFacts(Record):
    """What the ledger keeps of a bundle, so that it can answer after the bundle is gone."""

    started: datetime
    engines: dict[str, str]  # Their digests, or the graphs' where the bundle has no engine.
    files: dict[str, tuple[str, ...]]  # The inputs' digests, by role.
    calibration: str  # "synthetic", "real", "mixed" or "none".
    calibration_samples: int
    evaluation: str
    waivers: int
    waived_rules: tuple[str, ...]
    lawful_bases: tuple[str, ...]
    isolated: bool
    origins: tuple[OriginFacts, ...] = ()  # Of a compiled bundle, the build first.

    @classmethod
    def of(cls, bundle: BundleProvenance) -> "BuildFacts":
        record = bundle.record
        files: dict[str, set[str]] = {}
        table_files = record.calibration.table_files if record.calibration else ()
        for file in (*record.files, *table_files):
            files.setdefault(file.role, set()).add(file.sha256)
        waivers = [waiver for verdict in verdicts(record) for waiver in verdict.waivers]
        return cls(
            started=record.started,
            engines=bundle.products,
            files={role: tuple(sorted(digests)) for role, digests in files.items()},
            calibration=record.calibration.source if record.calibration else "none",
            calibration_samples=record.calibration.samples if record.calibration else 0,
            evaluation=record.accuracy.data,
            waivers=len(waivers),
            waived_rules=tuple(sorted({waiver.rule or "any rule" for waiver in waivers})),
            lawful_bases=tuple(sorted({w.lawful_basis for w in waivers if w.lawful_basis})),
            isolated=all(run.protections.no_network for run in record.runs),
            origins=tuple(
                OriginFacts(digest=origin.digest, started=origin.started, engines=origin.products)
                for origin in record.origins
            ),
        )

    def of_origins(self) -> dict[str, "BuildFacts"]:
        """The facts of each bundle that this one was compiled from, by its digest."""
        return {
            origin.digest: self.model_copy(
                update={
                    "started": origin.started,
                    "engines": origin.engines,
                    "origins": self.origins[:number],
                }
            )
            for number, origin in enumerate(self.origins)
        }

    def digests(self) -> set[str]:
        """The digests of its inputs, whatever their role."""
        return set().union(*self.files.values())

    def same_engines(self, other: "BuildFacts") -> bool:
        shared = set(self.engines.values()) & set(other.engines.values())
        # A small model can build to the same bytes twice, and a new build is a new decision.
        return bool(shared) and self.started == other.started


class ApprovalRemark(Record):
    """What an approver signed beside the approval itself."""

    key: str
    comment: str | None = None
    dpia: str | None = None  # Where the impact assessment is filed.

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.dpia and f"DPIA: {self.dpia}", self.comment)))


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
    remarks: tuple[ApprovalRemark, ...] = ()
    reason: str | None = None
    samples: tuple[str, ...] = ()  # A revocation with these digests revokes whatever used one.
    facts: BuildFacts | None = None  # They can be long, so only a bundle's first record has them.


class Entry(Event):
    # Only a record with `samples` is of version 2: a release that would overlook them refuses it.
    version: Literal[1, 2]
    number: int  # From 1.
    previous: str | None  # The digest of the line before.
    key: str
