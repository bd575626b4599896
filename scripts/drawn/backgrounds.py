"""Pictures without text that have the edges, textures and repeats of photos and radiographs.

Each texture is a float picture from 0 to 1. A background is a few of them, coloured and overlaid.
"""

import random

import cv2
import numpy as np

SIDE = 160
rng = np.random.default_rng(0)
_ROWS, _COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def background() -> np.ndarray:
    """A random RGB picture of `SIDE` pixels."""
    rgb = _layer()
    for _ in range(random.choice([0, 1, 1, 2])):
        outline = (clouds(random.uniform(1.5, 3)) - 0.5) * random.choice([8, 40, 200]) + 0.5
        rgb += outline.clip(0, 1)[..., None] * (_layer() - rgb)
    if random.random() < 0.6:  # Light and shade.
        rgb *= 0.5 + 0.8 * clouds(random.uniform(1.2, 2.5))[..., None]
    if random.random() < 0.5:
        rgb += (clouds(random.uniform(0, 1))[..., None] - 0.5) * random.uniform(10, 90)
    if random.random() < 0.5:
        rgb = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.4, 1.1))
    return rgb.clip(0, 255).astype(np.uint8)


def radiograph() -> np.ndarray:
    """Soft grey tissue with ribs or speckle, and often the black edge of the exposed field."""
    grey = clouds(random.uniform(1.5, 3)) * random.uniform(60, 255)
    grey += _bent(stripes(random.uniform(20, 90))) * random.uniform(0, 50)
    grey *= 1 + (clouds(random.uniform(0, 0.8)) - 0.5) * random.choice([0.1, 0.3, 1.5])
    if random.random() < 0.5:
        grey *= clouds(3) > 0.5
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def clouds(smoothness: float) -> np.ndarray:
    """Noise whose strength falls with its frequency, as a natural scene's does."""
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)) + 1 / SIDE
    spectrum = np.fft.rfft2(rng.standard_normal((SIDE, SIDE), np.float32))
    return _normalised(np.fft.irfft2(spectrum / frequency**smoothness))


def spots() -> np.ndarray:
    """Blots and mazes of one size, as on coats, coral and gravel."""
    size, noise = _between(0.8, 5), rng.standard_normal((SIDE, SIDE), np.float32)
    across = size * random.choice([1, 1, _between(1, 5)])
    band = cv2.GaussianBlur(noise, (0, 0), across, sigmaY=size)
    band -= cv2.GaussianBlur(band, (0, 0), 2 * size)
    band = band / band.std() - random.choice([0, random.uniform(0, 2)])
    return _tilted((band * _between(0.3, 4) + 0.5).clip(0, 1))


def stripes(period: float | None = None) -> np.ndarray:
    """Parallel bars, as in fences, blinds and radiators."""
    period, angle = period or _between(3, 30), random.choice([0, np.pi / 2, random.uniform(0, 3)])
    wave = np.sin((_COLUMNS * np.cos(angle) + _ROWS * np.sin(angle)) * 2 * np.pi / period)
    wave = (wave - random.uniform(-0.8, 0.8)) * _between(0.5, 6) + 0.5
    return wave.clip(0, 1).astype(np.float32)


def mesh() -> np.ndarray:
    """Two sets of bars, as in nets, tiles and cloth."""
    return _bent(_tilted(np.maximum(stripes(), stripes())))


def cells() -> np.ndarray:
    """Scales, cracks and pebbles."""
    seeds = (rng.random((SIDE, SIDE)) > _between(0.001, 0.03)).view(np.uint8)
    distance = cv2.distanceTransform(seeds, cv2.DIST_L2, 5)
    return _tilted(_normalised(distance) ** _between(0.5, 2))


def fibres() -> np.ndarray:
    """Bent strokes, from dense fur and grass to a few twigs and wires."""
    canvas = np.full((SIDE, SIDE), random.randrange(256), np.uint8)
    length, spread, bend = _between(4, 70), _between(0.1, 3), _between(0.03, 0.8)
    heading, widest = random.uniform(0, 6.3), random.choice([1, 1, 2, 4])
    shade = random.choice([None, None, 0, 255])
    for _ in range(round(_between(150, 15_000) / length)):
        angles = heading + rng.normal(0, spread) + np.cumsum(rng.normal(0, bend, 5))
        steps = np.stack([np.cos(angles), np.sin(angles)], axis=1) * length / 4
        points = np.int32((rng.uniform(-10, SIDE + 10, 2) + np.cumsum(steps, axis=0)) * 8)
        ink = random.randrange(256) if shade is None else shade
        cv2.polylines(canvas, [points], False, ink, random.randint(1, widest), cv2.LINE_AA, 3)
    return canvas / np.float32(255)


