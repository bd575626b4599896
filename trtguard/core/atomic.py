"""Files and folders that appear whole or not at all."""

import errno
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trtguard.core.errors import UsageError, file_error
from trtguard.core.scratch import private_directory


def write_atomically(path: Path, data: bytes | str, *, mode: int = 0o666) -> None:
    """Write or replace one file, making its folder if need be."""
    content = data.encode() if isinstance(data, str) else data
    try:
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced.
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".trtguard-{secrets.token_hex(8)}.tmp")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise file_error(path, error, "write") from None


def require_free(out: Path) -> None:
    """Refuse an output folder that a finished folder could not take the place of."""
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
    try:
        require_free(out)
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise file_error(out, error, "write to") from None
    with private_directory(target.parent) as private:
        draft = private / "draft"
        draft.mkdir()
        yield draft
        try:
            _flush(draft)
            if sys.platform == "win32" and target.is_dir():
                target.rmdir()
            draft.rename(target)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):  # Another run got there first.
                require_free(out)
            raise file_error(out, error, "write to") from None


def _flush(folder: Path) -> None:
    if sys.platform == "win32":  # It flushes only handles that are open for writing.
        return
    for path in (*folder.rglob("*"), folder):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
