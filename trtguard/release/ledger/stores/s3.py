"""A ledger under an S3 prefix: one object for each record, which is created and never replaced.

There is no lock that a killed job could leave behind. Two writers both try to create the next
record's object, S3 accepts one of them, and the other reads the ledger again.
"""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.record import Record
from trtguard.release.bundle.summary import CHECKPOINT_FILE
from trtguard.release.config import LEDGER_FILE
from trtguard.release.ledger.stores.file import FileStore
from trtguard.release.ledger.stores.interface import LedgerStore, StoredLedger
from trtguard.release.s3_prefix import ObjectExistsError, S3Prefix

_HEADER, _RECORDS, _APPROVALS = "ledger.json", "records", "approvals"


class _Header(Record):
    """The object that says that a ledger is here, even one with no records."""

    version: Literal[1] = 1
    # Where a ledger that was moved here used to lie, from the settings' folder.
    folder: str = "."


class S3Store(LedgerStore):
    has_lock = False

    def __init__(self, address: str, project: Path) -> None:
        self._objects, self._project = S3Prefix(address), project
        self.name = self._objects.address()
        self.checkpoint_name = self._objects.address(CHECKPOINT_FILE)
        self._is_started = False
        self._lines: list[bytes] = []  # No record changes, so none is downloaded twice.

    def read(self) -> StoredLedger:
        checkpoint, header = self._objects.read(CHECKPOINT_FILE), self._read_header()
        names = self._objects.names(_RECORDS)
        for number, name in enumerate(names, 1):
            if name != _record_name(number):
                raise VerificationError(
                    f"{self.name} lacks its record {number}. Restore it or, if `trtguard ledger "
                    "move` was interrupted, repeat that."
                )
        self._lines += self._objects.read_many(_RECORDS, names[len(self._lines) :])
        self._is_started = header is not None
        records = b"".join(self._lines) if header or names else None
        return StoredLedger(records, checkpoint, self._project / (header or _Header()).folder)

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def start(self) -> None:
        # The first release took an address for the name of a local folder.
        for file in (self._project / LEDGER_FILE, self._project / self.name):
            if os.path.isfile(file) and not FileStore(file).moved_to():  # noqa: PTH113
                raise UsageError(
                    f"{self.name} does not exist, and {file} holds a ledger. Move that there with "
                    f"`trtguard ledger move {file}`."
                )
        self._require_own_prefix()
        self._write_header(_Header())

    def append(self, lines: Sequence[bytes], checkpoint: bytes) -> bool:
        if not self._is_started:
            self.start()
        if not self._create(len(lines), lines[-1]):
            return False
        # Writers may overtake each other here. An older checkpoint is still a true one.
        self._objects.write(CHECKPOINT_FILE, checkpoint, replace=True)
        return True

    def take_over(self, lines: Sequence[bytes], checkpoint: bytes | None, folder: Path) -> None:
        """Copy a file ledger that lay in `folder`. It is safe to repeat."""
        self._require_own_prefix()
        names = self._objects.names(_RECORDS)
        present = dict(zip(names, self._objects.read_many(_RECORDS, names), strict=True))
        wanted = {_record_name(number): line for number, line in enumerate(lines, 1)}
        other = UsageError(
            f"{self.name} holds another ledger, and two cannot be merged. Name an empty prefix."
        )
        if any(present.get(name, line) != line for name, line in wanted.items()):
            raise other
        # The last goes first, so that half a copy never reads as a whole ledger.
        for number, line in reversed(list(enumerate(lines, 1))):
            if _record_name(number) not in present and not self._create(number, line):
                raise other
        if checkpoint is not None:
            with suppress(ObjectExistsError):
                self._objects.write(CHECKPOINT_FILE, checkpoint)
        path, project = folder.resolve(), self._project.resolve()
        spelled = path.relative_to(project) if path.is_relative_to(project) else path
        self._write_header(_Header(folder=spelled.as_posix()))

    def approvals(self, folder: str) -> dict[str, bytes]:
        names = self._objects.names(top := f"{_APPROVALS}/{folder}")
        return dict(zip(names, self._objects.read_many(top, names), strict=True))

    def add_approval(self, folder: str, name: str, data: bytes) -> None:
        with suppress(ObjectExistsError):  # The same key has approved the same bundle before.
            self._objects.write("/".join(filter(None, (_APPROVALS, folder, name))), data)

    def _create(self, number: int, line: bytes) -> bool:
        name = f"{_RECORDS}/{_record_name(number)}"
        with suppress(ObjectExistsError):
            self._objects.write(name, line)
        # The answer alone does not tell: a write whose reply was lost is retried, and then refused.
        return self._objects.read(name) == line

    def _read_header(self) -> _Header | None:
        data = self._objects.read(_HEADER)
        try:
            return None if data is None else _Header.model_validate_json(data)
        except ValidationError:
            raise VerificationError(
                f"{self._objects.address(_HEADER)} is damaged, or of a later format. Restore it, "
                "or upgrade trtguard."
            ) from None

    def _write_header(self, header: _Header) -> None:
        """Write it twice, because a server that accepts both ignores conditions."""
        try:
            for _ in range(2):
                self._objects.write(_HEADER, header.model_dump_json().encode() + b"\n")
        except ObjectExistsError:
            self._is_started = True
            return
        self._objects.remove(_HEADER)
        raise UsageError(
            f"The server of {self.name} ignores conditional writes, so jobs would overwrite each "
            "other's records. Use a server that honours If-None-Match, or a file ledger."
        )

    def _require_own_prefix(self) -> None:
        own = (_HEADER, CHECKPOINT_FILE, _RECORDS, _APPROVALS)
        is_object = False
        with suppress(UsageError):  # A role may be allowed to read only what is under the prefix.
            is_object = self._objects.read() is not None
        if is_object or any(name.partition("/")[0] not in own for name in self._objects.names()):
            raise UsageError(
                f"{self.name} holds other objects, and a ledger needs a prefix of its own. Name an "
                "empty one. `trtguard ledger move FILE` brings a file ledger there."
            )


def _record_name(number: int) -> str:
    return f"{number:010}.json"
