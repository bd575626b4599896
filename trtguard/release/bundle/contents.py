"""Listing and copying a bundle's files, and comparing them with the signed ones."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trtguard.attest.provenance import UNSIGNED_FILE
from trtguard.core.errors import VerificationError, file_errors
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE

# Far above any real statement, and small enough to read into memory.
_MAX_STATEMENT_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Differences:
    changed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed or self.missing or self.extra)


def compare(expected: Mapping[str, str], found: Mapping[str, str | None]) -> Differences:
    """Compare digests by name. `found` holds None for what has none, such as a link."""
    return Differences(
        changed=tuple(sorted(n for n in expected if n in found and found[n] != expected[n])),
        missing=tuple(sorted(expected.keys() - found.keys())),
        extra=tuple(sorted(found.keys() - expected.keys())),
    )


def list_entries(folder: Path) -> dict[str, bool]:
    """Each relative path, and whether it is a plain file. No link is followed."""
    entries = dict(_entries(folder, ""))
    if (folder / APPROVALS_FOLDER).is_dir() and not (folder / APPROVALS_FOLDER).is_symlink():
        entries.pop(APPROVALS_FOLDER, None)  # Empty until somebody approves.
    return entries


def require_provenance(folder: Path) -> None:
    file = folder / PROVENANCE_FILE
    if file.is_file() and not file.is_symlink():
        return
    if os.path.lexists(file):
        raise VerificationError(f"{PROVENANCE_FILE} is not a plain file. Fetch the bundle again.")
    if (folder / UNSIGNED_FILE).exists():
        raise VerificationError("The bundle is unsigned. Build it again with --key.")
    raise VerificationError(
        f"{PROVENANCE_FILE} is missing, so this is no signed bundle. Check the path."
    )


def read_statement_file(path: Path) -> bytes:
    with file_errors(path), path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, _MAX_STATEMENT_BYTES))


def copy_bundle(source: Path, copy: Path) -> None:
    """Copy the plain files. Anything else becomes an empty folder, so it still fails to verify."""
    for name, plain in list_entries(source).items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if plain:
            shutil.copyfile(source / name, copy / name)
        else:
            (copy / name).mkdir()
    if (source / APPROVALS_FOLDER).is_symlink():  # An empty approvals/ would pass.
        (copy / APPROVALS_FOLDER).rmdir()
        (copy / APPROVALS_FOLDER).touch()


def _entries(folder: Path, prefix: str) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    if prefix and not entries:
        yield prefix.rstrip("/"), False
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.is_file(follow_symlinks=False)
