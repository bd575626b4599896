"""The commented configuration that `trtguard init` writes for a model."""

import os
from collections.abc import Iterator
from pathlib import Path

from trtguard.core.config.data import InputSettings
from trtguard.core.obstacles import toml_comment, toml_key, toml_value
from trtguard.core.signature import spell_shape
from trtguard.model.axes import USUAL_SAMPLE_RATE, side_axes
from trtguard.model.described import AUDIO_KINDS, PICTURE_KINDS, ModelInput
from trtguard.model.guessing import usual_sizes
from trtguard.model.inputs import ModelInputs
from trtguard.model.obstacles import likeliest_preset
from trtguard.model.presets import PRESETS, describes_numbers, states_scaling
from trtguard.model.profile import choose_profile

_DERIVED = {
    "state": "It needs no data: the model computes it.",
    "shape": "Its values set a shape inside the model, so the shape flags give them.",
    "lengths": "It needs no data: it is each sample's length.",
    "sizes": "It needs no data: it is each picture's height and width.",
}


def write_template(inputs: ModelInputs, folder: Path) -> str:
    """The text of the file. `folder` is where it goes, which its paths are relative to."""
    lines = [
        "# Settings for trtguard. A flag wins over this file, and paths are relative to it.",
        "# A line that starts with # is an example. `trtguard schema` describes every setting.",
        "version = 1",
        "",
        "[data]",
        "# One source of calibration. --calib and --table replace it.",
        "synthetic = true",
        '# calib = "calibration/"',
        "# Clean data to measure accuracy on. It goes through the gate too.",
        '# eval = "evaluation/"',
        "# seed = 0",
        *_tokenizer(inputs, folder),
    ]
    for inp in inputs:
        lines += [
            "",
            *toml_comment(f"{inp.spec}"),
            f"[inputs.{toml_key(inp.name)}]",
            *_section(inp, inputs),
        ]
    lines += [
        "",
        "[build]",
        '# out = "bundle"',
        '# key = "ci.key"',
        '# precision = ["fp16", "int8"]',
    ]
    return "\n".join([*lines, *_shapes(inputs), ""])


def open_questions(inputs: ModelInputs) -> Iterator[str]:
    """What only the user can say, before synthetic data is right for this model."""
    for inp in inputs:
        settings = inp.settings
        if inp.kind in PICTURE_KINDS and not states_scaling(settings):
            yield f'how the pixels of "{inp.name}" are scaled'
        if inp.kind == "text" and not (inputs.options.tokenizer or settings.random_ids):
            yield f'the tokenizer for "{inp.name}"'
        if inp.kind == "numbers" and not describes_numbers(settings):
            yield f'the values that "{inp.name}" takes'


def _tokenizer(inputs: ModelInputs, folder: Path) -> Iterator[str]:
    if inputs.options.tokenizer:
        path = inputs.options.tokenizer.path
        # No relative path leads to another drive.
        if path.anchor in ("", folder.absolute().anchor):
            path = Path(os.path.relpath(path, folder))
        yield f"tokenizer = {toml_value(path.as_posix())}"
    elif inputs.has("text"):
        yield from ("# Required: the model's own tokenizer.", '# tokenizer = "tokenizer.json"')


def _section(inp: ModelInput, inputs: ModelInputs) -> Iterator[str]:
    known = inp.settings.model_dump(mode="json", exclude_defaults=True)
    known.pop("kind", None)
    if meaning := _DERIVED.get(inp.kind):
        yield f"# {meaning}"
    if (
        inp.kind != "numbers" or inp.settings.kind
    ):  # That kind would keep `columns` from making it a table.
        yield f"kind = {toml_value(inp.kind)}"
    yield from (f"{key} = {toml_value(value)}" for key, value in known.items())
    for key, example, why in _examples(inp, inputs):
        if key not in known:
            yield from toml_comment(why or InputSettings.meaning(key))
            yield f"# {key} = {toml_value(example)}"
    if inp.kind == "numbers" and len(inp.shape) <= 1:
        yield from _columns(inp)


