"""Which files of a folder or an archive are parts of the same samples."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import numpy as np

from trtguard.formats import registry
from trtguard.formats.source import HEAD

# As YOLO, Pascal VOC and segmentation sets keep a picture and its labels apart.
_PARALLEL = re.compile(r"(?i)(?<![^/])(?:(?:jpeg)?images|labels|masks|annotations)(?=/)")
_PICTURE = re.compile(r"(?i).*\.(?:jpe?g|png|bmp|webp|tiff?|dcm)")
_DESCRIBES = re.compile(r"(?i)mask|label|target|type_ids|(?<![a-z])y(?![a-z])")


def samples_among(names: Collection[str]) -> Iterator[list[str]]:
    """The files of each sample that has several, such as `0001.jpg` and `0001.json`.

    They share a name up to the suffix. That is chance unless one is a picture, or the
    same suffixes come together again and again, as in WebDataset.
    """
    samples: dict[str, list[str]] = defaultdict(list)
    for name in names:
        samples[_PARALLEL.sub("*", name).removesuffix(PurePosixPath(name).suffix)].append(name)
    kinds = {key: frozenset(PurePosixPath(n).suffix for n in own) for key, own in samples.items()}
    times = Counter(kinds.values())
    for key, own in samples.items():
        pictures = sum(bool(_PICTURE.fullmatch(name)) for name in own)
        has_labels = 0 < pictures < len(own) or "*" in key
        if len(own) > 1 and (has_labels or (times[kinds[key]] > 1 and re.search(r"\d", key))):
            yield own
    yield from _in_twin_folders(names)


def _in_twin_folders(names: Collection[str]) -> Iterator[list[str]]:
    """A model's inputs may each have a folder, with the same file names in all of them.

    So may the classes or the splits of a data set, but those hold files of one kind.
    """
    folders: dict[PurePosixPath, dict[str, str]] = defaultdict(dict)
    for name in names:
        folders[PurePosixPath(name).parent][PurePosixPath(name).stem] = name
    twins: dict[object, list[PurePosixPath]] = defaultdict(list)
    for folder, files in folders.items():
        twins[folder.parent, frozenset(files)].append(folder)
    for group in twins.values():
        for stem in folders[group[0]] if len(group) > 1 else ():
            own = [folders[folder][stem] for folder in group if folder.name]
            kinds = {(PurePosixPath(name).suffix, bool(_DESCRIBES.search(name))) for name in own}
            if len(kinds) > 1 and re.search(r"\d", stem):
                yield own


def may_be_partners(name: str, other: str) -> bool:
    """Whether two npy files are named as one batch's parts: `x_3` and `y_3`, or `x/3` and `y/3`."""
    first, second = PurePosixPath(name), PurePosixPath(other)
    if name == other or second.suffix != ".npy":
        return False
    if first.parent != second.parent:
        return first.name == second.name and first.parent.parent == second.parent.parent
    return _batch(first.stem) == _batch(second.stem)


def shared_length(name: str, data: bytes, other: str, other_data: bytes) -> int:
    """How many samples two such arrays share: all or none. Two of one kind are two batches."""
    if any(registry.by_signature(each[:HEAD]) is not registry.NPY for each in (data, other_data)):
        return 0
    first, second = (np.load(io.BytesIO(each), allow_pickle=False) for each in (data, other_data))
    if not first.ndim or first.shape[:1] != second.shape[:1]:
        return 0
    is_alike = first.shape == second.shape and first.dtype.kind == second.dtype.kind
    is_same_role = bool(_DESCRIBES.search(name)) == bool(_DESCRIBES.search(other))
    return 0 if is_alike and is_same_role else len(first)


def _batch(stem: str) -> list[str]:
    return re.findall(r"\d+|train|test|val", stem.lower())
