"""The git checkout that a build runs in: where its top is, and what its commit holds."""

import hashlib
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from trtguard.core import progress

# A replacement ref would show other contents under the commit's id.
_GIT = ("git", "--no-optional-locks", "--no-replace-objects")
_LONGEST_POINTER = 1024
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*"
)


def git(*arguments: str, folder: Path | None = None) -> str | None:
    """What git prints, or None if it is missing or fails."""
    try:
        return subprocess.check_output(
            [*_GIT, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
            timeout=30,
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return None


def checkout_top() -> Path | None:
    """The top of the checkout around the working folder. Finding it needs no git program."""
    here = Path.cwd().resolve()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)


def is_committed(files: Mapping[Path, str], named_commit: str | None) -> bool:
    """Whether the checked-out commit holds each file, at its path and with its SHA-256.

    The commit's own contents are compared, because `git status` can be told to overlook a change.
    A CI system's `named_commit` is the one that the record will name, so it must hold them too.
    """
    if not (top := checkout_top()):
        return False
    if git("rev-parse", "--git-dir", folder=top) is None:
        progress.notice(
            "warning: git cannot read this checkout, so the model is recorded as not tracked. "
            "Install git if it is missing. If another user owns the checkout, as often in a "
            'container, run `git config --global --add safe.directory "$PWD"` at its top.'
        )
        return False
    head = git("rev-parse", "--verify", "--quiet", "HEAD", folder=top)
    if not head or not re.fullmatch("[0-9a-fA-F]{7,64}", named_commit or head):
        return False
    # A link counts as the file that it leads to.
    return all(
        _holds(top, commit, path.resolve(), sha256)
        for commit in {head, named_commit or head}
        for path, sha256 in files.items()
    )


def _holds(top: Path, commit: str, path: Path, sha256: str) -> bool:
    """Whether the commit holds the file itself, or pins a submodule's commit that does."""
    if not path.is_relative_to(top):
        return False
    relative = path.relative_to(top)
    if sha256 in _digests(top, f"{commit}:{relative.as_posix()}"):
        return True
    for folder in reversed(list(relative.parents)[:-1]):
        if (top / folder / ".git").exists():
            entry = f"{commit}:{folder.as_posix()}"
            pinned = git("rev-parse", "--verify", "--quiet", entry, folder=top)
            return pinned is not None and _holds(top / folder, pinned, path, sha256)
    return False


def _digests(top: Path, blob: str) -> set[str]:
    """The SHA-256 of a blob, and of the file that it stands for if it is a Git LFS pointer."""
    try:
        with subprocess.Popen(
            [*_GIT, "cat-file", "blob", blob],
            cwd=top,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            assert process.stdout
            start = process.stdout.read(_LONGEST_POINTER)
            digest = hashlib.sha256(start)
            while block := process.stdout.read(1 << 20):
                digest.update(block)
    except OSError:
        return set()
    if process.returncode:
        return set()
    pointer = _LFS_POINTER.fullmatch(start)
    return {digest.hexdigest(), pointer[1].decode()} if pointer else {digest.hexdigest()}
