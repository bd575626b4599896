"""The ledger: signed records, a line each, chained by the digest of the line before.

A store adds a record in one step, so no reader and no crash ever meets half of one. A line that
does not verify is therefore always damage, and nothing is decided on such a ledger. Nothing here
reads or writes a file.
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from trtguard.attest import envelope
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.interface import Signer
from trtguard.core.digests import canonical_json, sha256_bytes
from trtguard.core.errors import UsageError, VerificationError
from trtguard.release.ledger.entries import BuildFacts, Entry, Event

_NEWEST_VERSION = 2
_RECORD_TYPE = "application/vnd.trtguard.ledger+json"
_CHECKPOINT_TYPE = "urn:trtguard:checkpoint:v1"


@dataclass(frozen=True)
class Checkpoint:
    """A signed claim that the ledger once had `size` records, the last with the digest `head`."""

    name: str
    key: PublicKey
    size: int
    head: str


@dataclass(frozen=True)
class Ledger:
    """A ledger whose every record has been verified."""

    name: str  # Its file, or its S3 address.
    lines: tuple[bytes, ...] = ()
    entries: tuple[Entry, ...] = ()
    exists: bool = True
    folder: Path = field(default_factory=Path)  # What its records' relative locations start from.

    @cached_property
    def facts(self) -> dict[str, BuildFacts]:
        """The facts of each recorded bundle, by its digest."""
        return {entry.bundle: entry.facts for entry in self.entries if entry.bundle and entry.facts}

    @cached_property
    def revocations(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "revocation"]

    @cached_property
    def promotions(self) -> list[Entry]:
        """The promotions, but for those that a failure of their target followed."""
        standing: dict[int, Entry] = {}
        last: dict[tuple[str | None, str | None], int] = {}
        for entry in self.entries:
            if entry.kind == "promotion":
                standing[entry.number], last[entry.bundle, entry.location] = entry, entry.number
            elif entry.kind == "failure":
                standing.pop(last.get((entry.bundle, entry.location), 0), None)
        return list(standing.values())

    def last_at(self, location: str) -> Entry | None:
        """The last record about a published location."""
        recorded = self.relative_location(location)
        return next((each for each in reversed(self.entries) if each.location == recorded), None)

    def compiled_from(self, entry: Entry) -> tuple[str, ...]:
        """The digests of the bundles that a record's bundle was compiled from, the build first."""
        facts = self.facts.get(entry.bundle or "")
        return tuple(origin.digest for origin in facts.origins) if facts else ()

    def find_revocation(self, digest: str, facts: BuildFacts) -> Entry | None:
        """The record that revokes this bundle, one that it was compiled from, or a file it used.

        Another packaging of the same engines counts as the same bundle.
        """
        chain, used = facts.of_origins() | {digest: facts}, facts.digests()
        for entry in self.revocations:
            revoked = self.facts.get(entry.bundle or "")
            if entry.bundle in chain or not used.isdisjoint(entry.samples):
                return entry
            if revoked and any(map(revoked.same_engines, chain.values())):
                return entry
        return None

    def require_existing(self, consequence: str) -> None:
        """Refuse to answer from a ledger that is not there, as if nothing had been released."""
        if not self.exists:
            raise UsageError(
                f"The ledger {self.name} does not exist, so {consequence}. Run this where it is, "
                "or restore it. If nothing was ever released, run `trtguard ledger init`."
            )

    def require(self, checkpoint: Checkpoint) -> None:
        """Refuse a ledger that does not begin with the one that the checkpoint saw."""
        if checkpoint.size > len(self.lines):
            raise VerificationError(
                f"{self.name} is cut off or missing: it has {len(self.lines)} of the "
                f"{checkpoint.size} records that {checkpoint.name} vouches for, so revocation was "
                "not checked. Restore it. Jobs that share no disk need a ledger in S3."
            )
        if sha256_bytes(self.lines[checkpoint.size - 1]) != checkpoint.head:
            raise VerificationError(
                f"{self.name} was rewritten, or is another ledger: its record {checkpoint.size} "
                f"is not the one that {checkpoint.name} vouches for. Restore it."
            )

    def extended(self, event: Event, signer: Signer) -> "Ledger":
        """This ledger with one more record."""
        entry = Entry(
            **dict(event),
            version=2 if event.samples else 1,
            number=len(self.lines) + 1,
            previous=sha256_bytes(self.lines[-1]) if self.lines else None,
            key=signer.public_key.id,
        )
        record = entry.model_dump(mode="json", exclude_defaults=True)
        signature = signer.sign(envelope.signed_bytes(_RECORD_TYPE, canonical_json(record)))
        lines = (*self.lines, _serialize(record, signature))
        return replace(self, lines=lines, entries=(*self.entries, entry), exists=True)

    def checkpoint(self, signer: Signer) -> bytes:
        subjects = {"ledger": sha256_bytes(self.lines[-1])}
        return envelope.self_sign(
            envelope.Statement(_CHECKPOINT_TYPE, subjects, {"size": len(self.lines)}), signer
        )

    def relative_location(self, location: str) -> str:
        """A location as it is recorded: relative, if it is under the ledger's folder."""
        path, folder = Path(location), self.folder.resolve()
        if path.is_relative_to(folder):
            location = path.relative_to(folder).as_posix()
        # Bytes that are not UTF-8 are escaped and not decoded, so that two places never become one.
        return location.encode(errors="surrogateescape").decode(errors="backslashreplace")

    def absolute_location(self, location: str) -> str:
        return location if "://" in location else str(self.folder.resolve() / location)