def _examples(inp: ModelInput, inputs: ModelInputs) -> Iterator[tuple[str, object, str]]:
    if size := _open_size(inp, inputs):
        yield "size", size, "The size of generated samples, which the model leaves open."
    if inp.kind in PICTURE_KINDS:
        if not states_scaling(inp.settings):
            yield (
                "preprocess",
                likeliest_preset(inp, inputs),
                "Required: the scaling that the model was trained with, since a wrong one ruins a "
                f"calibration. Name a preset ({', '.join(PRESETS)}), or set mean and std.",
            )
        yield "mean", [0.5] * inp.channels, "Pixels become 0 to 1, and then (pixel - mean) / std."
        yield "std", [0.25] * inp.channels, " "
        yield "resize", "stretch", '"crop", "stretch" or "letterbox".'
        if inp.channels < 3 or inp.kind == "volume":
            yield "window", [-160, 240], ""
        else:
            yield "colour", "rgb", '"rgb", "bgr" or "grey".'
        if inp.kind == "picture":
            choices = '"photo", "document", "xray", "ct" or "mri"'
            yield "content", "photo", f"What to generate: {choices}."
        else:
            yield "content", "mri", 'What to generate: "ct" or "mri".'
    elif inp.kind == "text":
        yield "language", "en", '"en", "zh" or "mixed". By default the vocabulary tells.'
        yield "max_length", 128, ""
        yield "pair", True, ""
        if not inputs.options.tokenizer:
            yield "random_ids", True, ""
    elif inp.kind == "audio":
        yield "sample_rate", USUAL_SAMPLE_RATE, ""
        yield "intensity", "unit", '"unit" for -1 to 1, "raw" for 16-bit values, or "zscore".'
    elif inp.kind == "spectrogram":
        yield "spectrum", "standardised", '"whisper", "log" or "standardised".'
    elif inp.kind == "shape":
        yield "range", [1, 16], "The lowest and highest of its values. Or fix them with value."
    elif inp.kind == "numbers":
        yield "range", [0, 1], ""
        if inp.is_float:
            yield "mean", 0, "Or their mean and deviation."
            yield "std", 1, " "


def _columns(inp: ModelInput) -> Iterator[str]:
    count = inp.shape[0] if inp.shape and isinstance(inp.shape[0], int) else 1
    examples = (
        "age = { range = [18, 90], integer = true }",
        "amount = { mean = 120, std = 80, skewed = true, standardise = true }",
        'plan = { categories = ["basic", "plus"], weights = [3, 1] }',
    )
    yield f"# Or describe its {count} feature(s) as a table's columns, in the model's order."
    yield from (f"# columns.{example}" for example in examples[:count])


def _shapes(inputs: ModelInputs) -> Iterator[str]:
    profile = choose_profile(inputs, {}, lambda _: True, widen=True)
    ranges = profile.shapes | profile.shape_values
    if not ranges:
        return
    yield "# By default the engine takes batches of 1 to 32, and the sizes in the data. One input's"
    yield "# shapes also set those of the inputs that share its axes."
    listed, covered = [], set[int]()
    ranged = (inp for inp in inputs if inp.name in ranges)
    for inp in sorted(ranged, key=lambda inp: inp.follows is not None):
        if not (variables := {v for size in inp.profiled for v in size.variables}) <= covered:
            listed.append(inp.name)
            covered |= variables
    for bound in ("min", "opt", "max") if listed else ():
        shapes = (f"{name}:{spell_shape(getattr(ranges[name], bound))}" for name in listed)
        yield f"# {bound}_shapes = {toml_value(','.join(shapes))}"


def _open_size(inp: ModelInput, inputs: ModelInputs) -> list[int]:
    """The size that generated samples get by default, if the model leaves it open."""
    axes = side_axes(inp) if inp.kind in PICTURE_KINDS else inp.sample_axes
    is_open = inp.kind in (*PICTURE_KINDS, *AUDIO_KINDS, "numbers") and any(a.terms for a in axes)
    return [size.at(usual_sizes(inputs)) for size in axes] if is_open else []
