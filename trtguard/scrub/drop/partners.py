"""Which files of a folder or an archive are parts of the same samples."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import numpy as np

from trtguard.scan.detectors.tensors.layouts import Array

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


def may_be_partners(name: str, other: str) -> bool:
    """Whether two npy files are named as one batch's parts: `x_3` and `y_3`, or `x/3` and `y/3`."""
    first, second = PurePosixPath(name), PurePosixPath(other)
    if name == other or second.suffix != ".npy":
        return False
    if first.parent != second.parent:
        return first.name == second.name and first.parent.parent == second.parent.parent
    return _batch(first.stem) == _batch(second.stem)


def are_partners(name: str, data: bytes, other: str, other_data: bytes) -> bool:
    """Whether two such arrays hold the same samples. Two of the same kind hold different ones."""
    first, second = _load(data), _load(other_data)
    if not first.ndim or first.shape[:1] != second.shape[:1]:
        return False
    is_alike = first.shape == second.shape and first.dtype == second.dtype
    return not is_alike or bool(_DESCRIBES.search(name)) != bool(_DESCRIBES.search(other))


def _batch(stem: str) -> list[str]:
    return re.findall(r"\d+|train|test|val", stem.lower())


def _load(data: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))