def parse_ledger(name: str, data: bytes, keys: Sequence[PublicKey]) -> Ledger:
    trusted = {key.id: key for key in keys}
    lines = data.splitlines(keepends=True)
    entries, previous = [], None
    for number, line in enumerate(lines, 1):
        where = f"{name}, line {number}"
        entry = _verify_line(line, trusted, where)
        if (entry.number, entry.previous) != (number, previous):
            cause = f"it is record {entry.number}" if entry.number != number else "the chain breaks"
            raise VerificationError(
                f"{where}: {cause}, so a record was removed, replaced or moved. Restore the ledger."
            )
        entries.append(entry)
        previous = sha256_bytes(line)
    return Ledger(name, tuple(lines), tuple(entries))


def read_checkpoint(data: bytes, name: str) -> Checkpoint:
    statement, key = envelope.verify_self_signed(data, _CHECKPOINT_TYPE, name)
    size, head = statement.predicate.get("size"), statement.subjects.get("ledger")
    if not (isinstance(size, int) and size > 0 and head):
        raise VerificationError(f"{name} is not a ledger's checkpoint. Check the path.")
    return Checkpoint(name, key, size, head)


def _verify_line(line: bytes, trusted: dict[str, PublicKey], where: str) -> Entry:
    try:
        fields = json.loads(line)
        record, signature = fields["record"], base64.b64decode(fields["signature"])
        if record["version"] > _NEWEST_VERSION:
            raise VerificationError(
                f"{where}: the record has format version {record['version']:d}. Upgrade trtguard "
                "to read it."
            )
        entry = Entry.model_validate(record)
        message = envelope.signed_bytes(_RECORD_TYPE, canonical_json(record))
    except envelope.MALFORMED:
        raise VerificationError(
            f"{where}: the record is damaged or cut off, or this is no trtguard ledger. Restore "
            "the ledger."
        ) from None
    if entry.key not in trusted:
        raise VerificationError(
            f"{where}: the record names the key {short_id(entry.key)}, which is no promoter's. "
            "If that key was retired, list it in former_promoters; if not, restore the ledger."
        )
    if not trusted[entry.key].verifies(signature, message) or line != _serialize(record, signature):
        crlf = " Its line ends are CRLF: mark it -text in .gitattributes." * line.endswith(b"\r\n")
        raise VerificationError(
            f"{where}: the record was edited after it was signed. Restore the ledger.{crlf}"
        )
    return entry


def _serialize(record: object, signature: bytes) -> bytes:
    fields = {"record": record, "signature": base64.b64encode(signature).decode()}
    return canonical_json(fields) + b"\n"
