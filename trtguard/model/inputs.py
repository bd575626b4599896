"""What each input of a model takes, from the settings and else from its name, type and shape."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from trtguard.core.config.data import InputSettings, Kind, PresetName
from trtguard.core.errors import UsageError
from trtguard.core.signature import Shape, TensorSpec, spell_shape
from trtguard.core.snapshot import InputFile
from trtguard.model.options import InputOptions, ShapeFlags
from trtguard.model.presets import PRESETS, USUAL_SIZES, states_scaling, with_preset

Axes = tuple[int | str, ...]
TEXT_KINDS = ("text", "mask", "token-types", "positions")
PICTURE_KINDS = ("picture", "volume")
# Where real text is cut when nothing gives a limit.
MOST_TOKENS = 512

_CHANNELS = (1, 3, 4)
SMALLEST_SIDE = 8
_TEXT_NAMES: Sequence[tuple[Kind, str]] = (
    ("mask", r"mask"),
    ("token-types", r"token_?type|segment|type_?ids"),
    ("positions", r"position"),
    ("text", r"input_?ids|token|word_?ids|text|^ids$"),
)


@dataclass(frozen=True)
class ModelSignature:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class ModelInput:
    spec: TensorSpec
    kind: Kind
    batched: bool
    settings: InputSettings
    # One sample's shape as the shape flags give it: the one to tune for, and the largest.
    usual: Shape | None = None
    largest: Shape | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def shape(self) -> Axes:
        """The shape of one sample."""
        return self.spec.shape[1:] if self.batched else self.spec.shape

    @property
    def is_float(self) -> bool:
        return "float" in self.spec.dtype

    @property
    def folder(self) -> str:
        """The name of a file or folder that holds samples for this input only."""
        return folder_name(self.name)

    @property
    def channel_axis(self) -> int | None:
        """A picture's or volume's channel axis in one sample, if it has one."""
        shape = self.shape
        if len(shape) == (3 if self.kind == "volume" else 2):
            return None
        if self.settings.layout:
            return 0 if self.settings.layout == "channels-first" else len(shape) - 1
        last = _is_channels(shape[-1]) and not _is_channels(shape[0])
        return len(shape) - 1 if last else 0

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
        sides = _without(self.shape, self.channel_axis)
        preset = USUAL_SIZES.get(self.settings.preprocess or "") if len(sides) == 2 else None
        flagged = _without(self.usual, self.channel_axis) if self.usual else None
        chosen = self.settings.size or flagged or preset or sides
        return tuple(a if isinstance(a, int) else b for a, b in zip(sides, chosen, strict=True))

    @property
    def max_length(self) -> int | None:
        """The most tokens in one text, if the model, the shape flags or the settings say."""
        if isinstance(fixed := self.shape[-1], int):
            return fixed
        limits = (self.settings.max_length, self.largest and self.largest[-1])
        return min((limit for limit in limits if limit), default=None)

    def preparation(self) -> InputSettings:
        """Every picture setting. Unstated scaling is an error, as a guess ruins a calibration."""
        if not states_scaling(self.settings):
            raise self.needs_scaling()
        return with_preset(self.settings)

    def needs_scaling(self) -> UsageError:
        return UsageError(
            f'The input "{self.name}" takes {self.kind}s, and the model does not say how their '
            "pixels are scaled. Wrong scaling ruins a calibration, so name the one that it was "
            f"trained with: --preprocess {'|'.join(PRESETS)}. For any other, run "
            "`trtguard init MODEL` and set mean and std."
        )

    def check_width(self) -> None:
        """Refuse columns that make more or fewer features than the input takes."""
        given = sum(column.width for column in self.settings.columns.values())
        taken = self.shape[0] if self.shape else 1
        if not given or (isinstance(taken, int) and taken != given):
            raise UsageError(
                f"The columns in [inputs.{self.name}] make {given} features, which does not fit "
                f"{self.spec}. List every column that the model takes, in its order."
            )

    def needs_tokenizer(self) -> UsageError:
        return UsageError(
            f'The input "{self.name}" takes token ids, which text needs a tokenizer to become. '
            "Give the model's own as --tokenizer FILE, or put its tokenizer.json beside it."
        )


@dataclass(frozen=True)
class ModelInputs:
    """Every input of a model, in the model's order, with what they were described from."""

    signature: ModelSignature
    options: InputOptions
    described: tuple[ModelInput, ...]

    def __iter__(self) -> Iterator[ModelInput]:
        return iter(self.described)

    def has(self, *kinds: str) -> bool:
        return any(inp.kind in kinds for inp in self)

    @property
    def fixed_batch(self) -> int | None:
        """How many samples the model takes at once, or None if it takes any number."""
        if any(not inp.batched and inp.kind != "constant" for inp in self):
            return 1
        sizes = (inp.spec.shape[0] for inp in self if inp.batched)
        return next((size for size in sizes if isinstance(size, int)), None)

    def with_tokenizer(self, tokenizer: InputFile) -> "ModelInputs":
        return describe_inputs(self.signature, replace(self.options, tokenizer=tokenizer))

    def with_settings(self, settings: Mapping[str, InputSettings]) -> "ModelInputs":
        """The inputs described again, with these `[inputs.NAME]` sections replaced."""
        merged = {**self.options.settings, **settings}
        return describe_inputs(self.signature, replace(self.options, settings=merged))


