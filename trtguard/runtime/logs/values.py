"""The numbers of one dump: parsed quickly, and summarised in constant memory."""

import hashlib
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BATCH = 1 << 16
_FEWEST_SUMMED = 8  # Fewer values could be worked out from their four statistics.
_MOST_KEPT = 1 << 25  # A 4K picture in colour.
_SPACED = bytes(c if chr(c) in "0123456789+-.eE" else 32 for c in range(256)).replace(b"E", b"e")
_PLAIN = b"0123456789+-.eE,;| \t\r\n[](){}\"'"
_WRAPPER = re.compile(rb"np\.\w+\(")
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf)|null")
_POWERS = 10.0 ** np.arange(300)


class Values:
    """Takes numbers as text or as arrays. `flush` brings the statistics up to date."""

    def __init__(self, *, keep: bool = False) -> None:
        self.count = 0
        self.minimum, self.maximum = math.inf, -math.inf
        self.mean = 0.0
        self.fractional = False  # Whether any was written with a point or an exponent.
        self.first: list[float] = []  # Enough for the boxes of one frame.
        self._finite = 0
        self._squares = 0.0  # The sum of squared distances from the mean.
        self._hash = hashlib.sha256()
        self._kept: list[NDArray[np.float32]] | None = [] if keep else None
        self._text: list[str] = []
        self._length = 0

    def add_text(self, text: str) -> None:
        """Add numbers as text. The last one may continue in the next call."""
        self._text.append(text)
        self._length += len(text)
        if self._length > _BATCH:
            text = "".join(self._text)
            cut = max(text.rfind(" "), text.rfind(","), text.rfind("\n"), len(text) - 64)
            self._text, self._length = [text[cut:]], len(text) - cut
            self._parse(text[:cut])

    def flush(self) -> None:
        if self._text:
            text = "".join(self._text)
            self._text, self._length = [], 0
            self._parse(text)

    def add(self, numbers: NDArray[Any]) -> None:
        if not numbers.size:
            return
        if len(self.first) < 400:
            self.first += numbers[: 400 - len(self.first)].tolist()
        self.count += numbers.size
        with np.errstate(all="ignore"):
            # As float32, a vector has one digest whether it was printed short, long or not at all.
            single = numbers.astype(np.float32) + np.float32(0)
            self._hash.update(single.data)
            if self._kept is not None and self.count <= _MOST_KEPT:
                self._kept.append(single)
            self._add_statistics(numbers.astype(np.float64, copy=False))

    @property
    def norm(self) -> float:
        return math.sqrt(self._squares + self._finite * self.mean * self.mean)

    def digest(self) -> bytes:
        return self._hash.digest()

    def kept(self) -> NDArray[np.float32] | None:
        """All the numbers, if they were to be kept and are not too many."""
        return np.concatenate(self._kept) if self._kept and self.count <= _MOST_KEPT else None

    def summary(self, *, truncated: bool = False) -> str:
        count = f"{'shown' if truncated else 'count'}={self.count}"
        if self._finite < _FEWEST_SUMMED:
            return f"[tensor {count}]"
        deviation = math.sqrt(self._squares / self._finite)
        return (
            f"[tensor {count} min={self.minimum:.4g} max={self.maximum:.4g} "
            f"mean={self.mean:.4g} std={deviation:.4g}]"
        )

    def _add_statistics(self, numbers: Floats) -> None:
        total = float(numbers.sum())
        if not math.isfinite(total):
            numbers = numbers[np.isfinite(numbers)]
            if not numbers.size:
                return
            total = float(numbers.sum())
        self.minimum = min(self.minimum, float(numbers.min()))
        self.maximum = max(self.maximum, float(numbers.max()))
        mean = total / numbers.size
        distances = numbers - mean
        shift, share = mean - self.mean, numbers.size / (self._finite + numbers.size)
        # Not a dot product, for which BLAS would start threads that spin.
        self._squares += float(np.square(distances, out=distances).sum())
        self._squares += shift * shift * self._finite * share
        self.mean += shift * share
        self._finite += numbers.size

    def _parse(self, text: str) -> None:
        data = text.encode("ascii", "replace").replace(b"...", b" ")
        if b"\\" in data:
            data = data.replace(b"\\n", b" ")
        numbers = None
        if not data.translate(None, _PLAIN):
            numbers = _parse_plain(data.translate(_SPACED))
        if numbers is None:
            data = _WRAPPER.sub(b" ", data)
            words = _NUMBER.findall(data.replace(b"null", b"nan"))
            numbers = np.array([float(word) for word in words])
        self.fractional = self.fractional or b"." in data or b"e-" in data
        self.add(numbers)


def _parse_plain(data: bytes) -> Floats | None:
    """Numbers between spaces, or None if one is malformed."""
    if len(data) > 2048 and (numbers := _parse_as_integers(data)) is not None:
        return numbers
    try:
        return np.array([float(word) for word in data.split()])
    except ValueError:
        return None


def _parse_as_integers(data: bytes) -> Floats | None:
    """Read the digits as integers and then place the points, which is three times as quick."""
    data += b" "
    has_exponents = b"e" in data
    spaced = data.replace(b"e", b" ") if has_exponents else data
    characters = np.frombuffer(spaced, np.uint8)
    is_space = characters == 32
    ends = np.flatnonzero(is_space[1:] > is_space[:-1])
    is_digit = characters >= 48
    if b"-" in data or b"+" in data:
        signs = np.flatnonzero((characters == 45) | (characters == 43))
        # Older numpy only warns about a sign that is out of place.
        if not (is_space[signs - 1] & is_digit[signs + 1]).all():
            return None
    integers = np.fromstring(spaced.translate(None, b"."), np.int64, sep=" ")
    if not ends.size or integers.size != ends.size:
        return None
    if integers.min() < -9 * 10**18 or integers.max() > 9 * 10**18:
        return None
    points = np.flatnonzero(characters == 46)
    if not points.size and not has_exponents:
        return integers.astype(np.float64)
    scaled = powers = np.zeros(0, np.int64)
    if has_exponents:
        # An exponent was read as a number of its own, just after the "e".
        is_power = np.append(False, np.frombuffer(data, np.uint8)[ends[:-1] + 1] == 101)
        powers, integers, ends = integers[is_power], integers[~is_power], ends[~is_power]
        scaled = np.flatnonzero(is_power) - np.arange(1, powers.size + 1)
    if points.size == ends.size:
        places = ends - points
    else:
        owners = np.searchsorted(ends, points).clip(max=ends.size - 1)
        places = np.zeros_like(ends)
        places[owners] = ends[owners] - points
    places[scaled] -= powers
    if places.min() >= 0 and places.max() < _POWERS.size:
        return np.asarray(integers / _POWERS[places])
    if np.abs(places).max() >= 280:
        return None
    return np.asarray(integers * _POWERS[(-places).clip(0)] / _POWERS[places.clip(0)])
