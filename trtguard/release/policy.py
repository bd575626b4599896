"""The policy for one environment: whom it trusts, and what it requires."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.keyless import Identity
from trtguard.core.config.release import EnvironmentSettings, ReleaseSettings, Requirements
from trtguard.core.digests import sha256_json
from trtguard.core.errors import UsageError
from trtguard.release.addresses import Address
from trtguard.release.config import ReleaseConfig, ReleaseFile, load_keys

_Signer = TypeVar("_Signer", PublicKey, Identity)


@dataclass(frozen=True)
class Quorum:
    """How many of some keys must approve."""

    approvers: tuple[PublicKey, ...]
    approvals: int

    def fields(self) -> dict[str, Any]:
        return {"approvers": sorted(key.id for key in self.approvers), "approvals": self.approvals}


@dataclass(frozen=True)
class Policy:
    env: str | None
    builders: tuple[PublicKey, ...]
    identities: tuple[Identity, ...]
    compilers: tuple[PublicKey, ...]  # Besides the builders, who may compile too.
    compiler_identities: tuple[Identity, ...]
    sigstore_trust: Path | None
    requirements: tuple[Requirements, ...]  # Every one must hold.
    quorums: tuple[Quorum, ...]  # The repository's, and any that a model's settings add.
    promoters: tuple[PublicKey, ...]
    after: tuple[str, ...]  # The environments that a bundle must have been promoted to.
    targets: tuple[str, ...]  # Spelled from their settings file, so alike in every checkout.
    plan_per_gpu: bool  # Whether `gpus` may be shared out among the plans of a Triton version.

    # Whether a file has said whom to trust, if only nobody. A model's settings can then add none.
    has_builders: bool
    has_promoters: bool

    @property
    def approvers(self) -> tuple[PublicKey, ...]:
        return tuple(dict.fromkeys(key for quorum in self.quorums for key in quorum.approvers))

    @property
    def digest(self) -> str:
        """The policy's digest. It takes keys by id and skips defaults, so respelling keeps it."""
        required = (
            each.model_dump(mode="json", exclude_defaults=True) for each in self.requirements
        )
        compilers = [[key.id] for key in self.compilers]
        compilers += [[each.id, each.issuer] for each in self.compiler_identities]
        optional = {
            "compilers": sorted(compilers),
            "quorums": [quorum.fields() for quorum in self.quorums[1:]],
            "after": sorted(self.after),
            "targets": sorted(self.targets),
        }
        return sha256_json(
            {
                **{name: value for name, value in optional.items() if value},
                "env": self.env,
                "builders": sorted(key.id for key in self.builders),
                "identities": sorted([each.id, each.issuer] for each in self.identities),
                "requirements": [each for each in required if each],
                **self.quorums[0].fields(),
                "promoters": sorted(key.id for key in self.promoters),
            }
        )


def load_policy(
    config: ReleaseConfig,
    env: str | None = None,
    *,
    keys: Sequence[Path] = (),
    identities: Sequence[Identity] = (),
    compilers: Sequence[Path] = (),
    flags: Requirements | None = None,
    flags_win: bool = True,
) -> Policy:
    """The policy of [release], with the environment's settings laid over it, in every file.

    `keys` and `identities` replace its builders and compilers, and `compilers` only the latter.
    `flags` replace its requirements if `flags_win`, and otherwise must hold as well.
    """
    if env is not None:
        _require_first_environment(config, [env])
    given = _stated(flags) if flags else {}
    policies = (_of_file(file, env, given if flags_win else {}) for file in config.files)
    policy = reduce(_tightened, policies)
    if not flags_win:
        policy = replace(policy, requirements=(*policy.requirements, Requirements(**given)))
    if keys or identities:
        policy = replace(policy, builders=load_keys(keys), identities=tuple(identities))
    if keys or identities or compilers:
        policy = replace(policy, compilers=load_keys(compilers), compiler_identities=())
    return policy


