"""Which input of a model an array is for, and the samples that it makes there.

The gate and calibration both ask here, so whatever calibration feeds to an input has been scanned
as the kind of thing that the input takes.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.items import Column, Picture, Tensor, TensorKind, Text
from trtguard.model.described import (
    PICTURE_KINDS,
    SMALLEST_SIDE,
    TEXT_KINDS,
    ModelInput,
    fits,
    folder_name,
)

Array: TypeAlias = NDArray[Any]
Content: TypeAlias = Picture | Tensor | Column | Text

_LARGEST_TOKEN_ID = 1_000_000
_IGNORED_IDS = (-1, -100)  # Labels for training mark the places to ignore with these.


@dataclass(frozen=True)
class Fit:
    """An array as an input's samples, one in each place of the first axis."""

    samples: Array = field(repr=False)
    # Whether they are pixels that have yet to be preprocessed, with their channels last.
    are_pixels: bool = False


def named_input(
    inputs: Sequence[ModelInput], path: str, item: Content
) -> tuple[ModelInput, tuple[str, ...]] | None:
    """The input that an item's own name, its file or a folder above it names, nearest first.

    With it come the parts of the path above that name. `path` is the file's, below the folder that
    the user named.
    """
    by_folder = {inp.folder: inp for inp in inputs if inp.kind != "constant"}
    parts = path_of(path, item)
    for depth, label in _labels(parts, item):
        if inp := by_folder.get(folder_name(label)):
            return inp, parts[:depth]
    return None


def path_of(path: str, item: Content) -> tuple[str, ...]:
    """The parts of the path of the file that holds an item, with an archive counted as a folder."""
    return tuple(part for name in (path, *item.at.members) for part in PurePosixPath(name).parts)


def own_name(tensor: Tensor) -> str:
    """An array's name, without the groups and keys that it is nested under."""
    return tensor.name.replace("/", ".").rpartition(".")[2]


def possible_inputs(inputs: Sequence[ModelInput], path: str, tensor: Tensor) -> list[ModelInput]:
    """Each input that calibration could feed an array to. Only another input's name rules one out.

    The name of a mask or of positions does not, since any row of token ids fits those too.
    """
    if not tensor.sample or tensor.kind is not TensorKind.DATA:
        return []
    named = named_input(inputs, path, tensor)
    if all(inp.kind != "text" for inp in inputs):  # Then a mask has nothing to do with tokens.
        inputs = [inp for inp in inputs if inp.kind not in TEXT_KINDS]
        named = named if named and named[0] in inputs else None
    if named and named[0].kind not in TEXT_KINDS:
        return [named[0]]
    return [inp for inp in inputs if could_hold_samples(tensor, inp) or (named and inp is named[0])]


def fit(tensor: Tensor, inp: ModelInput) -> Fit | None:
    """The samples that an array makes for an input, or None if its shape does not fit."""
    samples = _as_samples(tensor.array, inp)
    # Whole numbers in a line of text are boxes or labels, and no picture.
    pixels = _as_pixels(tensor.array, inp) if tensor.at.line is None else None
    if pixels is not None and (samples is None or inp.is_float):
        return Fit(pixels, are_pixels=True)
    return None if samples is None else Fit(samples)


def could_hold_samples(tensor: Tensor, inp: ModelInput) -> bool:
    """Whether an array may be meant for an input although its name does not say so."""
    if is_part_of_sample(tensor, inp) or _as_samples(tensor.array, inp) is not None:
        return True
    # Labels and boxes are whole numbers too, but have wider types or fewer columns than pixels.
    pixels = fit(tensor, inp) if tensor.array.itemsize <= 2 else None
    return pixels is not None and min(pixels.samples.shape[-3:-1]) >= SMALLEST_SIDE


def is_part_of_sample(tensor: Tensor, inp: ModelInput) -> bool:
    """Whether this is a run of one large sample, and not a run of whole samples."""
    if not tensor.total_rows:
        return False
    if inp.kind in PICTURE_KINDS and tensor.array.ndim == len(inp.sides):
        return True
    # Where the batch axis is not the first, runs cut through every sample of the array.
    shapes = [inp.shape, inp.spec.shape] if inp.batch_axis else [inp.shape]
    return any(
        tensor.array.ndim == len(shape) > 0 and fits((tensor.total_rows,), shape[:1])
        for shape in shapes
    )


