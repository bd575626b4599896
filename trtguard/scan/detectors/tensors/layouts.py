"""Finds the pictures in an array, whatever their layout and normalisation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.items import TensorKind

Array: TypeAlias = NDArray[Any]

SMALLEST_SIDE = 20
# The least correlation between neighbours. Photos are above 0.5 and trained weights below 0.1,
# but in data a small face or caption may lie on a noisy background.
_LEAST_SMOOTHNESS = {TensorKind.DATA: 0.04, TensorKind.VOLUME: 0.04, TensorKind.CONSTANT: 0.3}
_SAMPLED_ROWS = 64


@dataclass(frozen=True, slots=True)
class EmbeddedPicture:
    """A picture in an array: height x width, or height x width x 3."""

    values: Array = field(repr=False)  # A view, if the array is contiguous.
    index: tuple[int, ...]  # Where it is along the array's other axes.


def pictures_in(array: Array, kind: TensorKind) -> Iterator[EmbeddedPicture]:
    if array.size < SMALLEST_SIDE**2:
        return
    if kind is TensorKind.VOLUME and array.ndim > 2:
        colour = array.ndim > 3 and array.shape[-1] in (3, 4)
        for index in np.ndindex(array.shape[: -3 if colour else -2]):
            yield EmbeddedPicture(array[index][..., :3] if colour else array[index], index)
        return
    least = _LEAST_SMOOTHNESS[kind]
    # The first axis stays even if it is 1, so that an index counts samples.
    array = array.squeeze(tuple(i for i in range(1, array.ndim) if array.shape[i] == 1))
    for stack in _layouts(array):
        found = 0
        for index in np.ndindex(stack.shape[:-3]):
            for values in _pictures_among(stack[index], least):
                found += 1
                yield EmbeddedPicture(values, index)
        if found * 2 > math.prod(stack.shape[:-3]):
            return
    if array.ndim > 1 and array.shape[-1] in (3, 4):  # A list of pixels.
        array = array.reshape(*array.shape[:-2], -1)
    if array.shape[-1] >= SMALLEST_SIDE**2:
        for index in map(tuple, np.argwhere(_is_smooth(array)).tolist()):
            for values in _pictures_among(_unflattened(array[index]), least):
                yield EmbeddedPicture(values, index)


def each_picture(stack: Array, may_be_colour: bool) -> Iterator[EmbeddedPicture]:
    """Every picture in ... x height x width x channels, whether or not it looks like one."""
    for index in np.ndindex(stack.shape[:-3]):
        planes = np.moveaxis(stack[index], -1, 0)
        if may_be_colour and len(planes) >= 3:
            yield EmbeddedPicture(stack[index][..., :3], index)
            planes = planes[3:]
        yield from (EmbeddedPicture(plane, index) for plane in planes)


def _layouts(array: Array) -> Iterator[Array]:
    """Views as ... x channels x height x width, the likeliest first."""
    shape = array.shape
    pairs = [i for i in range(array.ndim - 1) if min(shape[i : i + 2]) >= SMALLEST_SIDE]
    for row in sorted(pairs, key=lambda i: (shape[i] != shape[i + 1], -i)):
        others = [i for i in range(array.ndim) if i not in (row, row + 1)]
        if channels := [i for i in others if shape[i] in (3, 4)]:
            yield np.moveaxis(array, (channels[-1], row, row + 1), (-3, -2, -1))
        else:
            yield np.moveaxis(array, (row, row + 1), (-2, -1))[..., None, :, :]


def _pictures_among(planes: Array, least: float) -> Iterator[Array]:
    """One colour picture if the planes' edges agree, and else one for each smooth plane."""
    smooth = [_smoothness(plane) > least for plane in planes]
    if len(planes) >= 3 and any(smooth[:3]) and _edges_agree(planes):
        yield np.moveaxis(planes[:3], 0, -1)
        planes, smooth = planes[3:], smooth[3:]
    yield from (plane for plane, is_picture in zip(planes, smooth, strict=True) if is_picture)


