"""What a synthetic set says about the inputs that it was made for.

A set must be read the way that it was made, so its recipe fills in what the settings leave open.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from trtguard.core.config.data import InputSettings, Kind
from trtguard.model.described import AUDIO_KINDS, PICTURE_KINDS, ModelInput
from trtguard.model.inputs import ModelInputs
from trtguard.model.presets import states_scaling

RECIPE_FILE = "trtguard-recipe.json"
SIGNATURE_FILE = "trtguard-recipe.sigstore.json"


@dataclass(frozen=True)
class GeneratedInput:
    kind: Kind
    settings: InputSettings


GeneratedInputs = Mapping[str, GeneratedInput]  # By the input's folder in the set.


def settings_from_set(inp: ModelInput, generated: GeneratedInputs) -> dict[str, Any]:
    """The settings under which the set is read, and under which more data like it is made."""
    made = generated.get(inp.folder)
    if made is None or inp.settings.columns:
        return {}
    fields = made.settings.model_dump(exclude_defaults=True)
    if {inp.kind, made.kind} <= {*AUDIO_KINDS, "numbers"} and not inp.settings.kind:
        is_plain = inp.kind == made.kind == "numbers"
        return fields if is_plain else fields | {"kind": made.kind}
    if inp.kind != made.kind and (inp.kind, made.kind) != ("numbers", "table"):
        return {}
    if inp.kind in PICTURE_KINDS and states_scaling(inp.settings):
        return {key: fields[key] for key in ("size", "content") if key in fields}
    return fields


def for_reading_set(inputs: ModelInputs, generated: GeneratedInputs) -> ModelInputs:
    """The inputs, with the set's own scaling and text length where they have none."""

    def completed(inp: ModelInput) -> ModelInput:
        if (made := generated.get(inp.folder)) is None:
            return inp
        if inp.kind in PICTURE_KINDS and not states_scaling(inp.settings):
            own = inp.settings.model_dump(exclude_defaults=True)
            return replace(inp, settings=made.settings.model_copy(update=own))
        if inp.kind == "text" and not inp.max_length:
            limit = {"max_length": made.settings.max_length}
            return replace(inp, settings=inp.settings.model_copy(update=limit))
        return inp

    return replace(inputs, described=tuple(map(completed, inputs)))
