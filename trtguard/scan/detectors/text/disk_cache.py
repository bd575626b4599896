"""Saves data that is slow to make in the cache folder, with a digest that shows damage."""

import contextlib
import hashlib
from collections.abc import Callable

from trtguard.core.atomic import write_atomically
from trtguard.core.digests import sha256_bytes, sha256_json
from trtguard.core.downloads import cache_directory
from trtguard.core.errors import UsageError


def load_or_make(
    name: str, sources: object, make: Callable[[], bytes], *, trust_cache: bool
) -> bytes:
    """What `make` gives for these `sources`, from an earlier run if the cache is trusted.

    The checksum cannot show a deliberate forgery, so a build does not trust the cache.
    """
    key = sha256_json(sources)

    def with_checksum(data: bytes) -> bytes:
        return hashlib.sha256(key.encode() + data).digest() + data

    def is_usable(stored: bytes) -> bool:
        return trust_cache and stored == with_checksum(stored[32:])

    return _cached(f"{name}/{key[:32]}", lambda: with_checksum(make()), is_usable)[32:]


def load_pinned(name: str, sha256: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, from an earlier run if that has this digest. It cannot be forged."""
    return _cached(f"{name}/{sha256}", make, lambda stored: sha256_bytes(stored) == sha256)


def has_pinned(name: str, sha256: str) -> bool:
    """Whether `load_pinned` has saved this. Its digest is checked only when it is loaded."""
    return (cache_directory() / name / sha256).is_file()


def _cached(name: str, make: Callable[[], bytes], is_usable: Callable[[bytes], bool]) -> bytes:
    path = cache_directory() / name
    with contextlib.suppress(OSError):
        # The bytes that were checked are the bytes that are used.
        if is_usable(data := path.read_bytes()):
            return data
    data = make()
    with contextlib.suppress(UsageError):  # A read-only cache costs only time.
        write_atomically(path, data)
    return data
