"""Verifying a bundle where it lies. It loads no engine, and a local bundle needs no network."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.keyless import Identity
from trtguard.core.config import Config
from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import VerificationError, file_errors
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE, EngineRecord
from trtguard.core.report import count
from trtguard.release.bundle import contents
from trtguard.release.bundle.approvals import (
    Approval,
    count_approvals,
    intact_approvals,
    is_approval_file,
)
from trtguard.release.bundle.signatures import check_chain, verify_provenance
from trtguard.release.bundle.summary import (
    CHECKPOINT_FILE,
    PLAN_FILE,
    SUMMARY_FILE,
    Summary,
    published_names,
    read_summary,
)
from trtguard.release.check import Check
from trtguard.release.ledger.chain import Checkpoint, Ledger, read_checkpoint, read_ledger
from trtguard.release.ledger.entries import BuildFacts
from trtguard.release.policy import Policy, ReleaseConfig, load_policy
from trtguard.release.requirements import check_record
from trtguard.release.targets import open_bundle


@dataclass(frozen=True)
class SignedFolder:
    """A folder whose provenance a trusted builder signed, and how its files compare."""

    bundle: BundleProvenance
    builder: PublicKey | Identity
    names: dict[str, str]  # The name that each signed file has in this folder.
    digests: dict[str, str]
    differences: contents.Differences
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
    approvers: tuple[PublicKey, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def require(self) -> SignedFolder:
        if self.signed is None or self.failures:
            causes = "".join(f"\n  {check.name}: {check.detail}" for check in self.failures)
            raise VerificationError(f"{self.location} failed verification.{causes}")
        return self.signed


def verify_bundle(
    bundle: str | Path, config: Config, *, keys: Sequence[Path] = (), env: str | None = None
) -> BundleProvenance:
    """Verify a bundle, or a published copy, against the policy. `keys` replace its builders."""
    release = ReleaseConfig(config.release, config.file)
    return examine(str(bundle), release, load_policy(release, env, keys=keys)).require().bundle


def examine(address: str, config: ReleaseConfig, policy: Policy) -> Verification:
    """Run every check on the bundle at an address. A failed check raises nothing."""
    with open_bundle(address) as opened:
        verification = examine_folder(opened.folder, opened.location, policy)
    return with_ledger(with_approvals(verification), config)


def examine_folder(
    folder: Path, location: str, policy: Policy, *, only: Collection[str] = ()
) -> Verification:
    """Check the signatures, files and requirements; with `only`, those of these precisions."""
    try:
        with file_errors(location):
            signed = _read_folder(folder, policy)
    except VerificationError as error:
        failure = Check("signature", False, str(error), "not by a trusted builder")
        return Verification(location, policy, (failure,))
    record = signed.bundle.record
    present = [engine.precision for engine in signed.engines] or list(record.graph_files)
    precisions = [each for each in present if each in only] or present
    made = "compiled" if record.origins else "built"
    checks = [Check("signature", True, f"{made} by {signed.builder}"), _check_files(signed)]
    if record.origins:
        checks.append(check_chain(folder, signed.bundle, policy))
    for wanted in policy.requirements:
        checks += check_record(record, precisions, wanted, datetime.now(timezone.utc))
    return Verification(location, policy, tuple(dict.fromkeys(checks)), signed)


def with_approvals(verification: Verification) -> Verification:
    """Add the check of the approvals, where the policy is an environment's."""
    signed, policy = verification.signed, verification.policy
    if signed is None or policy.env is None:
        return verification
    check, keys, notes = count_approvals(signed.approvals, signed.bundle, signed.signers, policy)
    checks = (*verification.checks, check)
    return replace(verification, checks=checks, approvers=tuple(keys), notes=tuple(notes))


def with_ledger(
    verification: Verification, config: ReleaseConfig, ledger: Ledger | None = None
) -> Verification:
    """Add the checks that need the ledger: who promoted this copy, and whether it is revoked."""
    signed, file = verification.signed, config.ledger_file
    if signed is None:
        return verification
    checks, notes = [], verification.notes
    if signed.summary and config.ledger_keys():
        checks.append(_check_promoter(signed.summary, config))
    elif signed.summary:
        notes += ("Who promoted this copy was not checked: the policy lists no promoters.",)
    try:
        ledger = ledger or (read_ledger(file, config) if file else None)
        if ledger and (ledger.entries or config.settings.ledger or config.settings.env):
            if signed.checkpoint and signed.checkpoint.key in config.ledger_keys():
                ledger.require(signed.checkpoint)
            checks.append(_check_not_revoked(signed.bundle, ledger))
    except VerificationError as error:
        checks.append(Check("revocation", False, str(error), "the ledger does not verify"))
    return replace(verification, checks=(*verification.checks, *checks), notes=notes)


