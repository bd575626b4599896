"""TensorRT's warnings, made fit for a signed file."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

_MOST_KINDS, _MOST_OF_A_KIND, _LONGEST = 20, 3, 300
_PATH = re.compile(r"""(?<![\w./\]])(?P<root>/[^\s/"']+/|[A-Za-z]:[\\/])([^\s/\\"']+[\\/])*""")
# What differs between the warnings that TensorRT repeats for each tensor or layer.
_PARTICULARS = re.compile(r"\S*[\d/_]\S*|(?<=tensor )\S+|(?<=layer )\S+", re.IGNORECASE)


def publishable_warnings(
    warnings: Sequence[str], folders: Iterable[Path], mask: Callable[[str], str]
) -> tuple[str, ...]:
    """A few warnings of each kind, with no folder of this machine and nothing that `mask` hides.

    `folders` are those of the files that TensorRT was given, whose names may hold spaces.
    """
    known = {os.fspath(path) + os.sep for given in folders for path in (given.absolute(), given)}
    prefixes = sorted((prefix for prefix in known if len(prefix) > 2), key=len, reverse=True)
    kinds: dict[str, dict[str, None]] = {}
    for warning in warnings:
        for prefix in prefixes:
            warning = warning.replace(prefix, "")
        text = " ".join(mask(_PATH.sub(_without_folder, warning)).split())
        kinds.setdefault(_PARTICULARS.sub("", text), {})[_shortened(text)] = None
    kept = [
        text for alike in [*kinds.values()][:_MOST_KINDS] for text in [*alike][:_MOST_OF_A_KIND]
    ]
    if left_out := sum(map(len, kinds.values())) - len(kept):
        kept.append(f"And {left_out} more.")
    return tuple(kept)


def _without_folder(match: re.Match[str]) -> str:
    """An exporter's node names look like paths too, but start with no folder that exists."""
    return "" if os.path.isdir(match["root"]) else match[0]  # noqa: PTH112 (Path.is_dir can raise.)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
