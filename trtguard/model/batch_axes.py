"""Which axis of each input counts samples."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trtguard.model.described import SHARED_KINDS, ModelInput, has_picture_sides, words_of

_BATCH_NAME = re.compile(r"(?i)[\w .-]*batch[\w-]*( size)?|b|bs|bsz")
_LENGTH_WORDS = {
    "seq", "seqlen", "sequence", "len", "length", "time", "timesteps", "t", "steps", "frames",
    "tokens", "past", "nodes", "edges", "vertices", "atoms", "height", "width",
}  # fmt: skip
# What exporters write for every open axis alike.
_PLACEHOLDERS = ("?", "-1", "none", "null", "unk", "unknown", "dynamic", "n/a")


def is_placeholder(name: str) -> bool:
    return name.lower() in _PLACEHOLDERS


def with_batch_axes(inputs: Sequence[ModelInput]) -> list[ModelInput]:
    """The inputs with their batch axes: from the settings, else from names, shapes and graph."""
    candidates = [
        inp
        for inp in inputs
        if inp.spec.shape and inp.kind != "shape" and not _is_lone_picture(inp)
    ]
    guessed = _open_batch(candidates) or _fixed_batch(candidates)
    axes = {inp.name: _stated(inp, guessed.get(inp.name)) for inp in inputs}
    sizes = {inp.spec.shape[axis] for inp in inputs if (axis := axes[inp.name]) is not None}
    is_whole = any(axes[inp.name] is None and inp.kind not in SHARED_KINDS for inp in inputs)
    # If one input has no batch axis, a whole fixed batch of the others counts as one sample.
    if is_whole and any(isinstance(size, int) and size != 1 for size in sizes):
        return list(inputs)
    return [replace(inp, batch_axis=axes[inp.name]) for inp in inputs]


def _stated(inp: ModelInput, guess: int | None) -> int | None:
    settings = inp.settings
    if not inp.spec.shape or settings.batched is False:
        return None
    if settings.batch_axis is not None and settings.batch_axis < len(inp.spec.shape):
        return settings.batch_axis
    return 0 if settings.batched else guess


def _open_batch(inputs: Sequence[ModelInput]) -> dict[str, int]:
    """First the axes that are plainly the batch, then those that agree with them."""
    found = {inp.name: axis for inp in inputs if (axis := _plain_batch(inp)) is not None}
    # A graph's edges pick among its nodes, so the first axis of those does not count samples.
    has_edges = any(inp.traits.is_index and inp.spec.shape[0] == 2 for inp in inputs)
    for inp in sorted(inputs, key=lambda inp: -len(inp.spec.shape)):
        names, lengths = set[str](), set[str]()
        for other in (other for other in inputs if other.name in found):
            for axis, name in _open_axes(other).items():
                if not is_placeholder(name):
                    (names if axis == found[other.name] else lengths).add(name)
        own = _open_axes(inp)
        if inp.name in found or not own:
            continue
        if agreeing := [axis for axis, name in own.items() if name in names]:
            found[inp.name] = agreeing[0]
        elif 0 in own and not (has_edges or own[0] in lengths or _is_length(inp, own[0], names)):
            found[inp.name] = 0
        elif 0 in own and 1 in own and len(inp.spec.shape) == 3 and is_placeholder(own[1]):
            found[inp.name] = 1
    return found


def _plain_batch(inp: ModelInput) -> int | None:
    own = _open_axes(inp)
    if named := [axis for axis, name in own.items() if _BATCH_NAME.fullmatch(name)]:
        return named[0]
    if own.get(0, "").lower() == "n":
        return 0
    if inp.traits.batch_axis in own:
        return inp.traits.batch_axis
    first = own.get(0, "")  # PyTorch's manual writes (S, N, E) and (L, N, E).
    if own.get(1, "").lower() == "n" and (first in ("S", "L") or _is_length(inp, first, set())):
        return 1
    # A state has no length, so an open axis of it can only be the batch.
    if inp.kind != "state" or len(own) != 1:
        return None
    ((axis, name),) = own.items()
    return None if _is_length(inp, name, set()) else axis


def _fixed_batch(inputs: Sequence[ModelInput]) -> dict[str, int]:
    signals = [inp for inp in inputs if inp.kind != "state"]
    widest = max(signals, key=lambda inp: len(inp.spec.shape), default=None)
    if widest is None or len(widest.spec.shape) < 2:
        return {}
    size = widest.spec.shape[widest.traits.batch_axis or 0]
    axes = {inp.name: inp.traits.batch_axis or 0 for inp in inputs}
    alike = (inp.name for inp in inputs if inp.spec.shape[axes[inp.name]] == size)
    return {name: axes[name] for name in alike} if isinstance(size, int) else {}


def _open_axes(inp: ModelInput) -> dict[int, str]:
    axes = enumerate(inp.spec.shape)
    return {axis: name for axis, name in axes if isinstance(name, str) and axis != inp.past_axis}


def _is_length(inp: ModelInput, name: str, batch_names: set[str]) -> bool:
    """Whether an axis's name says that it counts the parts of one sample."""
    words = words_of(name)
    if any(batch in name and re.search(r"[*+/]| x ", name) for batch in batch_names):
        return True  # Such as batch * heads.
    if "samples" in words:  # Of a waveform, or the rows of a table.
        return len(inp.spec.shape) == 1 and not batch_names and inp.is_float
    counts_parts = words[:1] == ["num"] and any(map(_BATCH_NAME.fullmatch, batch_names))
    return counts_parts or not _LENGTH_WORDS.isdisjoint(words)


def _is_lone_picture(inp: ModelInput) -> bool:
    spec, shape = inp.spec, inp.spec.shape
    is_recurrent = inp.kind == "state" or inp.traits.batch_axis is not None
    if len(shape) != 3 or shape[0] == 1 or is_recurrent:
        return False
    if isinstance(shape[0], str):  # Rows of points, such as [n, points, 3], look the same.
        is_named = shape[0].lower() in ("h", "rows") or "height" in words_of(shape[0])
        return shape[2] == 3 and has_picture_sides(shape) and (is_named or spec.dtype == "uint8")
    is_batch = any(isinstance(size, str) and _BATCH_NAME.fullmatch(size) for size in shape)
    return 3 in (shape[0], shape[2]) and has_picture_sides(shape) and not is_batch
