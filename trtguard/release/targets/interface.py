"""What every place that bundles are published to can do."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from trtguard.core.errors import UsageError, VerificationError

# Adds the last files, and makes the version appear.
Commit = Callable[[Mapping[str, Path]], None]


class VersionTakenError(UsageError):
    """Somebody else published under this number first."""


class Target(ABC):
    """A place that holds numbered versions of one model."""

    # The version that the address itself names, such as an OCI tag.
    named_version: str | None = None

    @abstractmethod
    def location(self, version: str) -> str:
        """The address that one version can be verified at."""

    @abstractmethod
    def versions(self) -> list[str]:
        """The numbered versions, oldest first."""

    @abstractmethod
    def read(self, version: str, name: str) -> bytes | None:
        """One small file of a version, if both are there."""

    @abstractmethod
    def fetch(self, version: str, folder: Path) -> None:
        """Copy a version's files into an empty folder."""

    @abstractmethod
    def add_approval(self, version: str, name: str, data: bytes) -> None:
        """Add to a version's approvals, and change nothing else in it."""

    @abstractmethod
    def stage(self, version: str, files: Mapping[str, Path]) -> AbstractContextManager[Commit]:
        """Upload the files without publishing the version. They are removed unless committed."""

    def next_version(self) -> str:
        return next_number(self.versions())

    def named_versions(self) -> list[str]:
        """The versions that have a name and no number, such as OCI tags."""
        return []

    @abstractmethod
    def prepare(self) -> None:
        """Refuse, before anything is written, an address that cannot take a new version."""


class FileTarget(Target):
    """A target whose versions are folders of files, so one that Triton can serve from."""

    @abstractmethod
    def write(self, version: str, name: str, data: bytes) -> None:
        """Write or replace one small file. With no version, it lies beside the versions."""

    def add_approval(self, version: str, name: str, data: bytes) -> None:
        self.write(version, name, data)


def numbered(names: Iterable[str]) -> list[str]:
    return sorted((name for name in names if re.fullmatch(r"0|[1-9][0-9]*", name)), key=int)


def next_number(versions: list[str]) -> str:
    return str(int(versions[-1]) + 1 if versions else 1)


def local_file(folder: Path, name: str, location: str) -> Path:
    """Where to download a file to. Its name comes from the server, so it is not yet trusted."""
    path = folder / name
    inside = not set(name.split("/")) & {"", ".", ".."} and not set(name) & set("\\:\0")
    with suppress(FileExistsError, NotADirectoryError):
        if inside and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            return path
    raise VerificationError(f"{location} holds a file that no bundle has. Check the address.")
