"""`trtguard-waivers.toml`: reading it, and the rules for its key."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from typing_extensions import Self

from trtguard.core.config import explain, read_settings
from trtguard.core.config.section import Section
from trtguard.core.errors import UsageError
from trtguard.core.evidence import WaiverKind
from trtguard.runtime.placeholders import REDACTED
from trtguard.scan.masking.fingerprints import KEY_VARIABLE, DigestKey

# Version 2 added the kind "column", and made `seen_in` a list.
VERSION = 2
# Stands in a file waiver's `rule`, to admit what could not be read.
NOT_SCANNED = "NOT_SCANNED"

_WRITE_AGAIN = "Undo the change, or delete the waiver and run `trtguard waive` again"


def _check_digest(digest: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", digest := digest.strip().lower()):
        raise ValueError(f"it is not 32 hexadecimal digits. {_WRITE_AGAIN}")
    return digest


_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda texts: [texts] if isinstance(texts, str) else texts)
]


def today() -> date:
    """The date in UTC, so that a waiver ends at the same moment for everyone."""
    return datetime.now(timezone.utc).date()


class Waiver(Section):
    kind: WaiverKind
    rule: _Words | None = None
    # A column's file and place, masked. Its digest is made from them and its rule.
    file: str | None = None
    where: str | None = None
    # For the other kinds: where it applied when it was written, masked. This binds nothing.
    seen_in: _Texts = ()
    reason: _Words
    expires: date
    lawful_basis: _Words | None = None
    files: PositiveInt | None = None
    digest: Annotated[str, AfterValidator(_check_digest)]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "dataset" and not (self.lawful_basis and self.files):
            raise ValueError('a data set\'s waiver needs "lawful_basis" and "files"')
        if self.kind != "dataset" and not self.rule:
            raise ValueError('this waiver needs a "rule"')
        if self.rule == NOT_SCANNED and self.kind != "file":
            raise ValueError(f'{NOT_SCANNED} can only be waived with kind = "file"')
        if self.kind == "column" and not (self.file and self.where):
            raise ValueError(
                'a column\'s waiver needs "file" and "where". Write it with '
                "`trtguard waive --column NAME`"
            )
        if self.kind != "column" and (self.file or self.where):
            raise ValueError(
                'only kind = "column" is limited by "file" and "where". Remove them, or write the '
                "waiver with `trtguard waive --column NAME`"
            )
        return self

    @property
    def identity(self) -> tuple[WaiverKind, str | None, str]:
        """The fields that say what it waives. Two waivers with the same ones are duplicates."""
        return self.kind, self.rule, self.digest

    @property
    def expired(self) -> bool:
        return self.expires < today()

    def misnames_its_column(self, key: DigestKey) -> bool:
        """Whether its digest is not that of the column which a reviewer reads in it.

        This cannot be told where a part of the name is masked.
        """
        if not (self.rule and self.file and self.where) or REDACTED in self.file + self.where:
            return False
        return self.digest != key.of_column(self.rule, self.file, key.of_place(self.where))


class _WaiversFile(Section):
    version: Literal[1, 2] = 1
    key: _Words | None = Field(None, repr=False)
    key_id: _Words | None = None
    waiver: tuple[dict[str, Any], ...] = ()  # Each is checked alone, so that an error can name it.

    @field_validator("waiver", mode="before")
    @classmethod
    def _is_list(cls, entries: object) -> object:
        if not isinstance(entries, list):
            raise ValueError("start each one with [[waiver]], in two pairs of brackets")
        return entries


@dataclass(frozen=True)
class Waivers:
    key: DigestKey
    entries: tuple[Waiver, ...] = ()


def load_waivers(path: Path) -> Waivers:
    """The waivers, with the key from the environment, else from the file, else for this run."""
    content = read_settings(path, _WaiversFile, VERSION) if path.exists() else _WaiversFile()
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
    return Waivers(key, tuple(_checked(path, content.waiver, key)))


def _checked(path: Path, entries: Sequence[dict[str, Any]], key: DigestKey) -> Iterator[Waiver]:
    for index, entry in enumerate(entries):
        try:
            waiver = Waiver.model_validate(entry)
        except ValidationError as error:
            raise UsageError(f"{_locate(path, index)}: {explain(error, Waiver)}") from None
        if waiver.misnames_its_column(key):
            raise UsageError(
                f'{_locate(path, index)}: its "digest" was made for another "rule", "file" or '
                f'"where". {_WRITE_AGAIN}.'
            )
        yield waiver


def _locate(path: Path, index: int) -> str:
    """Such as "trtguard-waivers.toml, waiver 2 (line 16)"."""
    lines = enumerate(path.read_bytes().splitlines(), 1)
    starts = [number for number, line in lines if re.match(rb"\s*\[\[\s*waiver\b", line)]
    line = f" (line {starts[index]})" if index < len(starts) else ""
    return f"{path}, waiver {index + 1}{line}"
