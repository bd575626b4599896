"""Tells which patterns can match in which parts of a text, with one hyperscan pass."""

import contextlib
import hashlib
import platform
import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

from trtguard.core.atomic import write_atomically
from trtguard.core.digests import sha256_json
from trtguard.core.downloads import cache_directory
from trtguard.core.errors import UsageError

# For each hint that occurs, the stretches of the text in which a match that holds it can start.
Regions: TypeAlias = dict[str, list[tuple[int, int]]]

BLOCK = 2048
REACH = 320  # No pattern needs more characters than this to tell that it matches.


class Prefilter:
    def __init__(self, hints: Sequence[str], database: Any) -> None:
        self._hints, self._database = hints, database
        self._lock = threading.Lock()  # A database has one scratch space.

    def regions(self, text: str) -> Regions:
        regions: Regions = {}

        def note(index: int, _start: int, _end: int, _flags: int, block: int) -> None:
            found = regions.setdefault(self._hints[index], [])
            start = found.pop()[0] if found and found[-1][1] >= block else block
            found.append((start, block + BLOCK))

        with self._lock:
            for block in range(0, len(text), BLOCK):
                data = text[block : block + BLOCK + REACH].encode(errors="replace")
                self._database.scan(data, match_event_handler=note, context=block)
        return regions


@cache
def open_prefilter(hints: tuple[str, ...], *, trust_cache: bool) -> Prefilter | None:
    """None where hyperscan is missing or cannot run, and every pattern has to be tried."""
    try:
        import hyperscan
    except ImportError:
        return None
    key = sha256_json([hints, hyperscan.__version__, platform.machine()])
    path = cache_directory() / "prefilter" / f"{key[:32]}.db"
    if trust_cache:
        with contextlib.suppress(OSError, hyperscan.error):
            saved = path.read_bytes()
            if saved[:32] == _seal(key, saved[32:]):
                database = hyperscan.loadb(saved[32:], hyperscan.HS_MODE_BLOCK)
                database.scratch = hyperscan.Scratch(database)
                return Prefilter(hints, database)
    try:
        database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        database.compile([*map(_over_bytes, hints)], flags=hyperscan.HS_FLAG_SINGLEMATCH)
    except hyperscan.error:
        return None
    with contextlib.suppress(UsageError):  # A read-only cache costs only time.
        compiled = hyperscan.dumpb(database)
        write_atomically(path, _seal(key, compiled) + compiled)
    return Prefilter(hints, database)


def _seal(key: str, compiled: bytes) -> bytes:
    """Shows damage and a file saved for other rules. It cannot show a deliberate forgery."""
    return hashlib.sha256(key.encode() + compiled).digest()


def _over_bytes(hint: str) -> bytes:
    def either_case(match: re.Match[str]) -> str:
        return f"(?:{'|'.join(sorted({match[0], match[0].upper()}))})"

    return re.sub(r"[^\x00-\x7f]", either_case, hint).encode()
