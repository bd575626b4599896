"""Private working directories that are removed on every way out, even after `kill -9`.

The owner of a directory holds a lock on it. The kernel drops that lock however the owner dies, so
an unlocked directory is abandoned, and the next run in the same place removes it.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trtguard.core.errors import file_errors

PREFIX = ".trtguard-work-"


@contextmanager
def private_directory(parent: Path | None = None) -> Iterator[Path]:
    """A new directory, mode 0700, in `parent` or else in the system's temporary folder."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    sweep(parent)
    while True:
        with file_errors(parent, "write to"):
            path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        try:
            with _locked(path, wait=True):
                # Another run's sweep can take the directory before the lock is ours.
                if path.is_dir():
                    yield path
                    return
        finally:
            shutil.rmtree(path, ignore_errors=True)


def sweep(parent: Path) -> list[Path]:
    """Remove the directories that killed runs left in `parent`, and return them."""
    removed = []
    for path in sorted(parent.glob(PREFIX + "*")):
        with suppress(OSError), _locked(path, wait=False) as ours:
            if ours:
                shutil.rmtree(path)
                removed.append(path)
    return removed


def purge(folders: Sequence[Path], cache: Path) -> list[Path]:
    """Remove the cache and killed runs' working directories, and return their paths."""
    removed = sweep(Path(tempfile.gettempdir()))
    for folder in folders:
        for parent, children, _ in os.walk(folder):
            if any(child.startswith(PREFIX) for child in children):
                removed += sweep(Path(parent))
            children[:] = [child for child in children if not child.startswith((PREFIX, ".git"))]
    if cache.is_dir():
        with file_errors(cache, "remove"):
            shutil.rmtree(cache.resolve())
        removed.append(cache)
    return removed


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Try to lock a directory, and yield whether that worked and this user owns it."""
    if sys.platform == "win32":  # It cannot lock a directory, so none is ever swept there.
        yield False
        return
    import fcntl

    descriptor, ours = None, False
    try:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            ours = os.fstat(descriptor).st_uid == os.getuid()
        yield ours
    finally:
        if descriptor is not None:
            os.close(descriptor)
