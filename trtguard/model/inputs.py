"""What each input of a model takes, from the settings and else from the model itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from trtguard.core.config.data import InputSettings, PresetName
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import InputFile
from trtguard.model import misfits
from trtguard.model.axes import with_axes, with_stated_sizes
from trtguard.model.batch_axes import with_batch_axes
from trtguard.model.described import (
    PICTURE_KINDS,
    SHARED_KINDS,
    TEXT_KINDS,
    InputTraits,
    ModelInput,
    ModelSignature,
)
from trtguard.model.kinds import first_kind, with_kinds
from trtguard.model.options import InputOptions
from trtguard.model.presets import states_scaling
from trtguard.model.states import with_states

__all__ = [
    "PICTURE_KINDS",
    "TEXT_KINDS",
    "ModelInput",
    "ModelInputs",
    "ModelSignature",
    "describe_inputs",
]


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

    def leader(self, inp: ModelInput) -> ModelInput | None:
        """The input that a mask, positions, lengths or sizes belong to."""
        return None if inp.follows is None else self.described[inp.follows]

    @property
    def fixed_batch(self) -> int | None:
        """How many samples the model takes at once, or None if it takes any number."""
        if any(not inp.batched and inp.kind not in SHARED_KINDS for inp in self):
            return 1
        sizes = (inp.spec.shape[inp.batch_axis] for inp in self if inp.batch_axis is not None)
        return next((size for size in sizes if isinstance(size, int)), None)

    def with_tokenizer(self, tokenizer: InputFile) -> "ModelInputs":
        return describe_inputs(self.signature, replace(self.options, tokenizer=tokenizer))

    def with_settings(self, settings: Mapping[str, InputSettings]) -> "ModelInputs":
        """The inputs described again, with these `[inputs.NAME]` sections replaced."""
        merged = {**self.options.settings, **settings}
        return describe_inputs(self.signature, replace(self.options, settings=merged))


def describe_inputs(signature: ModelSignature, options: InputOptions) -> ModelInputs:
    """Decide each input's kind and axes. One UsageError lists all options that do not fit."""
    if not signature.inputs:
        raise UsageError("The model has no inputs. Export it again with its inputs.")
    inputs = [
        ModelInput(spec, "numbers", options.for_input(spec.name), traits)
        for position, spec in enumerate(signature.inputs)
        for traits in [signature.traits.get(position, InputTraits())]
    ]
    inputs = [replace(inp, kind=first_kind(inp)) for inp in inputs]
    inputs = with_kinds(with_batch_axes(with_states(inputs, signature.outputs)), options)
    faults = list(misfits.name_faults(signature, options))
    if wrong := [fault for inp in inputs if (fault := misfits.kind_fault(inp))]:
        raise UsageError("\n".join(faults + wrong))
    inputs = with_axes([_with_scaling(inp, options.preset) for inp in inputs], options.shapes)
    faults += misfits.flag_faults(inputs, options.shapes)
    inputs = with_stated_sizes(inputs, options.shapes)
    faults += (fault for inp in inputs for fault in misfits.setting_faults(inp))
    if faults:
        raise UsageError("\n".join(faults))
    return ModelInputs(signature, options, tuple(inputs))


def _with_scaling(inp: ModelInput, preset: PresetName | None) -> ModelInput:
    if inp.kind not in PICTURE_KINDS:
        return inp
    preset = preset or inp.settings.preprocess
    if not (preset or inp.is_float or states_scaling(inp.settings)):
        preset = "raw"  # Whole numbers cannot have been scaled.
    return replace(inp, settings=inp.settings.model_copy(update={"preprocess": preset}))
