"""The records that describe a model's inputs: what the file declares, and what each input takes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from trtguard.core.config.data import InputSettings, Kind
from trtguard.core.errors import UsageError
from trtguard.core.signature import Shape, TensorSpec
from trtguard.model.presets import PRESETS, USUAL_SIZES, states_scaling, with_preset
from trtguard.model.sizes import Size

Axes = tuple[int | str, ...]
TEXT_KINDS = ("text", "mask", "token-types", "positions")
PICTURE_KINDS = ("picture", "volume")
AUDIO_KINDS = ("audio", "spectrogram")
# The inputs that data is looked for. All others can be derived from these, or need none.
SIGNAL_KINDS = (*PICTURE_KINDS, *AUDIO_KINDS, "text", "table", "numbers")
# Those that are the same for a whole batch, and so do not limit it if they have no batch axis.
SHARED_KINDS = ("constant", "shape", "sample-rate", "cache-switch")
# Where real text is cut when nothing gives a limit.
MOST_TOKENS = 512
SMALLEST_SIDE = 8
CHANNELS = (1, 3, 4)

# A mask is 1 for what to keep, 1 for what to hide, or is added to attention scores.
Masking = Literal["keep", "hide", "add"]


@dataclass(frozen=True)
class InputTraits:
    """What the graph does with an input."""

    batch_axis: int | None = None  # As a recurrent layer takes it.
    required_sizes: Mapping[int, int] = field(default_factory=dict)  # By axis, as weights fix them.
    # If it is a recurrent layer's first state or a cache: the output that holds its next value.
    is_state: bool = False
    output: int | None = None
    grows_along: int | None = None  # The axis on which the model appends to it.
    sets_shape: str | None = None  # The operator whose output's shape its values decide.
    is_lengths: bool = False  # Of a recurrent layer's sequences.
    is_index: bool = False  # Into a tensor that the model computes.
    is_waveform: bool = False
    masking: Masking | None = None


@dataclass(frozen=True)
class ModelSignature:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    traits: Mapping[int, InputTraits] = field(default_factory=dict, repr=False)  # By position.
    # Sizes to try for an axis that only seems open: those of weights, and of constant shapes.
    weight_sizes: tuple[int, ...] = field(default=(), repr=False)
    traced_sizes: tuple[int, ...] = field(default=(), repr=False)

    @property
    def mentioned_sizes(self) -> list[int]:
        return sorted({*self.weight_sizes, *self.traced_sizes})


@dataclass(frozen=True)
class ModelInput:
    """One input. Other inputs and outputs are named by position, which a renaming leaves alone."""

    spec: TensorSpec
    kind: Kind
    settings: InputSettings
    traits: InputTraits
    batch_axis: int | None = None
    follows: int | None = None  # The input that a mask, positions, lengths or sizes belong to.
    output: int | None = None  # The output that holds a state's next value.
    past_axis: int | None = None  # The axis on which a cache grows.
    has_cache: bool = False  # Whether a text's earlier tokens reach the model through a cache.
    axes: tuple[Size, ...] = ()  # One for each axis of `spec`.
    values: tuple[Size, ...] = ()  # The numbers that it holds, if those are sizes.
    # One sample's shape as far as the settings give it: the one to tune for, and the largest.
    usual: Axes = ()
    largest: Axes = ()

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def batched(self) -> bool:
        return self.batch_axis is not None

    @property
    def shape(self) -> Axes:
        """The shape of one sample."""
        return ("tokens",) if self.has_cache else without(self.spec.shape, self.batch_axis)

    @property
    def sample_axes(self) -> tuple[Size, ...]:
        return tuple(size for axis, size in enumerate(self.axes) if axis != self.batch_axis)

    @property
    def is_shape_tensor(self) -> bool:
        """Whether TensorRT needs the range of its values, which the shape flags then give."""
        return bool(self.traits.sets_shape and self.values)

    @property
    def profiled(self) -> tuple[Size, ...]:
        """What a shape flag or a profile lists for it."""
        return self.values if self.is_shape_tensor else self.axes

    @property
    def is_float(self) -> bool:
        return "float" in self.spec.dtype

    @property
    def folder(self) -> str:
        """The name of a file or folder that holds samples for this input only."""
        return folder_name(self.name)

    @property
    def channel_axis(self) -> int | None:
        """The axis of one sample that holds a picture's channels or a spectrogram's bands."""
        shape = self.shape
        if self.kind == "spectrogram":
            return self._band_axis
        if len(shape) == (3 if self.kind == "volume" else 2):
            return None
        if self.settings.layout:
            return 0 if self.settings.layout == "channels-first" else len(shape) - 1
        last = is_channels(shape[-1]) and not is_channels(shape[0])
        return len(shape) - 1 if last else 0

    @property
    def _band_axis(self) -> int:
        first, last = [axis for axis, size in enumerate(self.shape) if size != 1][-2:]
        if self.settings.layout:
            return first if self.settings.layout == "channels-first" else last

        def length(axis: int) -> float:
            size = self.shape[axis]
            if isinstance(size, int):
                return 0 if size == 80 else size
            return 0 if re.search("(?i)feat|mel|bin|band|freq", size) else math.inf

        return min(first, last, key=length)

    @property
    def length_axis(self) -> int | None:
        """The axis of one sample along which its tokens or time steps lie."""
        if self.kind in (*PICTURE_KINDS, "table"):
            return None
        bands = self.channel_axis if self.kind == "spectrogram" else None
        axes = [axis for axis, size in enumerate(self.shape) if size != 1 and axis != bands]
        if open_axes := [axis for axis in axes if isinstance(self.shape[axis], str)]:
            return open_axes[0]
        is_row = self.kind == "numbers" and self.is_float and len(self.shape) < 2
        return axes[0] if axes and not is_row else 0 if self.kind == "text" else None

    @property
    def channels(self) -> int:
        if self.channel_axis is None:
            return 1
        count = (self.usual or self.shape)[self.channel_axis]
        if isinstance(count, int):
            return count
        return 1 if self.settings.colour == "grey" or self.kind == "volume" else 3

    @property
    def sides(self) -> Axes:
        """A picture's height and width, or a volume's depth too. A name stands for an open side."""
        sides = without(self.usual or self.shape, self.channel_axis)
        preset = USUAL_SIZES.get(self.settings.preprocess or "") if len(sides) == 2 else None
        pairs = zip(sides, preset or sides, strict=True)
        return tuple(side if isinstance(side, int) else usual for side, usual in pairs)

    @property
    def max_length(self) -> int | None:
        """The most tokens in one text, if the model, the shape flags or the settings say."""
        if isinstance(fixed := self.shape[-1], int):
            return fixed
        limits = (self.settings.max_length, *(() if self.has_cache else self.largest[-1:]))
        return min((limit for limit in limits if isinstance(limit, int) and limit), default=None)

    def preparation(self) -> InputSettings:
        """Every picture setting. Unstated scaling is an error, as a guess ruins a calibration."""
        if not states_scaling(self.settings):
            raise self.needs_scaling()
        return with_preset(self.settings)

    def check_width(self) -> None:
        """Refuse columns that make more or fewer features than the input takes."""
        given = sum(column.width for column in self.settings.columns.values())
        taken = self.shape[0] if self.shape else 1
        if not given or (isinstance(taken, int) and taken != given):
            raise UsageError(
                f"The columns in [inputs.{self.name}] make {given} features, which does not fit "
                f"{self.spec}. List every column that the model takes, in its order."
            )

    def needs_scaling(self) -> UsageError:
        return UsageError(
            f'The input "{self.name}" takes {self.kind}s, and the model does not say how their '
            "pixels are scaled. Wrong scaling ruins a calibration, so name the one that it was "
            f"trained with: --preprocess {'|'.join(PRESETS)}. For any other, run "
            "`trtguard init MODEL` and set mean and std."
        )

    def needs_tokenizer(self) -> UsageError:
        return UsageError(
            f'The input "{self.name}" takes token ids, which text needs a tokenizer to become. '
            "Give the model's own as --tokenizer FILE, or put its tokenizer.json beside it."
        )


def folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:64] or "_"


def words_of(name: str) -> list[str]:
    """The words and numbers in a name such as `past_key_values.0.key` or `stateN`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def quoted(names: Sequence[str], limit: int = 8) -> str:
    shown = [f'"{name}"' for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"{len(names) - limit} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def fits(shape: Shape, axes: Axes) -> bool:
    return len(shape) == len(axes) and all(
        isinstance(axis, str) or axis == size for size, axis in zip(shape, axes, strict=True)
    )


def row_shape(width: int, inp: ModelInput) -> Shape | None:
    """The shape of the sample that a table's row of this width makes. It may hold several axes."""
    fixed = math.prod(axis for axis in inp.shape if isinstance(axis, int))
    open_axes = sum(isinstance(axis, str) for axis in inp.shape)
    if open_axes > 1 or not fixed or (width % fixed if open_axes else width != fixed):
        return None
    return tuple(axis if isinstance(axis, int) else width // fixed for axis in inp.shape)


def without(shape: Axes, axis: int | None) -> Axes:
    return tuple(size for index, size in enumerate(shape) if index != axis)


def is_channels(axis: int | str) -> bool:
    return axis in CHANNELS or (isinstance(axis, str) and "chan" in axis.lower())


def has_picture_sides(shape: Axes) -> bool:
    return any(
        is_channels(channels) and all(isinstance(s, str) or s >= SMALLEST_SIDE for s in sides)
        for channels, sides in ((shape[0], shape[1:]), (shape[-1], shape[:-1]))
    )
