"""Ultralytics' data.yaml, and where the paths that it or a list file names are found."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from trtguard.core.faults import suppress_unless_fault
from trtguard.formats.source import HEAD
from trtguard.formats.text import decoding

_SPLITS = ("train", "val", "test")


def read_dataset(path: Path, encoding: str | None) -> dict[str, Any] | None:
    """The settings in an Ultralytics data.yaml; None for any other file."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return None
    text = _head(path, 16 * HEAD, encoding)
    if not re.search(r"(?m)^(?:names|nc)\s*:", text):
        return None
    import yaml

    try:
        settings = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        return None
    return settings if isinstance(settings, dict) and dataset_names(settings) else None


def dataset_names(settings: dict[str, Any]) -> list[str]:
    """The folders and list files that hold a data set's pictures."""
    values = [settings.get(split) for split in _SPLITS]
    flat = [name for value in values for name in (value if isinstance(value, list) else [value])]
    return [name.replace("\\", "/") for name in flat if isinstance(name, str) and name]


def dataset_folders(path: Path, settings: dict[str, Any]) -> list[Path]:
    """Where a data set's paths may start from, the likeliest first."""
    root = str(settings.get("path") or "").replace("\\", "/")
    return [path.parent / root, Path(root), path.parent / "datasets" / root, path.parent]


def locate(name: str, folders: Sequence[Path]) -> Path | None:
    # Roboflow writes "../train/images" for a folder that lies beside the file.
    # macOS may spell an accent as a character of its own.
    spellings = (name, name.removeprefix("../"), normalize("NFC", name), normalize("NFD", name))
    for spelling in dict.fromkeys(spellings):
        for folder in folders:
            if os.path.exists(os.path.join(folder, spelling)):  # noqa: PTH110, PTH118  # Fast.
                return _normalised(folder / spelling)
    return None


def labels_of(pictures: Path) -> Path | None:
    """The label file of a picture, or the label folder of a folder, where YOLO keeps it."""
    if "images" not in pictures.parts:
        return None
    parts = list(pictures.parts)
    parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    labels = Path(*parts) if pictures.is_dir() else Path(*parts).with_suffix(".txt")
    return labels if labels.exists() else None


def _normalised(path: Path) -> Path:
    short = Path(os.path.normpath(path))
    return short if short.exists() and short.samefile(path) else path


def _head(path: Path, size: int, encoding: str | None) -> str:
    with suppress_unless_fault(OSError), path.open("rb") as file:
        return decoding.decode_head(file.read(size), encoding) or ""
    return ""  # Scanning it reports why.
