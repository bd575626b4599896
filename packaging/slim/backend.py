"""The slim distribution's build backend: setuptools, run on a copy that has the code in it.

setuptools packs only what lies under a project's folder. A link to the code would be a plain file
in many Windows checkouts, so the code is copied, and the checkout is left as it was.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from setuptools import build_meta

_Settings = dict[str, Any] | None
_HERE = Path(__file__).resolve().parent


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    with _in_whole_project(wheel_directory) as out:
        return str(build_meta.build_wheel(out, config_settings))


def build_sdist(sdist_directory: str, config_settings: _Settings = None) -> str:
    with _in_whole_project(sdist_directory) as out:
        return str(build_meta.build_sdist(out, config_settings))


@contextmanager
def _in_whole_project(out: str) -> Iterator[str]:
    """Work in a temporary folder with this project and the code. Yields `out` made absolute."""
    out, before = str(Path(out).resolve()), Path.cwd()
    root = _HERE if (_HERE / "PKG-INFO").exists() else _HERE.parents[1]  # An sdist is whole.
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        no_bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(root / "trtguard", project / "trtguard", ignore=no_bytecode)
        for name in ("pyproject.toml", "README.md", "backend.py"):
            shutil.copy(_HERE / name, project)
        shutil.copy(root / "LICENSE", project)
        (project / "MANIFEST.in").write_text("include backend.py\n")
        os.chdir(project)
        try:
            yield out
        finally:
            os.chdir(before)
