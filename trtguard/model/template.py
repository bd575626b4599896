"""The commented configuration that `trtguard init` writes for a model."""

import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from trtguard.core.config.data import InputSettings
from trtguard.model.inputs import PICTURE_KINDS, ModelInput, ModelInputs
from trtguard.model.presets import PRESETS, states_scaling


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
        lines += ["", *_comment(f"{inp.spec}"), f"[inputs.{_key(inp.name)}]", *_section(inp)]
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
        if inp.kind == "text" and not inputs.options.tokenizer:
            yield f'the tokenizer for "{inp.name}"'
        if inp.kind == "numbers" and not (settings.range or settings.mean or settings.std):
            yield f'the values that "{inp.name}" takes'
        if _open_axes(inp):
            yield f'the size of "{inp.name}"'


def _tokenizer(inputs: ModelInputs, folder: Path) -> Iterator[str]:
    if inputs.options.tokenizer:
        path = inputs.options.tokenizer.path
        # No relative path leads to another drive.
        if path.anchor in ("", folder.absolute().anchor):
            path = Path(os.path.relpath(path, folder))
        yield f"tokenizer = {_spell(path.as_posix())}"
    elif inputs.has("text"):
        yield from ("# Required: the model's own tokenizer.", '# tokenizer = "tokenizer.json"')


def _section(inp: ModelInput) -> Iterator[str]:
    known = inp.settings.model_dump(mode="json", exclude_defaults=True)
    if inp.kind != "numbers":  # That kind would keep `columns` from making it a table.
        yield f"kind = {_spell(inp.kind)}"
    yield from (f"{key} = {_spell(value)}" for key, value in known.items())
    for key, example, why in _examples(inp):
        if key not in known:
            yield from _comment(why or InputSettings.meaning(key))
            yield f"# {key} = {_spell(example)}"
    if inp.kind == "numbers" and len(inp.shape) <= 1:
        yield from _columns(inp)


def _examples(inp: ModelInput) -> Iterator[tuple[str, object, str]]:
    if _open_axes(inp):
        sides = inp.sides if inp.kind in PICTURE_KINDS else inp.shape
        usual = 224 if inp.kind == "picture" else 96
        size = [side if isinstance(side, int) else usual for side in sides]
        yield "size", size, "Required for synthetic data: the model leaves the size open."
    if inp.kind in PICTURE_KINDS:
        if not states_scaling(inp.settings):
            yield (
                "preprocess",
                "imagenet" if inp.kind == "picture" else "zscore",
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
    dynamic = [inp for inp in inputs if inp.spec.is_dynamic]
    if not dynamic:
        return
    yield "# By default the engine takes batches of 1 to 32, and the sizes in the data."
    for bound, batch, other in (("min", 1, 32), ("opt", 8, 128), ("max", 32, 256)):
        shapes = []
        for inp in dynamic:
            fallbacks = [batch if inp.batched else other] + [other] * (len(inp.spec.shape) - 1)
            pairs = zip(inp.spec.shape, fallbacks, strict=True)
            sizes = (str(axis if isinstance(axis, int) else usual) for axis, usual in pairs)
            shapes.append(f"{inp.name}:{'x'.join(sizes)}")
        yield f"# {bound}_shapes = {_spell(','.join(shapes))}"


def _open_axes(inp: ModelInput) -> bool:
    axes = inp.sides if inp.kind in PICTURE_KINDS else inp.shape if inp.kind == "numbers" else ()
    return any(isinstance(axis, str) for axis in axes)


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(printable, 96, initial_indent="# ", subsequent_indent="# ")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _spell(name)


def _spell(value: object) -> str:
    """For strings, numbers and lists of them, JSON's spelling is TOML's."""
    return json.dumps(value, ensure_ascii=False)
