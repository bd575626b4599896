"""Preprocessing a picture or volume. It is stored resized, and scaled when a batch is made."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from trtguard.calib.data.store import Finish
from trtguard.core.config.data import InputSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import Shape, spell_shape
from trtguard.model.feeding import Array
from trtguard.model.inputs import PICTURE_KINDS, ModelInput
from trtguard.model.presets import states_scaling

_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
    "area": Image.Resampling.BOX,
}
_USUAL_DEVIATIONS = 6
_MOST_ENLARGED = 1 << 27  # Pixels, as in a volume of 512 on each side.
_Box = tuple[float, float, float, float]  # Left, top, right and bottom.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Preprocessor:
    def __init__(self, inp: ModelInput, settings: InputSettings) -> None:
        self._input, self._settings = inp, settings
        self._filter = _FILTERS[settings.interpolation or "bilinear"]
        self._finishes: dict[float, Finish] = {}

    def prepare(self, pixels: Array, name: str) -> tuple[Array, Finish]:
        """One picture or volume, channels last, in the input's shape; and how to scale it."""
        finish = self._finish(pixels, name)
        pixels = self._resized(self._coloured(pixels, name), name)
        axis = self._input.channel_axis
        return pixels[..., 0] if axis is None else np.moveaxis(pixels, -1, axis), finish

    def _finish(self, pixels: Array, name: str) -> Finish:
        settings, white = self._settings, 1.0
        if settings.intensity == "unit" and not settings.window:
            if pixels.dtype in (np.uint8, np.uint16):
                white = float(np.iinfo(pixels.dtype).max)
            elif pixels.min() < 0 or pixels.max() > 1:
                raise UsageError(
                    f"{name} holds measurements, such as Hounsfield units, and nothing says which "
                    f"of them is white. Set window in [inputs.{self._input.name}], or use "
                    "--preprocess ct, minmax or zscore."
                )
        return self._finishes.setdefault(white, partial(self._scaled, white=white))

    def _coloured(self, pixels: Array, name: str) -> Array:
        has, wanted = pixels.shape[-1], self._input.channels
        if self._input.kind == "volume" or wanted == 2:
            if has not in (1, wanted) or (has < wanted and self._input.kind == "volume"):
                raise UsageError(
                    f"{name} has {has} channel(s), and {self._input.spec} takes {wanted}. "
                    "Save each sample's channels in one file, or number their files _0000, _0001 "
                    "and so on."
                )
            return pixels if has == wanted else pixels.repeat(wanted, -1)
        colour = pixels[..., : 3 if has >= 3 else 1]
        if has >= 3 and (wanted == 1 or self._settings.colour == "grey"):
            grey = colour @ _LUMA
            colour = (grey if pixels.dtype.kind == "f" else np.rint(grey)).astype(pixels.dtype)
            colour = colour[..., None]
        if wanted == 1:
            return colour
        colour = colour.repeat(3, -1) if colour.shape[-1] == 1 else colour
        colour = colour[..., ::-1] if self._settings.colour == "bgr" else colour
        if wanted == 3:
            return colour
        opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        alpha = pixels[..., 3:] if has == 4 else np.full_like(pixels[..., :1], opaque)
        return np.concatenate([colour, alpha], -1)

    def _resized(self, pixels: Array, name: str) -> Array:
        settings, own = self._settings, pixels.shape[:-1]
        target = self._target(own)
        if math.prod(target) > max(_MOST_ENLARGED, math.prod(own)):
            raise UsageError(
                f"{name} is so narrow that it would be enlarged to {spell_shape(target)} for "
                f"{self._input.spec}. Remove it, or set size in [inputs.{self._input.name}]."
            )
        if settings.resize == "stretch":
            return self._resample(pixels, target)
        ratios = [wanted / side for wanted, side in zip(target, own, strict=True)]
        if settings.resize == "crop":
            # As torchvision does: the long side is rounded down, and the margins to even.
            scale = max(
                round(t / (settings.crop or 1)) / s for t, s in zip(target, own, strict=True)
            )
            sides = [max(t, int(s * scale + 1e-6)) for t, s in zip(target, own, strict=True)]
            starts = [round((side - t) / 2) for side, t in zip(sides, target, strict=True)]
            if len(sides) == 3 or tuple(sides) == own:
                return self._resample(pixels, sides)[_box(starts, target)]
            # Only what the crop keeps is resized. A long strip would otherwise fill the memory.
            (top, left), (height, width) = starts, target
            corners = np.array([left, top, left + width, top + height]) * (own[::-1] * 2)
            return self._picture(pixels, target, tuple(corners / (sides[::-1] * 2)))
        sides = [max(1, round(side * min(ratios))) for side in own]
        border = settings.pad or 0
        if pixels.dtype != np.uint8:
            border = pixels.min() + (float(pixels.max()) - float(pixels.min())) * border / 255
        inner = self._resample(pixels, sides)
        boxed = np.full((*target, pixels.shape[-1]), border, inner.dtype)
        boxed[_box([(t - side) // 2 for side, t in zip(sides, target, strict=True)], sides)] = inner
        return boxed

    def _target(self, own: Shape) -> Shape:
        """The model's sides. An open one keeps the picture's proportions."""
        pairs = list(zip(self._input.sides, own, strict=True))
        scale = next((side / mine for side, mine in pairs if isinstance(side, int)), 1)
        step = self._settings.multiple or 1
        return tuple(
            side if isinstance(side, int) else max(1, round(mine * scale / step)) * step
            for side, mine in pairs
        )

    def _resample(self, pixels: Array, sides: Sequence[int]) -> Array:
        if pixels.shape[:-1] == tuple(sides):
            return pixels
        if len(sides) == 2:
            return self._picture(pixels, sides)
        return np.stack([self._volume(volume, sides) for volume in np.moveaxis(pixels, -1, 0)], -1)

    def _picture(self, pixels: Array, sides: Sequence[int], box: _Box | None = None) -> Array:
        if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
            return self._plane(pixels, sides, box)
        planes = np.moveaxis(pixels, -1, 0)
        return np.stack([self._plane(plane, sides, box) for plane in planes], -1)

    def _plane(self, plane: Array, sides: Sequence[int], box: _Box | None = None) -> Array:
        image = Image.fromarray(plane if plane.dtype == np.uint8 else plane.astype(np.float32))
        return np.asarray(image.resize((sides[1], sides[0]), self._filter, box))

    def _volume(self, volume: Array, sides: Sequence[int]) -> Array:
        slices = np.stack([self._plane(plane, sides[1:]) for plane in volume])
        flat = slices.reshape(len(slices), -1)
        return self._plane(flat, (sides[0], flat.shape[1])).reshape(sides)

    def _scaled(self, pixels: Array, *, white: float) -> Array:
        settings = self._settings
        values = pixels.astype(np.float32)
        if settings.window:
            low, high = settings.window
            np.clip(values, low, high, out=values)
            if settings.intensity == "unit":
                values -= low
                white = high - low
        if settings.intensity == "minmax":
            values -= values.min()
            white = float(values.max()) or 1
        elif settings.intensity == "zscore":
            values -= values.mean()
            white = float(values.std()) or 1
        values *= self._broadcast(1 / self._for_each_channel(settings.std) / white)
        values -= self._broadcast(
            np.divide(self._for_each_channel(settings.mean), self._for_each_channel(settings.std))
        )
        if self._input.is_float:
            return values
        limits = np.iinfo(self._input.spec.dtype)
        return np.asarray(np.rint(values, out=values).clip(limits.min, limits.max, out=values))

    def _for_each_channel(self, numbers: Sequence[float] | None) -> Array:
        """One number for each channel. A colour preset's are averaged for a grey model."""
        array, channels = np.asarray(numbers), self._input.channels
        if len(array) == 3 and channels == 4:
            return np.append(array, array.mean())
        return array if len(array) == channels else np.full(channels, array.mean())

    def _broadcast(self, numbers: Array) -> Array:
        shape = [1] * len(self._input.shape)
        shape[self._input.channel_axis or 0] = -1
        return numbers.astype(np.float32).reshape(shape)


def prepared_span(inp: ModelInput) -> tuple[float, float] | None:
    """The least and the greatest value that an input's preprocessing gives, if it bounds them."""
    if not (inp.kind in PICTURE_KINDS and inp.is_float and states_scaling(inp.settings)):
        return None
    settings = inp.preparation()
    spans = {"raw": settings.window, "zscore": (-_USUAL_DEVIATIONS, _USUAL_DEVIATIONS)}
    if not (span := spans.get(settings.intensity or "", (0, 1))):
        return None
    ends = (np.array(span)[:, None, None] - np.array(settings.mean)[:, None]) / settings.std
    return float(ends.min()), float(ends.max())


def _box(starts: Sequence[int], sides: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
