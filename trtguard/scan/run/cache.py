"""What earlier scans found, by digest. It holds no value and no name, and a build never reads it.

A cache that is damaged, read-only or busy only makes the scan slower.
"""

import hashlib
import json
import re
import sqlite3
import time
import zlib
from contextlib import suppress
from pathlib import Path

from trtguard.core.downloads import cache_directory

_MOST_BYTES = 512 << 20
_SAVE_SECONDS = 2.0
_CHECK_BYTES = 8
_encode = json.JSONEncoder(separators=(",", ":")).encode


def cache_file() -> Path:
    return cache_directory() / "results" / "results-1.sqlite"


class Cache:
    """JSON values under keys, which are kept only as digests. With no policy it keeps nothing."""

    def __init__(self, policy: str | None) -> None:
        self._policy = policy
        self._unsaved: list[tuple[bytes, bytes]] = []
        self._saved = time.monotonic()
        self._database = _open(cache_file()) if policy else None

    @property
    def in_use(self) -> bool:
        return self._database is not None

    def get(self, *key: object) -> object:
        if not self._database:
            return None
        digest = self._digest(key)
        try:
            rows = self._database.execute("SELECT value FROM results WHERE key = ?", (digest,))
            for (value,) in rows.fetchall():
                if isinstance(value, bytes) and value == _checked(digest, value[_CHECK_BYTES:]):
                    return json.loads(zlib.decompress(value[_CHECK_BYTES:]))
        except (sqlite3.Error, ValueError) as error:
            self._remove_if_damaged(error)
        return None

    def put(self, *key: object, value: object) -> None:
        if not self._database:
            return
        digest = self._digest(key)
        packed = zlib.compress(_encode(value).encode(), 1)
        self._unsaved.append((digest, _checked(digest, packed)))
        # So that a scan that is killed resumes about where it was.
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self._save()

    def close(self) -> None:
        self._save()
        if self._database:
            self._database.close()
            self._database = None

    def _digest(self, key: tuple[object, ...]) -> bytes:
        return hashlib.sha256(_encode([self._policy, *key]).encode()).digest()[:20]

    def _save(self) -> None:
        rows, self._unsaved, self._saved = self._unsaved, [], time.monotonic()
        if not (rows and self._database):
            return
        try:
            with self._database as database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
                pages, free, size = (
                    database.execute(f"PRAGMA {name}").fetchone()[0]
                    for name in ("page_count", "freelist_count", "page_size")
                )
                if (pages - free) * size > _MOST_BYTES:
                    database.execute(
                        "DELETE FROM results WHERE rowid < (SELECT avg(rowid) FROM results)"
                    )
        except (sqlite3.Error, ValueError) as error:
            self._remove_if_damaged(error)

    def _remove_if_damaged(self, error: Exception) -> None:
        if self._database and _is_damage(error):
            self._database.close()
            self._database = None
            with suppress(OSError):
                cache_file().unlink()


def _checked(digest: bytes, packed: bytes) -> bytes:
    """Prefix a checksum: SQLite notices neither a flipped bit nor a value under a wrong key."""
    return hashlib.sha256(digest + packed).digest()[:_CHECK_BYTES] + packed


def _is_damage(error: Exception) -> bool:
    """Whether the file itself is at fault. Python 3.10 gives SQLite's words, and not its codes."""
    transient = "is locked|readonly database|disk is full|unable to open|disk I/O error"
    return not (isinstance(error, sqlite3.OperationalError) and re.search(transient, str(error)))


def _open(path: Path) -> sqlite3.Connection | None:
    for _ in range(2):
        database = None
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            database = sqlite3.connect(path, timeout=1.0)
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB UNIQUE, value BLOB)")
            return database
        except (OSError, sqlite3.Error, ValueError) as error:
            if database:
                database.close()
            if not _is_damage(error):
                break
            with suppress(OSError):
                path.unlink()
    return None
