"""Checks that each sample's values are ones that its input can take."""

import numpy as np

from trtguard.core.errors import UsageError
from trtguard.model.feeding import Array, are_token_ids
from trtguard.model.inputs import ModelInput

_MEASURED_VALUES = 1 << 16
_FEWEST_WITH_TOTALS = 5  # In fewer rows, one is the sum of the others by chance.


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


def require_token_ids(samples: Array, inp: ModelInput, name: str) -> None:
    """Refuse numbers that the gate did not decode, because no token has them."""
    is_whole = samples.dtype != np.float16 and not (
        samples.dtype.kind == "f" and (samples % 1).any()
    )
    if not (is_whole and are_token_ids(samples)):
        raise UsageError(
            f'{name} holds numbers that are no token ids, and the input "{inp.name}" takes text. '
            'Save the ids as integers, or set kind = "numbers" in '
            f"[inputs.{inp.name}]."
        )


def require_within(samples: Array, span: tuple[float, float], inp: ModelInput, name: str) -> None:
    """Refuse ready samples that lie far outside `span`, which the input's preprocessing gives.

    Far is a tenth of the values out by half the span's width, or a thousandth by ten widths.
    """
    low, high = span
    values = samples.flat[:: samples.size // _MEASURED_VALUES | 1].astype(np.float64)
    beyond = np.maximum(low - values, values - high) / (high - low)
    if (beyond > 0.5).mean() > 0.1 or (beyond > 10).mean() > 0.001:
        raise UsageError(
            f"{name} has values from {values.min():.3g} to {values.max():.3g}, far outside the "
            f'{low:.3g} to {high:.3g} that the preprocessing of the input "{inp.name}" gives. '
            "Floats are fed to the model as they are. Save pixels as uint8 to have them "
            "preprocessed, or preprocess them yourself, or correct the preprocessing."
        )


class RunningTotal:
    """Tells whether a table ends in a row of totals, which would widen every range."""

    def __init__(self) -> None:
        self._rows = 0
        self._sum = self._peak = self._last = np.zeros(1)  # The first two leave out the last row.

    def add(self, rows: Array) -> None:
        before = np.vstack([np.broadcast_to(self._last, rows.shape[1]), rows[:-1]])
        self._sum = self._sum + before.sum(axis=0)
        self._peak = np.maximum(self._peak, np.abs(before).max(axis=0))
        self._rows, self._last = self._rows + len(rows), rows[-1]

    @property
    def is_last_row(self) -> bool:
        """Whether, in most columns, the last row is the others' sum and larger than any of them."""
        is_sum = np.isclose(self._last, self._sum, rtol=1e-3) & (np.abs(self._last) > self._peak)
        return self._rows >= _FEWEST_WITH_TOTALS and bool(is_sum.mean() > 0.5)


def _first_bad(good: Array) -> int:
    return int(good.reshape(len(good), -1).all(axis=1).argmin())
