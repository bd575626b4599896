#!/usr/bin/env python3
"""Runs trtguard for the slim pre-commit hooks, from an environment that it makes on first use.

pre-commit's Python hooks always install a repository's root, which brings TensorRT. This installs
the `scan` extra instead. It lies in pre-commit's clone of one revision, and is removed with that.
"""

import os
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).resolve().parent
_ENVIRONMENT = _HERE / ".venv"
_PYTHON = _ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
_FINISHED = _ENVIRONMENT / ".installed"


def install() -> bool:
    steps = (
        [sys.executable, "-m", "venv", "--clear", str(_ENVIRONMENT)],
        [str(_PYTHON), "-I", "-m", "pip", "install", "--quiet", "--no-compile", f"{_HERE}[scan]"],
    )
    if any(subprocess.run(step, cwd=_HERE).returncode for step in steps):
        return False
    _FINISHED.touch()
    return True


def main() -> int:
    if not (_FINISHED.exists() and _PYTHON.exists()) and not install():
        print(
            f"error: The scanner could not be installed with {sys.executable}, as said above. It "
            "needs Python 3.10 or later, with venv, and a package index. Mend that, and try again.",
            file=sys.stderr,
        )
        return 2
    # -I keeps the scanned repository's own modules, and PYTHONPATH, out of the scanner.
    return subprocess.run([str(_PYTHON), "-I", "-m", "trtguard", *sys.argv[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
