"""The optimisation profiles that follow an engine's first, as `--extra-profile` gives them."""

from collections.abc import Mapping, Sequence

from trtguard.core.config.build import ProfileSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import Shape, ShapeRange, TensorSpec, spell_shape
from trtguard.model.batch_axes import is_placeholder
from trtguard.model.described import fits


def extra_profiles(
    settings: Sequence[ProfileSettings], inputs: Sequence[TensorSpec]
) -> tuple[dict[str, ShapeRange], ...]:
    """Each profile's range for every input that has a dynamic axis. Raises UsageError.

    An input may be left out if the others give the sizes of all its named axes.
    """
    dynamic = [spec.name for spec in inputs if spec.is_dynamic]
    if settings and not dynamic:
        raise UsageError("The model has no dynamic axis, so it takes no extra profile. Drop it.")
    profiles = []
    for number, given in enumerate(settings, 1):
        what = f"Extra profile {number}"
        bounds = [
            _completed(shapes, inputs, what)
            for shapes in (given.min_shapes, given.opt_shapes, given.max_shapes)
        ]
        profiles.append({name: ShapeRange(*(b[name] for b in bounds)) for name in dynamic})
        for name, span in profiles[-1].items():
            if not all(a <= b <= c for a, b, c in zip(span.min, span.opt, span.max, strict=True)):
                raise UsageError(
                    f'{what} lets the shapes of "{name}" shrink. Give the smallest, the tuned and '
                    "the largest, in that order."
                )
    return tuple(profiles)


def _completed(
    shapes: Mapping[str, Shape], inputs: Sequence[TensorSpec], what: str
) -> dict[str, Shape]:
    specs = {spec.name: spec for spec in inputs}
    sizes: dict[str, set[int]] = {}
    for name, shape in shapes.items():
        if name not in specs:
            raise UsageError(
                f'{what} names "{name}", and the inputs are {", ".join(specs)}. Correct the name.'
            )
        if not fits(shape, specs[name].shape):
            raise UsageError(
                f"{what} gives {spell_shape(shape)}, which does not fit {specs[name]}. Correct it."
            )
        for axis, size in zip(specs[name].shape, shape, strict=True):
            if isinstance(axis, str) and not is_placeholder(axis):
                sizes.setdefault(axis, set()).add(size)
    completed = dict(shapes)
    for spec in (spec for spec in inputs if spec.name not in shapes):
        choices = [sizes.get(axis, ()) if isinstance(axis, str) else [axis] for axis in spec.shape]
        if any(len(choice) != 1 for choice in choices):
            raise UsageError(f"{what} leaves the sizes of {spec} open. Give its shapes too.")
        completed[spec.name] = tuple(size for choice in choices for size in choice)
    return completed
