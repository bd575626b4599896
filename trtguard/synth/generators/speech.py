"""A sound like speech, with no words: a voice and a hiss, shaped by formants into syllables."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from trtguard.core.config.data import InputSettings

Signal = NDArray[np.float64]

USUAL_RATE = 16000
_FRAME_SECONDS = 0.008  # The filter changes this often.
# The first three formants of a man's vowels in Hz, from close front to close back.
_VOWELS = np.array([
    (270, 2290, 3010), (390, 1990, 2550), (530, 1840, 2480), (660, 1720, 2410), (730, 1090, 2440),
    (640, 1190, 2390), (570, 840, 2410), (440, 1020, 2240), (300, 870, 2240), (490, 1350, 1690),
])  # fmt: skip
_BANDWIDTHS = (90, 120, 170)


def rounded(values: NDArray[Any], steps: int = 1 << 16) -> Signal:
    """Values without their last bits, in which libm and FFTs differ between machines."""
    return np.asarray(np.rint(values * steps) / steps)


def speak(random: np.random.Generator, length: int, rate: int) -> Signal:
    """A recording of `length` samples within -1 and 1, with pauses and the noise of a room."""
    hop = round(_FRAME_SECONDS * rate)
    frames = math.ceil(max(length, rate) / hop) + 3  # A short one is cut from a whole second.
    pitch, formants, voicing, hissing = _gestures(random, frames)
    # A sawtooth has the harmonics of the vocal folds. Whole numbers keep its phase exact.
    phase = np.cumsum(np.repeat(np.rint(pitch).astype(np.int64), hop)) % rate
    noise = random.random((2, frames * hop)) - 0.5
    frequencies = np.arange(2 * hop + 1) * rate / (4 * hop)
    vowel = sum(
        gain / (1 + ((frequencies - formants[:, [number]]) / width) ** 2)
        for number, (gain, width) in enumerate(zip((1, 1.5, 1.2), _BANDWIDTHS, strict=True))
    )
    hiss = 0.05 * frequencies**2 / (frequencies**2 + 3500**2)
    sound = _filtered(phase / rate - 0.5 + 0.02 * noise[0], (vowel + 0.03) * voicing[:, None], hop)
    sound += _filtered(noise[0], hiss * hissing[:, None], hop)
    peak = rounded(np.abs(sound).max()) or 1
    sound = (sound / peak + noise[1] * (0.001 + 0.02 * random.random() ** 3)) / 1.02
    start = int(random.integers(len(sound) - length + 1))
    return rounded(sound[start : start + length] * (0.15 + 0.8 * random.random()))


def with_spread(values: Signal, settings: InputSettings) -> Signal:
    """The values with the mean, deviation and range that the settings give, if they give any."""
    if settings.mean or settings.std:
        values = standardised(values) * np.resize(settings.std or 1, values.shape[-1:])
        values += np.resize(settings.mean or 0, values.shape[-1:])
    return values.clip(*settings.range) if settings.range else values


def standardised(values: Signal) -> Signal:
    return rounded((values - values.mean()) / (values.std() or 1))


def _gestures(random: np.random.Generator, frames: int) -> tuple[Signal, Signal, Signal, Signal]:
    """Each frame's pitch, formants, and loudness of voice and hiss, at 4 syllables a second."""
    voice = 85 + 170 * random.random()
    tract = 0.95 + (voice - 85) / 700  # A higher voice has a shorter tract, and higher formants.
    pitch, voicing, hissing = np.full(frames, voice), np.zeros(frames), np.zeros(frames)
    formants = np.tile(_VOWELS[-1] * tract, (frames, 1))
    at, vowel = int(random.integers(12)), formants[0]
    while at < frames:
        syllables = int(random.integers(3, 14))
        for syllable in range(syllables):
            onset, length = int(random.integers(3, 14)), int(random.integers(12, 34))
            hissing[at : at + onset] = random.random() if random.random() < 0.6 else 0
            at += onset
            course = (np.arange(length) / length)[: max(0, frames - at)]
            span, stress = slice(at, at + len(course)), random.random()
            before, vowel = vowel, _VOWELS[random.integers(len(_VOWELS))] * tract
            formants[span] = before + (vowel - before) * np.minimum(3 * course, 1)[:, None]
            voicing[span] = (0.3 + 0.7 * stress) * np.sqrt(4 * course * (1 - course))
            # The pitch falls through a phrase, and rises with stress.
            level = 1.1 - 0.25 * syllable / syllables + 0.2 * stress
            pitch[span] = voice * (level + (random.random() - 0.6) * 0.25 * course)
            at += length
        at += int(random.integers(15, 80))
    return pitch, formants, voicing, hissing


def _filtered(source: Signal, gains: Signal, hop: int) -> Signal:
    """The source with each frame's spectrum scaled by its row of `gains`, by overlap and add."""
    window = np.hanning(4 * hop + 1)[:-1]
    frames = sliding_window_view(np.pad(source, (2 * hop, 2 * hop)), 4 * hop)[::hop][: len(gains)]
    parts = (np.fft.irfft(np.fft.rfft(frames * window) * gains) * window).reshape(-1, 4, hop)
    sound = np.zeros((len(parts) + 3, hop))
    for quarter in range(4):
        sound[quarter : quarter + len(parts)] += parts[:, quarter]
    return sound[2:-1].ravel()
