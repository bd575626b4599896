"""The records of a file, and the shapes of the arrays in an example's features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.registry import by_signature
from trtguard.formats.source import HEAD, Source
from trtguard.formats.tfrecord import framing
from trtguard.formats.tfrecord.messages import Feature

# The last word of the features that give a picture's size, in the order of its axes.
_AXES = {
    **dict.fromkeys((b"height", b"rows"), 0),
    **dict.fromkeys((b"width", b"cols", b"columns"), 1),
    **dict.fromkeys((b"channels", b"channel", b"depth"), 2),
}
_SMALLEST_PICTURE = 64


def records(source: Source) -> Iterator[tuple[bytes, bool]]:
    """Each record, and whether its checksum holds. The stream is left after the last whole one."""
    while True:
        start, header = source.stream.tell(), source.stream.read(framing.HEADER_SIZE)
        size = int.from_bytes(header[:8], "little")
        end = start + framing.HEADER_SIZE + size + framing.CHECKSUM_SIZE
        if end > source.size or not framing.starts_record(header):
            source.stream.seek(start)
            return
        record = source.take(size)
        yield record, source.take(framing.CHECKSUM_SIZE) == framing.checksum(record)


class StatedSize:
    """The size that features such as `height` and `image/width` give an example's raw pixels."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._sizes: list[set[int]] = [set(), set(), set()]
        for feature in features:
            word = feature.name.lower().replace(b"_", b"/").rpartition(b"/")[2]
            if word in _AXES and feature.dtype is np.int64:
                self._sizes[_AXES[word]].update(n for step in feature.steps for n in step if n > 0)

    def shape(self, flat: NDArray[Any]) -> NDArray[Any] | None:
        """The values as height x width x channels, if the stated sizes allow that in just one way.

        Four channels must be stated, since such bytes may as well be one channel of floats.
        """
        heights, widths, channels = self._sizes
        if flat.size < _SMALLEST_PICTURE or len(heights) != 1 or len(widths) != 1:
            return None
        height, width = min(heights), min(widths)
        depth, rest = divmod(flat.size, height * width)
        # A picture of three channels may lie beside a mask of one.
        allowed = {1, *channels} & {1, 3, 4} if channels else {1, 3}
        return flat.reshape(height, width, depth) if depth in allowed and not rest else None


def arrays_of(feature: Feature, size: StatedSize) -> list[NDArray[Any]]:
    """A feature's numbers, in order. A sequence is one array, unless its steps differ in length."""
    steps = [np.array(step, feature.dtype) for step in feature.steps]
    shaped = [step if (picture := size.shape(step)) is None else picture for step in steps]
    if feature.is_sequence and len({step.size for step in steps}) == 1:
        return [np.concatenate(steps) if steps[0].size == 1 else np.stack(shaped)]
    return shaped


def raw_pixels(value: bytes, size: StatedSize) -> NDArray[np.uint8] | None:
    """The bytes as 8-bit pixels, if they are no file and have just the size that is stated."""
    pixels = size.shape(np.frombuffer(value, np.uint8))
    return None if pixels is None or by_signature(value[:HEAD]) else pixels


def as_planes(pixels: NDArray[Any]) -> NDArray[Any] | None:
    """The pictures as if their values had been flattened channels first, if that is far smoother.

    Both arrays end in height x width x channels. The result is a view.
    """
    *batch, height, width, depth = pixels.shape
    planes = np.moveaxis(pixels.reshape(*batch, depth, height, width), -3, -1)
    return planes if 1.5 * _roughness(planes) < _roughness(pixels) else None


def _roughness(pixels: NDArray[Any]) -> float:
    values = pixels.astype(np.float32)
    return sum(float(np.abs(np.diff(values, axis=axis)).sum()) for axis in (-3, -2))