def _smoothness(plane: Array) -> float:
    """How well a value predicts its neighbours across and down, less what chance explains."""
    if min(plane.shape) < SMALLEST_SIDE:
        return 0.0
    step = max(1, len(plane) // _SAMPLED_ROWS)
    rows = _numbers(np.stack([plane[:-1:step], plane[1::step]]))
    # Weights have rows and columns of their own level, which would pass for structure.
    rows -= rows.mean(axis=2, keepdims=True)
    rows -= rows.mean(axis=(0, 1), keepdims=True)
    across, down = _correlation(rows[0, :, 1:], rows[0, :, :-1]), _correlation(rows[0], rows[1])
    return min(across, down) - 4 / math.sqrt(rows[0].size)


def _edges_agree(planes: Array) -> bool:
    edges = np.diff(_numbers(planes[:3, :: max(1, planes.shape[1] // _SAMPLED_ROWS)]))
    return min(_correlation(edges[0], edges[1]), _correlation(edges[1], edges[2])) > 0.3


def _is_smooth(rows: Array) -> NDArray[np.bool_]:
    """For each row, whether values resemble those 12 before, which is 3, 4 or 12 pixels back."""
    runs = rows[..., : rows.shape[-1] // 48 * 48].reshape(*rows.shape[:-1], -1, 48)
    sample = _numbers(runs[..., :: max(1, runs.shape[-2] // 16), :])
    near = np.abs(sample[..., 12:] - sample[..., :-12]).mean(axis=(-1, -2))
    # Two distances, as one could happen to be the size of a colour plane or a frame.
    shifts = (np.roll(sample, sample.shape[-2] // part, axis=-2) for part in (2, 5))
    far = np.max([np.abs(sample - shifted).mean(axis=(-1, -2)) for shifted in shifts], axis=0)
    # In a tiny picture 12 values are half a row, so its next value or pixel counts too.
    for lag in (1, 3):
        near = np.minimum(near, np.abs(sample[..., lag:] - sample[..., :-lag]).mean(axis=(-1, -2)))
    return np.asarray(near < 0.7 * far)


def _unflattened(flat: Array) -> Array:
    """As channels x height x width, where a row is the distance at which values repeat best."""
    size = len(flat)
    longest = min(size // SMALLEST_SIDE, 4 * math.isqrt(size))
    lengths = np.arange(SMALLEST_SIDE, longest + 1)
    lengths = lengths[size % lengths == 0]
    if not lengths.size:
        return flat.reshape(1, 1, -1)
    places = np.linspace(0, size - longest - 1, 4001).astype(int)
    here = _numbers(flat[places])

    def change(lag: int) -> Array:
        return np.asarray(np.abs(_numbers(flat[places + lag]) - here))

    rows: Array = flat.reshape(-1, min(lengths, key=lambda length: change(length).mean()))
    for count in (3, 4):
        if rows.shape[1] % count == 0:
            # Interleaved colours differ from the next value by amounts that depend on the place.
            steps = np.bincount(places % count, change(1)) / np.bincount(places % count).clip(1)
            if change(count).mean() < change(2).mean() or steps.max() > 2 * steps.min():
                return np.moveaxis(rows.reshape(len(rows), -1, count), -1, 0)
    if len(rows) % 3 == 0 and _edges_agree(planes := rows.reshape(3, -1, rows.shape[1])):
        return planes
    return rows[None]


def _numbers(values: Array) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):
        copy = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float32)
    copy[~(np.abs(copy) < 1e15)] = 0  # Masks are filled with infinity or the largest number.
    return copy


def _correlation(a: Array, b: Array) -> float:
    scale = math.sqrt(float(np.vdot(a, a)) * float(np.vdot(b, b)))
    return float(np.vdot(a, b)) / scale if scale else 0.0
