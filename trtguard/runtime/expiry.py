"""Expiry of cached results and of temporary files."""

import fnmatch
import math
import os
import secrets
import tempfile
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from trtguard.runtime.placeholders import pseudonym

_Value = TypeVar("_Value")
_Slot: TypeAlias = tuple[str, Hashable]  # A user's pseudonym and a key.

_FIVE_MINUTES = 300.0


class ExpiringCache(Generic[_Value]):
    """Drops each entry `ttl` seconds after it was put, whether or not anyone uses the cache.

    Entries belong to a user, and no other user's `get` finds them. It is safe across threads.
    """

    _has_reaper: bool

    def __init__(self, ttl: float = _FIVE_MINUTES, *, max_entries: int = 10_000) -> None:
        if not 0 < ttl < math.inf or max_entries < 1:
            raise ValueError("ttl and max_entries must be finite and above zero.")
        self._ttl, self._max_entries = ttl, max_entries
        self._key = secrets.token_bytes(32)
        self._start_empty()
        _CACHES.add(self)

    def put(self, user: str | int, key: Hashable, value: _Value) -> None:
        slot = self._slot(user, key)
        with self._lock:
            self._entries[slot] = time.monotonic() + self._ttl, value
            self._entries.move_to_end(slot)
            if len(self._entries) > self._max_entries:
                self._entries.popitem(last=False)
            if not self._has_reaper:
                reaper = weakref.ref(self)
                threading.Thread(target=_reap, args=(reaper,), name=__name__, daemon=True).start()
                self._has_reaper = True

    def get(self, user: str | int, key: Hashable) -> _Value | None:
        """The value, or None. Reading an entry does not prolong it."""
        with self._lock:
            deadline, value = self._entries.get(self._slot(user, key), (0.0, None))
        return value if deadline > time.monotonic() else None

    def forget(self, user: str | int) -> int:
        """Drop all of a user's entries now, and return how many there were."""
        owner = self._slot(user, None)[0]
        with self._lock:
            slots = [slot for slot in self._entries if slot[0] == owner]
            for slot in slots:
                del self._entries[slot]
        return len(slots)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def __len__(self) -> int:
        return len(self._entries)

    def _slot(self, user: str | int, key: Hashable) -> _Slot:
        return pseudonym(self._key, str(user)), key

    def _start_empty(self) -> None:
        self._entries: OrderedDict[_Slot, tuple[float, _Value]] = OrderedDict()  # Oldest first.
        self._lock = threading.RLock()  # A dropped value's finaliser may use the cache.
        self._has_reaper = False

    def _drop_expired(self) -> float | None:
        """How long until the next entry expires, or None if there is none."""
        with self._lock:
            while self._entries:
                if (wait := next(iter(self._entries.values()))[0] - time.monotonic()) > 0:
                    return wait
                self._entries.popitem(last=False)
            self._has_reaper = False
            return None


def _reap(reference: "weakref.ref[ExpiringCache[_Value]]") -> None:
    # It sleeps with no reference to the cache, so that an unused cache is freed at once.
    while (cache := reference()) is not None and (wait := cache._drop_expired()) is not None:
        del cache
        time.sleep(min(wait, 60))


def _empty_after_fork() -> None:
    """Empty every cache in a forked child, which has no thread to expire their entries."""
    for cache in _CACHES:
        cache._start_empty()


_CACHES: "weakref.WeakSet[ExpiringCache[Any]]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_empty_after_fork)


def sweep(folder: str | os.PathLike[str], ttl: float = _FIVE_MINUTES, *, pattern: str = "*") -> int:
    """Delete the files under `folder` that match and were last written over `ttl` seconds ago.

    Links are never followed. Returns how many were deleted. If some could not be, the others
    still are, and then OSError is raised.
    """
    if not os.fspath(folder) or not ttl >= 0:
        raise ValueError("Name a folder, and give a ttl of zero or more.")
    root = Path(folder).resolve()
    shared = (root.anchor, os.path.expanduser("~"), tempfile.gettempdir())  # noqa: PTH111
    if pattern == "*" and root in (Path(path).resolve() for path in shared):
        raise ValueError("Other programs keep files there. Name a folder of your own or a pattern.")
    deleted, oldest_kept = 0, time.time() - ttl
    failures: list[OSError] = []
    for parent, _, names in os.walk(root, onerror=failures.append):
        for path in (Path(parent, name) for name in fnmatch.filter(names, pattern)):
            try:
                if path.lstat().st_mtime <= oldest_kept:
                    path.unlink()
                    deleted += 1
            except OSError as error:
                failures.append(error)
    # What has vanished needs no sweeping. File names stay out of the error: they may be personal.
    if failures := [error for error in failures if not isinstance(error, FileNotFoundError)]:
        raise OSError(failures[0].errno, f"Could not sweep {len(failures)}: {failures[0].strerror}")
    return deleted
