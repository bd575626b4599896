"""Settings that the user left open, filled in from the model and the files beside it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trtguard.core.config import Config
from trtguard.core.config.data import InputSettings
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import ModelSignature
from trtguard.model import companions
from trtguard.model.first_nodes import FirstNodes
from trtguard.model.inputs import MOST_TOKENS, PICTURE_KINDS, Input, describe_inputs
from trtguard.model.presets import states_scaling
from trtguard.synth.recipe import RECIPE_FILE, Part, parse_recipe

_Clue = tuple[str, dict[str, Any]]  # Where it comes from, and the settings that it gives.
# The values of ONNX's own Image.* metadata.
_PIXEL_RANGES = {
    "nominalrange_0_255": "raw",
    "normalized_0_1": "unit",
    "normalized_1_1": "symmetric",
}
_PIXEL_FORMATS = {"gray8": "grey", "rgb8": "rgb", "rgba8": "rgb", "bgr8": "bgr", "bgra8": "bgr"}


def complete_settings(model: Path, signature: ModelSignature, config: Config) -> Config:
    """`model` is the user's own path, since its companions lie beside that."""
    inputs = describe_inputs(signature, config)
    has_text = any(one.kind == "text" for one in inputs)
    if has_text and not config.data.tokenizer and (found := companions.tokenizer(model)):
        notice("Using the tokenizer.json beside the model.")
        config = config.override(data={"tokenizer": found})
    graph, completed, parts = FirstNodes(model), dict(config.inputs), _parts(config.data.calib)
    for one in inputs:
        own = config.inputs.get(one.name, InputSettings()).model_dump(exclude_defaults=True)
        made = ("the synthetic set's recipe", _from_recipe(one, parts.get(one.folder)))
        for source, fields in (made, *_clues(one, model, signature, graph, config)):
            # A clue that makes no sense is no clue, and the user is then asked.
            with suppress(ValidationError):
                if fields:
                    completed[one.name] = InputSettings.model_validate(fields | own)
                    notice(f'Taking settings for "{one.name}" from {source}.')
                    break
    return config.model_copy(update={"inputs": completed})


def _parts(calib: Path | None) -> dict[str, Part]:
    """The gate scans this recipe with its set, and says so if it is damaged."""
    with suppress(OSError, UsageError):
        if calib:
            recipe = parse_recipe((calib / RECIPE_FILE).read_bytes(), RECIPE_FILE)
            return {part.folder: part for part in recipe.parts}
    return {}


def _from_recipe(one: Input, part: Part | None) -> dict[str, Any]:
    """How a set was made is how to read it, and how to make more like it."""
    if part is None or one.settings.columns:
        return {}
    fields = part.settings.model_dump(exclude_defaults=True)
    if one.kind in PICTURE_KINDS and states_scaling(one.settings):
        fields = {key: fields[key] for key in ("size", "content") if key in fields}
    if one.kind != part.generator and (one.kind, part.generator) != ("numbers", "table"):
        return {}
    return fields


def _clues(
    one: Input, model: Path, signature: ModelSignature, graph: FirstNodes, config: Config
) -> list[_Clue]:
    settings = one.settings
    if one.kind in PICTURE_KINDS and not states_scaling(settings):
        beside = companions.preprocessing(model) if one.kind == "picture" else {}
        if len(beside.get("mean", ())) not in (0, 1, one.channels):
            beside = {}
        stated = _from_metadata(signature)
        if any(isinstance(side, int) for side in one.sides):
            for fields in (beside, stated):
                fields.pop("size", None)
        return [
            ("the model's metadata", stated),
            ("the configuration beside the model", beside),
            ("the model's first nodes", graph.pixel_scale(one.name)),
        ]
    if one.kind == "text":
        limit = None if one.max_length else companions.most_tokens(model)
        fields = {"max_length": limit} if limit and limit < MOST_TOKENS else {}
        # With no tokenizer, accuracy is measured on random ids, which the model must know.
        ids = {} if config.data.tokenizer or settings.range else graph.id_range(one.name)
        return [("the model and its configuration", fields | ids)]
    if one.kind == "numbers" and not (settings.range or settings.mean or settings.std):
        width = one.shape[-1] if one.shape else 1
        fields = graph.spread(one.name, width) if one.is_float else graph.id_range(one.name)
        return [("the model's first nodes", fields)]
    return []


def _from_metadata(signature: ModelSignature) -> dict[str, Any]:
    metadata = {key.lower(): value.lower() for key, value in signature.metadata.items()}
    if preset := _PIXEL_RANGES.get(metadata.get("image.nominalpixelrange", "")):
        colour = _PIXEL_FORMATS.get(metadata.get("image.bitmappixelformat", ""))
        return {"preprocess": preset} | ({"colour": colour} if colour else {})
    if metadata.get("author") != "ultralytics":
        return {}
    sides = metadata.get("imgsz", "").strip("[]()").split(",")
    size = {"size": sides} if len(sides) == 2 else {}
    if metadata.get("task") == "classify":
        return {"preprocess": "unit", "resize": "crop"} | size
    return {"preprocess": "yolo"} | size
