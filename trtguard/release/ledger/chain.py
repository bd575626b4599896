"""The ledger: signed records, a line each, chained by the digest of the line before.

A writer replaces the whole file in one step, so no reader and no crash ever meets half a record.
A line that does not verify is therefore always damage, and nothing is decided on such a ledger.
"""

import base64
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trtguard.attest import envelope
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.interface import Signer
from trtguard.core.atomic import write_atomically
from trtguard.core.digests import canonical_json, sha256_bytes
from trtguard.core.errors import VerificationError, file_errors
from trtguard.core.progress import notice
from trtguard.release.ledger.entries import BuildFacts, Entry, Event
from trtguard.release.policy import ReleaseConfig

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

    file: Path
    lines: tuple[bytes, ...] = ()
    entries: tuple[Entry, ...] = ()

    @cached_property
    def facts(self) -> dict[str, BuildFacts]:
        """The facts of each recorded bundle, by its digest."""
        return {entry.bundle: entry.facts for entry in self.entries if entry.bundle and entry.facts}

    @cached_property
    def revocations(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "revocation"]

    def compiled_from(self, entry: Entry) -> tuple[str, ...]:
        """The digests of the bundles that a record's bundle was compiled from, the build first."""
        facts = self.facts.get(entry.bundle or "")
        return tuple(origin.digest for origin in facts.origins) if facts else ()

    def find_revocation(self, digest: str, facts: BuildFacts) -> Entry | None:
        """The record that revokes this bundle or one that it was compiled from.

        Another packaging of the same engines counts as the same bundle.
        """
        chain = facts.of_origins() | {digest: facts}
        for entry in self.revocations:
            revoked = self.facts.get(entry.bundle or "")
            if entry.bundle in chain or (
                revoked and any(map(revoked.same_engines, chain.values()))
            ):
                return entry
        return None

    def require(self, checkpoint: Checkpoint) -> None:
        """Refuse a ledger that does not begin with the one that the checkpoint saw."""
        if checkpoint.size > len(self.lines):
            raise VerificationError(
                f"{self.file} is cut off or missing: it has {len(self.lines)} of the "
                f"{checkpoint.size} records that {checkpoint.name} vouches for. Restore it."
            )
        if sha256_bytes(self.lines[checkpoint.size - 1]) != checkpoint.head:
            raise VerificationError(
                f"{self.file} was rewritten, or is another ledger: its record {checkpoint.size} "
                f"is not the one that {checkpoint.name} vouches for. Restore it."
            )

    def checkpoint(self, signer: Signer) -> bytes:
        subjects = {"ledger": sha256_bytes(self.lines[-1])}
        return envelope.self_sign(
            envelope.Statement(_CHECKPOINT_TYPE, subjects, {"size": len(self.lines)}), signer
        )

    def relative_location(self, location: str) -> str:
        """A location as it is recorded: relative, if it is under the ledger's folder."""
        path, folder = Path(location), self.file.parent.resolve()
        if path.is_relative_to(folder):
            location = path.relative_to(folder).as_posix()
        # Bytes that are not UTF-8 are escaped and not decoded, so that two places never become one.
        return location.encode(errors="surrogateescape").decode(errors="backslashreplace")

    def absolute_location(self, location: str) -> str:
        return location if "://" in location else str(self.file.parent.resolve() / location)


@dataclass
class LedgerWriter:
    """Appends to the ledger, for as long as `lock_ledger` holds its lock."""

    ledger: Ledger
    signer: Signer

    def append(self, event: Event) -> None:
        old = self.ledger
        entry = Entry(
            **dict(event),
            version=1,
            number=len(old.lines) + 1,
            previous=sha256_bytes(old.lines[-1]) if old.lines else None,
            key=self.signer.public_key.id,
        )
        record = entry.model_dump(mode="json", exclude_defaults=True)
        signature = self.signer.sign(envelope.signed_bytes(_RECORD_TYPE, canonical_json(record)))
        new = Ledger(old.file, (*old.lines, _serialize(record, signature)), (*old.entries, entry))
        checkpoint = new.checkpoint(self.signer)
        write_atomically(new.file, b"".join(new.lines))
        self.ledger = new
        # It comes second, so that it never vouches for a record that a crash has lost.
        write_atomically(_side_file(new.file, "checkpoint"), checkpoint)


def read_ledger(file: Path, config: ReleaseConfig) -> Ledger:
    """Verify the ledger, which is empty until its first record is written."""
    own = _side_file(file, "checkpoint")
    # The checkpoint is read first, because a writer may make the ledger longer meanwhile.
    checkpoint, data = _read(own), _read(file)
    ledger = parse_ledger(file, data, config.ledger_keys()) if data else Ledger(file)
    if checkpoint is not None:
        ledger.require(read_checkpoint(checkpoint, str(own)))
    return ledger


def parse_ledger(file: Path, data: bytes, keys: Sequence[PublicKey]) -> Ledger:
    trusted = {key.id: key for key in keys}
    lines = data.splitlines(keepends=True)
    entries, previous = [], None
    for number, line in enumerate(lines, 1):
        where = f"{file}, line {number}"
        entry = _verify_line(line, trusted, where)
        if (entry.number, entry.previous) != (number, previous):
            cause = f"it is record {entry.number}" if entry.number != number else "the chain breaks"
            raise VerificationError(
                f"{where}: {cause}, so a record was removed, replaced or moved. Restore the ledger."
            )
        entries.append(entry)
        previous = sha256_bytes(line)
    return Ledger(file, tuple(lines), tuple(entries))


def read_checkpoint(data: bytes, name: str) -> Checkpoint:
    statement, key = envelope.verify_self_signed(data, _CHECKPOINT_TYPE, name)
    size, head = statement.predicate.get("size"), statement.subjects.get("ledger")
    if not (isinstance(size, int) and size > 0 and head):
        raise VerificationError(f"{name} is not a ledger's checkpoint. Check the path.")
    return Checkpoint(name, key, size, head)


@contextmanager
def lock_ledger(file: Path, config: ReleaseConfig, signer: Signer) -> Iterator[LedgerWriter]:
    """Lock the ledger and verify it. The kernel drops the lock however its holder dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(_side_file(file, "lock"))
    with file_errors(file, "write"):
        try:
            lock.acquire(timeout=2)
        except Timeout:
            notice(f"Waiting for another trtguard to finish with {file}.")
            lock.acquire()
    try:
        yield LedgerWriter(read_ledger(file, config), signer)
    finally:
        lock.release()


def _verify_line(line: bytes, trusted: dict[str, PublicKey], where: str) -> Entry:
    try:
        fields = json.loads(line)
        record, signature = fields["record"], base64.b64decode(fields["signature"])
        if record["version"] > 1:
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


def _side_file(file: Path, suffix: str) -> Path:
    """The ledger's lock or checkpoint. Links are resolved, so that all writers share one lock."""
    real = file.resolve() if file.is_symlink() else file
    return real.with_name(f"{real.name}.{suffix}")


def _read(file: Path) -> bytes | None:
    if not os.path.lexists(file):
        return None
    try:
        if file.is_file():
            return file.read_bytes()
        cause = "it is not a file"
    except OSError as error:
        cause = (error.strerror or "it failed").lower()
    raise VerificationError(
        f"Cannot read {file}: {cause}. Revocations cannot be checked without it."
    )
