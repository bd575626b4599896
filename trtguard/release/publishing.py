"""Publishing verified bundles as one version of a target, and recording that in the ledger.

The record is written just before the version appears. A crash between the two leaves a record
with nothing published, which repeating the command completes. It never leaves an engine in
production that the ledger does not know of.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import TrtguardError, UsageError
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.bundle.summary import (
    CHECKPOINT_FILE,
    SUMMARY_FILE,
    published_names,
    sign_summary,
)
from trtguard.release.ledger.access import LedgerWriter
from trtguard.release.ledger.chain import Ledger
from trtguard.release.ledger.entries import BuildFacts, Event
from trtguard.release.targets.interface import Target, VersionTakenError
from trtguard.release.targets.published import read_version
from trtguard.release.verification import Verification
from trtguard.release.verify import examine_bundles

_MAX_ATTEMPTS = 50
_SAME_PROMOTION = ("kind", "bundle", "env", "precision")


@dataclass(frozen=True)
class _Part:
    """One bundle of a version."""

    verification: Verification
    prefix: str  # Of its files in the version: empty for the first, and such as "sm89/".
    files: dict[str, Path]  # By their names under that prefix.
    digests: dict[str, str]

    @property
    def digest(self) -> str:
        return self.verification.require().bundle.digest


class Publisher:
    def __init__(
        self,
        verification: Verification,
        target: Target,
        precision: str | None,
        writer: LedgerWriter,
        judge: Callable[[Verification, Ledger], object],
    ) -> None:
        """`judge` raises if the ledger, as it is just before the record, forbids the promotion."""
        self._verification, self._policy, self._judge = verification, verification.policy, judge
        self._target, self._precision, self._writer = target, precision, writer
        pairs = zip(verification.all, plan_prefixes(verification.all, precision), strict=True)
        self._parts = [_part(each, prefix, precision) for each, prefix in pairs]

    def find_or_publish(self, again: bool) -> tuple[str, bool]:
        """The version that holds this promotion, and whether it did so before."""
        for _ in range(_MAX_ATTEMPTS):
            if version := self._published_version(again):
                for part in self._parts:
                    self._writer.append(partial(self._decide, part, version, True))
                return version, True
            version = self._next_version()
            with suppress(VersionTakenError):
                self._publish(version)
                return version, False
            self._writer.refresh()
        raise UsageError(f"Others keep publishing to {self._target.location('')}. Try again later.")

    def _next_version(self) -> str:
        version = self._target.next_version()
        while self._is_claimed(version, self._writer.ledger):
            if self._target.named_version:
                raise UsageError(
                    f"The ledger gives {self._target.location(version)} to another promotion, and "
                    "trtguard never overwrites a version. Choose another tag."
                )
            version = str(int(version) + 1)
        return version

    def _is_claimed(self, version: str, ledger: Ledger) -> bool:
        """Whether another promotion has recorded this version, and may be about to publish it.

        Under a lock that cannot be: such a record is that of a promotion that was killed.
        """
        last = ledger.last_at(self._target.location(version))
        if self._writer.store.has_lock or last is None or last.kind != "promotion":
            return False
        ours = (self._parts[0].digest, self._policy.env, self._precision)
        return (last.bundle, last.env, last.precision) != ours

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
        if (published := read_version(self._target, version)) is None:
            return False
        summary = published.summary
        if (summary.env, summary.precision) != (self._policy.env, self._precision):
            return False
        if summary.key not in self._policy.promoters:  # It proves nothing under this policy.
            return False
        held = {prefix: each.bundle for prefix, each in published.summaries().items()}
        if held != {part.prefix: part.digest for part in self._parts}:
            return False
        with private_directory() as copy:
            self._target.fetch(version, copy)
            bundles = examine_bundles(copy, published.location, self._policy)
        if all(each.signed and not each.signed.differences for each in bundles):
            return True
        notice(f"warning: {published.location} held this bundle, and no longer verifies.")
        return False

    def _publish(self, version: str) -> None:
        files = {p.prefix + name: file for p in self._parts for name, file in p.files.items()}
        recorded: list[_Part] = []
        try:
            with self._target.stage(version, files) as commit, private_directory() as last:
                for part in self._parts:
                    self._writer.append(partial(self._decide, part, version, False))
                    recorded.append(part)
                commit(self._write_statements(last))
        except BaseException as error:
            with suppress(TrtguardError):  # The first error is the one to show.
                self._record_failure(version, recorded, error)
            raise

    def _record_failure(self, version: str, parts: Sequence[_Part], error: BaseException) -> None:
        # Without a lock, a job that takes a number after our record makes this same promotion.
        if isinstance(error, VersionTakenError) and not self._writer.store.has_lock:
            return
        for part in parts:
            self._writer.append(partial(self._event, "failure", part, version))

    def _decide(self, part: _Part, version: str, repeated: bool, ledger: Ledger) -> Event | None:
        """The record of the promotion, unless the last one about that place already says so."""
        self._judge(self._verification, ledger)
        if not repeated and self._is_claimed(version, ledger):
            raise VersionTakenError(
                f"Another promotion has taken {self._target.location(version)}."
            )
        event = self._event("promotion", part, version, ledger)
        last = ledger.last_at(self._location(part, version))
        # A crashed run's record stands only if it was the same decision.
        same = _SAME_PROMOTION if repeated else (*_SAME_PROMOTION, "policy", "approvers")
        if last and all(getattr(last, name) == getattr(event, name) for name in same):
            return None
        return event

    def _write_statements(self, folder: Path) -> dict[str, Path]:
        """Write each part's checkpoint and summary. The first part's summary names the others'."""
        signer = self._writer.signer
        files: dict[str, Path] = {}
        checkpoint = self._writer.ledger.checkpoint(signer)
        for part in reversed(self._parts):
            others = [] if part.prefix else [each.prefix for each in self._parts[1:]]
            digests = part.digests | {CHECKPOINT_FILE: sha256_bytes(checkpoint)}
            digests |= {n + SUMMARY_FILE: sha256_file(files[n + SUMMARY_FILE]) for n in others}
            summary = sign_summary(
                digests,
                part.verification.require().bundle,
                self._policy,
                self._precision,
                signer,
                approvals=[each.file for each in part.verification.approvals],
                plans=[prefix.rstrip("/") for prefix in others],
            )
            (folder / part.prefix).mkdir(exist_ok=True)
            for name, data in {CHECKPOINT_FILE: checkpoint, SUMMARY_FILE: summary}.items():
                files[part.prefix + name] = folder / part.prefix / name
                files[part.prefix + name].write_bytes(data)
        return files

    def _location(self, part: _Part, version: str) -> str:
        return f"{self._target.location(version)}/{part.prefix}".rstrip("/")

    def _event(self, kind: str, part: _Part, version: str, ledger: Ledger) -> Event:
        bundle = part.verification.require().bundle
        return event_about(
            kind,
            part.verification,
            location=ledger.relative_location(self._location(part, version)),
            precision=self._precision,
            facts=None if bundle.digest in ledger.facts else BuildFacts.of(bundle),
        )