def as_pictures(tensor: Tensor, inp: ModelInput) -> Array | None:
    """An array as an input of pictures or volumes sees it: ... x height x width x channels."""
    if is_part_of_sample(tensor, inp):
        has_channels = tensor.array.ndim > 2 and tensor.array.shape[-1] <= 4
        return tensor.array if has_channels else tensor.array[..., None]
    if not (fitted := fit(tensor, inp)):
        return None
    if fitted.are_pixels:
        return fitted.samples
    if inp.channel_axis is None:
        return fitted.samples[..., None]
    return np.moveaxis(fitted.samples, 1 + inp.channel_axis, -1)


def are_token_ids(whole: Array) -> bool:
    """Whether these whole numbers lie in the range that token ids have."""
    is_negative = not np.isin(whole[whole < 0], _IGNORED_IDS).all()
    return not is_negative and bool(whole.max() <= _LARGEST_TOKEN_ID)


def _labels(parts: tuple[str, ...], item: Content) -> Iterator[tuple[int, str]]:
    """The names that may say which input an item is for, each with the number of parts above it."""
    # numpy.savez makes a member of each array, whose name is then the path's last part too.
    if isinstance(item, Tensor) and item.name:
        is_member = item.at.members and item.at.members[-1] == f"{item.name}.npy"
        depth = len(parts) - bool(is_member)
        yield from ((depth, item.name), (depth, own_name(item)))
    if isinstance(item, Picture):  # Such as "image.bytes" or "image/encoded".
        yield from (
            (len(parts), word) for word in (item.name, *re.split("[./]", item.name)) if word
        )
    for depth in reversed(range(len(parts))):
        yield from ((depth, parts[depth]), (depth, parts[depth].partition(".")[0]))
        yield depth, PurePosixPath(parts[depth]).stem


def _as_samples(array: Array, inp: ModelInput) -> Array | None:
    axes, rank = inp.shape, len(inp.shape)
    extra = array.ndim - rank
    if inp.batch_axis and extra in (1, 2):  # A batch or several, laid out as the model takes them.
        moved = np.moveaxis(array, extra - 1 + inp.batch_axis, extra - 1)
        if fits(moved.shape[extra:], axes):
            return moved.reshape(math.prod(moved.shape[:extra]), *moved.shape[extra:])
    # One sample, several, or several batches.
    if 0 <= extra <= 1 + inp.batched and fits(array.shape[extra:], axes):
        return array.reshape(math.prod(array.shape[:extra]), *array.shape[extra:])
    # Axes of length one, such as a grey picture's channel, are often left out of a file.
    kept = tuple(axis for axis in axes if axis != 1)
    extra = array.ndim - len(kept)
    if kept != axes and extra in (0, 1) and fits(array.shape[extra:], kept):
        sizes = iter(array.shape[extra:])
        return array.reshape(-1, *(1 if axis == 1 else next(sizes) for axis in axes))
    return None


def _as_pixels(array: Array, inp: ModelInput) -> Array | None:
    """Whole numbers as pictures or volumes with their channels last, if that is what they are."""
    if inp.kind not in PICTURE_KINDS or array.dtype.kind not in "iu":
        return None
    sides = 3 if inp.kind == "volume" else 2
    channels = {inp.channels} if inp.kind == "volume" else {1, 3, 4}
    if array.ndim in (sides + 1, sides + 2):
        if array.shape[-1] in channels:
            return array.reshape(-1, *array.shape[-sides - 1 :])
        if array.shape[-sides - 1] in channels and (inp.channels > 1 or array.ndim == sides + 2):
            return np.moveaxis(array.reshape(-1, *array.shape[-sides - 1 :]), 1, -1)
    if array.ndim in (sides, sides + 1):
        return array.reshape(-1, *array.shape[-sides:], 1)
    return None
