"""The secret key under which users, addresses and embeddings are hashed."""

import os

VARIABLE = "TRTGUARD_PSEUDONYM_KEY"
_SHORTEST = 16


def key_from_environment() -> bytes | None:
    value = os.environ.get(VARIABLE)
    return _checked(os.fsencode(value), VARIABLE) if value else None


def chosen_key(key: bytes | str | None) -> bytes | None:
    """The key that a caller gave, else the environment's."""
    if key is None:
        return key_from_environment()
    return _checked(key.encode() if isinstance(key, str) else bytes(key), "The key")


def _checked(key: bytes, name: str) -> bytes:
    if len(key) < _SHORTEST:
        raise ValueError(
            f"{name} has fewer than {_SHORTEST} characters, so it could be guessed. "
            "Make one with `openssl rand -hex 32`."
        )
    return key
