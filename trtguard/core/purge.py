"""Removing everything that trtguard keeps or may have left on this machine."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from trtguard.core.downloads import cache_directory
from trtguard.core.errors import file_errors
from trtguard.core.scratch import PREFIX, sweep


def purge(folders: Sequence[Path]) -> list[Path]:
    """Remove the cache and killed runs' working directories, and return their paths."""
    removed = sweep(Path(tempfile.gettempdir()))
    for folder in folders:
        for parent, children, _ in os.walk(folder):
            if any(child.startswith(PREFIX) for child in children):
                removed += sweep(Path(parent))
            children[:] = [child for child in children if not child.startswith((PREFIX, ".git"))]
    cache = cache_directory()
    if cache.is_dir():
        with file_errors(cache, "remove"):
            shutil.rmtree(cache.resolve())
        removed.append(cache)
    return removed
