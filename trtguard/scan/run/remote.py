"""Files behind an fsspec URL, such as s3://bucket/calib."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from trtguard.core.errors import UsageError, missing_extra
from trtguard.core.faults import resource_fault
from trtguard.core.path_text import path_text
from trtguard.core.scratch import private_directory
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.ignored import is_ignored_member

_URL = re.compile(r"[a-z][a-z0-9+]+://")


def is_url(path: Path | str) -> bool:
    return isinstance(path, str) and bool(_URL.match(path))


def walk_url(url: str, exclude: Sequence[str]) -> Iterator[tuple[InputFile, int]]:
    """Each file under a URL with its size, sorted, one folder at a time."""
    from pathspec import GitIgnoreSpec

    system, root = _open(url)
    excluded = GitIgnoreSpec.from_lines(exclude)  # With no common folder, from the URL down.
    try:
        top = system.info(root)
        if top["type"] != "directory":
            yield InputFile(Path(root), url, PurePosixPath(root).name), top["size"]
            return
        for _, _, files in system.walk(root, detail=True, on_error="raise"):
            for name, file in sorted(files.items()):
                relative = file["name"].removeprefix(root).lstrip("/")
                is_excluded = excluded.match_file(path_text(relative))
                if name and not (is_ignored_member(relative, b"") or is_excluded):
                    named = f"{url.rstrip('/')}/{relative}"
                    yield InputFile(Path(file["name"]), named, relative), file["size"]
    except Exception as error:  # Each file system raises its own client's errors.
        if resource_fault(error):
            raise
        raise UsageError(
            f"Cannot list the {url.partition(':')[0]} URL ({type(error).__name__}). "
            "Check the URL and this machine's credentials for it."
        ) from None


@contextmanager
def downloaded(url: str) -> Iterator[Path]:
    """A private local copy, because readers seek and the remote file may change meanwhile."""
    with private_directory() as folder:
        system, path = _open(url)
        with system.open(path, "rb") as source, (folder / "copy").open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
        yield folder / "copy"


def _open(url: str) -> tuple[Any, str]:
    scheme = url.partition(":")[0]
    try:
        from fsspec.core import url_to_fs

        system, path = url_to_fs(url)
    except ImportError as error:
        if resource_fault(error):
            raise
        raise missing_extra(f"Reading {scheme} URLs", "s3" if scheme == "s3" else "dask") from None
    except ValueError:
        raise UsageError(f'fsspec knows no "{scheme}" file system. Check the URL.') from None
    return system, path.rstrip("/")
