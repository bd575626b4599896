"""The shapes that an engine is built for: from the flags, else from the data."""

from collections.abc import Mapping

from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import ShapeRange, TensorSpec, spell_shape
from trtguard.model.inputs import ModelSignature, batch_axes, check_shape_flags
from trtguard.model.options import ShapeFlags

DEFAULT_BATCH = (1, 8, 32)

_Given = tuple[int | None, ...]  # An axis's smallest, tuned and largest size, where a flag says.


def choose_profile(
    signature: ModelSignature, seen: Mapping[str, ShapeRange], shapes: ShapeFlags
) -> dict[str, ShapeRange]:
    """A range for each input that has a dynamic axis. `seen` is what the samples had."""
    check_shape_flags(signature, shapes)
    batched = batch_axes(signature)
    flags = shapes.min, shapes.opt, shapes.max
    dynamic = [spec for spec in signature.inputs if spec.is_dynamic]

    def identity(spec: TensorSpec, axis: int) -> object:
        """A key shared by axes of equal length, so that a flag for one input sets them all."""
        if axis == 0 and spec.name in batched:
            return 0
        return (spec.name, axis) if spec.shape[axis] == "?" else spec.shape[axis]

    def given(spec: TensorSpec, axis: int) -> _Given:
        alike = [(spec.name, axis)] + [
            (other.name, index)
            for other in dynamic
            for index, size in enumerate(other.shape)
            if isinstance(size, str) and identity(other, index) == identity(spec, axis)
        ]
        return tuple(next((f[n][i] for n, i in alike if n in f), None) for f in flags)

    profile = {}
    for spec in dynamic:
        axes = [
            (size,) * 3
            if isinstance(size, int)
            else _span(spec, given(spec, axis), _default(spec, axis, batched, signature, seen))
            for axis, size in enumerate(spec.shape)
        ]
        span = profile[spec.name] = ShapeRange(*zip(*axes, strict=True))
        if not all(spec.name in flag for flag in flags):
            notice(
                f'The engine takes "{spec.name}" from {spell_shape(span.min)} to '
                f"{spell_shape(span.max)}, tuned for {spell_shape(span.opt)}. --min-shapes, "
                "--opt-shapes and --max-shapes change that."
            )
    return profile


def _default(
    spec: TensorSpec,
    axis: int,
    batched: set[str],
    signature: ModelSignature,
    seen: Mapping[str, ShapeRange],
) -> _Given:
    if axis == 0 and spec.name in batched:
        return DEFAULT_BATCH
    if not (span := seen.get(spec.name)):
        return None, None, None
    # A text shorter than every sample must still be served.
    is_text = any(
        len(other.shape) == 2
        and other.dtype in ("int32", "int64")
        and other.shape[1] == spec.shape[axis]
        for other in signature.inputs
    )
    return 1 if is_text and len(spec.shape) == 2 else span.min[axis], span.opt[axis], span.max[axis]


def _span(spec: TensorSpec, given: _Given, default: _Given) -> tuple[int, ...]:
    stated = [size for size in given if size]
    if stated != sorted(stated):
        raise UsageError(
            f'The shapes of "{spec.name}" must not shrink from --min-shapes to --opt-shapes to '
            "--max-shapes. Correct them."
        )
    if not stated and not all(default):
        raise UsageError(
            f"{spec} has a dynamic axis, and there is no data to take its size from. Give "
            f"--min-shapes, --opt-shapes and --max-shapes, each as {spec.name}:1x..."
        )
    low, usual, high = (size or stated[0] for size in default)
    low, high = given[0] or min([low, *stated]), given[2] or max([high, *stated])
    return low, given[1] or min(max(usual, low), high), high
