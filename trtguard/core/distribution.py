"""Which of trtguard's two distributions is installed, what it lacks, and how to add that.

Every command imports this module and few ask it anything, so its own imports wait until then.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from packaging.requirements import Requirement

FULL, SLIM = "trtguard", "trtguard-slim"
_SOURCE_FOLDERS = {FULL: ".", SLIM: "./packaging/slim"}
# The package of each library that is imported under another name than its package's.
_PACKAGES = {
    "PIL": "pillow",
    "cuda": "cuda-bindings",
    "cv2": "opencv-python-headless",
    "dicomanonymizer": "dicom-anonymizer",
    "gdcm": "python-gdcm",
    "google": "protobuf",
    "nacl": "pynacl",
    "stdnum": "python-stdnum",
    "yaml": "pyyaml",
    "zxingcpp": "zxing-cpp",
}


def name() -> str:
    return _installed()[0]


def is_slim() -> bool:
    return name() == SLIM


def extras() -> list[str]:
    found = _installed()[1]
    return (found.metadata.get_all("Provides-Extra") or []) if found else []


def install_command(extra: str) -> str:
    """The command that adds an extra, to be run in trtguard's checkout."""
    return f'pip install "{_SOURCE_FOLDERS[name()]}[{extra}]"'


def lacking(extra: str) -> list[str]:
    """The packages that are missing or too old, of the dependencies and of this extra."""
    return list(dict.fromkeys(each.name for each in _needed(extra) if not _is_met(each)))


def how_to_install(library: str) -> str:
    """The next step when `library` cannot be imported."""
    again = f"install {name()} again"
    try:
        needed = [each for extra in ("", *extras()) for each in _needed(extra)]
    except ImportError:  # It is `packaging` itself that is missing.
        return again
    package = _PACKAGES.get(library, library.replace("_", "-"))
    wanted = next((each for each in needed if each.name == package), None)
    if wanted is None or _is_met(wanted):
        return again
    return f'run pip install "{wanted.name}{wanted.specifier}"'


@functools.cache
def _installed() -> tuple[str, Distribution | None]:
    """The distribution that this code came in. Both hold the same files, so the full one wins."""
    from importlib import metadata

    found = [(each, one) for each in (FULL, SLIM) for one in metadata.distributions(name=each)]
    here = Path(__file__).resolve().parents[2]
    beside = [pair for pair in found if Path(str(pair[1].locate_file(""))).resolve() == here]
    return next(iter(beside or found), (FULL, None))  # An editable install lies elsewhere.


def _needed(extra: str) -> list[Requirement]:
    """The requirements that hold here with this extra, and with the extras that it includes."""
    from packaging.requirements import Requirement

    own, found = _installed()
    needed = []
    for each in map(Requirement, (found and found.requires) or ()):
        if each.marker and not each.marker.evaluate({"extra": extra}):
            continue
        included = [part for other in each.extras if each.name == own for part in _needed(other)]
        needed += included or [each]
    return needed


def _is_met(requirement: Requirement) -> bool:
    from importlib import metadata

    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
