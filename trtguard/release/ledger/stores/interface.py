"""What every place that a ledger is kept in can do. A store moves bytes, and verifies none."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StoredLedger:
    records: bytes | None  # Its lines, joined. None: the ledger does not exist.
    checkpoint: bytes | None  # The newest one, which was read before the records.
    folder: Path  # What relative locations in the records start from.


class LedgerStore(ABC):
    name: str
    checkpoint_name: str
    # Whether `locked` makes writers take turns. If not, `append` decides between them.
    has_lock: bool

    @abstractmethod
    def read(self) -> StoredLedger: ...

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def start(self) -> None:
        """Make a ledger that does not exist, with no records."""

    @abstractmethod
    def append(self, lines: Sequence[bytes], checkpoint: bytes) -> bool:
        """Add the last line in one step. False if another writer has added a record meanwhile.

        The checkpoint is written second, so that it never vouches for a record that a kill lost.
        """

    @abstractmethod
    def approvals(self, folder: str) -> dict[str, bytes]:
        """The approvals that are kept in a folder beside the records, by their file names."""

    @abstractmethod
    def add_approval(self, folder: str, name: str, data: bytes) -> None: ...
