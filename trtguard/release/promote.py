"""Promotion: verify a private copy of a bundle, record the decision, and publish that copy.

The record is written just before the version appears. A crash between the two leaves a record
with nothing published, which repeating the command completes. It never leaves an engine in
production that the ledger does not know of.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from trtguard.attest.signers.interface import Signer
from trtguard.core.config.release import Requirements
from trtguard.core.digests import sha256_file
from trtguard.core.errors import TrtguardError, UsageError, VerificationError
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.bundle.summary import (
    CHECKPOINT_FILE,
    SUMMARY_FILE,
    published_names,
    read_summary,
    sign_summary,
)
from trtguard.release.check import Check
from trtguard.release.engine_requirements import COMPILE_IT
from trtguard.release.ledger.chain import LedgerWriter, lock_ledger
from trtguard.release.ledger.entries import BuildFacts, Event
from trtguard.release.policy import ReleaseConfig, load_policy
from trtguard.release.targets import open_bundle, open_target
from trtguard.release.targets.interface import Target, VersionTakenError
from trtguard.release.targets.triton import TritonTarget
from trtguard.release.verify import (
    SignedFolder,
    Verification,
    examine_folder,
    with_approvals,
    with_ledger,
)

_MAX_ATTEMPTS = 20


@dataclass(frozen=True)
class Promotion:
    verification: Verification
    location: str | None = None  # None: it was refused.
    precision: str | None = None
    repeated: bool = False


def promote(
    address: str,
    config: ReleaseConfig,
    env: str,
    signer: Signer,
    *,
    to: str | None = None,
    precision: str | None = None,
    again: bool = False,
    flags: Requirements | None = None,
) -> Promotion:
    """Publish the bundle, or record why not. `flags` can only add to the policy."""
    policy = load_policy(config, env, flags=flags, flags_win=False)
    settings = config.environment(env)
    if (to := settings.to if to is None else to) is None:
        raise UsageError(f"Say where to promote with --to, or with `to` in [release.env.{env}].")
    if signer.public_key not in config.promoters():
        # The ledger trusts only promoters, so this refusal cannot be recorded.
        raise VerificationError(
            f"{signer.public_key} is not among the promoters of {env}. Use a key that "
            f"`promoters` lists in [release.env.{env}]."
        )
    target = open_target(to)
    one_engine = isinstance(target, TritonTarget)
    if precision and not one_engine:
        notice(f"{to} gets the whole bundle, so --precision has no effect.")
    precision = (precision or settings.precision or "int8") if one_engine else None

    with open_bundle(address, private=True) as opened:
        only = [precision] if precision else []
        verification = examine_folder(opened.folder, opened.location, policy, only=only)
        verification = with_approvals(verification)
        if signer.public_key not in policy.promoters:
            cause = f"{signer.public_key} is not among the promoters of {env}"
            unlisted = Check("promoter", False, f"{cause}. Use another key.", cause)
            verification = replace(verification, checks=(*verification.checks, unlisted))
        # Under the lock, no revocation can slip in between checking for one and publishing.
        with lock_ledger(config.require_ledger_file(), config, signer) as writer:
            verification = with_ledger(verification, config, writer.ledger)
            if verification.failures:
                causes = (f"{check.name}: {check.cause}" for check in verification.failures)
                writer.append(_event("refusal", verification, reason="; ".join(causes)))
                return Promotion(verification)
            return _Publisher(verification, opened.folder, target, precision, writer).run(again)


class _Publisher:
    """Publishes a verified bundle to a target and records it, under the ledger's lock."""

    def __init__(
        self,
        verification: Verification,
        folder: Path,
        target: Target,
        precision: str | None,
        writer: LedgerWriter,
    ) -> None:
        self._verification, self._signed = verification, verification.require()
        self._sources = _choose_files(self._signed, precision, verification.location)
        self._files = {name: folder / source for name, source in self._sources.items()}
        self._target, self._precision, self._writer = target, precision, writer

    def run(self, again: bool) -> Promotion:
        record = self._signed.bundle.record
        self._target.prepare(record)
        version, repeated = self._find_or_publish(again)
        self._target.finish(version, record)
        if any(e.precision == self._precision and e.backend == "rtx" for e in record.engines):
            notice(
                "warning: This is a TensorRT-RTX plan, which Triton's TensorRT back end does not "
                "load. For Triton, build or compile with --backend trt10 or trt11."
            )
        location = self._target.location(version)
        return Promotion(self._verification, location, self._precision, repeated)

    def _find_or_publish(self, again: bool) -> tuple[str, bool]:
        for _ in range(_MAX_ATTEMPTS):
            if version := self._published_version(again):
                self._record(version, repeated=True)
                return version, True
            version = self._target.next_version()
            with suppress(VersionTakenError):  # By a promotion that keeps another ledger.
                self._publish(version)
                return version, False
        raise UsageError(f"Others keep publishing to {self._target.location('')}. Try again later.")

    def _published_version(self, newest_only: bool) -> str | None:
        """The version that already holds this very promotion, intact."""
        named = self._target.named_version
        versions = [named] if named else self._target.versions()
        for version in reversed(versions[-1:] if newest_only else versions):
            if not self._holds_this_promotion(version):
                continue
            if version != versions[-1]:
                notice(
                    f"Version {versions[-1]} is newer. To go back to this bundle, promote it "
                    "with --again."
                )
            return version
        return None

    def _holds_this_promotion(self, version: str) -> bool:
        policy, location = self._verification.policy, self._target.location(version)
        try:
            summary = read_summary(self._target.read(version, SUMMARY_FILE) or b"")
        except VerificationError:  # Somebody else's version.
            return False
        wanted = (self._signed.bundle.digest, policy.env, self._precision)
        if (summary.bundle, summary.env, summary.precision) != wanted:
            return False
        if summary.key not in policy.promoters:  # Its summary proves nothing under this policy.
            return False
        with private_directory() as copy:
            self._target.fetch(version, copy)
            published = examine_folder(copy, location, policy).signed
        if published and not published.differences:
            return True
        notice(f"warning: {location} held this bundle, and no longer verifies.")
        return False

    def _publish(self, version: str) -> None:
        recorded = False
        try:
            with self._target.stage(version, self._files) as commit, private_directory() as last:
                self._record(version, repeated=False)
                recorded = True
                commit(self._write_statements(last))
        except BaseException:
            if recorded:
                with suppress(TrtguardError):  # The first error is the one to show.
                    self._writer.append(self._event("failure", version))
            raise

    def _write_statements(self, folder: Path) -> dict[str, Path]:
        checkpoint, summary = folder / CHECKPOINT_FILE, folder / SUMMARY_FILE
        bundle, policy, signer = self._signed.bundle, self._verification.policy, self._writer.signer
        checkpoint.write_bytes(self._writer.ledger.checkpoint(signer))
        digests = {name: self._signed.digests[source] for name, source in self._sources.items()}
        digests[CHECKPOINT_FILE] = sha256_file(checkpoint)
        summary.write_bytes(sign_summary(digests, bundle, policy, self._precision, signer))
        return {CHECKPOINT_FILE: checkpoint, SUMMARY_FILE: summary}

    def _record(self, version: str, *, repeated: bool) -> None:
        """Record the promotion, unless the last record about that place already says so."""
        event = self._event("promotion", version)
        entries = self._writer.ledger.entries
        last = next((e for e in reversed(entries) if e.location == event.location), None)
        same = ["kind", "bundle", "env", "precision"]
        if not repeated:  # A crashed run's record stands only if it was the same decision.
            same += ["policy", "approvers"]
        if last is None or any(getattr(last, name) != getattr(event, name) for name in same):
            self._writer.append(event)

    def _event(self, kind: Literal["promotion", "failure"], version: str) -> Event:
        bundle, ledger = self._signed.bundle, self._writer.ledger
        return _event(
            kind,
            self._verification,
            location=ledger.relative_location(self._target.location(version)),
            precision=self._precision,
            facts=None if bundle.digest in ledger.facts else BuildFacts.of(bundle),
        )


