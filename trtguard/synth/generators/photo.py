"""Scenes with the colours, edges and grain of photographs.

The "dead leaves" model of overlapping shapes gives a network's first layers their ranges. Its deep
layers respond to repetition and symmetry, so the scenes have those too.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from trtguard.synth.generators.textures import Pixels, backdrop, lattice, leaves, strokes, weave

_SURFACES = (leaves, leaves, lattice, lattice, strokes, weave, backdrop)


def photo(random: np.random.Generator, height: int, width: int) -> Pixels:
    is_portrait = random.random() < 0.5
    if is_portrait:
        scene = backdrop(random, height, width)
    else:
        scene = _SURFACES[random.integers(len(_SURFACES) - 1)](random, height, width)
    for _ in range(random.integers(1, 4) if is_portrait else random.integers(2)):
        _add_object(random, scene)
    blurred = cv2.GaussianBlur(scene, (3, 3), round(random.uniform(0.3, 0.9), 2))
    shading = cv2.merge([_clouds(random, height, width)] * 3)
    return np.asarray(cv2.add(blurred, shading, dtype=cv2.CV_8U), np.uint8)


def _add_object(random: np.random.Generator, scene: Pixels) -> None:
    height, width = scene.shape[:2]
    surface = _SURFACES[random.integers(len(_SURFACES))](random, height, width)
    outline, centre = np.zeros((height, width), np.uint8), random.uniform(0.3, 0.7, 2)
    for _ in range(random.integers(1, 6)):
        place = ((centre + random.normal(0, 0.1, 2)) * (width, height)).astype(int).tolist()
        radii = (random.uniform(0.04, 0.35, 2) * (width, height)).astype(int).tolist()
        cv2.ellipse(outline, place, radii, int(random.integers(180)), 0, 360, 1, -1)
    if random.random() < 0.5:  # Animals and vehicles are much the same on both sides.
        for layer in (surface, outline):
            layer[:, width // 2 :] = layer[:, (width - 1) // 2 :: -1]
    cv2.copyTo(surface, outline, scene)


def _clouds(random: np.random.Generator, height: int, width: int) -> NDArray[np.int16]:
    """Noise at every scale, as light and surface texture are."""
    total, strength = np.zeros((1, 1), np.int16), random.uniform(0.2, 1)
    for step in (64, 16, 4, 2, 1):
        sides = -(-width // step), -(-height // step)
        reach = int(strength * random.uniform(0, 10 + 5 * step**0.5)) + 1
        total = cv2.resize(total, sides, interpolation=cv2.INTER_LINEAR_EXACT).astype(np.int16)
        total += random.integers(-reach, reach + 1, sides[::-1], np.int16)
    return total
