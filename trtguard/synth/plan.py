"""From a model's inputs and the settings to a recipe."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from typing_extensions import Self

from trtguard.core.config import explain
from trtguard.core.config.accuracy import AccuracySettings
from trtguard.core.config.data import Correlation, DataSettings, InputSettings, Language
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.snapshot import InputFile
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.described import AUDIO_KINDS, Axes, ModelInput, quoted
from trtguard.model.guessing import USUAL_TOKENS, sizes_to_generate, with_sizes
from trtguard.model.inputs import ModelInputs
from trtguard.model.presets import describes_numbers, states_scaling, with_preset
from trtguard.synth.recipe import Purpose, Recipe
from trtguard.synth.sets import installed_libraries

_SAMPLES = {"volume": 16, "picture": 128, "text": 256, "audio": 256, "spectrogram": 256}
_MOST_ROWS = 1024
# Large samples say more each, so fewer of them are made: about this many values in all.
_VALUES = 128 * 256 * 256 * 3
_FEWEST = 16
_WHISPER_FRAMES = 3000
_SPREAD = ("range", "mean", "std")
_AUDIO_VALUES = 96 * 16_000  # A minute and a half, as a second costs about what a picture does.
_IDS = 1 << 15  # Each becomes a vector, and costs what hundreds of other values do.
_CACHED_TEXTS = 64  # Each has a cache of its own length, so they run one at a time.


@dataclass(frozen=True)
class GenerationOptions:
    seed: int
    samples: Mapping[Purpose, int | None]  # None leaves the number to the kind of input.
    correlations: tuple[Correlation, ...]

    @classmethod
    def of(cls, data: DataSettings, accuracy: AccuracySettings) -> Self:
        samples: dict[Purpose, int | None]
        samples = {"calibration": data.samples, "evaluation": accuracy.samples}
        return cls(data.seed, samples, data.correlations)


def plan_recipe(
    inputs: ModelInputs, options: GenerationOptions, purpose: Purpose = "calibration"
) -> Recipe:
    """The recipe of a set for these inputs. The two purposes never share a sample."""
    inputs = with_sizes(inputs, sizes_to_generate(inputs)[0])
    parts = [part for inp in inputs if (part := _part(inp, inputs, options, purpose))]
    if not parts:
        raise UsageError("Every input is a constant, so there is nothing to generate. Free one.")
    _check_correlations(options.correlations, inputs)
    most = _CACHED_TEXTS if any(inp.has_cache for inp in inputs) else _MOST_ROWS
    fields = {
        "libraries": installed_libraries([part["generator"] for part in parts]),
        "purpose": purpose,
        "seed": options.seed,
        "samples": options.samples[purpose] or min(most, *map(_usual_count, parts)),
        "parts": parts,
    }
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"This data cannot be generated. {explain(error, Recipe)}") from None


def _usual_count(part: dict[str, Any]) -> int:
    values = _AUDIO_VALUES if part["generator"] in AUDIO_KINDS else _VALUES
    if part["generator"] == "numbers" and part["dtype"] in ("int32", "int64"):
        values = _IDS
    affordable = max(_FEWEST, values // math.prod(part.get("shape", ())))
    return min(_SAMPLES.get(part["generator"], _MOST_ROWS), affordable)


def _part(
    inp: ModelInput, inputs: ModelInputs, options: GenerationOptions, purpose: Purpose
) -> dict[str, Any] | None:
    match inp.kind:
        case "picture" | "volume":
            fields = _pictures(inp, purpose)
        case "text":
            fields = _text(inp, inputs.options.tokenizer, purpose)
        case "table":
            fields = _table(inp, options.correlations)
        case "numbers":
            fields = _numbers(inp, inputs)
        case "audio" | "spectrogram":
            fields = _audio(inp)
        case _:
            return None  # Constants, states, and what follows from another input need no file.
    part = {"folder": inp.folder, "generator": inp.kind} | fields
    if inp.batch_axis and part["generator"] in (*AUDIO_KINDS, "numbers"):
        # Batches of one, since a stack of samples would be read as the model's own layout.
        part["shape"] = (*part["shape"][: inp.batch_axis], 1, *part["shape"][inp.batch_axis :])
    return part


def _pictures(inp: ModelInput, purpose: Purpose) -> dict[str, Any]:
    if purpose == "evaluation" and not states_scaling(inp.settings):
        notice(
            f'The scaling of "{inp.name}" is not known, so accuracy is measured on standardised '
            "pictures. Give --preprocess for a truer figure."
        )
        settings = with_preset(inp.settings.model_copy(update={"preprocess": "zscore"}))
    else:
        settings = inp.preparation()
    sides = size = tuple(map(int, inp.sides))
    if settings.resize == "crop":  # What the crop cuts away is drawn too, to spare a resize.
        sides = tuple(round(side / (settings.crop or 1)) for side in sides)
    channels = inp.channels if inp.kind == "volume" else 1 if inp.channels < 3 else 3
    content = settings.content or ("mri" if inp.kind == "volume" else "photo")
    if inp.kind == "volume" and content not in ("ct", "mri"):
        raise UsageError(f'A volume\'s content is "ct" or "mri". Correct [inputs.{inp.name}].')
    is_open = not _fixed(inp.shape)
    settings = settings.model_copy(update={"content": content, "size": size if is_open else None})
    return {"shape": (*sides, channels), "settings": settings}


def _text(inp: ModelInput, tokenizer: InputFile | None, purpose: Purpose) -> dict[str, Any]:
    length = inp.max_length or USUAL_TOKENS
    if not tokenizer:
        if purpose == "calibration" and not inp.settings.random_ids:
            raise inp.needs_tokenizer()
        notice(
            f'No tokenizer is known for "{inp.name}", so the {purpose} data is random token ids. '
            "Give --tokenizer for a truer figure."
        )
        ids, dtype = InputSettings(range=inp.settings.range or (1, 99)), inp.spec.dtype
        return {"generator": "numbers", "shape": (length,), "dtype": dtype, "settings": ids}
    language = inp.settings.language or _language(tokenizer)
    columns = inp.settings.columns
    pair = inp.settings.pair or len(columns) == 2 or None
    kept = InputSettings(language=language, pair=pair, columns=columns, max_length=max(2, length))
    return {"shape": (length,), "settings": kept}


def _language(file: InputFile) -> Language:
    """The language to generate: whichever of Chinese and English the tokenizer spells well."""
    tokenizer = load_tokenizer(file.path, file.name)

    def tokens(text: str) -> int | None:
        ids = tokenizer.encode(text, max_length=256).ids
        kept = "".join(tokenizer.decode(ids).split()) == "".join(text.split())
        return len(ids) - len(tokenizer.encode("", max_length=256).ids) if kept else None

    chinese = "患者的检查结果显示银行账户已经完成付款"
    english = "the committee postponed its decision"
    # A byte-level vocabulary spells any language, but at several tokens a character.
    if (tokens(chinese) or math.inf) > 1.2 * len(chinese):
        return "en"
    return "mixed" if (tokens(english) or math.inf) <= 8 else "zh"


def _table(inp: ModelInput, correlations: tuple[Correlation, ...]) -> dict[str, Any]:
    columns = inp.settings.columns
    inp.check_width()
    own = [c for c in correlations if set(c.columns) <= columns.keys()]
    return {"settings": InputSettings(columns=columns), "correlations": own}


def _numbers(inp: ModelInput, inputs: ModelInputs) -> dict[str, Any]:
    settings = inp.settings
    shape = tuple(map(int, inp.usual))
    nodes = (other for other in inputs if other.is_float and not other.batched and other.usual)
    if inp.traits.is_index and not (settings.range or settings.vocabulary or inp.is_float):
        # A graph's edges pick among the rows of its nodes.
        rows = next((int(other.usual[0]) for other in nodes if other.kind == "numbers"), None)
        settings = settings.model_copy(update={"vocabulary": rows and (rows,)})
    for values in (settings.mean, settings.std, settings.vocabulary):
        if values and len(values) not in (1, *shape[-1:]):
            raise UsageError(
                f"In [inputs.{inp.name}], give mean, std and vocabulary one number, or one for "
                f"each place on the last axis of {inp.spec}."
            )
    if not (describes_numbers(settings) or inp.spec.dtype == "bool"):
        guess = "has mean 0 and deviation 1" if inp.is_float else "is 0 or 1"
        notice(
            f'Nothing says what values "{inp.name}" takes, so its generated data {guess}. If '
            "that is wrong, run `trtguard init MODEL` and describe it."
        )
    size = None if _fixed(inp.shape) else shape
    kept = InputSettings(**settings.model_dump(include={*_SPREAD, "vocabulary"}), size=size)
    return {"shape": shape, "dtype": inp.spec.dtype, "settings": kept}


def _audio(inp: ModelInput) -> dict[str, Any]:
    settings, shape = inp.settings, tuple(map(int, inp.usual))
    fields = settings.model_dump(include={*_SPREAD, "sample_rate"})
    if inp.kind == "audio":
        # wav2vec 2.0 and its kin, which call their input so, standardise each recording.
        usual = "zscore" if inp.name == "input_values" else "unit" if inp.is_float else "raw"
        fields["intensity"] = settings.intensity or usual
    else:
        is_first = inp.channel_axis == next(a for a, size in enumerate(inp.shape) if size != 1)
        fields["layout"] = "channels-first" if is_first else "channels-last"
        is_whisper = _WHISPER_FRAMES in shape
        fields["spectrum"] = settings.spectrum or ("whisper" if is_whisper else "standardised")
    if not (settings.intensity or settings.spectrum or settings.std):
        scale = fields.get("intensity") or fields["spectrum"]
        key = "intensity" if inp.kind == "audio" else "spectrum"
        notice(
            f'"{inp.name}" seems to take audio, so it gets generated speech with {key} = '
            f'"{scale}". If that is wrong, run `trtguard init MODEL` and describe it.'
        )
    kept = InputSettings(**fields, size=None if _fixed(inp.shape) else shape)
    return {"shape": shape, "dtype": inp.spec.dtype, "settings": kept}


def _fixed(axes: Axes) -> bool:
    return all(isinstance(axis, int) for axis in axes)


def _check_correlations(correlations: tuple[Correlation, ...], inputs: ModelInputs) -> None:
    tables = [inp.settings.columns.keys() for inp in inputs if inp.kind == "table"]
    for correlation in correlations:
        if not any(set(correlation.columns) <= columns for columns in tables):
            raise UsageError(
                f"[data] correlates {quoted(correlation.columns)}, but no input has both columns. "
                "Correct their names."
            )
