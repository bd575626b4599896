"""Reading the ledger that the settings name, and adding to it."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import UsageError
from trtguard.release.config import ReleaseFile
from trtguard.release.ledger.chain import Checkpoint, Ledger, parse_ledger, read_checkpoint
from trtguard.release.ledger.entries import Event
from trtguard.release.ledger.stores import open_store
from trtguard.release.ledger.stores.file import FileStore
from trtguard.release.ledger.stores.interface import LedgerStore, StoredLedger
from trtguard.release.ledger.stores.s3 import S3Store

_MAX_ATTEMPTS = 100


class LedgerWriter:
    """Appends to the ledger, inside `write_ledger`."""

    def __init__(self, store: LedgerStore, keeper: ReleaseFile, signer: Signer) -> None:
        self.store, self.keeper, self.signer = store, keeper, signer
        self.ledger = _verified(store, store.read(), keeper)

    def append(self, decide: Callable[[Ledger], Event | None]) -> bool:
        """Record what `decide` makes of the ledger, if anything, and say whether there was.

        If another writer gets in first, `decide` is asked again. So every record was decided on
        all the records before it, and no promotion can overlook a revocation.
        """
        for attempt in range(_MAX_ATTEMPTS):
            if (event := decide(self.ledger)) is None:
                return False
            new = self.ledger.extended(event, self.signer)
            if self.store.append(new.lines, new.checkpoint(self.signer)):
                self.ledger = new
                return True
            time.sleep(random.uniform(0, min(attempt / 20, 1)))
            self.refresh()
        raise UsageError(f"Others keep writing to {self.store.name}. Try again later.")

    def refresh(self) -> None:
        """Take in the records that writers without a lock have added meanwhile."""
        if not self.store.has_lock:
            self.ledger = _verified(self.store, self.store.read(), self.keeper)

    def require(self, checkpoint: Checkpoint) -> None:
        if checkpoint.size > len(self.ledger.lines):
            self.refresh()
        self.ledger.require(checkpoint)


def read_ledger(keeper: ReleaseFile) -> Ledger:
    """Read and verify the ledger. One that does not exist has no records."""
    store = open_store(keeper)
    return _verified(store, store.read(), keeper)


@contextmanager
def write_ledger(keeper: ReleaseFile, signer: Signer) -> Iterator[LedgerWriter]:
    store = open_store(keeper)
    with store.locked():
        yield LedgerWriter(store, keeper, signer)


def start_ledger(keeper: ReleaseFile, require_new: Callable[[Ledger], None]) -> Ledger:
    """Make an empty ledger, unless there is one or `require_new` raises. Returns what was there."""
    store = open_store(keeper)
    with store.locked():
        ledger = _verified(store, store.read(), keeper)
        if not ledger.exists:
            require_new(ledger)
            store.start()
    return ledger


def move_ledger(file: Path, keeper: ReleaseFile) -> Ledger:
    """Copy a file ledger and its approvals to the S3 ledger of the settings, and retire it."""
    source, store = FileStore(file), open_store(keeper)
    if not isinstance(store, S3Store):
        raise UsageError(
            f'Say where to move it: set ledger = "s3://BUCKET/PREFIX" under [release] in '
            f"{keeper.path}."
        )
    if not file.is_file():
        raise UsageError(f"{file} is not a file. Name the ledger to move, such as ledger.jsonl.")
    with source.locked():
        stored = source.read_even_if_moved() if source.moved_to() == store.name else source.read()
        ledger = _verified(source, stored, keeper)
        store.take_over(ledger.lines, stored.checkpoint, stored.folder)
        for name, data in source.approvals("").items():
            store.add_approval("", name, data)
        source.mark_moved(store.name)
    return _verified(store, store.read(), keeper)


def _verified(store: LedgerStore, stored: StoredLedger, keeper: ReleaseFile) -> Ledger:
    keys = keeper.ledger_keys() if stored.records else ()
    ledger = parse_ledger(store.name, stored.records or b"", keys)
    if stored.checkpoint is not None:
        ledger.require(read_checkpoint(stored.checkpoint, store.checkpoint_name))
    return replace(ledger, exists=stored.records is not None, folder=stored.folder)
