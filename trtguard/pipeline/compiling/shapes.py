"""Narrowing a bundle's range of shapes to what the shape flags ask for."""

from collections.abc import Mapping, Sequence
from typing import Any

from trtguard.core.config.build import BuildSettings, ProfileSettings
from trtguard.core.errors import UsageError
from trtguard.core.evidence import BuildRecord
from trtguard.core.signature import Shape, ShapeRange, TensorSpec, spell_shape
from trtguard.model.batch_axes import is_placeholder

Ranges = dict[str, ShapeRange]
Bounds = tuple[Mapping[str, Shape], Mapping[str, Shape], Mapping[str, Shape]]


def choose_shapes(record: BuildRecord, settings: BuildSettings) -> dict[str, Any]:
    """A new record's shapes: the bundle's, or just the profiles that the settings describe."""
    asked: list[BuildSettings | ProfileSettings] = [settings, *settings.extra_profiles]
    bounds = [(each.min_shapes, each.opt_shapes, each.max_shapes) for each in asked]
    profiles, values = record.profiles, record.shape_values
    if any(map(any, bounds)):
        ranges = [_within_any_profile(record, each) for each in bounds]
        profiles = tuple({name: each[name] for name in record.profile} for each in ranges)
        # The profiles share these, so only the first may narrow them, and only if it is alone.
        values = {name: ranges[0][name] for name in values} if len(ranges) == 1 else values
    return {"profile": profiles[0], "more_profiles": profiles[1:], "shape_values": values}


def _within_any_profile(record: BuildRecord, bounds: Bounds) -> Ranges:
    refusals = []
    for profile in record.profiles:
        try:
            return _narrowed(record, profile | record.shape_values, bounds)
        except UsageError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _narrowed(record: BuildRecord, ranges: Ranges, bounds: Bounds) -> Ranges:
    """The ranges with each smallest, tuned and largest shape that `bounds` gives.

    A size that is given for one input holds for every input that has the same axis.
    """
    for shapes in bounds:
        for name, shape in shapes.items():
            _require_within(record.inputs, ranges, name, shape)
    axes = {name: _axis_keys(record, name, span) for name, span in ranges.items()}
    by_axis = [
        {
            key: size
            for n in shapes
            if n in axes
            for key, size in zip(axes[n], shapes[n], strict=True)
        }
        for shapes in bounds
    ]
    result = {}
    for name, span in ranges.items():
        low, tuned, high = (
            shapes.get(name) or tuple(map(sizes.get, axes[name], old))
            for shapes, sizes, old in zip(
                bounds, by_axis, (span.min, span.opt, span.max), strict=True
            )
        )
        # A tuned size that no flag gives moves into the new range.
        tuned = tuple(
            size if key in by_axis[1] else min(max(size, least), most)
            for key, least, size, most in zip(axes[name], low, tuned, high, strict=True)
        )
        if not ShapeRange(low, tuned, high).is_within(span) or not _in_order(low, tuned, high):
            spelled = ", ".join(map(spell_shape, (low, tuned, high)))
            raise UsageError(
                f'"{name}" would have the smallest, tuned and largest shapes {spelled}. They '
                f"must be in that order, from {spell_shape(span.min)} to {spell_shape(span.max)}."
            )
        result[name] = ShapeRange(low, tuned, high)
    return result


def _require_within(inputs: Sequence[TensorSpec], ranges: Ranges, name: str, shape: Shape) -> None:
    fixed = {spec.name: spec.shape for spec in inputs}
    if name not in fixed:
        raise UsageError(
            f'A shape is given for "{name}", and the inputs are {", ".join(fixed)}. Correct it.'
        )
    if span := ranges.get(name):
        fits = ShapeRange(shape, shape, shape).is_within(span)
        takes = f"from {spell_shape(span.min)} to {spell_shape(span.max)}"
    else:
        fits, takes = shape == fixed[name], f"only as {'x'.join(map(str, fixed[name]))}"
    if not fits:
        raise UsageError(
            f'"{name}" is given the shape {spell_shape(shape)}, and the bundle takes it '
            f"{takes}. A compile can only narrow that. For other shapes, build the model again."
        )


def _axis_keys(record: BuildRecord, name: str, span: ShapeRange) -> list[object]:
    """A key for each axis, which is the same for the axes that have one size.

    Those are the axes of one name, and unnamed first axes with one range, which are the batch.
    """
    spec = next(spec for spec in record.inputs if spec.name == name)
    keys: list[object] = [(name, axis) for axis in range(len(span.min))]
    for axis, label in enumerate(() if name in record.shape_values else spec.shape):
        if isinstance(label, str) and not is_placeholder(label):
            keys[axis] = label
        elif isinstance(label, str) and axis == 0:
            keys[axis] = (span.min[0], span.opt[0], span.max[0])
    return keys


def _in_order(*shapes: Shape) -> bool:
    return all(a <= b <= c for a, b, c in zip(*shapes, strict=True))
