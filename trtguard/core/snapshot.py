"""Private copies of a build's inputs, so that the bytes scanned are the bytes used."""

import errno
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from trtguard.core.backports import StrEnum
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.faults import path_fault
from trtguard.core.report import Unscanned
from trtguard.core.scratch import private_directory

_FICLONE = 0x40049409  # Linux's ioctl for a reflink.


class Role(StrEnum):
    MODEL = "model"
    WEIGHTS = "weights"  # The model's external data.
    CALIBRATION = "calibration"
    EVALUATION = "evaluation"
    TOKENIZER = "tokenizer"
    TABLE = "table"
    COMPANION = "companion"  # A configuration file beside the model.
    METRIC = "metric"  # The user's own accuracy metric, a Python file.
    DPIA = "dpia"  # The organisation's answers to the report's questions.
    PLUGIN = "plug-in"
    TIMING_CACHE = "timing cache"
    RECIPE = "recipe"  # Of a synthetic set of which only a part was named, or its signature.


DATA_ROLES = (Role.CALIBRATION, Role.EVALUATION)


@dataclass(frozen=True)
class InputFile:
    """A file that the user pointed at. Its names may be personal: mask them before printing."""

    path: Path
    name: str  # The path as the user gave it, with the part below a named folder added.
    relative: str  # With forward slashes: the path below a named folder, or a named file's name.
    is_list: bool = False  # Whether it is there to name other files.


@dataclass(frozen=True)
class SnapshotFile:
    role: Role
    origin: InputFile
    path: Path  # The private copy.
    sha256: str
    size: int


@dataclass(frozen=True)
class RecipeFile:
    """The recipe of a synthetic set. The set's signature, if it has one, lies beside `path`."""

    origin: InputFile
    path: Path


@dataclass(frozen=True)
class Dataset:
    """A set of files that a waiver can admit as a whole."""

    digest: str
    members: dict[str, str]  # Each file's absolute path or URL, and the SHA-256 of its content.


@dataclass
class Snapshot:
    root: Path
    files: list[SnapshotFile] = field(default_factory=list)
    # What could not be copied. The gate reports each as not scanned, and masks its name.
    missed: list[Unscanned] = field(default_factory=list)
    # `gate.complete_snapshot` fills these three, so that the gate need not look at a user's folder.
    recipes: dict[SnapshotFile, RecipeFile] = field(default_factory=dict)
    datasets: list[Dataset] = field(default_factory=list)
    project: Path = Path()  # The folder from which a column's waiver names its file.
    # For a table's files: what the gate scans in their place, which is all but the ranges.
    extracts: dict[Path, bytes] = field(default_factory=dict, repr=False)

    def folder(self, role: Role) -> Path:
        """Where a role's copies lie. External data lies beside its model, where ONNX looks."""
        return self.workspace(Role.MODEL if role is Role.WEIGHTS else role)

    def workspace(self, name: str) -> Path:
        """A private folder for one stage's files, which goes when the snapshot does."""
        path = self.root / name
        path.mkdir(exist_ok=True)
        return path

    def add(self, role: Role, origin: InputFile, below: str = "") -> SnapshotFile | None:
        """Copy one file in, hashing the bytes that were really copied. None if it is missed.

        `below` is a folder for the copy, inside its role's.
        """
        try:
            with file_errors(f"the {role} files to {self.root.parent}", "copy"):
                path, digest = self._copy_in(role, origin, below)
        except _UnreadError as error:
            self.missed.append(Unscanned(origin.name, str(error)))
            return None
        self.files.append(SnapshotFile(role, origin, path, digest, path.stat().st_size))
        return self.files[-1]

    def add_named(self, role: Role, origin: InputFile, wanted: str) -> SnapshotFile:
        """Copy a file that the job cannot do without. `wanted` says what it should be."""
        with file_errors(origin.name):
            if not origin.path.is_file():
                raise UsageError(f"{origin.name} is not a file. Name {wanted}.")
        if not (copy := self.add(role, origin)):
            raise UsageError(f"{origin.name}: {self.missed[-1].reason}.")
        return copy

    def adopt(self, role: Role, path: Path, name: str) -> SnapshotFile:
        """List a file that trtguard itself wrote into `folder(role)`, and call it `name`."""
        origin = InputFile(path, name, path.relative_to(self.folder(role)).as_posix())
        file = SnapshotFile(role, origin, path, sha256_file(path), path.stat().st_size)
        self.files.append(file)
        return file

    def _copy_in(self, role: Role, origin: InputFile, below: str) -> tuple[Path, str]:
        with _reading("opened"):
            source = origin.path.open("rb")
        with source:
            try:
                path = self._place(role, f"{below}/{origin.relative}")
                return path, _copy(source, path)
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG:
                    raise _UnreadError(f"it cannot be copied: {path_fault(error)}") from None
                raise

    def _place(self, role: Role, relative: str) -> Path:
        # A list file may name "../images/a.jpg", and no copy may land outside the snapshot.
        parts = [p for p in PurePosixPath(relative).parts if p.strip("/") not in ("", "..")]
        path = self.folder(role).joinpath(*parts)
        if path.exists():
            path = self.folder(role).joinpath(f"copy-{len(self.files)}", *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


@contextmanager
def open_snapshot() -> Iterator[Snapshot]:
    with private_directory() as root:
        yield Snapshot(root)


class _UnreadError(Exception):
    """The user's file failed, and not the disk that its copy is written to."""


@contextmanager
def _reading(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _UnreadError(f"it cannot be {action}: {path_fault(error)}") from None


def _blocks(source: BinaryIO) -> Iterator[bytes]:
    with _reading("read"):
        while block := source.read(1 << 20):
            yield block


def _copy(source: BinaryIO, path: Path) -> str:
    try:
        with path.open("xb") as copy:
            if _reflink(source, copy):
                return sha256_file(path)
            digest = hashlib.sha256()
            for block in _blocks(source):
                digest.update(block)
                copy.write(block)
            return digest.hexdigest()
    except _UnreadError:
        path.unlink()
        raise


def _reflink(source: BinaryIO, copy: BinaryIO) -> bool:
    """Share blocks until either side changes. A hard link would share the changes too."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.ioctl(copy.fileno(), _FICLONE, source.fileno())
            return os.fstat(copy.fileno()).st_size > 0
    return False
