"""The `[release]` settings of the repository and of a model, with the keys that they name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from typing_extensions import Self

from trtguard.attest.keys import load_public_key
from trtguard.attest.public_key import PublicKey
from trtguard.core.config import Config, read_config
from trtguard.core.config.release import EnvironmentSettings, ReleaseSettings
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.evidence import BuildRecord
from trtguard.core.progress import notice

LEDGER_FILE = "ledger.jsonl"


@dataclass(frozen=True)
class ReleaseFile:
    """The `[release]` table of one settings file."""

    settings: ReleaseSettings
    path: Path | None  # None: there is no file, and these are the defaults.

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def ledger(self) -> str | None:
        """The address of its ledger."""
        return self.settings.ledger or (str(self.folder / LEDGER_FILE) if self.path else None)

    def has_other_ledger(self, top: "ReleaseFile") -> bool:
        """Whether it names a ledger, or has written its default one, that is not that of `top`."""
        own, other = (os.path.realpath(each.ledger or "") for each in (self, top))
        return own != other and (bool(self.settings.ledger) or os.path.lexists(own))

    def promoters(self) -> tuple[PublicKey, ...]:
        """The promoters of every environment, who may add to its ledger."""
        return load_keys(path for env in self.settings.env.values() for path in env.promoters)

    def ledger_keys(self) -> tuple[PublicKey, ...]:
        """The keys whose records its ledger trusts."""
        return self.promoters() + load_keys(self.settings.former_promoters)


@dataclass(frozen=True)
class ReleaseConfig:
    files: tuple[ReleaseFile, ...]  # The repository's first. Each further one can only add to it.
    # Those whose ledgers count. The last gets the new records, and the others may revoke too.
    keepers: tuple[ReleaseFile, ...]

    @classmethod
    def of(cls, config: Config) -> Self:
        own = ReleaseFile(config.release, config.file)
        if config.repository is None:
            return cls((own,), (own,))
        top = ReleaseFile(config.repository.release, config.repository.file)
        if not top.promoters():
            return cls((top, own), (own,))
        return cls((top, own), (top, own) if own.has_other_ledger(top) else (top,))

    def for_build(self, record: BuildRecord | None) -> Self:
        """These settings, with the model's own file that the build names if this checkout has it.

        The record need not be verified yet: that file cannot relax the repository's policy.
        """
        top, name = self.files[0], record and record.runs[0].source.settings_file
        if not (name and top.path and top.settings.lists_builders and top.promoters()):
            return self
        path = top.folder.joinpath(*(p for p in PurePosixPath(name).parts if p not in ("/", "..")))
        if not os.path.isfile(path):  # noqa: PTH113
            notice(f"warning: {path} is not here, so the model's own settings are not applied.")
            return self
        if any(file.path and path.samefile(file.path) for file in self.files):
            return self
        own = ReleaseFile(read_config(path).release, path)
        keepers = (own, *self.keepers) if own.has_other_ledger(top) else self.keepers
        return replace(self, files=(*self.files, own), keepers=keepers)

    @property
    def keeper(self) -> ReleaseFile:
        return self.keepers[-1]

    def stated(self, name: str) -> ReleaseSettings:
        """The settings of the last file that sets `name`, for what is no requirement."""
        stating = [file for file in self.files if name in file.settings.model_fields_set]
        return (stating or self.files)[-1].settings

    def environments(self, env: str) -> list[tuple[ReleaseFile, EnvironmentSettings]]:
        """What each file says about an environment, which at least one must have."""
        known = dict.fromkeys(name for file in self.files for name in file.settings.env)
        path = self.files[0].path
        if not known:
            raise VerificationError(
                f'The release policy says nothing about "{env}", and an empty policy passes '
                f"nothing. Add [release.env.{env}] to {path or 'trtguard.toml'}."
            )
        if env not in known:
            raise UsageError(
                f'{path} has no environment "{env}". Choose one of: {", ".join(known)}.'
            )
        return [(file, file.settings.env[env]) for file in self.files if env in file.settings.env]

    def precision(self, env: str) -> str:
        """The engine that Triton gets in an environment, unless a flag says otherwise."""
        stated = [each.precision for _, each in self.environments(env) if each.precision]
        return stated[-1] if stated else "int8"

    def summary_keys(self, env: str) -> tuple[PublicKey, ...]:
        """The keys that are trusted on the verification summary of a promotion to `env`."""
        for file in self.files:
            if (settings := file.settings.env.get(env)) and settings.promoters:
                return load_keys((*settings.promoters, *file.settings.former_promoters))
        return load_keys(self.keeper.settings.former_promoters)

    def named_keys(self) -> tuple[PublicKey, ...]:
        """Every key that a ledger record may name, for showing it by its file."""
        envs = (env for file in self.files for env in file.settings.env.values())
        return load_keys(path for env in envs for path in env.approvers) + self.keeper.ledger_keys()


def load_keys(paths: Iterable[Path]) -> tuple[PublicKey, ...]:
    """The distinct keys in these files."""
    return tuple(dict.fromkeys(map(load_public_key, paths)))
