"""Waveforms of generated speech."""

import math

import numpy as np

from trtguard.synth.generators.encoding import as_npy
from trtguard.synth.generators.numbers import as_type
from trtguard.synth.generators.speech import USUAL_RATE, speak, standardised, with_spread
from trtguard.synth.recipe import Part

_FULL_SCALE = 32767  # Of 16-bit samples.


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    settings, samples = part.settings, []
    for _ in range(count):
        sound = speak(random, math.prod(part.shape), settings.sample_rate or USUAL_RATE)
        if settings.intensity == "zscore":
            sound = standardised(sound)
        elif settings.intensity == "raw":
            sound = np.rint(sound * _FULL_SCALE)
        samples.append(with_spread(sound.reshape(part.shape), settings))
    return as_npy(as_type(np.stack(samples), np.dtype(part.dtype)))
