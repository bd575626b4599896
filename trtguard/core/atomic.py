"""Files and folders that appear whole or not at all."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from trtguard.core.errors import UsageError, file_error, file_errors
from trtguard.core.interrupts import uninterrupted
from trtguard.core.scratch import PREFIX, private_directory


def write_atomically(path: Path, data: bytes | str) -> None:
    """Write or replace one file in one step, making its folder if need be.

    A replaced file keeps its permissions, since other users may share it, as they do the ledger.
    """
    content = data.encode() if isinstance(data, str) else data
    with file_errors(path, "write"):
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced.
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with private_directory(target.parent) as private:
            draft = private / target.name
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        _sync(target.parent)


def require_free(out: Path) -> None:
    """Refuse an output path that `staged_directory` could not rename its draft to."""
    if not out.exists():
        return
    if not out.is_dir():
        raise UsageError(f"{out} is a file. Name a new or empty folder for the output.")
    if any(out.iterdir()):
        holds = "a bundle" if (out / "sbom.cdx.json").exists() else "files"
        raise UsageError(
            f"{out} already holds {holds}, and trtguard never overwrites. "
            "Name a new or empty folder, or remove this one."
        )
    if os.path.ismount(out) or out.samefile(Path.cwd()):
        raise UsageError(
            f"{out} is a mount point or the working directory, which cannot be filled in one "
            f"step. Name a folder inside it, such as {out / 'out'}."
        )


@contextmanager
def staged_directory(out: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `out` if the block succeeds, and vanishes if not."""
    with file_errors(out, "write to"):
        require_free(out)
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
    with private_directory(target.parent) as private:
        draft = private / "draft"
        draft.mkdir()
        yield draft
        try:
            for path in (*draft.rglob("*"), draft):
                _sync(path)
            if sys.platform == "win32" and target.is_dir():
                target.rmdir()
            draft.rename(target)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):  # Another run got there first.
                require_free(out)
            raise file_error(out, error, "write to") from None


def fill_directory(out: Path, draft: Path, *, last: str) -> None:
    """Move a draft's entries into `out`, in place of those there. It may be a mount point.

    A new folder appears in one step. Otherwise the entry `last` goes out first and comes in last,
    and a failure puts back what was there. The draft is on the same file system.
    """
    with file_errors(out, "write to"), uninterrupted():
        for path in (*draft.rglob("*"), draft):
            _sync(path)
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(out)
            return
        with private_directory(out) as aside, ExitStack() as undo:
            moves = [
                (path, aside) for path in sorted(own_entries(out), key=lambda p: p.name != last)
            ]
            moves += [(path, out) for path in sorted(draft.iterdir(), key=lambda p: p.name == last)]
            for path, folder in moves:
                undo.callback(path.rename(folder / path.name).rename, path)
            undo.pop_all()
        _sync(out)


def own_entries(folder: Path) -> list[Path]:
    """A folder's entries, but for working directories and the file system's own."""
    return [path for path in folder.iterdir() if not path.name.startswith((PREFIX, "lost+found"))]


def _sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk where the system allows it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows, a write-only folder and some network file systems refuse.
        if error.errno not in (errno.EACCES, errno.EBADF, errno.EINVAL):
            raise
