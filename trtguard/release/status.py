"""What is live where: the ledger's promotions, checked against what the targets hold.

The records here are the JSON result of `status`, field for field.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from trtguard.core.errors import UsageError
from trtguard.release.addresses import split_version
from trtguard.release.config import ReleaseConfig
from trtguard.release.erasure import Revocation, revocation_of
from trtguard.release.ledger.access import read_ledger
from trtguard.release.ledger.chain import Ledger
from trtguard.release.ledger.entries import Entry
from trtguard.release.targets import open_target
from trtguard.release.targets.interface import numbered
from trtguard.release.targets.published import read_version

# "superseded": the target has a newer version. "missing": it has none that the ledger records.
# "unchecked": it could not be read, so only the ledger speaks.
State = Literal["live", "superseded", "missing", "unchecked"]
_Versions = dict[str, dict[str, Entry]]  # Each version's promotions, by their location.


@dataclass(frozen=True)
class Deployment:
    env: str
    location: str
    name: str
    digest: str
    precision: str | None
    since: datetime
    state: State
    revoked: Revocation | None
    notes: tuple[str, ...]


def find_deployments(config: ReleaseConfig, env: str | None) -> dict[str, list[Deployment]]:
    """For each environment, or only for `env`, the last version at each of its targets."""
    ledger = read_ledger(config.keeper)
    ledger.require_existing("what is live is not known")
    promotions = [entry for entry in ledger.entries if entry.kind == "promotion"]
    if env is not None and all(entry.env != env for entry in promotions):
        config.environments(env)
    places: dict[tuple[str, str], _Versions] = {}
    for entry in promotions:
        location = ledger.absolute_location(entry.location or "")
        target, version = split_version(location)
        versions = places.setdefault((entry.env or "", target), {})
        versions[version] = versions.pop(version, {}) | {location: entry}
    listed = [name for file in config.files for name in file.settings.env]
    found: dict[str, list[Deployment]] = {name: [] for name in ([env] if env else listed)}
    for (name, target), versions in places.items():
        if env in (None, name):
            found.setdefault(name, []).extend(_at_target(target, versions, ledger))
    return found


def _at_target(address: str, versions: _Versions, ledger: Ledger) -> list[Deployment]:
    # Jobs that overlap may record their numbers in either order, and a server takes the highest.
    order = numbered(versions) if len(numbered(versions)) == len(versions) else list(versions)
    not_failed = {entry.number for entry in ledger.promotions}
    standing = [v for v in order if next(iter(versions[v].values())).number in not_failed]
    state: State
    try:
        present, state, notes = _look(address, order, standing, versions)
    except UsageError as error:
        present, state, notes = None, "unchecked", [str(error)]
    version = present or next(reversed(standing), "")
    return [
        Deployment(
            env=entry.env or "",
            location=location,
            name=entry.name or "",
            digest=entry.bundle or "",
            precision=entry.precision,
            since=entry.time,
            state=state,
            revoked=revocation_of(ledger, entry.bundle or "", ledger.facts[entry.bundle or ""]),
            notes=tuple(notes),
        )
        for location, entry in versions.get(version, {}).items()
    ]


def _look(
    address: str, order: Sequence[str], standing: Sequence[str], versions: _Versions
) -> tuple[str | None, State, list[str]]:
    """The last of the recorded versions that the target holds, its state, and what else is odd."""
    target, notes = open_target(address), []
    for version in reversed(order):
        published, entry = read_version(target, version), next(iter(versions[version].values()))
        if not published or (published.summary.bundle, published.summary.env) != (
            entry.bundle,
            entry.env,
        ):
            if version in standing:
                notes.append(f"Version {version} was recorded later, and is not there.")
            continue
        newest = target.versions()[-1] if numbered([version]) else version
        if newest == version:
            return version, "live", notes
        newer = read_version(target, newest)
        other_env = newer and newer.summary.env != entry.env and newer.summary.env
        whose = f"was promoted to {other_env}" if other_env else "is not in this ledger"
        return version, "superseded", [*notes, f"Version {newest} is newer, and {whose}."]
    return None, "missing", ["The ledger records it, and it is not at that address from here."]
