"""What a column's waiver binds to: one rule, the file's path in the project, and the column."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path, PurePath

from trtguard.core.path_text import path_text
from trtguard.scan.run.targets import ScanTarget, absolute


def project_paths(target: ScanTarget, project: Path, encoding: str | None) -> list[str]:
    """The paths by which a waiver may name a file, with the one to write first.

    A path from the project's folder holds in every checkout. A file outside the project that was
    named by its absolute path or its URL is known by that.
    """
    if isinstance(target.source, str):
        return [target.source]
    path = absolute(target.origin.path)
    paths: list[PurePath] = [path]
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = PurePath(os.path.relpath(path, project))
        is_fixed = target.origin.path.is_absolute() and relative.parts[:1] == ("..",)
        paths = [path, relative] if is_fixed else [relative, path]
    # macOS spells an accent as two characters.
    return [unicodedata.normalize("NFC", path_text(each.as_posix(), encoding)) for each in paths]
