"""`trtguard-waivers.toml`: reading it, and the rules for its key."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, StringConstraints, model_validator

from trtguard.core.config import read_settings
from trtguard.core.config.section import Section
from trtguard.core.errors import UsageError
from trtguard.scan.masking.fingerprints import KEY_VARIABLE, DigestKey

Kind = Literal["value", "file", "dataset"]
# Stands in a file waiver's `rule`, to admit what could not be read.
NOT_SCANNED = "NOT_SCANNED"

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Digest = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[0-9a-fA-F]{32}$")
]


def today() -> date:
    """The date in UTC, so that a waiver ends at the same moment for everyone."""
    return datetime.now(UTC).date()


class Waiver(Section):
    kind: Kind
    rule: _Words | None = None
    digest: _Digest
    reason: _Words
    expires: date
    lawful_basis: _Words | None = None
    files: PositiveInt | None = None
    seen_in: str | None = None  # For reviewers only. It binds nothing.

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "dataset" and not (self.lawful_basis and self.files):
            raise ValueError('a data set\'s waiver needs "lawful_basis" and "files"')
        if self.kind != "dataset" and not self.rule:
            raise ValueError('this waiver needs a "rule"')
        if self.rule == NOT_SCANNED and self.kind != "file":
            raise ValueError(f'{NOT_SCANNED} can only be waived with kind = "file"')
        return self

    @property
    def identity(self) -> tuple[Kind, str | None, str]:
        """The fields that say what it waives. Two waivers with the same ones are duplicates."""
        return self.kind, self.rule, self.digest

    @property
    def expired(self) -> bool:
        return self.expires < today()


class _WaiversFile(Section):
    version: Literal[1] = 1
    key: _Words | None = Field(None, repr=False)
    key_id: _Words | None = None
    waiver: tuple[Waiver, ...] = ()


@dataclass(frozen=True)
class Waivers:
    key: DigestKey
    entries: tuple[Waiver, ...] = ()


def load_waivers(path: Path) -> Waivers:
    """The waivers, with the key from the environment, else from the file, else for this run."""
    content = read_settings(path, _WaiversFile) if path.exists() else _WaiversFile()
    secret = os.environ.get(KEY_VARIABLE, "").strip()
    key = DigestKey(given) if (given := secret or content.key) else DigestKey.random(lasting=False)
    made_under = content.key_id or (content.key and DigestKey(content.key).id)
    if content.waiver and not key.lasting:
        raise UsageError(
            f"{path} holds waivers but not their key. Set {KEY_VARIABLE} to the key that they "
            "were made under."
        )
    if content.waiver and made_under and made_under != key.id:
        step = f"Set {KEY_VARIABLE} to that key"
        if secret and content.key:
            step = f"Unset {KEY_VARIABLE} to use the key in the file"
        raise UsageError(
            f"The waivers in {path} were made under another key. {step}, or remove the file and "
            "run `trtguard waive` again."
        )
    return Waivers(key, content.waiver)
