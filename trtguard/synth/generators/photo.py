"""Dead leaves: shapes that hide one another, with the sizes, colours and grain of photographs."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# Brightness, then orange to blue, then green to magenta: photographs vary less along each.
_COLOUR_AXES = np.array([[1.0, 1.0, 1.0], [0.9, 0.05, -1.0], [-0.45, 0.8, -0.45]])
_MEAN_COLOUR = np.array([124.0, 116.0, 104.0])
_LEAVES = 700


def photo(random: np.random.Generator, height: int, width: int) -> Pixels:
    leaves = _leaves(random, height, width)
    pixels = cv2.GaussianBlur(leaves, (3, 3), round(random.uniform(0.3, 0.9), 2))
    shading = _clouds(random, height, width)
    return np.asarray(cv2.add(pixels, cv2.merge([shading] * 3), dtype=cv2.CV_8U), np.uint8)


def _colours(
    random: np.random.Generator, count: int, spread: tuple[float, ...]
) -> NDArray[np.float64]:
    amounts = random.standard_normal((count, 3)) * spread
    return np.asarray((amounts[:, :, None] * _COLOUR_AXES).sum(axis=1))


def _leaves(random: np.random.Generator, height: int, width: int) -> Pixels:
    side = max(height, width)
    base = _MEAN_COLOUR + _colours(random, 1, (30, 14, 6))
    contrast, saturation = random.uniform(25, 75), random.uniform(4, 32)
    colours = base + _colours(random, _LEAVES, (contrast, saturation, saturation / 2.5))
    # Radii with density 1/r^2 give about as much area to each scale.
    smallest, largest = side / 120, side / 2
    radii = 1 / random.uniform(1 / largest, 1 / smallest, _LEAVES)
    radii[:40] = random.uniform(side / 10, largest, 40)
    places = random.uniform(0, 1, (_LEAVES, 2)) * (width, height)
    flat = radii * random.uniform(0.2, 1, _LEAVES)
    turns = random.uniform(0, 180, _LEAVES)
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = base.clip(0, 255).astype(np.uint8)
    rows = np.column_stack([places, radii, flat, turns, colours.clip(0, 255)]).astype(int)
    for x, y, long, short, turn, *colour in rows.tolist():
        cv2.ellipse(pixels, (x, y), (long, short), turn, 0, 360, colour, -1)
    return pixels


def _clouds(random: np.random.Generator, height: int, width: int) -> NDArray[np.int16]:
    """Noise at every scale, as light and surface texture are."""
    total = np.zeros((1, 1), np.int16)
    for step in (64, 16, 4, 2, 1):
        sides = -(-width // step), -(-height // step)
        reach = int(random.uniform(0, 10 + 5 * step**0.5)) + 1
        total = cv2.resize(total, sides, interpolation=cv2.INTER_LINEAR_EXACT).astype(np.int16)
        total += random.integers(-reach, reach + 1, sides[::-1], np.int16)
    return total
