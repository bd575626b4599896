"""Keyed digests of values and files. A plain hash of a phone number could be guessed."""

import hmac
import secrets
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from typing_extensions import Self

KEY_VARIABLE = "TRTGUARD_DIGEST_KEY"

_BYTES = 16


def fold(value: str) -> str:
    """One spelling for a value, whatever its case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


@dataclass(frozen=True)
class DigestKey:
    secret: str = field(repr=False)
    lasting: bool = True  # False: made up for this run, and gone after it.

    @classmethod
    def random(cls, *, lasting: bool) -> Self:
        return cls(secrets.token_hex(32), lasting)

    @property
    def id(self) -> str:
        """An identifier for the key that does not reveal it."""
        return self._digest("key", "")[:16]

    def of_value(self, value: str) -> str:
        return self._digest("value", fold(value))

    def of_letters(self, letters: str) -> str:
        """A short digest of a value's letters and digits. It serves only to mask the value."""
        return self._digest("letters", letters)[:16]

    def of_file(self, sha256: str) -> str:
        return self._digest("file", sha256)

    def of_heading(self, heading: str) -> str:
        """The digest of a column's header, by which `waive --column` finds even a masked one."""
        return self._digest("heading", fold(heading))

    def of_place(self, where: str) -> str:
        """The digest of a place in a file as reports word it, before it is masked."""
        return self._digest("place", where)

    def of_column(self, rule: str, file: str, place: str) -> str:
        """What a column's waiver binds to. `place` is a digest from `of_place`."""
        return self._digest("column", "\0".join((rule, place, file)))

    def of_settings(self, sha256: str) -> str:
        return self._digest("settings", sha256)

    def of_dataset(self, members: Iterable[tuple[str, str]]) -> str:
        """The digest of a set of files, each as its relative path and its SHA-256."""
        return self._digest("dataset", "\0".join(f"{sha}{name}" for name, sha in sorted(members)))

    def _digest(self, kind: str, content: str) -> str:
        secret, message = (t.encode(errors="surrogatepass") for t in (self.secret, content))
        return hmac.digest(secret, kind.encode() + b"\0" + message, "sha256")[:_BYTES].hex()