def rows() -> np.ndarray:
    """Rows of one shape, as windows, keys, rivets and teeth are: the nearest thing to text."""
    canvas = np.full((SIDE, SIDE), random.choice([0, 255]), np.uint8)
    ink, top = 255 - int(canvas[0, 0]), random.randrange(40)
    height, gap = round(_between(4, 36)), random.choice([_between(2, 12), _between(10, 80)])
    width = max(1, round(height * _between(0.15, 1.6)))
    step, is_round = width + _between(1.5, 14), random.random() < 0.4
    thickness, jitter = random.choice([-1, -1, -1, 1, 2]), random.choice([0, 0, 0.1, 0.3])
    while top < SIDE:
        for left in np.arange(random.uniform(-20, 30), SIDE - random.uniform(-20, 30), step):
            x, y = np.int32(np.add((left, top), rng.normal(0, jitter * width, 2))).tolist()
            shade = abs(ink - round(random.uniform(0, 500) * jitter))
            if is_round:
                cv2.ellipse(canvas, ((x, y), (width, height), 0), shade, thickness, cv2.LINE_AA)
            else:
                cv2.rectangle(canvas, (x, y, width, height), shade, thickness)
        top += round(height + gap)
    return _tilted(canvas / np.float32(255))


def dead_leaves() -> np.ndarray:
    """Coloured shapes of every size that hide one another, with a photo's statistics."""
    side, palette = 2 * SIDE, [_colour() for _ in range(random.randint(2, 6))]
    canvas = np.full((side, side, 3), palette[0].clip(0, 255), np.uint8)
    smallest, slant = _between(2, 14), random.choice([None, 0, random.uniform(0, 180)])
    squares, outlines = random.choice([0, 0.5, 1]), random.choice([0, 0, 0.3])
    for _ in range(round(_between(40, 1500))):
        size = min(smallest / max(random.random(), 1e-4) ** 0.6, side / 2) * 2
        angle = random.uniform(0, 180) if slant is None else slant + random.choice([0, 90])
        shape = (random.uniform(0, side), random.uniform(0, side)), (size, size * _between(0.1, 1))
        colour = (random.choice(palette) * random.uniform(0.4, 1.4)).tolist()
        thickness = random.randint(1, 4) if random.random() < outlines else -1
        if random.random() < squares:
            corners = np.int32(cv2.boxPoints((*shape, angle)))
            cv2.drawContours(canvas, [corners], 0, colour, thickness)
        else:
            cv2.ellipse(canvas, (*shape, angle), colour, thickness)
    return _bent(cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32))


def _layer() -> np.ndarray:
    if random.random() < 0.3:
        return dead_leaves()
    plain = [lambda: clouds(random.uniform(0.5, 3)), lambda: _bent(stripes())]
    texture = random.choice([*plain, spots, spots, mesh, cells, fibres, fibres, rows, rows])()
    if random.random() < 0.15:  # A relief, lit from one side.
        texture = _normalised(
            texture - np.roll(texture, random.choice([1, 2]), random.randrange(2))
        )
    shades = np.stack([_colour() for _ in range(random.choice([2, 2, 2, 3, 4]))])
    ramp = cv2.resize(shades, (3, 256), interpolation=cv2.INTER_LINEAR_EXACT)
    return ramp[(texture * 255).astype(np.uint8)]


def _colour() -> np.ndarray:
    tint = rng.normal(0, random.choice([4, 15, 30, 70]), 3)
    return (random.uniform(-20, 275) + tint).clip(0, 255).astype(np.float32)


def _bent(picture: np.ndarray) -> np.ndarray:
    if random.random() < 0.4:
        return picture
    reach, smoothness = _between(5, 50), random.uniform(1.5, 3)
    x, y = (grid + (clouds(smoothness) - 0.5) * reach for grid in (_COLUMNS, _ROWS))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _tilted(picture: np.ndarray) -> np.ndarray:
    square = np.float32([(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)])
    moved = square + np.float32(rng.normal(0, random.choice([1, 8, 20]), (4, 2)))
    matrix = cv2.getPerspectiveTransform(square, moved)
    return cv2.warpPerspective(picture, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)


def _normalised(values: np.ndarray) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1)).astype(np.float32)


def _between(low: float, high: float) -> float:
    """A random number, as likely to lie in any octave of the range as in another."""
    return low * (high / low) ** random.random()
