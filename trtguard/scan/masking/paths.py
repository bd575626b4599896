"""Taking the personal parts out of the paths, keys and member names that a report shows."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.runtime.placeholders import REDACTED

if TYPE_CHECKING:
    from trtguard.core.snapshot import InputFile

_SEPARATOR = re.compile(r"([/\\])")
# Listed, because what follows the dot in "marta.roth" is no extension.
_EXTENSION = (
    "(?i:csv|tsv|txt|log|jsonl?|ya?ml|xml|xlsx|parquet|np[yz]|safetensors|h5|pb|bin|onnx|jpe?g|png"
    "|webp|bmp|tiff?|heic|dcm|nii|zip|tar|gz|mp4|wav|pdf|pt|pkl)"
)
_SUFFIX = re.compile(rf"(?<=.)\.{_EXTENSION}$")
_HOME = re.compile(
    r"((?:^|[/\\])(?:home|Users)[/\\])(?!(?:runner|runneradmin|user|Public|Shared)(?:[/\\]|$))"
    r"[^/\\]+"
)
_LOGIN = re.compile(r"(?<=://)[^/]*@")


def parts_of(path: str) -> list[str]:
    return [part for part in _SEPARATOR.split(path)[::2] if part.strip(".")]


def scanned_parts(file: "InputFile") -> list[str]:
    """The parts of a path that belong to the data, and so can be findings.

    Inside the working directory these do not depend on which path was named, so that a hook's
    list of files gives the same findings as their folder.
    """
    if "://" in file.name:
        return parts_of(file.relative)
    path = os.path.abspath(file.path)  # noqa: PTH100 - resolve() would follow a hub's links.
    # As strings: this runs for every file, and pathlib would take ten times as long.
    folders = os.getcwd(), os.path.expanduser("~")  # noqa: PTH109, PTH111
    tops = [folder.rstrip(os.sep) + os.sep for folder in folders]
    if not path.startswith(tops[0]):
        return parts_of(file.relative)
    return parts_of(path[max(len(top) for top in tops if path.startswith(top)) :])


def mask_path(path: str, masked_parts: Mapping[str, str]) -> str:
    """`path` with the given parts replaced, and with no login or home folder's owner."""
    pieces = _SEPARATOR.split(_LOGIN.sub(f"{REDACTED}@", path))
    shown = "".join(masked_parts.get(piece, piece) for piece in pieces)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises where there is none.
    if home.parent.name not in ("", "home", "Users") and shown.startswith(f"{home}{os.sep}"):
        shown = str(home.with_name(REDACTED)) + shown.removeprefix(str(home))
    return _HOME.sub(lambda match: match[1] + REDACTED, shown)


def mask_whole(name: str) -> str:
    """Mask all of a name but its extension, which still helps to find the file."""
    suffix = _SUFFIX.search(name)
    return REDACTED + (suffix[0] if suffix else "")


def is_one_word(name: str) -> bool:
    """Whether a file's name is one short word and a number, which cannot be a full name."""
    return bool(re.fullmatch(r"[a-z]{0,8}[\d_-]{0,8}", _SUFFIX.sub("", name)))
