"""Erasure: which releases used a file, and withdrawing them.

The records here are the JSON results of `trace` and `revoke`, field for field.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from trtguard.attest.envelope import read_unverified
from trtguard.attest.provenance import PREDICATE_TYPE, BundleProvenance
from trtguard.attest.signers.interface import Signer
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError, file_error
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.path_text import path_text
from trtguard.core.progress import notice
from trtguard.release.bundle.contents import read_statement_file, require_provenance
from trtguard.release.ledger.chain import Ledger, lock_ledger, read_ledger
from trtguard.release.ledger.entries import BuildFacts, Event
from trtguard.release.policy import ReleaseConfig, load_policy
from trtguard.release.targets import open_bundle
from trtguard.runtime.placeholders import mask_spans

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")


@dataclass(frozen=True)
class Publication:
    location: str
    env: str
    time: datetime
    precision: str | None
    confirmed: bool  # False: the target failed at the last step, so it is probably not there.


@dataclass(frozen=True)
class Revocation:
    time: datetime
    reason: str | None


@dataclass(frozen=True)
class Release:
    name: str
    digest: str
    promotions: tuple[Publication, ...]
    revoked: Revocation | None
    compiled_from: tuple[str, ...]  # The digests of the earlier bundles, the build first.


@dataclass(frozen=True)
class Use(Release):
    roles: tuple[str, ...]  # What the release used the file as.


@dataclass(frozen=True)
class Trace:
    sample: str
    sha256: str
    releases: tuple[Use, ...]


def revoke(
    address: str, config: ReleaseConfig, signer: Signer, reason: str
) -> tuple[Release, list[Release], bool]:
    """Revoke a bundle, by address or digest.

    Returns it, the recorded bundles that were compiled from it, and whether it is newly revoked.
    """
    if not (reason := path_text(reason).strip()):
        raise UsageError("--reason is empty. Say why, without naming a person.")
    file, promoters = config.require_ledger_file(), config.promoters()
    if signer.public_key not in promoters:
        raise VerificationError(
            f"{signer.public_key} is no listed promoter's key, so it may not revoke. Use a key "
            "that `promoters` lists for any environment."
        )
    policy = replace(load_policy(config), promoters=promoters)
    by_digest = None if os.path.lexists(address) else _DIGEST.fullmatch(address)
    bundle = None if by_digest else _unverified_provenance(address)
    with lock_ledger(file, config, signer) as writer:
        known = _recorded_bundles(writer.ledger)
        if bundle:
            digest, name, facts = bundle.digest, bundle.record.name, BuildFacts.of(bundle)
        else:
            # A build that was only compiled, and never promoted itself, can be named too.
            named = {
                origin: (name, facts)
                for name, compiled in known.values()
                for origin, facts in compiled.of_origins().items()
            } | known
            digest = _complete_digest(address.removeprefix("sha256:"), list(named), file)
            name, facts = named[digest]
        is_new = all(entry.bundle != digest for entry in writer.ledger.revocations)
        if is_new:
            kept = _without_identifiers(reason)
            if kept != reason:
                notice(f'The ledger is permanent, so the reason is recorded as "{kept}".')
            writer.append(
                Event(
                    kind="revocation",
                    time=datetime.now(timezone.utc),
                    policy=policy.digest,
                    bundle=digest,
                    name=name,
                    reason=kept,
                    facts=None if digest in known else facts,
                )
            )
        releases = (_release(writer.ledger, other, *each) for other, each in known.items())
        from_it = [release for release in releases if digest in release.compiled_from]
        return _release(writer.ledger, digest, name, facts), from_it, is_new


def trace(
    samples: Sequence[str], config: ReleaseConfig, bundles: Sequence[str] = ()
) -> list[Trace]:
    """The releases that used each file. `bundles` are searched as well as the ledger."""
    file = config.ledger_file if bundles else config.require_ledger_file()
    ledger = read_ledger(file, config) if file else Ledger(Path())
    if not (ledger.entries or bundles):
        notice(f"warning: {ledger.file} has no records, so there is no release to search.")
    known = _recorded_bundles(ledger)
    for bundle in map(_unverified_provenance, bundles):
        known[bundle.digest] = (bundle.record.name, BuildFacts.of(bundle))
    digests = [pair for sample in samples for pair in _sample_digests(sample)]
    wanted = {sha256 for _, sha256 in digests}
    uses: dict[str, list[Use]] = {}
    for digest, (name, facts) in known.items():
        by_role = {role: wanted.intersection(files) for role, files in facts.files.items()}
        if used := set().union(*by_role.values()):
            release = _release(ledger, digest, name, facts)
            for sha256 in used:
                roles = tuple(role for role, files in by_role.items() if sha256 in files)
                uses.setdefault(sha256, []).append(Use(**vars(release), roles=roles))
    if wanted - uses.keys():
        notice(
            "Only a file with the very same bytes matches. Also trace any archive, table or "
            "converted copy that held the sample."
        )
    return [Trace(sample, sha256, tuple(uses.get(sha256, ()))) for sample, sha256 in digests]


def _without_identifiers(text: str) -> str:
    """Redact identifiers by plain patterns, so that a missing model never holds up an erasure."""
    from trtguard.runtime.logs.identifiers import IDENTIFIERS

    return mask_spans(text, (stretch for rule in IDENTIFIERS for stretch in rule.find(text)))


def _unverified_provenance(address: str) -> BundleProvenance:
    """A bundle's provenance, unchecked, so that a damaged or distrusted bundle can be revoked."""
    with open_bundle(address) as opened:
        require_provenance(opened.folder)
        data = read_statement_file(opened.folder / PROVENANCE_FILE)
    return BundleProvenance.of(read_unverified(data, PREDICATE_TYPE, name=PROVENANCE_FILE))


def _recorded_bundles(ledger: Ledger) -> dict[str, tuple[str, BuildFacts]]:
    """Each bundle's name and facts, by its digest."""
    names = {entry.bundle: entry.name or "" for entry in ledger.entries}
    return {d: (names[d], facts) for d, facts in ledger.facts.items()}


def _complete_digest(prefix: str, digests: Sequence[str], file: Path) -> str:
    matches = [digest for digest in digests if digest.startswith(prefix)]
    if len(matches) != 1:
        raise UsageError(
            f"{prefix} is no folder, and {len(matches)} released bundles in {file} have such a "
            "digest. Name the bundle's folder, or a digest from `trtguard ledger show`."
        )
    return matches[0]


def _release(ledger: Ledger, digest: str, name: str, facts: BuildFacts) -> Release:
    places = {}  # The last promotion or failure at each.
    for entry in ledger.entries:
        if entry.bundle == digest and entry.kind in ("promotion", "failure"):
            location = ledger.absolute_location(entry.location or "")
            places[entry.location, entry.env] = Publication(
                location, entry.env or "", entry.time, entry.precision, entry.kind != "failure"
            )
    revocation = ledger.find_revocation(digest, facts)
    revoked = Revocation(revocation.time, revocation.reason) if revocation else None
    return Release(name, digest, tuple(places.values()), revoked, tuple(facts.of_origins()))


def _sample_digests(sample: str) -> Iterator[tuple[str, str]]:
    """The name and digest of a file, of each file in a folder, or of a bare SHA-256."""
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
            yield _without_identifiers(path_text(str(file))), sha256_file(file)
    except OSError as error:
        raise file_error(error.filename or sample, error) from None
