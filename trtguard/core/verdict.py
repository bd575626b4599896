"""The gate's verdict as bundles and tables store it, with the rules and exceptions behind it.

Stored verdicts must keep opening, so a new field needs a default and no field may change meaning.
"""

from collections.abc import Sequence
from datetime import date
from typing import Literal

from pydantic import Field
from typing_extensions import Self

from trtguard.core.digests import sha256_json
from trtguard.core.record import Record
from trtguard.core.report import count

WaiverKind = Literal["value", "file", "column", "dataset"]

# Starts the digest of some settings if it is keyed. Older records hold a plain SHA-256 there.
KEYED = "hmac:"


class DetectorModel(Record):
    name: str
    version: str
    sha256: str | None = None
    licence: str | None = None
    # What may apply beyond that licence, such as the terms of its training data.
    terms: str | None = Field(None, exclude_if=lambda value: value is None)


class WaiverRecord(Record):
    kind: WaiverKind
    digest: str
    rule: str | None
    reason: str
    expires: date
    lawful_basis: str | None = None
    # How many findings it admitted, and the first few files and places. Older records have neither.
    findings: int = Field(0, exclude_if=lambda value: not value)
    places: tuple[str, ...] = Field((), exclude_if=lambda value: not value)

    @property
    def scope(self) -> str:
        """What it covers, in words for a reviewer."""
        scope = "whole column, later rows too" if self.kind == "column" else self.kind
        used = f", {count(self.findings, 'finding')} in {'; '.join(self.places)}"
        return scope + used if self.findings else scope


def count_waivers(waivers: Sequence[WaiverRecord]) -> str:
    """Such as "3 waivers (1 for a whole column)", since that kind relaxes the gate the most."""
    columns = sum(waiver.kind == "column" for waiver in waivers)
    wide = f" ({columns:,} for a whole column)" if columns else ""
    return count(len(waivers), "waiver") + wide


class ListRecord(Record):
    """A list from the configuration, by digest, because its entries may be personal."""

    entries: int = 0
    digest: str | None = None

    @classmethod
    def of(cls, entries: Sequence[object]) -> Self:
        """With a plain digest, which `with_keyed_digests` replaces before it is stored."""
        return cls(entries=len(entries), digest=sha256_json(list(entries)) if entries else None)


class RecognizerRecord(Record):
    name: str
    rules: tuple[str, ...]
    languages: tuple[str, ...]


class RegistryRecord(Record):
    """The user's Presidio recognisers. Their patterns and deny lists may be personal."""

    # Of the registry file. Only older records have the first, and only newer ones the second.
    sha256: str | None = Field(None, exclude_if=lambda value: value is None)
    digest: str | None = Field(None, exclude_if=lambda value: value is None)
    recognizers: tuple[RecognizerRecord, ...]


class Verdict(Record):
    """What the gate decided, and the rules, models and exceptions that it used."""

    status: Literal["clean", "findings", "incomplete"]
    files: int  # Those that it cleared. Older records leave out what a build generated.
    rules: tuple[str, ...]
    rules_digest: str
    models: tuple[DetectorModel, ...] = ()
    waivers: tuple[WaiverRecord, ...] = ()  # Those that were used.
    disabled_rules: tuple[str, ...] = ()
    allow_list: ListRecord = Field(default_factory=ListRecord)
    deny_list: ListRecord = Field(default_factory=ListRecord)
    patterns: ListRecord = Field(default_factory=ListRecord)
    exclude: ListRecord = Field(default_factory=ListRecord)
    # Left out when unset, so that an older record serialises to the same bytes.
    presidio_registry: RegistryRecord | None = Field(None, exclude_if=lambda value: value is None)
    # Of the key of its keyed digests. None if that was made up for the run: they then match none.
    key_id: str | None = Field(None, exclude_if=lambda value: value is None)

    @property
    def is_keyed(self) -> bool:
        return self.rules_digest.startswith(KEYED)
