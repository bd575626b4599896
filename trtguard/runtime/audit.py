"""An audit log of who was served and when. It has no field for what they sent."""

import json
import math
import os
import re
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import BinaryIO

from trtguard.runtime.keys import VARIABLE, chosen_key
from trtguard.runtime.placeholders import pseudonym

_FORMAT, _VERSION = "trtguard-audit", 1
_REQUEST_TYPE = re.compile(r"[A-Za-z/][A-Za-z\d_./-]{0,63}")
_STATUSES = ("ok", "error", "denied", "timeout")
_TIME = re.compile(rb'"time": "([^"]+)"')


class AuditLog:
    """JSON Lines of five fields: time, user, request, latency_ms and status. No field is free text.

    `key` defaults to TRTGUARD_PSEUDONYM_KEY. Threads, and on POSIX processes, may share the file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        request_types: Iterable[str],
        key: bytes | str | None = None,
    ) -> None:
        self._path = Path(path).resolve()
        self._types = frozenset(() if isinstance(request_types, str) else request_types)
        if not self._types or not all(map(_REQUEST_TYPE.fullmatch, self._types)):
            raise ValueError('request_types must list short names, such as ["classify"].')
        if not (chosen := chosen_key(key)):
            raise ValueError(f"An audit log needs a lasting secret. Pass key= or set {VARIABLE}.")
        self._key = chosen
        self._lock = threading.Lock()
        with self._locked():
            pass  # A wrong path or key shows at start-up, and not on the first request.

    def record(self, user: str | int, request: str, latency_ms: float, status: str | int) -> None:
        """`status` is "ok", "error", "denied", "timeout" or an HTTP status code."""
        # The messages quote no argument, which may be just what must not be logged.
        if not isinstance(request, str) or request not in self._types:
            raise ValueError("request must be one of this log's request_types.")
        if not (100 <= status <= 599 if isinstance(status, int) else status in _STATUSES):
            raise ValueError(f"status must be an HTTP status code or one of {_STATUSES}.")
        if isinstance(latency_ms, str | bytes) or not 0 <= float(latency_ms) < 86_400_000:
            raise ValueError("latency_ms must be a number of milliseconds, of less than a day.")
        entry = {
            "time": _stamp(datetime.now(timezone.utc)),
            "user": self.pseudonym(user),
            "request": request,
            "latency_ms": round(float(latency_ms), 1),
            "status": status,
        }
        with self._locked() as file:
            file.seek(-1, os.SEEK_END)
            # A crash may have left half a line, which must not swallow this one.
            start = b"" if file.read(1) == b"\n" else b"\n"
            file.write(start + json.dumps(entry).encode() + b"\n")

    def pseudonym(self, user: str | int) -> str:
        """The user's pseudonym in the file, for answering their request for access."""
        if not isinstance(user, str | int):
            raise TypeError("A user id is a string or an integer.")
        return pseudonym(self._key, str(user))

    def forget(self, user: str | int) -> int:
        """Remove all of a user's entries, and return how many there were."""
        name = self.pseudonym(user).encode()
        return self._remove(lambda line: name in line)

    def expire(self, days: float) -> int:
        """Remove the entries that are older than this, and return how many there were."""
        if not 0 <= days < math.inf:
            raise ValueError("days must be zero or more.")
        limit = _stamp(datetime.now(timezone.utc) - timedelta(days=days)).encode()
        return self._remove(lambda line: not (time := _TIME.search(line)) or time[1] < limit)

    def _remove(self, is_unwanted: Callable[[bytes], bool]) -> int:
        draft = self._path.with_name(f".{self._path.name}.tmp")
        removed = 0
        with self._locked() as file:
            try:
                draft.unlink(missing_ok=True)
                with open(draft, "xb", opener=_private) as kept:
                    kept.write(self._header())
                    for line in file:
                        if is_unwanted(line):
                            removed += 1
                        else:
                            kept.write(line)
                    kept.flush()
                    os.fsync(kept.fileno())
                draft.chmod(stat.S_IMODE(os.fstat(file.fileno()).st_mode))
                if sys.platform == "win32":  # It replaces no open file.
                    file.close()
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
        return removed

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """The file, just past its header. It is opened each time, as it may have been replaced."""
        with self._lock:
            while True:
                with open(self._path, "a+b", opener=_private) as file:
                    if _lock_if_current(file, self._path):
                        self._check_header(file)
                        yield file
                        return

    def _header(self) -> bytes:
        header = {"format": _FORMAT, "version": _VERSION, "check": pseudonym(self._key, b"\xff")}
        return json.dumps(header).encode() + b"\n"

    def _check_header(self, file: BinaryIO) -> None:
        file.seek(0)
        line, ours = file.readline(1024), self._header()
        if not line:
            file.write(ours)
            file.flush()
        elif line.rstrip() != ours.rstrip():
            if line.startswith(ours.partition(b'"check"')[0]):
                cause = "was written under another key, so nobody in it could be forgotten"
            elif _FORMAT.encode() in line:
                cause = "was written by a newer trtguard"
            else:
                cause = "is not an audit log"
            raise ValueError(f"{self._path.name} {cause}. Name another file.")


def _lock_if_current(file: BinaryIO, path: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX)
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def _stamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
