"""Private working directories that are removed on every way out, even after `kill -9`.

The owner of a directory holds a lock on it. The kernel drops that lock however the owner dies, so
an unlocked directory is abandoned, and the next run in the same place removes it.
"""

import atexit
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trtguard.core import progress
from trtguard.core.errors import file_errors
from trtguard.core.interrupts import interruptible, uninterrupted

PREFIX = ".trtguard-work-"
# A child process that has just been killed may still finish writing a file.
_PAUSES_BEFORE_REMOVAL = (0, 0.05, 0.2, 1)

_in_use: set[Path] = set()
_left_behind: list[Path] = []


@contextmanager
def private_directory(parent: Path | None = None) -> Iterator[Path]:
    """A new directory, mode 0700, in `parent` or else in the system's temporary folder."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    sweep(parent)
    with interruptible(), ExitStack() as stack:
        while True:
            with uninterrupted(), file_errors(parent, "write to"):
                path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
                _in_use.add(path)
                stack.enter_context(_locked(path, wait=True))
                stack.callback(_remove, path)
            # Another run's sweep can take the directory before the lock is ours.
            if path.is_dir():
                yield path
                return


@atexit.register
def remove_private_directories() -> list[Path]:
    """Remove those that this process still has, and return all that it could not remove."""
    for path in list(_in_use):
        _remove(path)
    return [path for path in _left_behind if os.path.lexists(path)]


def _remove(path: Path) -> None:
    with uninterrupted():
        for pause in _PAUSES_BEFORE_REMOVAL:
            time.sleep(pause)
            shutil.rmtree(path, ignore_errors=True)
            if not os.path.lexists(path):
                break
        else:
            _left_behind.append(path)
            warn = progress.notice if progress.is_enabled() else warnings.warn
            warn(f"{path} could not be removed, and may hold copies of your data. Remove it.")
        _in_use.discard(path)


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


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_use.clear)  # They belong to the parent.
