"""Log-mel spectrograms of generated speech, with a frame every 10 ms."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trtguard.synth.generators.encoding import as_npy
from trtguard.synth.generators.numbers import as_type
from trtguard.synth.generators.speech import (
    USUAL_RATE,
    Signal,
    rounded,
    speak,
    standardised,
    with_spread,
)
from trtguard.synth.recipe import Part

_LONGEST_SPEECH = 6000  # Frames. A longer spectrogram repeats them.


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    settings, rate = part.settings, part.settings.sample_rate or USUAL_RATE
    first, last, *_ = *(side for side in part.shape if side > 1), 1, 1
    is_last = settings.layout == "channels-last"
    bands, frames = (last, first) if is_last else (first, last)
    samples = []
    for _ in range(count):
        if settings.spectrum == "whisper":  # It fills a recording up to 30 s with silence.
            spoken = int(random.integers(frames // 8, frames)) + 1
            levels = np.full((frames, bands), -10.0)
            levels[:spoken] = np.log10(_mel_power(random, spoken, bands, rate))
            levels = (np.maximum(levels, levels.max() - 8) + 4) / 4
        else:
            levels = np.log(_mel_power(random, frames, bands, rate))
            levels = levels if settings.spectrum == "log" else standardised(levels)
        levels = rounded(levels if is_last else levels.T, 1 << 12)
        samples.append(with_spread(levels.reshape(part.shape), settings))
    return as_npy(as_type(np.stack(samples), np.dtype(part.dtype)))


def _mel_power(random: np.random.Generator, frames: int, bands: int, rate: int) -> Signal:
    """Frames x bands, through triangular filters of equal area on the mel scale."""
    hop, size, made = rate // 100, rate // 40, min(frames, _LONGEST_SPEECH)
    sound = speak(random, (made - 1) * hop + size, rate)
    windows = sliding_window_view(sound, size)[::hop] * np.hanning(size + 1)[:-1]
    power = np.abs(np.fft.rfft(windows)) ** 2
    edges = 700 * np.expm1(np.linspace(0, np.log1p(rate / 1400), bands + 2))[:, None]
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    # No filter is narrower than a bin of the FFT, or it could fall between two.
    below, above = (np.maximum(np.diff(e, axis=0), rate / size) for e in (edges[:-1], edges[1:]))
    distance = frequencies - edges[1:-1]
    filters = np.maximum(0, 1 - np.maximum(-distance / below, distance / above))
    mel = np.maximum(power @ (2 * filters / (below + above)).T, 1e-10)
    return np.resize(mel, (frames, bands))
