"""Files that only name others: list files, and Ultralytics' data.yaml."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from trtguard.formats.source import HEAD, ReadOptions, UnreadableError, open_source
from trtguard.formats.text import decoding

_LIST_SUFFIXES = (".txt", ".list", ".lst")
_DATA = (
    "jpe?g|png|bmp|webp|tiff?|gif|p[pg]m|jp2|heic|avif|dcm|dicom|nii|gz|npy|npz|bin|raw|pb|h5|hdf5"
    "|safetensors|parquet|csv|tsv|jsonl?|txt|tar|zip|mp4|wav"
)
# A path, and after it perhaps a label, boxes or a second path.
_ENTRY = re.compile(
    rf'(?i)(?!\w+://)"?([^\t,"]{{1,1000}}?\.(?:{_DATA}))"?'
    rf"(?:[ \t,]+(?:[-\d.,\s]*+|(\S+\.(?:{_DATA}))|[\w-]+))?"
)
_SPLITS = ("train", "val", "test")


def is_list_file(path: Path) -> bool:
    """Whether a text file only names other files, one to a line."""
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return False
    text = _head(path)
    lines = list(islice(_entries(text.split("\n")[: -1 if len(text) > HEAD // 4 else None]), 200))
    return (
        bool(lines)
        and all(_ENTRY.fullmatch(line) and line.count(" ") < 400 for line in lines)
        and not _is_prose(lines)
    )


def listed_names(path: Path, encoding: str | None) -> Iterator[str]:
    """The paths in a list file, as it spells them. Scanning the list reports any damage in it."""
    with open_source(path, ReadOptions(encoding=encoding)) as source, suppress(UnreadableError):
        for block in decoding.blocks(source, allow_binary=True):
            for line in _entries(block.split("\n")):
                match = _ENTRY.fullmatch(line)
                for name in match.groups() if match else [line]:
                    if name:
                        yield name.replace("\\", "/")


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
    for spelling in dict.fromkeys((name, name.removeprefix("../"))):
        for folder in folders:
            if os.path.exists(folder / spelling):  # noqa: PTH110  # It never raises.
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


def _is_prose(lines: Sequence[str]) -> bool:
    """Whether the lines are sentences that happen to end in a file's name."""
    return all(re.match(r"(?:[^\s/\\.]+ ){3}", line) for line in lines)


def _entries(lines: Sequence[str]) -> Iterator[str]:
    return (line for raw in lines if (line := raw.strip()) and not line.startswith("#"))


def _head(path: Path, size: int = HEAD, encoding: str | None = None) -> str:
    try:
        with path.open("rb") as file:
            return decoding.decode_head(file.read(size), encoding) or ""
    except OSError:
        return ""
