"""The commented configuration that `trtguard init` writes for a model."""

import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.config.data import InputSettings
from trtguard.core.signature import ModelSignature
from trtguard.model.inputs import PICTURE_KINDS, Input, describe_inputs
from trtguard.model.presets import PRESETS, states_scaling

_NAMED_COLUMNS = 3


def write_template(signature: ModelSignature, config: Config, folder: Path) -> str:
    """`config` holds what is already known of the inputs, and `folder` is where the file goes."""
    inputs = describe_inputs(signature, config)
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
        *_tokenizer(inputs, config, folder),
    ]
    for one in inputs:
        lines += ["", *_comment(f"{one.spec}"), f"[inputs.{_key(one.name)}]", *_section(one)]
    lines += [
        "",
        "[build]",
        '# out = "bundle"',
        '# key = "ci.key"',
        '# precision = ["fp16", "int8"]',
    ]
    return "\n".join([*lines, *_shapes(inputs), ""])


def open_questions(signature: ModelSignature, config: Config) -> Iterator[str]:
    """What only the user can say, before synthetic data is right for this model."""
    for one in describe_inputs(signature, config):
        settings = one.settings
        if one.kind in PICTURE_KINDS and not states_scaling(settings):
            yield f'how the pixels of "{one.name}" are scaled'
        if one.kind == "text" and not config.data.tokenizer:
            yield f'the tokenizer for "{one.name}"'
        if one.kind == "numbers" and not (settings.range or settings.mean or settings.std):
            yield f'the values that "{one.name}" takes'
        if _open_axes(one):
            yield f'the size of "{one.name}"'


def _tokenizer(inputs: tuple[Input, ...], config: Config, folder: Path) -> Iterator[str]:
    if config.data.tokenizer:
        path = config.data.tokenizer
        if path.anchor in (
            "",
            folder.absolute().anchor,
        ):  # No relative path leads to another drive.
            path = Path(os.path.relpath(path, folder))
        yield f"tokenizer = {_spell(path.as_posix())}"
    elif any(one.kind == "text" for one in inputs):
        yield from ("# Required: the model's own tokenizer.", '# tokenizer = "tokenizer.json"')


def _section(one: Input) -> Iterator[str]:
    known = one.settings.model_dump(mode="json", exclude_defaults=True)
    if one.kind != "numbers":  # That kind would keep `columns` from making it a table.
        yield f"kind = {_spell(one.kind)}"
    yield from (f"{key} = {_spell(value)}" for key, value in known.items())
    for key, example, why in _examples(one):
        if key not in known:
            yield from _comment(why or InputSettings.meaning(key))
            yield f"# {key} = {_spell(example)}"
    if one.kind == "numbers" and len(one.shape) <= 1:
        yield from _columns(one)


def _examples(one: Input) -> Iterator[tuple[str, object, str]]:
    if _open_axes(one):
        sides = one.sides if one.kind in PICTURE_KINDS else one.shape
        usual = 224 if one.kind == "picture" else 96
        size = [side if isinstance(side, int) else usual for side in sides]
        yield "size", size, "Required for synthetic data: the model leaves the size open."
    if one.kind in PICTURE_KINDS:
        if not states_scaling(one.settings):
            yield (
                "preprocess",
                "imagenet" if one.kind == "picture" else "zscore",
                "Required: the scaling that the model was trained with, since a wrong one ruins a "
                f"calibration. Name a preset ({', '.join(PRESETS)}), or set mean and std.",
            )
        yield "mean", [0.5] * one.channels, "Pixels become 0 to 1, and then (pixel - mean) / std."
        yield "std", [0.25] * one.channels, " "
        yield "resize", "stretch", '"crop", "stretch" or "letterbox".'
        if one.channels < 3 or one.kind == "volume":
            yield "window", [-160, 240], ""
        else:
            yield "colour", "rgb", '"rgb", "bgr" or "grey".'
        if one.kind == "picture":
            yield (
                "content",
                "photo",
                'What to generate: "photo", "document", "xray", "ct" or "mri".',
            )
        else:
            yield "content", "mri", 'What to generate: "ct" or "mri".'
    elif one.kind == "text":
        yield "language", "en", '"en", "zh" or "mixed". By default the vocabulary tells.'
        yield "max_length", 128, ""
        yield "pair", True, ""
    elif one.kind == "numbers":
        yield "range", [0, 1], ""
        if one.is_float:
            yield "mean", 0, "Or their mean and deviation."
            yield "std", 1, " "


def _columns(one: Input) -> Iterator[str]:
    count = one.shape[0] if one.shape and isinstance(one.shape[0], int) else 1
    examples = (
        "age = { range = [18, 90], integer = true }",
        "amount = { mean = 120, std = 80, skewed = true, standardise = true }",
        'plan = { categories = ["basic", "plus"], weights = [3, 1] }',
    )
    yield f"# Or describe its {count} feature(s) as a table's columns, in the model's order."
    yield from (f"# columns.{example}" for example in examples[: min(count, _NAMED_COLUMNS)])


def _shapes(inputs: tuple[Input, ...]) -> Iterator[str]:
    dynamic = [one for one in inputs if one.spec.is_dynamic]
    if dynamic:
        yield "# By default the engine takes batches of 1 to 32, and the sizes in the data."
    for bound, batch, other in (
        (("min", 1, 32), ("opt", 8, 128), ("max", 32, 256)) if dynamic else ()
    ):
        shapes = []
        for one in dynamic:
            fallbacks = [batch if one.batched else other] + [other] * (len(one.spec.shape) - 1)
            pairs = zip(one.spec.shape, fallbacks, strict=True)
            shapes.append(
                f"{one.name}:" + "x".join(str(a if isinstance(a, int) else b) for a, b in pairs)
            )
        yield f"# {bound}_shapes = {_spell(','.join(shapes))}"


def _open_axes(one: Input) -> bool:
    axes = one.sides if one.kind in PICTURE_KINDS else one.shape if one.kind == "numbers" else ()
    return any(isinstance(axis, str) for axis in axes)


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(printable, 96, initial_indent="# ", subsequent_indent="# ")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _spell(name)


def _spell(value: object) -> str:
    """For strings, numbers and lists of them, JSON's spelling is TOML's."""
    return json.dumps(value, ensure_ascii=False)
