"""A picture file, with the content that the recipe names."""

import cv2
import numpy as np

from trtguard.synth.generators.document import document
from trtguard.synth.generators.encoding import as_npy, as_png
from trtguard.synth.generators.phantom import phantom, radiograph
from trtguard.synth.generators.photo import photo
from trtguard.synth.recipe import Part

_ASPECTS = ((1, 1), (0.75, 1), (0.67, 1), (0.56, 1), (1, 0.75))


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    height, width, channels = part.shape
    settings = part.settings
    if settings.resize == "letterbox":  # Vary the aspect, so that some samples get a border.
        down, across = _ASPECTS[random.integers(len(_ASPECTS))]
        height, width = max(1, round(height * down)), max(1, round(width * across))
    if settings.content == "ct":
        return as_npy(phantom(random, (height, width), "ct")[None, None])
    if settings.content in ("xray", "mri"):
        sides = height, width
        is_xray = settings.content == "xray"
        level = radiograph(random, sides) if is_xray else phantom(random, sides, "mri") / 1200
        # Stored values fill the window that the model's own pictures are read through.
        low, high = settings.window or (0, 255 if settings.intensity == "raw" else 65535)
        stored = np.clip(low + level * np.float32(high - low), 0, 65535)
        return as_png(stored.astype(np.uint16 if high > 255 else np.uint8)[..., None])
    pixels = (document if settings.content == "document" else photo)(random, height, width)
    return as_png(pixels if channels == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None])
