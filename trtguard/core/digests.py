"""SHA-256, which identifies files and lists. Values are identified by HMAC instead."""

import hashlib
import json
from pathlib import Path

_BLOCK_BYTES = 1 << 18


def file_digest(path: Path, algorithm: str) -> bytes:
    digest = hashlib.new(algorithm)
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.digest()


def sha256_file(path: Path) -> str:
    return file_digest(path, "sha256").hex()


def sha256_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical_json(value: object) -> bytes:
    """JSON with sorted keys and no spaces, so that equal values have equal digests."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def sha256_json(value: object) -> str:
    return sha256_bytes(canonical_json(value))
