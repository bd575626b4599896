"""Checking the installed packages against their recorded hashes, and against a lock.

A package's RECORD can be edited along with its files, so this finds accidents and careless
tampering. The digests that it puts in the SBOM can be compared with those of a known-good machine.
"""

import base64
import csv
import os
import re
import site
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trtguard.attest.packages import installed_packages
from trtguard.core.decoding import decode
from trtguard.core.digests import file_digest, sha256_bytes, sha256_json
from trtguard.core.errors import UsageError, VerificationError, file_errors
from trtguard.core.evidence import EnvironmentRecord

# Python, virtualenv and uv put these in every environment, with no package to own them.
_VENV_FILES = {"README.txt", "_virtualenv.pth", "_virtualenv.py"}
# A lock lists neither the installer nor the project itself.
_NEVER_LOCKED = {"pip", "setuptools", "trtguard", "trtguard-slim", "uv", "wheel"}


@dataclass(frozen=True)
class Lock:
    sha256: str
    requirements: Mapping[str, Requirement]


@dataclass(frozen=True)
class Environment:
    record: EnvironmentRecord = field(default_factory=EnvironmentRecord)
    # For each package: the SHA-256 of its files' paths and digests, as they are on disk.
    digests: Mapping[str, str] = field(default_factory=dict)

    def require_intact(self) -> None:
        problems = {
            "differ from their package's record": self.record.changed,
            "belong to no package": self.record.unowned,
            "do not match the lock": self.record.off_lock,
        }
        listed = [
            f"{len(names)} {what} ({', '.join(names[:5])}{', …' * (len(names) > 5)})"
            for what, names in problems.items()
            if names
        ]
        if listed:
            raise VerificationError(
                f"The Python environment is not intact: {'; '.join(listed)}. Install it afresh."
            )


def read_lock(path: Path) -> Lock:
    """Read a requirements file, with or without hashes."""
    with file_errors(path):
        data = path.read_bytes()
    try:
        text = decode(data)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not valid text. Save it as UTF-8.") from None
    requirements: dict[str, Requirement] = {}
    for number, line in enumerate(text.splitlines(), 1):
        entry = re.split(r"(?:^|\s)(?:#|-)", line, maxsplit=1)[0].strip().rstrip("\\")
        try:
            requirement = Requirement(entry) if entry else None
        except InvalidRequirement:
            raise UsageError(
                f"{path}, line {number}, is not a requirement. The lock must be a requirements "
                "file, such as `pip freeze` or `uv export` writes."
            ) from None
        if requirement and (requirement.marker is None or requirement.marker.evaluate()):
            requirements[canonicalize_name(requirement.name)] = requirement
    return Lock(sha256_bytes(data), requirements)


def check_environment(lock: Lock | None, folders: Sequence[Path] = ()) -> Environment:
    """Hash every installed file in `folders`, by default those that Python imports from."""
    folders = folders or _site_folders()
    digests: dict[str, str] = {}
    versions: dict[str, str] = {}
    changed: list[str] = []
    unowned: list[str] = []
    for folder in folders:
        recorded: dict[str, set[str]] = {}
        actual: dict[str, str] = {}
        for package in installed_packages(path=[str(folder)]):
            name = canonicalize_name(package.name or "")
            versions.setdefault(name, package.version)
            content = {}
            for path, expected in _record(package):
                recorded.setdefault(path, set()).add(expected)
                if expected:
                    actual[path] = _hash(folder / path, expected.partition("=")[0])
                # Scripts and install notes differ from machine to machine.
                if expected and not path.startswith("..") and ".dist-info/" not in path:
                    content[path] = actual[path]
            digests.setdefault(name, sha256_json(content))
        # Two packages may own one file, and then the one installed last wins.
        changed += [path for path, digest in actual.items() if digest not in recorded[path]]
        unowned += [p for p in _files(folder) if p not in recorded and p not in _VENV_FILES]
    record = EnvironmentRecord(
        checked=True,
        packages=len(versions),
        changed=tuple(sorted(changed)),
        unowned=tuple(sorted(unowned)),
        off_lock=tuple(_off_lock(versions, lock)) if lock else (),
        lock_sha256=lock.sha256 if lock else None,
    )
    return Environment(record, digests)


def _site_folders() -> list[Path]:
    known = {Path(p).resolve() for p in (*site.getsitepackages(), site.getusersitepackages())}
    used = dict.fromkeys(Path(entry).resolve() for entry in sys.path)
    return [folder for folder in used if folder in known and folder.is_dir()]


def _record(package: metadata.Distribution) -> Iterator[tuple[str, str]]:
    for row in csv.reader((package.read_text("RECORD") or "").splitlines()):
        if len(row) >= 2 and "__pycache__/" not in row[0]:
            algorithm, _, digest = row[1].partition("=")
            if re.fullmatch("[0-9a-f]{64}", digest):  # Some wheels record hex, against the format.
                digest = _base64url(bytes.fromhex(digest))
            yield Path(row[0]).as_posix(), f"{algorithm}={digest.rstrip('=')}" if digest else ""


def _hash(path: Path, algorithm: str) -> str:
    try:
        return f"{algorithm}={_base64url(file_digest(path, algorithm))}"
    except (OSError, ValueError):
        return "unreadable"


def _base64url(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _files(folder: Path) -> Iterator[str]:
    for parent, children, names in os.walk(folder):
        # Python writes bytecode there itself, and loads it only beside its source.
        children[:] = [child for child in children if child != "__pycache__"]
        links = [child for child in children if Path(parent, child).is_symlink()]
        prefix = Path(parent).relative_to(folder).as_posix()
        yield from (f"{prefix}/{name}".removeprefix("./") for name in (*names, *links))


def _off_lock(versions: Mapping[str, str], lock: Lock) -> Iterator[str]:
    for name, version in sorted(versions.items()):
        requirement = lock.requirements.get(name)
        if requirement is None and name not in _NEVER_LOCKED:
            yield f"{name} {version} (not in the lock)"
        elif requirement and not requirement.specifier.contains(version, prereleases=True):
            yield f"{name} {version} (the lock says {requirement.specifier})"
