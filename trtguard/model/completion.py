"""Settings that the user left open, filled in from the model and the files beside it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trtguard.core.config.data import InputSettings
from trtguard.core.progress import notice
from trtguard.model.companions import Companions, companion_files, with_tokenizer_beside
from trtguard.model.described import (
    AUDIO_KINDS,
    MOST_TOKENS,
    PICTURE_KINDS,
    SIGNAL_KINDS,
    ModelInput,
    ModelSignature,
    fits,
)
from trtguard.model.first_nodes import FirstNodes
from trtguard.model.generated import GeneratedInputs, settings_from_set
from trtguard.model.inputs import ModelInputs, describe_inputs
from trtguard.model.kinds import is_timestep
from trtguard.model.options import InputOptions
from trtguard.model.presets import describes_numbers, states_scaling
from trtguard.model.signature import read_signature
from trtguard.model.states import attends_to_encoder

_Clue = tuple[str, dict[str, Any]]  # Where it comes from, and the settings that it gives.
# The values of ONNX's own Image.* metadata.
_PIXEL_RANGES = {
    "nominalrange_0_255": "raw",
    "normalized_0_1": "unit",
    "normalized_1_1": "symmetric",
}
_PIXEL_FORMATS = {"gray8": "grey", "rgb8": "rgb", "rgba8": "rgb", "bgr8": "bgr", "bgra8": "bgr"}


def read_inputs(model: Path, options: InputOptions, generated: GeneratedInputs) -> ModelInputs:
    """A model's inputs from its own folder, for the commands that take no snapshot."""
    inputs = describe_inputs(read_signature(model, str(model)), options)
    inputs = with_tokenizer_beside(model, inputs)
    return complete_inputs(inputs, model, Companions(companion_files(model)), generated)


def complete_inputs(
    inputs: ModelInputs, model: Path, companions: Companions, generated: GeneratedInputs
) -> ModelInputs:
    """Fill in each input's settings from the first source that has any. The user's own win."""
    graph, completed = FirstNodes(model), {}
    for inp in inputs:
        own = inputs.options.for_input(inp.name).model_dump(exclude_defaults=True)
        from_set = ("the synthetic set's recipe", settings_from_set(inp, generated))
        for source, fields in chain([from_set], _clues(inp, inputs, companions, graph)):
            # Invalid settings are passed over, and the user is later asked for what is missing.
            with suppress(ValidationError):
                if fields:
                    completed[inp.name] = InputSettings.model_validate(fields | own)
                    notice(f'Taking settings for "{inp.name}" from {source}.')
                    break
    return inputs.with_settings(completed)


def _clues(
    inp: ModelInput, inputs: ModelInputs, companions: Companions, graph: FirstNodes
) -> Iterator[_Clue]:
    """One at a time, so that a file is read only if no earlier source had the settings."""
    settings = inp.settings
    if inp is next(filter(_has_open_encoder_length, inputs), None):  # The others are tied to it.
        states = companions.encoder_states()
        size = [states if isinstance(axis, str) else axis for axis in inp.usual]
        yield "the configuration beside the model", {"size": size} if states else {}
    if inp.kind in PICTURE_KINDS and not states_scaling(settings):
        yield "the model's metadata", _size_if_open(inp, _from_metadata(inputs.signature))
        if inp.kind == "picture":
            beside = companions.preprocessing(inp.channels)
            yield "the configuration beside the model", _size_if_open(inp, beside)
        yield "the model's first nodes", graph.pixel_scale(inp.name)
    elif inp.kind == "text":
        limit = None if inp.max_length else companions.most_tokens()
        fields = {"max_length": limit} if limit and limit < MOST_TOKENS else {}
        # With no tokenizer, accuracy is measured on random ids, which the model must know.
        ids = {} if inputs.options.tokenizer or settings.range else graph.id_range(inp.name)
        yield "the model and its configuration", fields | ids
    elif inp.kind in (*AUDIO_KINDS, "numbers") and not describes_numbers(settings):
        if inp.is_float and not settings.columns:
            yield "the configuration beside the model", _from_audio_config(inp, inputs, companions)
        if inp.kind == "numbers":
            width = inp.shape[-1] if inp.shape else 1
            fields = graph.ids(inp) or (graph.spread(inp.name, width) if inp.is_float else {})
            yield "the model's first nodes", fields
        if inp.kind == "numbers" and "scale_factor" in inp.name and inputs.has("picture"):
            yield "its name", {"range": (0.5, 2)}  # Boxes are divided by it.
        if inp.kind == "numbers" and is_timestep(inp):
            yield "its name", {"range": (0, 999)}


def _has_open_encoder_length(inp: ModelInput) -> bool:
    """Whether a decoder's input holds an encoder's states or their keys, of no stated number."""
    is_encoded = inp.kind in ("numbers", "state") and inp.is_float and attends_to_encoder(inp)
    return is_encoded and sum(isinstance(axis, str) for axis in inp.usual) == 1


def _from_audio_config(
    inp: ModelInput, inputs: ModelInputs, companions: Companions
) -> dict[str, Any]:
    """A feature extractor's settings, for the input that its output fits."""
    sizes = [size for size in inp.shape if size != 1]
    first = next(other for other in inputs if other.kind in SIGNAL_KINDS)
    is_open = inp is first and not inp.settings.kind and not inputs.has(*AUDIO_KINDS, "text")
    if not (inp.kind in AUDIO_KINDS or is_open) or not (extractor := companions.audio()):
        return {}
    bands = extractor.bands
    if len(sizes) == 1 and bands == 1:
        return {"kind": "audio"} | extractor.waveform_settings()
    if len(sizes) != 2 or bands == 1 or not (bands in sizes or inp.kind == "spectrogram"):
        return {}
    fields = {"kind": "spectrogram"} | extractor.spectrogram_settings()
    if inp.kind == "spectrogram" and extractor.frames and len(inp.shape) == 2:
        size = (bands, extractor.frames) if inp.channel_axis == 0 else (extractor.frames, bands)
        is_wanted = fits(size, inp.shape) and any(isinstance(axis, str) for axis in inp.usual)
        fields |= {"size": size} if is_wanted else {}
    return fields


def _size_if_open(inp: ModelInput, fields: dict[str, Any]) -> dict[str, Any]:
    """The settings, without a size if the model fixes a side itself."""
    is_fixed = any(isinstance(side, int) for side in inp.sides)
    return {key: value for key, value in fields.items() if not (is_fixed and key == "size")}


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
