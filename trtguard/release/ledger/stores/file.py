"""A ledger in one file, which a writer locks and replaces whole."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trtguard.core.atomic import write_atomically
from trtguard.core.errors import VerificationError, file_errors
from trtguard.core.progress import notice
from trtguard.release.ledger.stores.interface import LedgerStore, StoredLedger


class FileStore(LedgerStore):
    has_lock = True

    def __init__(self, file: Path) -> None:
        self.file, self.name = file, str(file)
        self.checkpoint_name = str(self._beside("checkpoint"))

    def read(self) -> StoredLedger:
        if moved_to := self.moved_to():
            raise VerificationError(
                f"{self.name} was moved, and no longer gets new records. Set ledger = "
                f'"{moved_to}" under [release].'
            )
        return self.read_even_if_moved()

    def read_even_if_moved(self) -> StoredLedger:
        checkpoint = _read(self._beside("checkpoint"))
        return StoredLedger(_read(self.file), checkpoint, self.file.parent)

    def moved_to(self) -> str:
        """The address that `ledger move` took the records to, if any."""
        return (_read(self._beside("moved")) or b"").decode(errors="replace").strip()

    def mark_moved(self, address: str) -> None:
        write_atomically(self._beside("moved"), f"{address}\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock however its holder dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self._beside("lock"))
        with file_errors(self.file, "write"):
            try:
                lock.acquire(timeout=2)
            except Timeout:
                notice(f"Waiting for another trtguard to finish with {self.name}.")
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def start(self) -> None:
        write_atomically(self.file, b"")

    def append(self, lines: Sequence[bytes], checkpoint: bytes) -> bool:
        write_atomically(self.file, b"".join(lines))
        write_atomically(self._beside("checkpoint"), checkpoint)
        return True

    def approvals(self, folder: str) -> dict[str, bytes]:
        top = self._beside("approvals") / folder
        with file_errors(top):
            files = sorted(top.rglob("*.sigstore.json"))
            return {file.relative_to(top).as_posix(): file.read_bytes() for file in files}

    def add_approval(self, folder: str, name: str, data: bytes) -> None:
        write_atomically(self._beside("approvals") / folder / name, data)

    def _beside(self, suffix: str) -> Path:
        """A path beside the ledger. Links are resolved, so that all writers share one lock."""
        real = self.file.resolve() if self.file.is_symlink() else self.file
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