def _choose_files(signed: SignedFolder, precision: str | None, location: str) -> dict[str, str]:
    """Each name to publish, with the file that has its bytes."""
    present = [engine.precision for engine in signed.engines]
    if precision and not present:
        raise UsageError(f"{location} holds only graphs, which Triton cannot load. {COMPILE_IT}")
    if precision and precision not in present:
        raise UsageError(
            f"{location} has no {precision} engine. Choose --precision {' or '.join(present)}."
        )
    names = published_names(signed.bundle, precision)
    if not names.keys() <= signed.names.keys():
        raise UsageError(f"{location} holds only one engine. Promote the whole bundle instead.")
    approvals = [each.file for each in signed.approvals if each.is_for(signed.bundle)]
    statements = {name: name for name in (PROVENANCE_FILE, *approvals)}
    return {published: signed.names[name] for name, published in names.items()} | statements


def _event(kind: str, verification: Verification, **fields: Any) -> Event:
    if signed := verification.signed:
        fields |= {
            "bundle": signed.bundle.digest,
            "name": signed.bundle.record.name,
            "builder": signed.builder.id,
            "approvers": [key.id for key in verification.approvers],
        }
    policy = verification.policy
    fields |= {
        "kind": kind,
        "time": datetime.now(timezone.utc),
        "policy": policy.digest,
        "env": policy.env,
    }
    return Event.model_validate(fields)
