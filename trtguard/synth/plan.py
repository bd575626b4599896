"""From a model's inputs and the settings to a recipe."""

import math
from typing import Any

from pydantic import ValidationError

from trtguard.core.config import Config, explain
from trtguard.core.config.data import Correlation, InputSettings, Language
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import ModelSignature, Shape
from trtguard.model.columns import check_width
from trtguard.model.inputs import Axes, Input, describe_inputs, quoted
from trtguard.model.presets import states_scaling, with_preset
from trtguard.synth.recipe import Purpose, Recipe
from trtguard.synth.sets import installed_libraries

_SAMPLES = {"volume": 16, "picture": 128, "text": 256}
_MOST_ROWS = 1024
# Large samples say more each, so fewer of them are made: about this many values in all.
_VALUES = 128 * 256 * 256 * 3
_FEWEST = 16
_USUAL_TOKENS = 128


def plan(signature: ModelSignature, config: Config, purpose: Purpose = "calibration") -> Recipe:
    """The recipe of a set for this model. The two purposes never share a sample."""
    inputs = describe_inputs(signature, config)
    parts = [part for one in inputs if (part := _part(one, config, purpose))]
    if not parts:
        raise UsageError("Every input is a constant, so there is nothing to generate. Free one.")
    _check_correlations(config.data.correlations, inputs)
    asked = config.data.samples if purpose == "calibration" else config.accuracy.samples
    fields = {
        "libraries": installed_libraries([part["generator"] for part in parts]),
        "purpose": purpose,
        "seed": config.data.seed,
        "samples": asked or min(map(_usual_count, parts)),
        "parts": parts,
    }
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"This data cannot be generated. {explain(error, Recipe)}") from None


def _usual_count(part: dict[str, Any]) -> int:
    affordable = max(_FEWEST, _VALUES // math.prod(part.get("shape", ())))
    return min(_SAMPLES.get(part["generator"], _MOST_ROWS), affordable)


def _part(one: Input, config: Config, purpose: Purpose) -> dict[str, Any] | None:
    match one.kind:
        case "picture" | "volume":
            fields = _pictures(one, purpose)
        case "text":
            fields = _text(one, config, purpose)
        case "table":
            fields = _table(one, config)
        case "numbers":
            fields = _numbers(one)
        case _:
            return None  # Constants, and what follows from a text, need no file.
    return {"folder": one.folder, "generator": one.kind} | fields


def _pictures(one: Input, purpose: Purpose) -> dict[str, Any]:
    if purpose == "evaluation" and not states_scaling(one.settings):
        notice(
            f'The scaling of "{one.name}" is not known, so accuracy is measured on standardised '
            "pictures. Give --preprocess for a truer figure."
        )
        settings = with_preset(one.settings.model_copy(update={"preprocess": "zscore"}))
    else:
        settings = one.preparation()
    sides = size = _known(one, one.sides)
    if settings.resize == "crop":  # What the crop cuts away is drawn too, to spare a resize.
        sides = tuple(round(side / (settings.crop or 1)) for side in sides)
    channels = one.channels if one.kind == "volume" else 1 if one.channels < 3 else 3
    content = settings.content or ("mri" if one.kind == "volume" else "photo")
    if one.kind == "volume" and content not in ("ct", "mri"):
        raise UsageError(f'A volume\'s content is "ct" or "mri". Correct [inputs.{one.name}].')
    is_open = not _fixed(one.shape)
    settings = settings.model_copy(update={"content": content, "size": size if is_open else None})
    return {"shape": (*sides, channels), "settings": settings}


def _text(one: Input, config: Config, purpose: Purpose) -> dict[str, Any]:
    length = one.max_length or _USUAL_TOKENS
    if not config.data.tokenizer:
        if purpose == "calibration":
            raise one.needs_tokenizer()
        notice(
            f'No tokenizer is known for "{one.name}", so accuracy is measured on random token ids. '
            "Give --tokenizer for a truer figure."
        )
        ids = InputSettings(range=one.settings.range or (1, 99))
        return {
            "generator": "numbers",
            "shape": (length,),
            "dtype": one.spec.dtype,
            "settings": ids,
        }
    language = one.settings.language or _language(config)
    columns = one.settings.columns
    pair = one.settings.pair or len(columns) == 2 or None
    return {
        "shape": (length,),
        "settings": InputSettings(
            language=language, pair=pair, columns=columns, max_length=max(2, length)
        ),
    }


def _language(config: Config) -> Language:
    """Chinese where the tokenizer knows it, with English too where that is no worse."""
    from trtguard.formats.text.tokenizer import load_tokenizer

    assert config.data.tokenizer
    tokenizer = load_tokenizer(config.data.tokenizer, str(config.data.tokenizer))

    def tokens(text: str) -> int | None:
        ids = tokenizer.encode(text, max_length=256).ids
        kept = "".join(tokenizer.decode(ids).split()) == "".join(text.split())
        return len(ids) - len(tokenizer.encode("", max_length=256).ids) if kept else None

    chinese, english = (
        "患者的检查结果显示银行账户已经完成付款",
        "the committee postponed its decision",
    )
    # A byte-level vocabulary spells any language, but at several tokens a character.
    if (tokens(chinese) or math.inf) > 1.2 * len(chinese):
        return "en"
    return "mixed" if (tokens(english) or math.inf) <= 8 else "zh"


def _table(one: Input, config: Config) -> dict[str, Any]:
    columns = one.settings.columns
    check_width(one)
    own = [c for c in config.data.correlations if set(c.columns) <= columns.keys()]
    return {"settings": InputSettings(columns=columns), "correlations": own}


def _numbers(one: Input) -> dict[str, Any]:
    settings = one.settings
    shape = _known(one, one.shape if _fixed(one.shape) else settings.size or one.usual or one.shape)
    for values in (settings.mean, settings.std):
        if values and len(values) not in (1, *shape[-1:]):
            raise UsageError(
                f"In [inputs.{one.name}], give mean and std one number, or one for each place on "
                f"the last axis of {one.spec}."
            )
    if not (settings.range or settings.mean or settings.std or one.spec.dtype == "bool"):
        guess = "has mean 0 and deviation 1" if one.is_float else "is 0 or 1"
        notice(
            f'Nothing says what values "{one.name}" takes, so its generated data {guess}. If '
            "that is wrong, run `trtguard init MODEL` and describe it."
        )
    size = None if _fixed(one.shape) else shape
    kept = InputSettings(range=settings.range, mean=settings.mean, std=settings.std, size=size)
    return {"shape": shape, "dtype": one.spec.dtype, "settings": kept}


def _fixed(axes: Axes) -> bool:
    return all(isinstance(axis, int) for axis in axes)


def _known(one: Input, axes: Axes) -> Shape:
    if not _fixed(axes):
        example = "x".join(str(a) if isinstance(a, int) else a.upper() for a in one.spec.shape)
        raise UsageError(
            f"{one.spec} leaves its size open, and there is no data to take it from. Give "
            f"--opt-shapes {one.name}:{example} with numbers for the names, or set size in "
            f"[inputs.{one.name}]."
        )
    return tuple(map(int, axes))


def _check_correlations(correlations: tuple[Correlation, ...], inputs: tuple[Input, ...]) -> None:
    tables = [one.settings.columns.keys() for one in inputs if one.kind == "table"]
    for correlation in correlations:
        if not any(set(correlation.columns) <= columns for columns in tables):
            raise UsageError(
                f"[data] correlates {quoted(correlation.columns)}, but no input has both columns. "
                "Correct their names."
            )
