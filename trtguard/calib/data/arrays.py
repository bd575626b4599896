"""Arrays from files, cut into an input's samples."""

import numpy as np

from trtguard.calib.data.store import Array
from trtguard.core.errors import UsageError
from trtguard.model.inputs import PICTURE_KINDS, ModelInput, fits


def as_samples(array: Array, inp: ModelInput) -> Array | None:
    """The array with one sample in each place of its first axis, or None if it holds none."""
    axes, rank = inp.shape, len(inp.shape)
    extra = array.ndim - rank
    # One sample, several, or several batches.
    if 0 <= extra <= 1 + inp.batched and fits(array.shape[extra:], axes):
        return array.reshape(-1, *array.shape[extra:])
    # Axes of length one, such as a grey picture's channel, are often left out of a file.
    kept = tuple(axis for axis in axes if axis != 1)
    extra = array.ndim - len(kept)
    if kept != axes and extra in (0, 1) and fits(array.shape[extra:], kept):
        sizes = iter(array.shape[extra:])
        return array.reshape(-1, *(1 if axis == 1 else next(sizes) for axis in axes))
    return None


def rows_as_samples(rows: Array, inp: ModelInput) -> Array | None:
    """A table's rows as one sample each. A row may hold a sample of several axes, flattened."""
    if sum(isinstance(axis, str) for axis in inp.shape) > 1:
        return None
    try:
        return rows.reshape(len(rows), *(a if isinstance(a, int) else -1 for a in inp.shape))
    except ValueError:
        return None


def as_pixels(array: Array, inp: ModelInput) -> Array | None:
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


def cast(samples: Array, inp: ModelInput, name: str, first: int) -> Array:
    """The samples in the input's type. `first` is how many the file held before these."""
    dtype = np.dtype(inp.spec.dtype)
    with np.errstate(all="ignore"):
        result = samples.astype(dtype, copy=False)
    if samples.dtype.kind == "f":
        require_finite(samples, inp, name, first)
    if result is not samples:
        # Rounding a float is harmless. Overflow, or losing a fraction, is not.
        kept = np.isfinite(result) if inp.is_float else result == samples
        if not kept.all():
            raise UsageError(
                f"{name}: sample {first + _first_bad(kept)} (counting from 0) has a value that "
                f"{inp.spec} cannot hold. Save the data as the model takes it."
            )
    return result


def require_finite(samples: Array, inp: ModelInput, name: str, first: int) -> None:
    if not (finite := np.isfinite(samples)).all():
        raise UsageError(
            f"{name}: sample {first + _first_bad(finite)} (counting from 0) has a NaN, an infinity "
            f'or a missing value for the input "{inp.name}". Remove that sample, or fill it in.'
        )


def _first_bad(good: Array) -> int:
    return int(good.reshape(len(good), -1).all(axis=1).argmin())
