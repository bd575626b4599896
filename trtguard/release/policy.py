"""The release policy: the settings for one environment, with the keys that they name loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtguard.attest.keys import PublicKey
from trtguard.attest.signers.keyless import Identity
from trtguard.core.config.release import EnvironmentSettings, Requirements
from trtguard.core.digests import sha256_json
from trtguard.release.config import ReleaseConfig, load_keys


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
        """The policy's digest. It takes keys by id and skips defaults, so respelling keeps it."""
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
    config: ReleaseConfig,
    env: str | None = None,
    *,
    keys: Sequence[Path] = (),
    identities: Sequence[Identity] = (),
    flags: Requirements | None = None,
    flags_win: bool = True,
) -> Policy:
    """The policy of [release], with the environment's settings laid over it.

    `keys` and `identities` replace its builders. `flags` replace its requirements if `flags_win`,
    and otherwise must hold as well.
    """
    release = config.settings
    environment = config.environment(env) if env is not None else EnvironmentSettings()
    if not (keys or identities):
        if environment.builders is None:
            keys = release.builders
            identities = [Identity(each.identity, each.issuer) for each in release.identities]
        else:
            keys = environment.builders
    configured = _stated(release) | _stated(environment)
    given = _stated(flags) if flags else {}
    layers = [configured | given] if flags_win else [configured, given]
    approvers = load_keys(environment.approvers)
    return Policy(
        env=env,
        builders=load_keys(keys),
        identities=tuple(identities),
        sigstore_trust=release.sigstore_trust,
        requirements=tuple(Requirements(**layer) for layer in layers),
        approvers=approvers,
        approvals=min(1, len(approvers))
        if environment.approvals is None
        else environment.approvals,
        promoters=load_keys(environment.promoters),
    )


def _stated(settings: Requirements) -> dict[str, Any]:
    """The requirements that were set, without the defaults."""
    names = settings.model_fields_set & Requirements.model_fields.keys()
    return {name: getattr(settings, name) for name in names}
