"""Finding a bundle, or a place to publish one, from its address."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trtguard.core.errors import UsageError, VerificationError, file_errors
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.targets.interface import Target
from trtguard.release.targets.oci import OciTarget
from trtguard.release.targets.s3 import S3Target
from trtguard.release.targets.triton import TritonTarget


@dataclass(frozen=True)
class OpenBundle:
    location: str
    folder: Path
    target: Target
    version: str  # Empty where the address is the bundle's own folder.


def open_target(address: str) -> Target:
    scheme, remote, _ = address.partition("://")
    if not address:
        raise UsageError("The address is empty. Name a folder, oci://… or s3://….")
    if not remote:
        return TritonTarget(Path(address))
    if scheme in ("oci", "oci+http"):
        return OciTarget(address)
    if scheme == "s3":
        return S3Target(address)
    raise UsageError(f"trtguard cannot reach {scheme}:// addresses. Use a folder, oci:// or s3://.")


@contextmanager
def open_bundle(address: str, *, private: bool = False) -> Iterator[OpenBundle]:
    """The bundle at an address, or the newest version there. A remote one is downloaded.

    `private` copies a local one too, so that nobody can change it between verifying and using it.
    """
    target = open_target(address)
    local = isinstance(target, TritonTarget)
    if local:
        _require_folder(Path(address))
    version = _choose_version(target)
    location = str(Path(address, version)) if local else target.location(version)
    if local and not (private and Path(location, PROVENANCE_FILE).exists()):
        yield OpenBundle(location, Path(location), target, version)
        return
    with private_directory() as folder:
        target.fetch(version, folder)
        yield OpenBundle(location, folder, target, version)


def read_published(address: str, name: str) -> bytes | None:
    """One small file of the version at an address, without fetching the rest."""
    target = open_target(address)
    return target.read(_choose_version(target), name)


def _choose_version(target: Target) -> str:
    if target.named_version is not None:
        return target.named_version
    if target.read("", PROVENANCE_FILE) is not None or not (versions := target.versions()):
        return ""
    notice(f"Using version {versions[-1]}, the newest.")
    return versions[-1]


def _require_folder(path: Path) -> None:
    with file_errors(path):
        path.stat()
    if not path.is_dir():
        raise VerificationError(f"{path} is a file, and a bundle is a folder. Name the folder.")