def describe_inputs(signature: ModelSignature, options: InputOptions) -> ModelInputs:
    """Decide each input's kind and axes. Options that do not fit the model are a UsageError."""
    names = [spec.name for spec in signature.inputs]
    if not names:
        raise UsageError("The model has no inputs. Export it again with its inputs.")
    for name in options.settings:
        if name not in names:
            raise UsageError(
                f'The settings describe an input "{name}", but the model has {quoted(names)}. '
                f"Rename or remove [inputs.{name}]."
            )
    check_shape_flags(signature, options.shapes)
    batched = _batched(signature, options)
    inputs = [_describe(spec, spec.name in batched, options) for spec in signature.inputs]
    inputs = _with_text_kinds(inputs, has_tokenizer=options.tokenizer is not None)
    if options.preset and not any(inp.kind in PICTURE_KINDS for inp in inputs):
        # The flag says that there is a picture, however small or flat its shape.
        guess = next((inp for inp in inputs if _could_be_picture(inp)), None)
        inputs = [replace(inp, kind="picture") if inp is guess else inp for inp in inputs]
    described = tuple(_checked(_with_scaling(inp, options.preset)) for inp in inputs)
    return ModelInputs(signature, options, described)


def folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:64] or "_"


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


def check_shape_flags(signature: ModelSignature, flags: ShapeFlags) -> None:
    specs = {spec.name: spec for spec in signature.inputs}
    for bound, shapes in (("min", flags.min), ("opt", flags.opt), ("max", flags.max)):
        for name, shape in shapes.items():
            if name not in specs:
                raise UsageError(
                    f'--{bound}-shapes names an input "{name}", but the model has '
                    f"{quoted(list(specs))}. Correct the name."
                )
            if not fits(shape, specs[name].shape):
                raise UsageError(
                    f"--{bound}-shapes gives {spell_shape(shape)}, which does not fit the input "
                    f"{specs[name]}. Give every axis, and change only the dynamic ones."
                )


def batch_axes(signature: ModelSignature) -> set[str]:
    """The names of the inputs whose first axis is a batch axis, judging by the shapes."""
    ranked = [spec for spec in signature.inputs if spec.shape and not _is_lone_picture(spec.shape)]
    if dynamic := {spec.name for spec in ranked if isinstance(spec.shape[0], str)}:
        return dynamic
    widest = max(ranked, key=lambda spec: len(spec.shape), default=None)
    if widest is None or len(widest.shape) < 2:
        return set()
    return {spec.name for spec in ranked if spec.shape[0] == widest.shape[0]}


def _batched(signature: ModelSignature, options: InputOptions) -> set[str]:
    guessed = batch_axes(signature)
    batched, sizes, whole = set(), set(), False
    for spec in signature.inputs:
        settings = options.for_input(spec.name)
        if spec.shape and (spec.name in guessed if settings.batched is None else settings.batched):
            batched.add(spec.name)
            sizes.add(spec.shape[0] if isinstance(spec.shape[0], int) else 1)
        elif settings.value is None:
            whole = True
    # If one input has no batch axis, a whole fixed batch of the others counts as one sample.
    return set() if whole and sizes - {1} else batched


def _describe(spec: TensorSpec, batched: bool, options: InputOptions) -> ModelInput:
    if spec.dtype in ("object", "str", "string"):
        raise UsageError(
            f'The input "{spec.name}" takes strings, which TensorRT cannot. Export the model '
            "without its tokenizer or encoder."
        )
    settings = options.for_input(spec.name)
    flags = options.shapes
    given = [s[spec.name] for s in (flags.opt, flags.max, flags.min) if spec.name in s]
    usual = given[0][batched:] if given else None
    largest = flags.max[spec.name][batched:] if spec.name in flags.max else None
    inp = ModelInput(spec, "numbers", batched, settings, usual, largest)
    return replace(inp, kind=settings.kind or _guess_kind(inp))


def _guess_kind(inp: ModelInput) -> Kind:
    settings, shape = inp.settings, inp.shape
    if settings.value is not None:
        return "constant"
    if len(shape) == 1:
        for kind, pattern in _TEXT_NAMES:
            if re.search(pattern, inp.name.lower()) and (kind == "mask" or not inp.is_float):
                return kind
    if settings.columns:
        return "table"
    if settings.range is None and (inp.is_float or inp.spec.dtype in ("uint8", "uint16", "int16")):
        if len(shape) == 3 and _has_picture_sides(shape):
            return "picture"
        if len(shape) == 4 and _has_picture_sides(shape):
            return "volume"
    if settings.preprocess and len(shape) in (2, 3, 4):
        return "volume" if len(shape) == 4 else "picture"
    return "numbers"


