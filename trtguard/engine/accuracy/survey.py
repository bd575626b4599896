"""An output's axes, and the range of each of its channels, as measured on FP32's results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trtguard.core.signature import Shape
from trtguard.engine.graph.editing import Array
from trtguard.engine.graph.outputs import OutputInfo

# A value past this is a stand-in for infinity, such as a masked logit, and its square overflows.
LARGEST = 1e18
_KEPT_VALUES = 1 << 16
_IN_LAST_AXIS = ("classes", "embedding", "tokens")


@dataclass(frozen=True)
class Axes:
    """Where an output has its samples and its channels."""

    batch: int | None
    channel: int | None
    is_ragged: bool = False  # Its rank changes from batch to batch.

    @classmethod
    def of(
        cls,
        output: OutputInfo,
        runs: Sequence[Mapping[str, Shape]],
        rows: Sequence[int],
        *,
        is_open: bool,
        mask: str | None,
    ) -> "Axes":
        """From the shapes in each run, the rows that were fed, and whether the batch is open.

        `mask` is the input that tells tokens from padding.
        """
        shapes = [run[output.name] for run in runs]
        if len({len(shape) for shape in shapes}) != 1:
            return cls(None, None, is_ragged=True)
        sizes = list(zip(*shapes, strict=True))
        following = [axis for axis, seen in enumerate(sizes) if list(seen) == list(rows)]
        if is_open and len(set(rows)) == 1:  # A size that is declared may match by chance.
            free = [axis for axis in following if axis not in output.fixed_axes]
            following = free or [axis for axis in following if axis < max(len(sizes) - 1, 1)]
        batch = next(iter(following), None)
        follows_mask = mask is not None and shapes == [run[mask] for run in runs]
        if follows_mask and len(sizes) - 1 not in output.fixed_axes:
            return cls(batch, None)  # A number for each token, though all texts have one length.
        steady = {a: seen[0] for a, seen in enumerate(sizes) if a != batch and len(set(seen)) == 1}
        return cls(batch, _channel_axis(output, runs[0], batch, steady))

    def order(self, rank: int) -> list[int]:
        """The axes that lie between the samples and the channels."""
        return [axis for axis in range(rank) if axis not in (self.batch, self.channel)]

    def arranged(self, array: Array, count: int | None = None) -> Array:
        """A view as [samples, ..., channels]. Rows past `count` only filled a fixed batch."""
        if self.is_ragged:
            return array.reshape(1, -1, 1)
        axes = self.batch, *self.order(array.ndim), self.channel
        array = array.transpose([axis for axis in axes if axis is not None])
        array = array[None] if self.batch is None else array[:count]
        return array[..., None] if self.channel is None else array


def _channel_axis(
    output: OutputInfo, shapes: Mapping[str, Shape], batch: int | None, steady: dict[int, int]
) -> int | None:
    """The last axis or the first beside the batch, if its size is `steady`, or neither."""
    shape = shapes[output.name]
    others = [axis for axis in range(len(shape)) if axis != batch]
    ends = [axis for axis in dict.fromkeys(others[-1:] + others[:1]) if steady.get(axis)]
    if not ends or output.declared == "labels" or (output.is_index and not output.joins):
        return None
    if of_layer := [axis for axis in ends if steady[axis] == output.width]:
        return of_layer[-1 if (output.layer or "").startswith("Conv") else 0]
    is_plane = output.declared == "mask" and len(others) == 2
    if is_plane or (output.width == 1 and len(others) > 1):  # Its one channel was squeezed away.
        return None
    picked = output.picked
    has_picked_rows = bool(picked and picked.counts != frozenset())
    if len(others) == 1:  # Either a row of classes or features, or one number for each of many.
        if picked and has_picked_rows and not (picked.through_layers or output.joins):
            return None
        is_list = (output.inner or batch is None) and output.last_step != "Softmax"
        return None if is_list else ends[0]
    for axis in ends:  # Boxes, and what was put beside them.
        if any(join.widths_along(axis, shape, shapes)[:1] == [4] for join in output.joins):
            return axis
    takes_last = has_picked_rows or output.is_embedding or output.declared in _IN_LAST_AXIS
    if len(others) == 2 and ends[0] == others[-1] and (takes_last or shape[others[0]] == 1):
        return ends[0]
    return min(ends, key=steady.__getitem__)


class Survey:
    """What FP32's values for one output are like. Each array is [samples, ..., channels]."""

    def __init__(self, batches: int) -> None:
        self.shapes: list[Shape] = []
        self.low: Array = np.zeros(0)  # For each channel, as are the next three.
        self.high: Array = np.zeros(0)
        self.mean: Array = np.zeros(0)
        self.whole: Array = np.zeros(0, bool)
        self.rows: Array = np.zeros((0, 0))  # Some of them.
        self.count = 0  # Of rows, each with a value for every channel.
        self.finite = 0  # Of values.
        self.differs = False  # Whether any two samples do.
        self._first: Array | None = None
        self._share = _KEPT_VALUES // batches

    def add(self, array: Array) -> None:
        if not self.shapes:
            self.low = self.high = np.zeros(array.shape[-1])
            self.mean, self.whole = np.zeros(array.shape[-1]), np.ones(array.shape[-1], bool)
        self.shapes.append(array.shape)
        if not array.size:
            return
        array, axes = as_floats(array), tuple(range(array.ndim - 1))
        low, high = array.min(axes), array.max(axes)
        if low.min() > -LARGEST and high.max() < LARGEST:
            self.finite += array.size
        else:
            counted = np.abs(array) < LARGEST
            self.finite += int(counted.sum())
            array = np.where(counted, array, 0)
            low, high = array.min(axes), array.max(axes)
        channels = array.shape[-1]
        count = array.size // channels
        rows = self._some_rows(array, count)
        if self._first is None:
            self._first, self.rows = array[0].copy(), rows[:0]
            self.low, self.high = low, high
        self.differs = self.differs or any(not np.array_equal(self._first, one) for one in array)
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
        self.whole &= (rows == np.rint(rows)).all(0) & (low == low // 1) & (high == high // 1)
        self.count += count
        self.mean += (array.sum(axes, np.float64) - count * self.mean) / self.count
        if self.rows.size < _KEPT_VALUES:
            self.rows = np.concatenate([self.rows, rows])

    @property
    def unit(self) -> Array:
        """For each channel, whether it lies between 0 and 1, as a probability does."""
        return np.asarray((self.low >= -1e-6) & (self.high <= 1 + 1e-6))

    @property
    def peaks(self) -> Array:
        return np.asarray(np.maximum(-self.low, self.high))

    @property
    def sums_to_one(self) -> bool:
        """Whether the channels are the probabilities of classes that exclude each other."""
        adds_up = np.allclose(self.rows.sum(1), 1, atol=0.01)
        return len(self.low) > 1 and bool(self.unit.all()) and adds_up

    def _some_rows(self, array: Array, count: int) -> Array:
        """Rows from all over a batch, and its first, as a list of picks may be mostly padding."""
        wanted = min(count, max(self._share // array.shape[-1], 2))
        places = np.linspace(0, count - 1, wanted).astype(int)
        return np.asarray(array[np.unravel_index(places, array.shape[:-1])])


def as_floats(array: Array) -> Array:
    """Without a copy where it is large: FP32 is exact enough for sums over one batch."""
    is_large = array.size > _KEPT_VALUES and array.dtype.kind == "f"
    return array.astype(np.float32 if is_large else np.float64, copy=False)
