"""The settings that turn files into samples. A record holds only those that were applied."""

from collections.abc import Collection
from dataclasses import replace

from trtguard.core.config.data import InputSettings
from trtguard.model.inputs import PICTURE_KINDS, ModelInputs
from trtguard.model.options import InputOptions

# What a preset does to a picture. A setting of the same name replaces that step.
PICTURE_STEPS = (
    "resize", "crop", "pad", "interpolation", "colour", "intensity", "window", "mean", "std",
)  # fmt: skip
_PREPARING = {
    **{kind: {"preprocess", "multiple", *PICTURE_STEPS} for kind in PICTURE_KINDS},
    "table": {"kind", "columns"},
    "text": {"columns"},
}


def as_applied(inputs: ModelInputs, prepared: Collection[str]) -> InputOptions:
    """The options, without the preprocessing of inputs whose samples all came ready for the model.

    `prepared` names the inputs of which some sample was made from a picture, a row or a text.
    """
    options, settings = inputs.options, dict(inputs.options.settings)
    for inp in inputs:
        if inp.name in settings and inp.name not in prepared:
            kept = settings[inp.name].model_dump(exclude=_PREPARING.get(inp.kind))
            settings[inp.name] = InputSettings.model_validate(kept)
    has_pictures = any(inp.kind in PICTURE_KINDS and inp.name in prepared for inp in inputs)
    return replace(options, settings=settings, preset=options.preset if has_pictures else None)
