"""Erasure: which releases used a file, and withdrawing them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from trtguard.attest.envelope import read_unverified
from trtguard.attest.keys import Signer
from trtguard.attest.provenance import PREDICATE_TYPE
from trtguard.core.config import Config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError, file_error
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.release.bundle_provenance import BundleProvenance
from trtguard.release.contents import read_statement_file, require_provenance
from trtguard.release.entries import (
    BuildFacts,
    Entry,
    Event,
    Revocations,
    facts_by_bundle,
    promotions,
)
from trtguard.release.ledger import Ledger, ledger_file, read_ledger, require_ledger_file, writing
from trtguard.release.policy import all_promoters, load_policy
from trtguard.release.targets import open_bundle
from trtguard.runtime.placeholders import REDACTED

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")


@dataclass(frozen=True)
class Publication:
    location: str
    env: str
    time: datetime
    precision: str | None
    confirmed: bool  # False: the target failed at the last step, so it is probably not there.


@dataclass(frozen=True)
class Release:
    bundle: str
    name: str
    places: tuple[Publication, ...]
    revocation: Entry | None


@dataclass(frozen=True)
class Use:
    release: Release
    roles: tuple[str, ...]


@dataclass(frozen=True)
class Trace:
    sample: str
    sha256: str
    uses: tuple[Use, ...]


def revoke(address: str, config: Config, signer: Signer, reason: str) -> tuple[Release, bool]:
    """Revoke a bundle, named by address or by digest. Returns it, and whether this is news."""
    if not reason.strip():
        raise UsageError("--reason is empty. Say why, without naming a person.")
    file, promoters = require_ledger_file(config), all_promoters(config)
    if signer.public_key not in promoters:
        raise VerificationError(
            f"{signer.public_key} is no listed promoter's key, so it may not revoke. Use a key "
            "that `promoters` lists for any environment."
        )
    policy = replace(load_policy(config), promoters=promoters)
    by_digest = None if os.path.lexists(address) else _DIGEST.fullmatch(address)
    bundle = None if by_digest else _claimed(address)
    with writing(file, config, signer) as writer:
        known = _known(writer.ledger)
        if bundle:
            digest, name, facts = bundle.digest, bundle.record.name, BuildFacts.of(bundle)
        else:
            digest = _complete(address.removeprefix("sha256:"), list(known), file)
            name, facts = known[digest]
        is_new = not any(
            (entry.kind, entry.bundle) == ("revocation", digest) for entry in writer.ledger.entries
        )
        if is_new:
            writer.append(
                Event(
                    kind="revocation",
                    time=datetime.now(UTC),
                    policy=policy.digest,
                    bundle=digest,
                    name=name,
                    reason=_fit_to_keep(reason.strip()),
                    facts=None if digest in known else facts,
                )
            )
        return _release(writer.ledger, digest, name, facts), is_new


def trace(samples: Sequence[str], config: Config, bundles: Sequence[str] = ()) -> list[Trace]:
    """The releases that used each file. `bundles` are searched as well as the ledger."""
    file = ledger_file(config) if bundles else require_ledger_file(config)
    ledger = read_ledger(file, config) if file else Ledger(Path())
    if not (ledger.entries or bundles):
        notice(f"warning: {ledger.file} has no records, so there is no release to search.")
    known = _known(ledger)
    for bundle in map(_claimed, bundles):
        known[bundle.digest] = (bundle.record.name, BuildFacts.of(bundle))
    digests = [pair for sample in samples for pair in _digests(sample)]
    wanted = {sha256 for _, sha256 in digests}
    uses: dict[str, list[Use]] = {}
    for digest, (name, facts) in known.items():
        by_role = {role: wanted.intersection(files) for role, files in facts.files.items()}
        if used := set().union(*by_role.values()):
            release = _release(ledger, digest, name, facts)
            for sha256 in used:
                roles = tuple(role for role, files in by_role.items() if sha256 in files)
                uses.setdefault(sha256, []).append(Use(release, roles))
    if wanted - uses.keys():
        notice(
            "Only a file with the very same bytes matches. Also trace any archive, table or "
            "converted copy that held the sample."
        )
    return [Trace(sample, sha256, tuple(uses.get(sha256, ()))) for sample, sha256 in digests]


def _fit_to_keep(reason: str) -> str:
    kept = _without_identifiers(reason)
    if kept != reason:
        notice(f'The ledger is permanent, so the reason is recorded as "{kept}".')
    return kept


def _without_identifiers(text: str) -> str:
    """Plain patterns need no model, so they never hold up an erasure."""
    from trtguard.runtime.logs.identifiers import IDENTIFIERS
    from trtguard.runtime.logs.redactor import merged

    found = merged(stretch for rule in IDENTIFIERS for stretch in rule.find(text))
    for start, end in reversed(found):
        text = text[:start] + REDACTED + text[end:]
    return text


def _claimed(address: str) -> BundleProvenance:
    """Unverified: a damaged bundle, or a distrusted builder's, is just what has to be revoked."""
    with open_bundle(address) as opened:
        require_provenance(opened.folder)
        try:
            data = read_statement_file(opened.folder / PROVENANCE_FILE)
        except OSError as error:
            raise file_error(opened.location, error) from None
    return BundleProvenance.of(read_unverified(data, PREDICATE_TYPE, name=PROVENANCE_FILE))


def _known(ledger: Ledger) -> dict[str, tuple[str, BuildFacts]]:
    names = {entry.bundle: entry.name or "" for entry in ledger.entries}
    return {d: (names[d], facts) for d, facts in facts_by_bundle(ledger.entries).items()}


def _complete(prefix: str, digests: Sequence[str], file: Path) -> str:
    matches = [digest for digest in digests if digest.startswith(prefix)]
    if len(matches) != 1:
        raise UsageError(
            f"{prefix} is no folder, and {len(matches)} released bundles in {file} have such a "
            "digest. Name the bundle's folder, or a digest from `trtguard ledger show`."
        )
    return matches[0]


def _release(ledger: Ledger, digest: str, name: str, facts: BuildFacts) -> Release:
    places = (
        Publication(
            ledger.expand(e.location or ""), e.env or "", e.time, e.precision, e.kind != "failure"
        )
        for e in promotions(ledger.entries, digest)
    )
    return Release(digest, name, tuple(places), Revocations(ledger.entries).find(digest, facts))


def _digests(sample: str) -> Iterator[tuple[str, str]]:
    """A file, each file in a folder, or the digest of a file that is already erased."""
    if not os.path.lexists(sample) and re.fullmatch(r"(sha256:)?[0-9a-fA-F]{64}", sample):
        yield sample, sample[-64:].lower()
        return

    def fail(error: OSError) -> None:
        raise error

    try:
        files = [Path(sample)]
        if files[0].is_dir():
            folders = os.walk(sample, onerror=fail, followlinks=True)
            found = (Path(folder, name) for folder, _, names in folders for name in names)
            if not (files := sorted(file for file in found if file.is_file())):
                raise UsageError(f"{sample} holds no files. Name the samples themselves.")
        for file in files:
            yield _without_identifiers(str(file)), sha256_file(file)
    except OSError as error:
        raise file_error(error.filename or sample, error) from None