def plan_prefixes(bundles: Sequence[Verification], precision: str | None) -> list[str]:
    """Where each bundle's files go in the version: the first on top, the others by their GPU."""
    return ["", *(f"{each.plan(precision).first_gpu}/" for each in bundles[1:])]


def event_about(kind: str, verification: Verification, **fields: Any) -> Event:
    if signed := verification.signed:
        fields |= {
            "bundle": signed.bundle.digest,
            "name": signed.bundle.record.name,
            "builder": signed.builder.id,
            "approvers": [each.key.id for each in verification.approvals],
            "remarks": verification.remarks,
        }
    policy, now = verification.policy, datetime.now(timezone.utc)
    fields |= {"kind": kind, "time": now, "policy": policy.digest, "env": policy.env}
    return Event.model_validate(fields)


def _part(verification: Verification, prefix: str, precision: str | None) -> _Part:
    """The files to publish. Approvals from elsewhere are added to the bundle's private copy."""
    signed = verification.require()
    names = published_names(signed.bundle, precision)
    if not names.keys() <= signed.names.keys():
        raise UsageError(
            f"{verification.location} holds only one engine. Promote the whole bundle instead."
        )
    sources = {published: signed.names[name] for name, published in names.items()}
    sources[PROVENANCE_FILE] = PROVENANCE_FILE
    files = {name: signed.folder / source for name, source in sources.items()}
    digests = {name: signed.digests[source] for name, source in sources.items()}
    own = (each for each in signed.approvals if each.is_for(signed.bundle))
    for approval in (*own, *verification.approvals):
        file = files[approval.file] = signed.folder / approval.file
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(approval.data)
        digests[approval.file] = sha256_bytes(approval.data)
    return _Part(verification, prefix, files, digests)
