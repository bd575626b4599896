"""Finding a bundle, or a place to publish one, from its address."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trtguard.core.errors import VerificationError, file_errors
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.addresses import Address
from trtguard.release.targets.folder import FolderTarget
from trtguard.release.targets.interface import Target
from trtguard.release.targets.oci import OciTarget
from trtguard.release.targets.s3 import S3Target


@dataclass(frozen=True)
class OpenBundle:
    location: str
    folder: Path
    target: Target
    version: str  # Empty where the address is the bundle's own folder.


def open_target(text: str) -> Target:
    address = Address.parse(text)
    if not address.scheme:
        return FolderTarget(Path(address.place))
    return S3Target(address.place) if address.scheme == "s3" else OciTarget(address.place)


def open_source(text: str) -> Target:
    """A target to read from, so one that must not be a missing folder."""
    if not (address := Address.parse(text)).scheme:
        path = Path(address.place)
        with file_errors(path):
            path.stat()
        if not path.is_dir():
            raise VerificationError(f"{path} is a file, and a bundle is a folder. Name the folder.")
    return open_target(text)


@contextmanager
def open_bundle(address: str, *, private: bool = False) -> Iterator[OpenBundle]:
    """The bundle at an address, or the newest version there. A remote one is downloaded.

    `private` copies a local one too, so that nobody can change it between verifying and using it.
    """
    target = open_source(address)
    local = isinstance(target, FolderTarget)
    version = choose_version(target)
    place = Address.parse(address).place
    location = str(Path(place, version)) if local else target.location(version)
    if local and not (private and Path(location, PROVENANCE_FILE).exists()):
        yield OpenBundle(location, Path(location), target, version)
        return
    with private_directory() as folder:
        target.fetch(version, folder)
        yield OpenBundle(location, folder, target, version)


def choose_version(target: Target) -> str:
    """The version that the target's address names, or else its newest."""
    if target.named_version is not None:
        return target.named_version
    if target.read("", PROVENANCE_FILE) is not None or not (versions := target.versions()):
        return ""
    notice(f"Using version {versions[-1]}, the newest.")
    return versions[-1]