def _read_folder(folder: Path, policy: Policy) -> SignedFolder:
    contents.require_provenance(folder)
    entries = contents.list_entries(folder)
    # Each statement is read once, so that its digest is of the bytes that were verified.
    statements = {
        name: contents.read_statement_file(folder / name)
        for name, plain in entries.items()
        if plain and _is_statement(name)
    }
    bundle, builder = verify_provenance(statements[PROVENANCE_FILE], policy)
    summary = checkpoint = None
    if SUMMARY_FILE in statements:
        summary = read_summary(statements[SUMMARY_FILE])
        if summary.bundle != bundle.digest or summary.precision not in (None, *bundle.engines):
            raise VerificationError(f"{SUMMARY_FILE} is another bundle's. Promote this one again.")
        with suppress(VerificationError):  # It is then listed as changed or missing.
            checkpoint = read_checkpoint(statements.get(CHECKPOINT_FILE, b""), CHECKPOINT_FILE)
    elif PLAN_FILE in entries and not any(e.file in entries for e in bundle.record.engines):
        raise VerificationError(f"{SUMMARY_FILE} is missing. Promote the bundle again.")

    names = published_names(bundle, summary.precision if summary else None)
    approvals = tuple(intact_approvals(statements))
    intact = [PROVENANCE_FILE, *(approval.file for approval in approvals)]
    intact += [SUMMARY_FILE] * bool(summary) + [CHECKPOINT_FILE] * bool(checkpoint)
    digests = {name: sha256_bytes(statements[name]) for name in intact}
    # A file with an approval's name is a changed approval, not a stray file.
    expected = dict.fromkeys(filter(is_approval_file, entries), "") | digests
    if summary:
        # A promoter may add statements, but never a file that the builder did not sign.
        expected |= {name: digest for name, digest in summary.files.items() if _is_statement(name)}
    for name, here in names.items():
        expected[here] = bundle.statement.subjects[name]
        if entries.get(here):
            digests[here] = sha256_file(folder / here)
    differences = contents.compare(expected, {name: digests.get(name) for name in entries})
    return SignedFolder(
        bundle, builder, names, digests, differences, approvals, summary, checkpoint
    )


def _is_statement(name: str) -> bool:
    own = (PROVENANCE_FILE, SUMMARY_FILE, CHECKPOINT_FILE)
    return name in own or name.rpartition("/")[0] == APPROVALS_FOLDER


def _check_files(signed: SignedFolder) -> Check:
    if not signed.differences:
        return Check("files", True, f"all {count(len(signed.names), 'signed file')} unchanged")
    kinds = vars(signed.differences).items()
    listed = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in kinds if names)
    detail = f"{listed}. Fetch the bundle again, or remove what was added."
    return Check("files", False, detail, "changed, missing or extra")


def _check_promoter(summary: Summary, config: ReleaseConfig) -> Check:
    keys = config.summary_keys(summary.env)
    promoted = f"promoted to {summary.env} by"
    if summary.key in keys:
        return Check("promotion", True, f"{promoted} {keys[keys.index(summary.key)]}")
    cause = f"{promoted} the key {short_id(summary.key.id)}, which is not among its promoters"
    return Check("promotion", False, f"{cause}. Promote the bundle again.", cause)


def _check_not_revoked(bundle: BundleProvenance, ledger: Ledger) -> Check:
    if revocation := ledger.find_revocation(bundle.digest, BuildFacts.of(bundle)):
        cause = f"revoked on {revocation.time:%Y-%m-%d} ({revocation.reason})"
        if any(origin.digest == revocation.bundle for origin in bundle.record.origins):
            cause = f"compiled from {short_id(revocation.bundle or '')}, which was {cause}"
        return Check("revocation", False, f"{cause}. Release a new build.", cause)
    if not ledger.entries:
        return Check("revocation", True, f"{ledger.file} has no records yet")
    return Check("revocation", True, f"none in the {count(len(ledger.entries), 'ledger record')}")
