"""What verifying a bundle has found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.keyless import Identity
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.evidence import EngineRecord
from trtguard.release.bundle.approvals import Approval
from trtguard.release.bundle.contents import Differences
from trtguard.release.bundle.summary import Summary
from trtguard.release.check import Check
from trtguard.release.engine_requirements import COMPILE_IT
from trtguard.release.ledger.chain import Checkpoint
from trtguard.release.ledger.entries import ApprovalRemark
from trtguard.release.plans import Plan
from trtguard.release.policy import Policy


@dataclass(frozen=True)
class SignedFolder:
    """A folder whose provenance a trusted builder signed, and how its files compare."""

    folder: Path
    bundle: BundleProvenance
    builder: PublicKey | Identity
    names: dict[str, str]  # The name that each signed file has in this folder.
    digests: dict[str, str]
    differences: Differences
    approvals: tuple[Approval, ...]
    summary: Summary | None
    checkpoint: Checkpoint | None

    @property
    def signers(self) -> list[str]:
        """The ids of whoever built the bundle, and compiled it."""
        return [*(origin.signer for origin in self.bundle.record.origins), self.builder.id]

    @property
    def engines(self) -> list[EngineRecord]:
        return [engine for engine in self.bundle.record.engines if engine.file in self.names]


@dataclass(frozen=True)
class Verification:
    location: str
    policy: Policy
    checks: tuple[Check, ...]
    signed: SignedFolder | None = None  # None: the provenance itself did not verify.
    precisions: tuple[str, ...] = ()  # Those that the requirements were checked for.
    approvals: tuple[Approval, ...] = ()  # Those that count.
    notes: tuple[str, ...] = ()
    others: tuple["Verification", ...] = ()  # Of a Triton version's plans for other GPUs.

    @property
    def failures(self) -> list[Check]:
        return [check for each in self.all for check in each.checks if not check.passed]

    @property
    def all(self) -> tuple["Verification", ...]:
        return (self, *self.others)

    @property
    def remarks(self) -> list[ApprovalRemark]:
        with_remarks = (each for each in self.approvals if each.remarks)
        return [ApprovalRemark(key=each.key.id, **each.remarks) for each in with_remarks]

    def adding(self, *checks: Check | None, notes: Sequence[str] = ()) -> "Verification":
        added = (*self.checks, *filter(None, checks))
        return replace(self, checks=added, notes=(*self.notes, *notes))

    def plan(self, precision: str | None, prefix: str = "") -> Plan:
        """The verified bundle's engine of one precision, as Triton would be given it."""
        signed = self.require()
        if not (present := [engine.precision for engine in signed.engines]):
            raise UsageError(
                f"{self.location} holds only graphs, which Triton cannot load. {COMPILE_IT}"
            )
        if precision not in present:
            raise UsageError(
                f"{self.location} has no {precision} engine. Choose --precision "
                f"{' or '.join(present)}."
            )
        return Plan.of(signed.bundle.record, precision, prefix)

    def require(self) -> SignedFolder:
        if self.signed is None or self.failures:
            causes = "".join(f"\n  {check.name}: {check.detail}" for check in self.failures)
            raise VerificationError(f"{self.location} failed verification.{causes}")
        return self.signed


def joined(bundles: Sequence[Verification]) -> Verification:
    """One verification of all the bundles of a version."""
    first, *others = (replace(each, others=()) for each in bundles)
    return replace(first, others=tuple(others))
