"""Surfaces for generated photos. Each fills a whole picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# Brightness, then orange to blue, then green to magenta: photographs vary less along each.
_COLOUR_AXES = np.array([[1.0, 1.0, 1.0], [0.9, 0.05, -1.0], [-0.45, 0.8, -0.45]])
_MEAN_COLOUR = np.array([124.0, 116.0, 104.0])
_LEAVES = 500


def backdrop(random: np.random.Generator, height: int, width: int) -> Pixels:
    """Colours out of focus, as a sky or a wall is."""
    knots = int(random.integers(1, 6))
    colours = _palette(random, knots * knots, (55, 20, 8), (30, 10, 5)).reshape(knots, knots, 3)
    smooth = cv2.resize(colours, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
    return np.asarray(smooth, np.uint8)


def leaves(random: np.random.Generator, height: int, width: int) -> Pixels:
    """Dead leaves: shapes of every size that hide one another."""
    pixels, side = backdrop(random, height, width), max(height, width)
    contrast, saturation = random.uniform(25, 85), random.uniform(4, 36)
    colours = _palette(random, _LEAVES, (30, 14, 6), (contrast, saturation, saturation / 2.5))
    # Most are small, as the things in a scene are: the radii have a density of 1/r^2.
    radii = side / random.uniform(2, 120, _LEAVES)
    radii[:24] = side * random.uniform(0.1, 0.5, 24)
    places = random.uniform(0, 1, (_LEAVES, 2)) * (width, height)
    flat, turns = radii * random.uniform(0.2, 1, _LEAVES), random.uniform(0, 180, _LEAVES)
    rows = np.column_stack([places, radii, flat, turns, colours]).astype(int)
    for x, y, long, short, turn, *colour in rows.tolist():
        cv2.ellipse(pixels, (x, y), (long, short), turn, 0, 360, colour, -1)
    return pixels


def lattice(random: np.random.Generator, height: int, width: int) -> Pixels:
    """One motif again and again, as windows, keys, eyes and fruit are."""
    pixels = backdrop(random, height, width)
    colours = _palette(random, 3, (10, 10, 5), (85, 35, 14)).tolist()
    radius = max(2.0, max(height, width) / random.uniform(4, 28))
    step, flat = int(radius * random.uniform(2, 3.2)), random.uniform(0.4, 1)
    turn, is_square = int(random.integers(180)), random.random() < 0.4
    places = np.mgrid[0 : width + step : step, 0 : height + step : step].reshape(2, -1).T
    places = places + random.uniform(-1, 1, places.shape) * step * max(0, random.uniform(-0.3, 0.5))
    for x, y in places.astype(int).tolist():
        for ring, colour in enumerate(colours):
            long, short = (int(radius * share * (1 - 0.3 * ring)) for share in (1, flat))
            if is_square:
                cv2.rectangle(pixels, (x - long, y - short), (x + long, y + short), colour, -1)
            else:
                cv2.ellipse(pixels, (x, y), (long, short), turn, 0, 360, colour, -1)
    return pixels


def strokes(random: np.random.Generator, height: int, width: int) -> Pixels:
    """Lines that fan out or lie alike, as petals, fur and grass do."""
    pixels, count = backdrop(random, height, width), int(random.integers(30, 300))
    colours = _palette(random, count, (40, 30, 12), (65, 10, 5))
    starts = random.uniform(0, 1, (count, 2))
    if random.random() < 0.5:
        reach = (starts - random.uniform(0.2, 0.8, 2)) * random.uniform(0.2, 1)
    else:
        reach = random.normal(0, 0.17, 2) + random.normal(0, random.uniform(0.01, 0.08), (count, 2))
    ends = np.hstack([starts, starts + reach]) * (width, height, width, height)
    weight = 1 + int(random.uniform(0, max(height, width) / 64))
    for x, y, to_x, to_y, *colour in np.hstack([ends, colours]).astype(int).tolist():
        cv2.line(pixels, (x, y), (to_x, to_y), colour, weight)
    return pixels


def weave(random: np.random.Generator, height: int, width: int) -> Pixels:
    """A small tile, repeated at a slant, as cloth, bricks and stripes are."""
    rows, columns = (int(side) for side in random.integers(1, 8, 2) + np.array([0, 1]))
    tile = _palette(random, 3, (10, 10, 5), (80, 30, 12))[random.integers(3, size=rows * columns)]
    down, across = np.ogrid[:height, :width]
    cosine, sine = (int(value) for value in random.integers(-40, 41, 2))
    row = ((down * cosine + across * sine) >> 7) % rows
    column = ((across * cosine - down * sine) >> 7) % columns
    return np.asarray(tile.take(row * columns + column, axis=0))


def _palette(
    random: np.random.Generator, count: int, shared: tuple[float, ...], own: tuple[float, ...]
) -> Pixels:
    """Colours that deviate from the mean together by `shared`, and each by `own`."""
    amounts = random.standard_normal(3) * shared + random.standard_normal((count, 3)) * own
    colours = _MEAN_COLOUR + (amounts[:, :, None] * _COLOUR_AXES).sum(axis=1)
    return np.asarray(colours.clip(0, 255), np.uint8)
