"""Samples joined into what a model is fed, with each input that has no data derived from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trtguard.core.signature import Shape
from trtguard.model.described import SIGNAL_KINDS, Masking, ModelInput
from trtguard.model.feeding import Array
from trtguard.model.inputs import ModelInputs
from trtguard.model.sizes import BATCH, PAST, Sizes
from trtguard.model.states import attends_to_encoder, is_named_cache

_HIDDEN_SCORE = -10_000  # What an additive mask holds for padding. FP16 can hold it too.
_USUAL_END_TOKEN = 2


@dataclass(frozen=True)
class Sample:
    arrays: dict[str, Array] = field(repr=False)  # For the inputs that have data.
    sizes: Sizes
    shapes: tuple[Shape, ...]  # What each input's array is padded or cut to.

    @classmethod
    def at(cls, inputs: ModelInputs, sizes: Sizes, arrays: dict[str, Array]) -> "Sample":
        return cls(arrays, sizes, shapes_at(inputs, sizes))


def shapes_at(inputs: ModelInputs, sizes: Sizes) -> tuple[Shape, ...]:
    return tuple(tuple(size.at(sizes) for size in inp.sample_axes) for inp in inputs)


def make_feeds(
    inputs: ModelInputs, samples: Sequence[Sample], rows: int, pad_id: int = 0
) -> dict[str, Array]:
    """One batch of `rows` rows, of which those after the samples repeat the last one."""
    shapes = [max(alike) for alike in zip(*(sample.shapes for sample in samples), strict=True)]
    feeds = {}
    for position, (inp, shape) in enumerate(zip(inputs, shapes, strict=True)):
        whole = list(shape)
        whole.insert(inp.batch_axis or 0, rows if inp.batched else 1)
        feed = np.full(whole, pad_id if inp.kind == "text" else 0, inp.spec.dtype)
        by_row = np.moveaxis(feed, inp.batch_axis or 0, 0)
        for row, sample in enumerate(samples[: len(by_row)]):
            array = sample.arrays.get(inp.name)
            if array is None:
                by_row[row] = _derived(inputs, position, sample, shapes, rows)
            else:
                common = tuple(map(slice, map(min, array.shape, shape)))
                by_row[row, ...][common] = array[common]
        by_row[len(samples) :] = by_row[min(len(samples), len(by_row)) - 1]
        feeds[inp.name] = feed if inp.batched else feed.reshape(shape)
    return feeds


def masking_of(mask: ModelInput) -> Masking:
    """By what the graph does with it, else by PyTorch's rule that a padding mask marks padding."""
    return mask.traits.masking or ("hide" if "padding" in mask.name.lower() else "keep")


def _derived(
    inputs: ModelInputs, position: int, sample: Sample, shapes: Sequence[Shape], rows: int
) -> Array | float:
    """The values of an input that the sample has no array for."""
    inp, shape, sizes = inputs.described[position], shapes[position], sample.sizes
    leader, padding = inputs.leader(inp), 0
    if leader and leader.kind == "text" and leader.name in sample.arrays:
        padded = shapes[inp.follows or 0][0]
        padding = max(0, padded - len(sample.arrays[leader.name]))
        if inp.kind == "lengths":
            return padded - padding
    if inp.kind == "constant":
        return np.resize(inp.settings.value or 0, shape[-1:])
    if inp.values:
        return np.resize([size.at({**sizes, BATCH: rows}) for size in inp.values], shape[-1:])
    if inp.kind == "mask":
        return _mask(inp, shape, padding, is_causal=bool(leader and leader.has_cache))
    if inp.kind == "positions":
        return np.arange(shape[0]) + sizes.get(PAST, 0)
    if inp.kind == "cache-switch":
        return sizes.get(PAST, 1) > 0
    if inp.kind == "state" and (
        attends_to_encoder(inp) or (is_named_cache(inp) and inp.output is None)
    ):  # Another model fills it.
        return np.random.default_rng(position).standard_normal(shape)
    # A signal has no array only in a trial, where anything will do that is no division by zero.
    if inp.kind == "text":  # A classifier may look for the token that ends the text.
        return np.where(np.arange(shape[0]) == shape[0] - 1, _USUAL_END_TOKEN, 0)
    return 0.5 if inp.kind in SIGNAL_KINDS and inp.is_float else 0


def _mask(inp: ModelInput, shape: Shape, padding: int, *, is_causal: bool) -> Array:
    length = shape[-1] if shape else 1
    kept = np.arange(length) < length - padding
    if len(shape) > 1 and (is_causal or "causal" in inp.name or "tgt" in inp.name):
        kept = kept & np.tri(shape[-2], length, length - shape[-2], dtype=bool)
    kept = kept if shape else kept[0]
    masking = masking_of(inp)
    return np.where(
        kept, masking == "keep", _HIDDEN_SCORE if masking == "add" else masking == "hide"
    )
