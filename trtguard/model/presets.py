"""Named ways to prepare a picture."""

from collections.abc import Mapping
from typing import Any

from trtguard.core.config.data import InputSettings, PresetName

_DEFAULTS: Mapping[str, Any] = {
    "resize": "stretch",
    "crop": 1.0,
    "pad": 0,
    "interpolation": "bilinear",
    "intensity": "unit",
    "mean": 0,
    "std": 1,
}

PRESETS: Mapping[PresetName, Mapping[str, Any]] = {
    "imagenet": {
        "resize": "crop",
        "crop": 0.875,
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
    },
    "clip": {
        "resize": "crop",
        "interpolation": "bicubic",
        "mean": (0.48145466, 0.4578275, 0.40821073),
        "std": (0.26862954, 0.26130258, 0.27577711),
    },
    "yolo": {"resize": "letterbox", "pad": 114},
    "ppocr": {"mean": 0.5, "std": 0.5, "colour": "bgr", "multiple": 32, "content": "document"},
    "unit": {},
    "symmetric": {"mean": 0.5, "std": 0.5},
    "raw": {"intensity": "raw"},
    "unit16": {"window": (0, 65535), "content": "xray"},
    "minmax": {"intensity": "minmax"},
    "zscore": {"intensity": "zscore"},
    "ct": {"window": (-1000, 1000), "content": "ct"},
    "ct-soft-tissue": {"window": (-160, 240), "content": "ct"},
    "ct-lung": {"window": (-1350, 150), "content": "ct"},
    "ct-brain": {"window": (0, 80), "content": "ct"},
    "ct-bone": {"window": (-500, 1300), "content": "ct"},
}
# The size that a preset's models are trained at, for a model that leaves its size open.
USUAL_SIZES: Mapping[str, tuple[int, int]] = {
    "imagenet": (224, 224),
    "clip": (224, 224),
    "yolo": (640, 640),
}


def states_scaling(settings: InputSettings) -> bool:
    scaling = settings.intensity, settings.window, settings.mean, settings.std
    return bool(settings.preprocess) or any(scaling)


def describes_numbers(settings: InputSettings) -> bool:
    return any((settings.range, settings.mean, settings.std, settings.vocabulary))


def with_preset(settings: InputSettings) -> InputSettings:
    """Fill in every picture setting that is open, from the preset and then from the defaults."""
    preset = PRESETS[settings.preprocess] if settings.preprocess else {}
    return InputSettings.model_validate(
        {**_DEFAULTS, **preset, **settings.model_dump(exclude_defaults=True)}
    )
