"""A CT or MRI volume, as the whole numbers that a scanner stores."""

import numpy as np

from trtguard.synth.generators.encoding import as_npy
from trtguard.synth.generators.phantom import phantom
from trtguard.synth.recipe import Part


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    *sides, channels = part.shape
    is_ct = part.settings.content == "ct"
    body = phantom(random, tuple(sides), "ct" if is_ct else "mri")
    # Each MRI sequence shows the same tissues at other brightnesses.
    knots = np.arange(0, 1500, 200)
    curves = [np.r_[0, random.integers(100, 1200, len(knots) - 1)] for _ in range(channels - 1)]
    others = [body if is_ct else np.interp(body, knots, curve) + 0.2501 for curve in curves]
    return as_npy(np.stack([body, *(other.astype(np.int16) for other in others)])[None])