def _with_text_kinds(inputs: list[ModelInput], *, has_tokenizer: bool) -> list[ModelInput]:
    """Find the text input that a tokenizer implies. With none, masks and positions are numbers."""
    if has_tokenizer and not any(inp.kind == "text" for inp in inputs):
        ids = next((inp for inp in inputs if _could_be_text(inp)), None)
        inputs = [replace(inp, kind="text") if inp is ids else inp for inp in inputs]
    if any(inp.kind == "text" for inp in inputs):
        return inputs
    return [replace(inp, kind="numbers") if inp.kind in TEXT_KINDS else inp for inp in inputs]


def _with_scaling(inp: ModelInput, preset: PresetName | None) -> ModelInput:
    if inp.kind not in PICTURE_KINDS:
        return inp
    preset = preset or inp.settings.preprocess
    if not (preset or inp.is_float or states_scaling(inp.settings)):
        preset = "raw"  # Whole numbers cannot have been scaled.
    return replace(inp, settings=inp.settings.model_copy(update={"preprocess": preset}))


def _checked(inp: ModelInput) -> ModelInput:
    ranks = {"picture": (2, 3), "volume": (3, 4), "table": (0, 1)} | dict.fromkeys(TEXT_KINDS, (1,))
    where = f"[inputs.{inp.name}]"
    if len(inp.shape) not in ranks.get(inp.kind, (len(inp.shape),)):
        raise UsageError(f'{inp.spec} cannot be of kind "{inp.kind}". Correct {where}.')
    if inp.kind == "constant" and inp.settings.value is None:
        raise UsageError(f'The input "{inp.name}" is a constant. Set its value in {where}.')
    is_open = any(isinstance(axis, str) for axis in inp.settings.size or inp.usual or inp.shape)
    if inp.kind == "constant" and is_open:
        raise UsageError(f"The constant {inp.spec} leaves its size open. Set size in {where}.")
    pictured = inp.kind in PICTURE_KINDS
    axes = _without(inp.shape, inp.channel_axis) if pictured else inp.shape
    if inp.settings.size and not fits(inp.settings.size, axes):
        raise UsageError(f"The size in {where} does not fit {inp.spec}. Correct or remove it.")
    if pictured and states_scaling(inp.settings):
        _check_preparation(inp, where)
    return inp


def _check_preparation(inp: ModelInput, where: str) -> None:
    settings = with_preset(inp.settings)
    for values in (inp.settings.mean, inp.settings.std):
        if values and len(values) not in (1, inp.channels):
            raise UsageError(
                f"{inp.spec} has {inp.channels} channel(s). In {where}, give mean and std one "
                "number, or one for each channel."
            )
    if inp.kind == "picture" and inp.channels > 4:
        raise UsageError(
            f"{inp.spec} has more channels than a picture. Set its layout in {where}, or "
            'kind = "numbers".'
        )
    unscaled = settings.intensity == "raw" and settings.mean == (0,) and settings.std == (1,)
    if not inp.is_float and not unscaled:
        raise UsageError(
            f"{inp.spec} takes whole numbers, so the model scales its own pixels. Use "
            f"--preprocess raw or none, and set only the resizing in {where}."
        )
    if settings.intensity != "raw" and max(settings.mean or (0,)) > 2:
        raise UsageError(
            f'The mean in {where} is for pixels of 0 to 255. Add intensity = "raw", or divide '
            "mean and std by 255."
        )


def _without(shape: Axes, axis: int | None) -> Axes:
    return tuple(size for index, size in enumerate(shape) if index != axis)


def _is_channels(axis: int | str) -> bool:
    return axis in _CHANNELS or (isinstance(axis, str) and "chan" in axis.lower())


def _has_picture_sides(shape: Axes) -> bool:
    return any(
        _is_channels(channels) and all(isinstance(s, str) or s >= SMALLEST_SIDE for s in sides)
        for channels, sides in ((shape[0], shape[1:]), (shape[-1], shape[:-1]))
    )


def _is_lone_picture(shape: Axes) -> bool:
    if len(shape) != 3 or shape[0] == 1 or isinstance(shape[0], str):
        return False
    return 3 in (shape[0], shape[2]) and _has_picture_sides(shape)


def _could_be_picture(inp: ModelInput) -> bool:
    shape = inp.shape
    if inp.kind != "numbers" or inp.settings.kind or not inp.is_float:
        return False
    open_or_few = (isinstance(axis, str) or axis in _CHANNELS for axis in shape[:1] + shape[-1:])
    return len(shape) == 2 or (len(shape) == 3 and any(open_or_few))


def _could_be_text(inp: ModelInput) -> bool:
    plain = inp.kind == "numbers" and not (inp.settings.kind or inp.settings.range)
    return plain and len(inp.shape) == 1 and inp.spec.dtype in ("int32", "int64")
