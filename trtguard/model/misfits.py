"""Settings that do not fit a model's inputs. Each function yields every fault that it finds."""

from collections.abc import Iterator, Sequence

from trtguard.core.signature import Shape, spell_shape
from trtguard.model.axes import sizes_in
from trtguard.model.described import (
    PICTURE_KINDS,
    TEXT_KINDS,
    ModelInput,
    ModelSignature,
    fits,
    quoted,
    without,
)
from trtguard.model.options import InputOptions, ShapeFlags
from trtguard.model.presets import states_scaling, with_preset
from trtguard.model.sizes import BATCH, PAST

_RANKS = {"picture": (2, 3), "volume": (3, 4), "table": (0, 1)} | {
    kind: (1,) for kind in TEXT_KINDS if kind != "mask"
}
_LONG_AXES = {"audio": 1, "spectrogram": 2}  # Those that are longer than one.


def name_faults(signature: ModelSignature, options: InputOptions) -> Iterator[str]:
    names = [spec.name for spec in signature.inputs]
    for name in options.settings:
        if name not in names:
            yield (
                f'The settings describe an input "{name}", but the model has {quoted(names)}. '
                f"Rename or remove [inputs.{name}]."
            )
    for bound, shapes in options.shapes.by_bound():
        for name in (name for name in shapes if name not in names):
            yield (
                f'--{bound}-shapes names an input "{name}", but the model has {quoted(names)}. '
                "Correct the name."
            )
    for spec in signature.inputs:
        if spec.dtype in ("object", "str", "string"):
            yield (
                f'The input "{spec.name}" takes strings, which TensorRT cannot. Export the model '
                "without its tokenizer or encoder."
            )


def kind_fault(inp: ModelInput) -> str | None:
    """Why an input cannot be of the kind that the settings state, if it cannot."""
    rank, long_axes = len(inp.shape), sum(size != 1 for size in inp.shape)
    is_fit = rank in _RANKS.get(inp.kind, (rank,)) and _LONG_AXES.get(inp.kind) in (None, long_axes)
    if is_fit and not (inp.kind == "shape" and inp.spec.is_dynamic):
        return None
    return f'{inp.spec} cannot be of kind "{inp.kind}". Correct [inputs.{inp.name}].'


def setting_faults(inp: ModelInput) -> Iterator[str]:
    settings, where = inp.settings, f"[inputs.{inp.name}]"
    if inp.kind == "constant" and settings.value is None:
        yield f'The input "{inp.name}" is a constant. Set its value in {where}.'
    if settings.batch_axis is not None and settings.batch_axis >= len(inp.spec.shape):
        yield f"{inp.spec} has no axis {settings.batch_axis}. Correct batch_axis in {where}."
    pictured = inp.kind in PICTURE_KINDS
    axes = without(inp.shape, inp.channel_axis) if pictured else inp.shape
    if settings.size and not fits(settings.size, axes):
        yield f"The size in {where} does not fit {inp.spec}. Correct or remove it."
    if pictured and states_scaling(settings):
        yield from _preparation_faults(inp, where)


def _preparation_faults(inp: ModelInput, where: str) -> Iterator[str]:
    settings = with_preset(inp.settings)
    stated = (inp.settings.mean, inp.settings.std)
    if any(values and len(values) not in (1, inp.channels) for values in stated):
        yield (
            f"{inp.spec} has {inp.channels} channel(s). In {where}, give mean and std one "
            "number, or one for each channel."
        )
    if inp.kind == "picture" and inp.channels > 4:
        yield (
            f"{inp.spec} has more channels than a picture. Set its layout in {where}, or "
            'kind = "numbers".'
        )
    unscaled = settings.intensity == "raw" and settings.mean == (0,) and settings.std == (1,)
    if not inp.is_float and not unscaled:
        yield (
            f"{inp.spec} takes whole numbers, so the model scales its own pixels. Use "
            f"--preprocess raw or none, and set only the resizing in {where}."
        )
    elif settings.intensity != "raw" and max(settings.mean or (0,)) > 2:
        yield (
            f'The mean in {where} is for pixels of 0 to 255. Add intensity = "raw", or divide '
            "mean and std by 255."
        )


def flag_faults(inputs: Sequence[ModelInput], flags: ShapeFlags) -> list[str]:
    """Shapes that do not fit their input. If all do, shapes that contradict each other."""
    misfits = [
        f"--{bound}-shapes gives {spell_shape(shapes[inp.name])}, {fault}"
        for bound, shapes in flags.by_bound()
        for inp in inputs
        if inp.name in shapes and (fault := _misfit(inp, shapes[inp.name], is_least=bound == "min"))
    ]
    return misfits or list(_contradictions(inputs, flags))


def _misfit(inp: ModelInput, shape: Shape, *, is_least: bool) -> str | None:
    if inp.is_shape_tensor:
        fixed = tuple("?" if size.terms else size.at({}) for size in inp.values)
        if fits(shape, fixed):
            return None
        return (
            f"which does not fit the values of {inp.spec}. Those set a shape inside the model, "
            f"so give the {len(fixed)} value(s) themselves, and not the input's shape."
        )
    if not fits(shape, inp.spec.shape):
        return (
            f"which does not fit the input {inp.spec}. Give every axis, and change only the "
            "dynamic ones."
        )
    if not is_least and inp.kind != "state" and not all(shape):
        return f'which leaves "{inp.name}" empty. Only --min-shapes, or a cache, may have a 0.'
    return None


def _contradictions(inputs: Sequence[ModelInput], flags: ShapeFlags) -> Iterator[str]:
    solved = [sizes_in(inputs, shapes) for _, shapes in flags.by_bound()]
    for inp in (inp for inp in inputs if any(inp.name in shapes for _, shapes in flags.by_bound())):
        series = ([size.at(s) for s in solved if size.is_known(s)] for size in inp.profiled)
        if any(sizes != sorted(sizes) for sizes in series):
            yield (
                f'The shapes of "{inp.name}" must not shrink from --min-shapes to --opt-shapes to '
                "--max-shapes. Correct them."
            )
    for (bound, shapes), sizes in zip(flags.by_bound(), solved, strict=True):
        for inp in (inp for inp in inputs if inp.name in shapes and not inp.is_shape_tensor):
            implied = tuple(size.at(sizes) for size in inp.axes)
            for size, name, given, wanted in zip(
                inp.axes, inp.spec.shape, shapes[inp.name], implied, strict=True
            ):
                # Two batches, or two caches, of different names may well differ.
                is_own = size.variables in ([BATCH], [PAST]) and not any(
                    name != "?" and name in other.spec.shape for other in inputs if other is not inp
                )
                if given != wanted and not is_own:
                    yield (
                        f'--{bound}-shapes gives {spell_shape(shapes[inp.name])} for "{inp.name}", '
                        f"but the axes that go with its own make that {spell_shape(implied)}. "
                        "Correct it, or leave it out."
                    )
                    break