def _of_file(file: ReleaseFile, env: str | None, flags: dict[str, Any]) -> Policy:
    release = file.settings
    environment = release.env.get(env or "") or EnvironmentSettings()
    builders, compilers = environment.builders or (), environment.compilers or ()
    identities: tuple[Identity, ...] = ()
    compiler_identities: tuple[Identity, ...] = ()
    if environment.builders is None:
        builders, identities = release.builders, _identities(release, compiles_only=False)
        if environment.compilers is None:
            compilers = release.compilers
            compiler_identities = _identities(release, compiles_only=True)
    approvers, approvals = load_keys(environment.approvers), environment.approvals
    targets = [Address.parse(each) for each in environment.targets]
    return Policy(
        env=env,
        builders=load_keys(builders),
        identities=identities,
        compilers=load_keys(compilers),
        compiler_identities=compiler_identities,
        sigstore_trust=release.sigstore_trust,
        requirements=(Requirements(**_stated(release) | _stated(environment) | flags),),
        quorums=(Quorum(approvers, min(1, len(approvers)) if approvals is None else approvals),),
        promoters=load_keys(environment.promoters),
        after=(environment.after,) if environment.after else (),
        targets=tuple(_from_folder(each, file.folder) for each in targets),
        has_builders=release.lists_builders or environment.builders is not None,
        has_promoters=env in release.env and any(e.promoters for e in release.env.values()),
        plan_per_gpu=any(each.triton for each in (*targets, Address.parse(environment.to or "."))),
    )


def _tightened(repository: Policy, model: Policy) -> Policy:
    """The repository's policy with a model's own, which can require more and trust fewer."""
    trust = repository
    if not repository.has_builders:
        trust = model
    elif model.has_builders:
        trust = replace(
            trust,
            builders=_shared(trust.builders, model.builders),
            identities=_shared(trust.identities, model.identities),
        )
    if model.compilers or model.compiler_identities:
        trust = replace(
            trust,
            compilers=_shared(trust.compilers, model.compilers),
            compiler_identities=_shared(trust.compiler_identities, model.compiler_identities),
        )
    promoters = repository.promoters if repository.has_promoters else model.promoters
    more_quorums = [each for each in model.quorums if each.approvals]
    return replace(
        trust,
        requirements=(*repository.requirements, *model.requirements),
        quorums=tuple(dict.fromkeys((*repository.quorums, *more_quorums))),
        promoters=_shared(promoters, model.promoters or promoters),
        after=tuple(dict.fromkeys((*repository.after, *model.after))),
        has_promoters=repository.has_promoters or model.has_promoters,
        targets=(*repository.targets, *model.targets),
        plan_per_gpu=repository.plan_per_gpu or model.plan_per_gpu,
    )


def _shared(ours: tuple[_Signer, ...], theirs: tuple[_Signer, ...]) -> tuple[_Signer, ...]:
    return tuple(signer for signer in ours if signer in theirs)


def _require_first_environment(config: ReleaseConfig, chain: list[str]) -> None:
    """Refuse an `after` that no bundle could meet: an unknown environment, or a circle."""
    for file, environment in config.environments(chain[-1]):
        if environment.after in chain:
            circle = " after ".join([*chain, environment.after or ""])
            raise UsageError(f"{file.path} puts {circle}. Remove one `after`.")
        if environment.after:
            _require_first_environment(config, [*chain, environment.after])


def _from_folder(address: Address, folder: Path) -> str:
    path = Path(address.place)
    if address.scheme or not path.is_relative_to(folder):
        return str(address)
    return str(replace(address, place=path.relative_to(folder).as_posix()))


def _identities(release: ReleaseSettings, *, compiles_only: bool) -> tuple[Identity, ...]:
    listed = (each for each in release.identities if each.compiles_only == compiles_only)
    return tuple(Identity(each.identity, each.issuer) for each in listed)


def _stated(settings: Requirements) -> dict[str, Any]:
    """The requirements that were set, without the defaults."""
    names = settings.model_fields_set & Requirements.model_fields.keys()
    return {name: getattr(settings, name) for name in names}
