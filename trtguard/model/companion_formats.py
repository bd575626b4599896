"""The keys that we use in Hugging Face's and timm's configuration files, and what they mean."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

_RESAMPLING = ("nearest", "lanczos", "bilinear", "bicubic", "area")  # By Pillow's numbers.
# transformers crops only below this size, and stretches from it on.
_LARGEST_CROPPED = 384


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_sides(size: object) -> object:
    """Height and width, from one number, a pair, or the object that newer versions save."""
    if isinstance(size, dict):
        if size.get("height") is not None:
            return size["height"], size.get("width")
        size = size.get("shortest_edge")
    return size if size is None or isinstance(size, list) else (size, size)


def _if_section(value: object) -> object:
    """Other libraries use the same key for a name or a list, which says nothing here."""
    return value if isinstance(value, dict) else None


_PerChannel = Annotated[list[float], BeforeValidator(_as_list)]
_Sides = Annotated[tuple[PositiveInt, PositiveInt] | None, BeforeValidator(_as_sides)]


class _Keys(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True, hide_input_in_errors=True)


class TokenLimits(_Keys):
    """config.json and tokenizer_config.json. For no limit, they hold 1e30 or -1."""

    model_max_length: float | None = None
    max_position_embeddings: float | None = None
    n_positions: float | None = None
    max_target_positions: float | None = None
    text_config: "TokenLimits | None" = None  # Of a model that also takes pictures or sound.
    pad_token_id: object = None

    def stated(self) -> list[int]:
        # RoBERTa and others from fairseq pad with 1, and number their positions from 2.
        positions = (self.max_position_embeddings or 0) - 2 * (self.pad_token_id == 1)
        limits = (self.model_max_length, positions, self.n_positions, self.max_target_positions)
        nested = self.text_config.stated() if self.text_config else []
        return [int(limit) for limit in limits if limit and limit >= 2] + nested


class _PatchEncoder(_Keys):
    image_size: _Sides = None
    patch_size: _Sides = None
    depths: list[int] | None = None  # Of Swin's stages. Each after the first halves both sides.

    def states(self) -> int | None:
        if not (self.image_size and self.patch_size):
            return None
        merged = 2 ** (len(self.depths) - 1) if self.depths else 1
        sides = zip(self.image_size, self.patch_size, strict=True)
        patches = math.prod(side // patch // merged for side, patch in sides)
        return patches if self.depths else patches + 1  # A ViT adds its class token.


class EncoderConfig(_Keys):
    """The config.json of an encoder and decoder, whose encoder takes sound or pictures."""

    max_source_positions: PositiveInt | None = None
    encoder: Annotated[_PatchEncoder | None, BeforeValidator(_if_section)] = None

    def states(self) -> int | None:
        """How many states the decoder reads: one for each frame, or for each patch."""
        patches = self.encoder.states() if self.encoder else None
        return patches or self.max_source_positions


class ImageProcessor(_Keys):
    """The preprocessor_config.json of transformers."""

    do_rescale: bool | None = True
    rescale_factor: PositiveFloat | None = 1 / 255
    do_normalize: bool | None = True
    image_mean: _PerChannel | None = None
    image_std: _PerChannel | None = None
    resample: Annotated[int, Field(ge=0, lt=len(_RESAMPLING))] | None = None
    size: _Sides = None
    do_center_crop: bool | None = None
    crop_size: _Sides = None
    crop_pct: float | None = None

    def settings(self) -> dict[str, Any]:
        """None at all if it leaves the scaling to the defaults of a class that we do not have."""
        factor = self.rescale_factor if self.do_rescale else 1
        mean, std = (self.image_mean, self.image_std) if self.do_normalize else ([0.0], [1.0])
        if not (factor and mean and std):
            return {}
        white = 1 if factor == 1 else 255 * factor
        fields: dict[str, Any] = {
            "mean": [number / white for number in mean],
            "std": [number / white for number in std],
        }
        if factor == 1:
            fields["intensity"] = "raw"
        if self.resample is not None:
            fields["interpolation"] = _RESAMPLING[self.resample]
        return fields | self._resizing()

    def _resizing(self) -> dict[str, Any]:
        if not self.size:
            return {}
        if self.do_center_crop and self.crop_size:
            share = min(1, min(self.crop_size) / min(self.size))
            return {"resize": "crop", "crop": share, "size": self.crop_size}
        if self.crop_pct and self.size[0] < _LARGEST_CROPPED:
            return {"resize": "crop", "crop": self.crop_pct, "size": self.size}
        return {"size": self.size}


class FeatureExtractor(_Keys):
    """The preprocessor_config.json of a speech model of transformers."""

    feature_extractor_type: str | None = None
    sampling_rate: PositiveInt | None = None
    feature_size: PositiveInt = 1
    num_mel_bins: PositiveInt | None = None
    nb_max_frames: PositiveInt | None = None
    max_length: PositiveInt | None = None
    do_normalize: bool | None = None

    @property
    def bands(self) -> int:
        return self.num_mel_bins or self.feature_size

    @property
    def frames(self) -> int | None:
        return self.nb_max_frames or self.max_length

    def waveform_settings(self) -> dict[str, Any]:
        intensity = "zscore" if self.do_normalize else "unit"
        return {"sample_rate": self.sampling_rate, "intensity": intensity}

    def spectrogram_settings(self) -> dict[str, Any]:
        is_whisper = "whisper" in (self.feature_extractor_type or "").lower()
        other = "log" if self.do_normalize is False else "standardised"
        return {"sample_rate": self.sampling_rate, "spectrum": "whisper" if is_whisper else other}


class _Pretrained(_Keys):
    mean: _PerChannel
    std: _PerChannel
    input_size: list[PositiveInt]
    crop_mode: str | None = None
    crop_pct: float = 0.875
    interpolation: str = "bilinear"


class TimmConfig(_Keys):
    """The config.json of timm."""

    pretrained_cfg: _Pretrained | None = None

    def settings(self) -> dict[str, Any]:
        if not (stated := self.pretrained_cfg):
            return {}
        return {
            "mean": stated.mean,
            "std": stated.std,
            "resize": "stretch" if stated.crop_mode == "squash" else "crop",
            "crop": min(1, stated.crop_pct),
            "interpolation": stated.interpolation,
            "size": stated.input_size[1:],
        }
