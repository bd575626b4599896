"""The `[release]` settings with the keys that they name, and the policy for one environment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtguard.attest.keys import load_public_key
from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.keyless import Identity
from trtguard.core.config.release import EnvironmentSettings, ReleaseSettings, Requirements
from trtguard.core.digests import sha256_json
from trtguard.core.errors import UsageError, VerificationError


@dataclass(frozen=True)
class ReleaseConfig:
    settings: ReleaseSettings
    file: Path | None  # The trtguard.toml that they came from.

    def environment(self, env: str) -> EnvironmentSettings:
        known = self.settings.env
        if not known:
            raise VerificationError(
                f'The release policy says nothing about "{env}", and an empty policy passes '
                f"nothing. Add [release.env.{env}] to {self.file or 'trtguard.toml'}."
            )
        if env not in known:
            raise UsageError(
                f'{self.file} has no environment "{env}". Choose one of: {", ".join(known)}.'
            )
        return known[env]

    @property
    def ledger_file(self) -> Path | None:
        return self.settings.ledger or (self.file and self.file.with_name("ledger.jsonl"))

    def require_ledger_file(self) -> Path:
        if self.ledger_file is None:
            raise UsageError(
                "There is no trtguard.toml here, so there is no ledger. Run this in the project, "
                "or name its settings with --config."
            )
        return self.ledger_file

    def promoters(self) -> tuple[PublicKey, ...]:
        """The promoters of every environment, who may add to the ledger."""
        return _load_keys(path for env in self.settings.env.values() for path in env.promoters)

    def ledger_keys(self) -> tuple[PublicKey, ...]:
        """The keys whose ledger records are trusted."""
        return self.promoters() + _load_keys(self.settings.former_promoters)

    def summary_keys(self, env: str) -> tuple[PublicKey, ...]:
        """The keys that are trusted on the verification summary of a promotion to `env`."""
        promoters = self.settings.env.get(env, EnvironmentSettings()).promoters
        return _load_keys((*promoters, *self.settings.former_promoters))

    def named_keys(self) -> tuple[PublicKey, ...]:
        """Every key that a ledger record may name, for showing it by its file."""
        approvers = (path for env in self.settings.env.values() for path in env.approvers)
        return _load_keys(approvers) + self.ledger_keys()


@dataclass(frozen=True)
class Policy:
    env: str | None
    builders: tuple[PublicKey, ...]
    identities: tuple[Identity, ...]
    compilers: tuple[PublicKey, ...]  # Besides the builders, who may compile too.
    compiler_identities: tuple[Identity, ...]
    sigstore_trust: Path | None
    requirements: tuple[Requirements, ...]  # Every one must hold.
    approvers: tuple[PublicKey, ...]
    approvals: int
    promoters: tuple[PublicKey, ...]

    @property
    def digest(self) -> str:
        """The policy's digest. It takes keys by id and skips defaults, so respelling keeps it."""
        required = (
            each.model_dump(mode="json", exclude_defaults=True) for each in self.requirements
        )
        compilers = [[key.id] for key in self.compilers]
        compilers += [[each.id, each.issuer] for each in self.compiler_identities]
        return sha256_json(
            {
                **({"compilers": sorted(compilers)} if compilers else {}),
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
    config: ReleaseConfig,
    env: str | None = None,
    *,
    keys: Sequence[Path] = (),
    identities: Sequence[Identity] = (),
    compilers: Sequence[Path] = (),
    flags: Requirements | None = None,
    flags_win: bool = True,
) -> Policy:
    """The policy of [release], with the environment's settings laid over it.

    `keys` and `identities` replace its builders and compilers, and `compilers` only the latter.
    `flags` replace its requirements if `flags_win`, and otherwise must hold as well.
    """
    release = config.settings
    environment = config.environment(env) if env is not None else EnvironmentSettings()
    listed: Sequence[Path] = ()
    compiler_identities: Sequence[Identity] = ()
    if not (keys or identities):
        keys, listed = environment.builders or (), environment.compilers or ()
        if environment.builders is None:
            keys, identities = release.builders, _identities(release, compiles_only=False)
        if environment.builders is None and environment.compilers is None and not compilers:
            listed = release.compilers
            compiler_identities = _identities(release, compiles_only=True)
    configured = _stated(release) | _stated(environment)
    given = _stated(flags) if flags else {}
    layers = [configured | given] if flags_win else [configured, given]
    approvers, approvals = _load_keys(environment.approvers), environment.approvals
    return Policy(
        env=env,
        builders=_load_keys(keys),
        identities=tuple(identities),
        compilers=_load_keys(compilers or listed),
        compiler_identities=tuple(compiler_identities),
        sigstore_trust=release.sigstore_trust,
        requirements=tuple(Requirements(**layer) for layer in layers),
        approvers=approvers,
        approvals=min(1, len(approvers)) if approvals is None else approvals,
        promoters=_load_keys(environment.promoters),
    )


def _identities(release: ReleaseSettings, *, compiles_only: bool) -> list[Identity]:
    listed = (each for each in release.identities if each.compiles_only == compiles_only)
    return [Identity(each.identity, each.issuer) for each in listed]


def _load_keys(paths: Iterable[Path]) -> tuple[PublicKey, ...]:
    """The distinct keys in these files."""
    return tuple(dict.fromkeys(map(load_public_key, paths)))


def _stated(settings: Requirements) -> dict[str, Any]:
    """The requirements that were set, without the defaults."""
    names = settings.model_fields_set & Requirements.model_fields.keys()
    return {name: getattr(settings, name) for name in names}
