"""Saves data that is slow to make in the cache folder, with a checksum that shows damage."""

import contextlib
import hashlib
from collections.abc import Callable

from trtguard.core.atomic import write_atomically
from trtguard.core.digests import sha256_json
from trtguard.core.downloads import cache_directory
from trtguard.core.errors import UsageError


def load_or_make(
    name: str, sources: object, make: Callable[[], bytes], *, trust_cache: bool
) -> bytes:
    """What `make` gives for these `sources`, from an earlier run if the cache is trusted.

    The checksum cannot show a deliberate forgery, so a build does not trust the cache.
    """
    key = sha256_json(sources)
    path = cache_directory() / name / key[:32]
    if trust_cache:
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == _checksum(key, stored[32:]):
                return stored[32:]
    data = make()
    with contextlib.suppress(UsageError):  # A read-only cache costs only time.
        write_atomically(path, _checksum(key, data) + data)
    return data


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
