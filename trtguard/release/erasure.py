"""Erasure: which releases used a file, and withdrawing them.

The records here are the JSON results of `trace` and `revoke`, field for field.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from trtguard.attest.signers.interface import Signer
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError, file_error
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.path_text import path_text
from trtguard.core.progress import notice
from trtguard.release.bundle.contents import read_statement_file, require_provenance
from trtguard.release.config import ReleaseConfig
from trtguard.release.ledger.access import LedgerWriter, read_ledger, write_ledger
from trtguard.release.ledger.audit import held_checkpoint, require_never_written
from trtguard.release.ledger.chain import Checkpoint, Ledger
from trtguard.release.ledger.entries import BuildFacts, Event
from trtguard.release.ledger.stores import open_store
from trtguard.release.permanent_text import permanent_text, without_identifiers
from trtguard.release.policy import load_policy
from trtguard.release.targets import open_bundle
from trtguard.release.targets.folder import FolderTarget
from trtguard.release.targets.published import read_version, unverified_provenance

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")
_Known = tuple[str, BuildFacts]  # A bundle's name, and its facts.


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
    revoked: Revocation | None  # Of the file itself, which no release may use any more.


def revoke(
    address: str, config: ReleaseConfig, signer: Signer, reason: str
) -> tuple[Release, list[Release], bool]:
    """Revoke a bundle, by address or digest.

    Returns it, the bundles that are revoked with it, and whether it is newly revoked. Those are the
    other plans of a Triton version, and the recorded bundles that were compiled from it.
    """
    is_digest = not os.path.lexists(address) and _DIGEST.fullmatch(address)
    with _revoking(config, signer, reason) as (writer, template):
        if is_digest:
            writer.ledger.require_existing("no bundle can be named by its digest")
            named = _by_digest(address.removeprefix("sha256:"), writer.ledger)
        else:
            named, checkpoint = _read_bundles(address)
            if checkpoint and checkpoint.key in config.keeper.ledger_keys():
                writer.require(checkpoint)
        require_never_written(writer.ledger, config, writer.require)
        if not writer.ledger.exists:
            notice(f"warning: This starts a new ledger at {writer.ledger.name}.")
        added = [writer.append(partial(_revocation, template, *each)) for each in named.items()]
    ledger = writer.ledger
    first, *others = (_release(ledger, digest, *each) for digest, each in named.items())
    recorded = (_release(ledger, d, *each) for d, each in _recorded_bundles(ledger).items())
    others += [each for each in recorded if named.keys() & {*each.compiled_from}]
    return first, others, any(added)


def revoke_samples(
    samples: Sequence[str], config: ReleaseConfig, signer: Signer, reason: str
) -> tuple[list[Trace], bool]:
    """Revoke every bundle that used one of these files, and every one that ever will.

    Returns the releases that used each, and whether any file is newly revoked.
    """
    digests = [pair for sample in samples for pair in _sample_digests(sample)]

    def decide(template: Event, ledger: Ledger) -> Event | None:
        earlier = {sha256 for entry in ledger.revocations for sha256 in entry.samples}
        new = sorted({sha256 for _, sha256 in digests} - earlier)
        return template.model_copy(update={"samples": tuple(new)}) if new else None

    with _revoking(config, signer, reason) as (writer, template):
        writer.ledger.require_existing("the releases that used a file are not known")
        is_new = writer.append(partial(decide, template))
    return _traces(digests, writer.ledger, _recorded_bundles(writer.ledger)), is_new


def trace(
    samples: Sequence[str], config: ReleaseConfig, bundles: Sequence[str] = ()
) -> tuple[list[Trace], Ledger]:
    """The releases that used each file, and the ledger. `bundles` are searched as well.

    Only with `bundles` may the ledger be missing, and then the answer is about those alone.
    """
    digests = [pair for sample in samples for pair in _sample_digests(sample)]
    ledger = Ledger("", exists=False)
    if config.keeper.ledger or not bundles:
        ledger = read_ledger(config.keeper)
    if not bundles:
        ledger.require_existing("the releases that used a file are not known")
    known = _recorded_bundles(ledger)
    for address in bundles:
        known |= _read_bundles(address)[0]
    if not ledger.exists:
        notice("warning: There is no ledger here, so only the named bundles were searched.")
    elif not known:
        notice(f"warning: {ledger.name} has no records of a release to search.")
    return _traces(digests, ledger, known), ledger


def revocation_of(ledger: Ledger, digest: str, facts: BuildFacts) -> Revocation | None:
    entry = ledger.find_revocation(digest, facts)
    return Revocation(entry.time, entry.reason) if entry else None


@contextmanager
def _revoking(
    config: ReleaseConfig, signer: Signer, reason: str
) -> Iterator[tuple[LedgerWriter, Event]]:
    """The ledger's writer, and a revocation that does not yet say of what."""
    reason = permanent_text(reason, "reason")
    open_store(config.keeper)  # With no settings, the missing ledger is the cause to name.
    if signer.public_key not in (promoters := config.keeper.promoters()):
        raise VerificationError(
            f"{signer.public_key} is no listed promoter's key, so it may not revoke. Use a key "
            "that `promoters` lists for any environment."
        )
    policy = replace(load_policy(config), promoters=promoters).digest
    with write_ledger(config.keeper, signer) as writer:
        now = datetime.now(timezone.utc)
        yield writer, Event(kind="revocation", time=now, policy=policy, reason=reason)


