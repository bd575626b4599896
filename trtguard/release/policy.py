"""The release policy: the settings for one environment, with the keys that they name loaded."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtguard.attest.keys import PublicKey, load_public_key
from trtguard.attest.signers.keyless import Identity
from trtguard.core.config import Config
from trtguard.core.config.release import EnvironmentSettings, Requirements
from trtguard.core.digests import sha256_json
from trtguard.core.errors import UsageError, VerificationError


@dataclass(frozen=True)
class Policy:
    env: str | None
    builders: tuple[PublicKey, ...]
    identities: tuple[Identity, ...]
    sigstore_trust: Path | None
    requirements: tuple[Requirements, ...]  # Every one must hold.
    approvers: tuple[PublicKey, ...] = ()
    approvals: int = 0
    promoters: tuple[PublicKey, ...] = ()

    @property
    def digest(self) -> str:
        """It names keys by id and leaves defaults out, so only a change of meaning changes it."""
        required = (
            each.model_dump(mode="json", exclude_defaults=True) for each in self.requirements
        )
        return sha256_json(
            {
                "env": self.env,
                "builders": sorted(key.id for key in self.builders),
                "identities": sorted([each.id, each.issuer] for each in self.identities),
                "requirements": [each for each in required if each],
                "approvers": sorted(key.id for key in self.approvers),
                "approvals": self.approvals,
                "promoters": sorted(key.id for key in self.promoters),
            }
        )


def load_policy(
    config: Config,
    env: str | None = None,
    *,
    keys: Sequence[Path] = (),
    identities: Sequence[Identity] = (),
    flags: Mapping[str, Any] | None = None,
    flags_win: bool = True,
) -> Policy:
    """Lay the environment over [release]. Flags replace requirements, or else are added to them."""
    release = config.release
    environment = environment_settings(config, env) if env is not None else EnvironmentSettings()
    if not (keys or identities):
        if environment.builders is None:
            keys = release.builders
            identities = [Identity(each.identity, each.issuer) for each in release.identities]
        else:
            keys = environment.builders
    configured = _set_in(release) | _set_in(environment)
    given = _set_in(Config().override(release=flags).release) if flags else {}
    layers = [configured | given] if flags_win else [configured, given]
    approvers = _load(environment.approvers)
    return Policy(
        env=env,
        builders=_load(keys),
        identities=tuple(identities),
        sigstore_trust=release.sigstore_trust,
        requirements=tuple(Requirements(**layer) for layer in layers),
        approvers=approvers,
        approvals=min(1, len(approvers))
        if environment.approvals is None
        else environment.approvals,
        promoters=_load(environment.promoters),
    )


def environment_settings(config: Config, env: str) -> EnvironmentSettings:
    known = config.release.env
    if not known:
        raise VerificationError(
            f'The release policy says nothing about "{env}", and an empty policy passes nothing. '
            f"Add [release.env.{env}] to {config.file or 'trtguard.toml'}."
        )
    if env not in known:
        raise UsageError(
            f'{config.file} has no environment "{env}". Choose one of: {", ".join(known)}.'
        )
    return known[env]


def all_promoters(config: Config) -> tuple[PublicKey, ...]:
    """The keys that may add to the ledger."""
    return _load(path for env in config.release.env.values() for path in env.promoters)


def ledger_keys(config: Config) -> tuple[PublicKey, ...]:
    """The keys whose records are trusted."""
    return all_promoters(config) + _load(config.release.former_promoters)


def summary_keys(config: Config, env: str) -> tuple[PublicKey, ...]:
    """The keys whose word is taken that something was promoted to `env`."""
    settings = config.release.env.get(env, EnvironmentSettings())
    return _load((*settings.promoters, *config.release.former_promoters))


def named_keys(config: Config) -> tuple[PublicKey, ...]:
    """Every key that a record may name, for showing it by its file."""
    approvers = _load(path for env in config.release.env.values() for path in env.approvers)
    return approvers + ledger_keys(config)


def _set_in(settings: Requirements) -> dict[str, Any]:
    names = settings.model_fields_set & Requirements.model_fields.keys()
    return {name: getattr(settings, name) for name in names}


def _load(paths: Iterable[Path]) -> tuple[PublicKey, ...]:
    return tuple(dict.fromkeys(map(load_public_key, paths)))
