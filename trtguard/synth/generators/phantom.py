"""Bodies made of ellipsoids, in two dimensions or three, as CT, MRI and X-rays show them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from trtguard.core.signature import Shape

Intensities = NDArray[np.float32]

# Each tissue's usual Hounsfield units, and a plausible brightness in an MRI scan.
_AIR, _LUNG, _FAT, _FLUID = (-1000, 0), (-820, 60), (-100, 950), (8, 250)
_MUSCLE, _ORGAN, _VESSEL, _BONE = (45, 450), (65, 650), (220, 1100), (750, 120)
# What lies in the body: a tissue, the most pieces of it, and their largest radius.
_CONTENTS = (
    (_LUNG, 2, 0.42),
    (_ORGAN, 5, 0.35),
    (_FLUID, 3, 0.18),
    (_FAT, 5, 0.14),
    (_VESSEL, 9, 0.07),
    (_AIR, 3, 0.07),
    (_BONE, 8, 0.11),
)


def phantom(
    random: np.random.Generator, sides: Shape, modality: Literal["ct", "mri"]
) -> NDArray[np.int16]:
    """Hounsfield units, or MRI intensities of 0 to about 1200."""
    rank, column = len(sides), int(modality == "mri")
    axes = np.meshgrid(*(_ramp(side) for side in sides), indexing="ij", sparse=True)
    wobble = 1 + np.float32(0.25) * _smooth(random, sides, 7)

    def distance(centre: NDArray[np.float64], radii: NDArray[np.float64]) -> Intensities:
        terms = zip(axes, centre.tolist(), radii.tolist(), strict=True)
        return np.asarray(sum(np.square((axis - c) / r) for axis, c, r in terms) * wobble)

    def level(tissue: tuple[int, int]) -> float:
        return float(tissue[column] * random.uniform(0.8, 1.2))

    # A trunk runs on past the first and last slice.
    radii = np.array([*[3.0] * (rank - 2), *random.uniform(0.62, 0.95, 2)])
    body = distance(random.uniform(-0.05, 0.05, rank), radii)
    values: NDArray[Any] = np.full(sides, _AIR[column], np.float32)
    values[body < 1] = level(_FAT)
    values[body < random.uniform(0.7, 0.9)] = level(_BONE if random.random() < 0.3 else _MUSCLE)
    inside = body < 0.62
    values[inside] = level(_MUSCLE)
    for tissue, most, radius in _CONTENTS:
        for _ in range(random.integers(most // 3, most + 1)):
            sizes = radius * random.uniform(0.4, 1, rank)
            sizes[: rank - 2] *= 3
            values[inside & (distance(random.uniform(-0.55, 0.55, rank), sizes) < 1)] = level(
                tissue
            )
    for axis in range(rank):  # A voxel on a border holds some of each tissue.
        values = (2 * values + np.roll(values, 1, axis) + np.roll(values, -1, axis)) / 4
    values += (body < 1) * _smooth(random, sides, 24) * (60 if column else 14)
    if column:  # A coil's sensitivity drifts across the body.
        values *= 1 + np.float32(0.2) * _smooth(random, sides, 3)
    noise = random.random(sides, np.float32) - random.random(sides, np.float32)
    values += noise * np.float32(random.uniform(10, 50))
    return np.asarray(np.abs(values) if column else np.maximum(values, -1024), np.int16)


def radiograph(random: np.random.Generator, sides: Shape) -> Intensities:
    """Brightness of 0 to 1: what a body's whole depth absorbs, with ribs across it."""
    absorbed = np.zeros(sides, np.float32)
    for _ in range(4):
        absorbed += phantom(random, sides, "ct") + np.float32(1024)
    down, across = _ramp(sides[0])[:, None], _ramp(sides[1])
    ribs = np.abs((down - np.float32(0.4) * across * across) * int(random.integers(4, 8)) % 1 - 0.5)
    absorbed *= 1 + np.float32(random.uniform(0.1, 0.5)) * ribs
    absorbed *= 1 + np.float32(0.3) * _smooth(random, sides, 5)
    return np.asarray(absorbed / max(absorbed.max(), np.float32(1)))


def _ramp(side: int) -> Intensities:
    return np.asarray((2 * np.arange(side, dtype=np.float32) + 1) / side - 1, np.float32)


def _smooth(random: np.random.Generator, sides: Shape, knots: int) -> Intensities:
    """Values of -1 to 1 that change `knots` times along each side."""
    field = 2 * random.random((knots + 1,) * len(sides), np.float32) - 1
    for axis, side in enumerate(sides):
        index, rest = np.divmod(np.arange(side) * knots, side)
        share = (rest / side).astype(np.float32).reshape(-1, *[1] * (len(sides) - axis - 1))
        field = field.take(index, axis) * (1 - share) + field.take(index + 1, axis) * share
    return np.asarray(field, np.float32)