def _revocation(template: Event, digest: str, bundle: _Known, ledger: Ledger) -> Event | None:
    if any(entry.bundle == digest for entry in ledger.revocations):
        return None
    name, facts = bundle
    fields = {"bundle": digest, "name": name, "facts": None if digest in ledger.facts else facts}
    return template.model_copy(update=fields)


def _traces(
    digests: Sequence[tuple[str, str]], ledger: Ledger, known: dict[str, _Known]
) -> list[Trace]:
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
    revoked = {d: Revocation(e.time, e.reason) for e in ledger.revocations for d in e.samples}
    return [Trace(name, d, tuple(uses.get(d, ())), revoked.get(d)) for name, d in digests]


def _read_bundles(address: str) -> tuple[dict[str, _Known], Checkpoint | None]:
    """The bundles at an address, and any checkpoint there.

    Nothing is verified, so that a damaged or distrusted bundle can be revoked.
    """
    with open_bundle(address) as opened:
        published = read_version(FolderTarget(opened.folder), "")
        bundles = []
        for prefix in published.summaries() if published else ("",):
            require_provenance(opened.folder / prefix)
            data = read_statement_file(opened.folder / prefix / PROVENANCE_FILE)
            bundles.append(unverified_provenance(data))
        checkpoint = held_checkpoint(FolderTarget(opened.folder), "", opened.location)
    return {each.digest: (each.record.name, BuildFacts.of(each)) for each in bundles}, checkpoint


def _recorded_bundles(ledger: Ledger) -> dict[str, _Known]:
    names = {entry.bundle: entry.name or "" for entry in ledger.entries}
    return {d: (names[d], facts) for d, facts in ledger.facts.items()}


def _by_digest(prefix: str, ledger: Ledger) -> dict[str, _Known]:
    known = _recorded_bundles(ledger)
    # A build that was only compiled, and never promoted itself, can be named too.
    origins = {
        origin: (name, facts)
        for name, compiled in known.values()
        for origin, facts in compiled.of_origins().items()
    }
    matches = {d: each for d, each in (origins | known).items() if d.startswith(prefix)}
    if len(matches) != 1:
        raise UsageError(
            f"{prefix} is no folder, and {len(matches)} released bundles in {ledger.name} have "
            "such a digest. Name the bundle's folder, or a digest from `trtguard ledger show`."
        )
    return matches


def _release(ledger: Ledger, digest: str, name: str, facts: BuildFacts) -> Release:
    places = {}  # The last promotion or failure at each.
    for entry in ledger.entries:
        if entry.bundle == digest and entry.kind in ("promotion", "failure"):
            location = ledger.absolute_location(entry.location or "")
            places[entry.location, entry.env] = Publication(
                location, entry.env or "", entry.time, entry.precision, entry.kind != "failure"
            )
    revoked = revocation_of(ledger, digest, facts)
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
            yield without_identifiers(path_text(str(file))), sha256_file(file)
    except OSError as error:
        raise file_error(error.filename or sample, error) from None
