"""Generated speech, as waveforms and as spectrograms."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.data import generated, plan, settings, signature
from tests.support.models import Net
from trtguard.core.digests import sha256_file
from trtguard.model.completion import read_inputs
from trtguard.model.options import InputOptions
from trtguard.synth.sets import generate


def test_a_waveform_has_a_voices_pitch_spectrum_and_pauses():
    sound = generated(signature(audio=("batch", 64000)), settings(samples=4))["audio"]
    assert 0.1 < np.abs(sound).max() <= 1
    power = (np.abs(np.fft.rfft(sound)) ** 2).sum(axis=0)
    assert power[4 * 80 : 4 * 3500].sum() > 0.9 * power.sum()  # A bin is a quarter of a hertz.
    for frames in sound.reshape(4, -1, 640):
        loudness = frames.std(axis=1)
        assert np.quantile(loudness, 0.05) < 0.15 * loudness.max()
        vowel = frames[loudness.argmax()]
        likeness = np.correlate(vowel, vowel, "full")[len(vowel) - 1 :]
        assert likeness[16000 // 350 : 16000 // 60].max() > 0.6 * likeness[0]


def test_wav2vec_gets_standardised_recordings_and_integers_get_sixteen_bits():
    model = signature(input_values=("batch", "samples"), pcm=("int16", "batch", 4000))
    feeds = generated(model, settings(samples=3))
    assert feeds["input_values"].std(axis=1) == pytest.approx([1] * 3, abs=0.01)
    assert feeds["input_values"].shape == (3, 48000) and np.abs(feeds["pcm"]).max() > 1000


def test_whisper_gets_its_own_scale_and_silence_to_the_end():
    model, config = signature(input_features=("batch", 80, 3000)), settings(samples=2)
    for mel in generated(model, config)["input_features"]:
        assert 0.5 < mel.max() < 2 and mel.max() - mel.min() == pytest.approx(2, abs=0.01)
        assert np.ptp(mel[:, -1]) == 0 and mel[:20, :300].mean() > mel[60:, :300].mean()


def test_bands_may_come_last():
    mel = generated(signature(fbank=("batch", "frames", 40)), settings(samples=4))["fbank"]
    assert mel.shape == (4, 300, 40) and mel[..., :10].mean() > mel[..., 30:].mean()


@pytest.mark.parametrize(
    ("shape", "stated", "expected"),
    [
        (
            ["b", "n"],
            {"sampling_rate": 8000, "do_normalize": True},
            {"kind": "audio", "sample_rate": 8000, "intensity": "zscore"},
        ),
        (
            ["b", "feature_size", "frames"],
            {"sampling_rate": 16000, "feature_size": 128, "nb_max_frames": 3000}
            | {"feature_extractor_type": "WhisperFeatureExtractor"},
            {
                "kind": "spectrogram",
                "sample_rate": 16000,
                "spectrum": "whisper",
                "size": (128, 3000),
            },
        ),
    ],
)
def test_the_feature_extractor_beside_the_model_is_believed(shape, stated, expected):
    net = Net()
    model = net.output(net.op("Relu", net.input("features", shape)), "y", None).save("model.onnx")
    Path("preprocessor_config.json").write_text(json.dumps(stated))
    (inp,) = read_inputs(model, InputOptions.of(settings()), {})
    assert inp.settings.model_dump(exclude_defaults=True) == expected


def test_the_bytes_never_change():
    model = signature(audio=("batch", 2000), mel=("batch", 40, 50))
    files = generate(plan(model, settings(samples=2)), Path("set"))
    assert [sha256_file(file)[:16] for file in files[1:]] == [
        "81d515d774551191",
        "45f7eac90b6838d5",
    ]
