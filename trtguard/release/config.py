"""The `[release]` settings, with the ledger and the keys that they name."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trtguard.attest.keys import PublicKey, load_public_key
from trtguard.core.config.release import EnvironmentSettings, ReleaseSettings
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
        return load_keys(path for env in self.settings.env.values() for path in env.promoters)

    def ledger_keys(self) -> tuple[PublicKey, ...]:
        """The keys whose ledger records are trusted."""
        return self.promoters() + load_keys(self.settings.former_promoters)

    def summary_keys(self, env: str) -> tuple[PublicKey, ...]:
        """The keys that are trusted on the verification summary of a promotion to `env`."""
        promoters = self.settings.env.get(env, EnvironmentSettings()).promoters
        return load_keys((*promoters, *self.settings.former_promoters))

    def named_keys(self) -> tuple[PublicKey, ...]:
        """Every key that a ledger record may name, for showing it by its file."""
        approvers = (path for env in self.settings.env.values() for path in env.approvers)
        return load_keys(approvers) + self.ledger_keys()


def load_keys(paths: Iterable[Path]) -> tuple[PublicKey, ...]:
    """The distinct keys in these files."""
    return tuple(dict.fromkeys(map(load_public_key, paths)))
