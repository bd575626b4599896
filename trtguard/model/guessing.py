"""Sizes for what neither the model nor the settings fix, and a search for some that run."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice, product
from typing import Any, Literal

from trtguard.core.config.data import InputSettings
from trtguard.model.axes import USUAL_SAMPLE_RATE, side_axes, sizes_in, stated_sizes
from trtguard.model.described import PICTURE_KINDS, SIGNAL_KINDS, ModelInput
from trtguard.model.inputs import ModelInputs
from trtguard.model.sizes import BATCH, PAST, Size, Sizes, Variable, solve

Runs = Callable[[Sizes], bool]  # Whether the model runs at these sizes.
AxisRole = Literal["batch", "past", "tokens", "side", "channels", "length", "value"]

USUAL_TOKENS = 128
_USUAL_LENGTH, _USUAL_PAST, _USUAL_CHOICES = 32, 8, 4
_USUAL_SIDE, _USUAL_VOLUME_SIDE, _LINE_OF_TEXT = 224, 64, (64, 320)
_USUAL_SECONDS, _FRAMES_A_SECOND, _USUAL_BANDS = 3, 100, 80
_USUAL_VALUES = {"start": 0, "Pad": 1, "Tile": 2, "TopK": 5}
_COMMON_SIZES = (
    1, 2, 4, 8, 16, 24, 28, 32, 48, 64, 77, 96, 100, 112, 128, 160, 192, 224, 227, 240, 256, 288,
    299, 300, 320, 384, 416, 448, 480, 512, 518, 576, 640, 768, 800, 1024, 1536, 3000, 16000,
)  # fmt: skip
_COMMON_BATCHES = (2, 3, 4, 8, 16, 32, 64)
_LARGEST = {"batch": 256, "side": 1024, "volume": 256, "tokens": 512, "past": 512, "length": 4096}
_MOST_TRIALS = 1000
# All trials together feed as many values as so many runs at the guess, or on a small feed.
_MOST_RUNS, _SMALL_FEED = 200, 1 << 16


def axis_roles(inputs: ModelInputs) -> dict[Variable, AxisRole]:
    """What each variable counts."""
    roles: dict[Variable, AxisRole] = {}
    for size, role, _ in _open_axes(inputs):
        for variable in size.variables:
            roles.setdefault(variable, role)
    return roles


def usual_sizes(inputs: ModelInputs, known: Sizes | None = None) -> dict[Variable, int]:
    """A size for every variable: as `known` or the settings have it, and else a guess."""
    flags = inputs.options.shapes
    least, most = sizes_in(inputs, flags.min), sizes_in(inputs, flags.max)
    sizes = stated_sizes(inputs.described, flags) | dict(known or {})
    sizes[BATCH] = least.get(BATCH) or 1  # The cheapest to try.
    for size, _, guess in _open_axes(inputs):
        for variable, value in solve([(size, guess)], sizes).items():
            bounded = min(max(value, least.get(variable, value)), most.get(variable, value))
            sizes.setdefault(variable, bounded)
    return sizes


def guessed_variables(inputs: ModelInputs, known: Sizes | None = None) -> set[Variable]:
    """The variables for which `usual_sizes` has only a guess, which may be changed."""
    stated = {*stated_sizes(inputs.described, inputs.options.shapes), *(known or ())}
    return axis_roles(inputs).keys() - stated - {BATCH}


def sizes_to_generate(inputs: ModelInputs) -> tuple[dict[Variable, int], set[Variable]]:
    """The sizes of generated samples, a text's being its longest, and which of them are guesses."""
    sizes, free = usual_sizes(inputs), guessed_variables(inputs)
    for inp in (inp for inp in inputs if inp.kind == "text" and not inp.has_cache):
        longest = solve([(inp.sample_axes[0], inp.max_length or USUAL_TOKENS)])
        sizes |= longest
        free = free - longest.keys() if inp.max_length else free | longest.keys()
    return sizes, free


def find_running(
    inputs: ModelInputs, sizes: Sizes, free: Collection[Variable], runs: Runs
) -> dict[Variable, int] | None:
    """`sizes` if the model runs at them, else the nearest that differ in `free` or the batch."""

    def values(at: Sizes) -> int:
        return sum(math.prod(size.at(at) for size in inp.axes) for inp in inputs)

    # A model may fail for another reason, and only in its last node, so the search is bounded.
    work = _MOST_RUNS * (values(sizes) if inputs.has("text") else max(values(sizes), _SMALL_FEED))
    tried = set()
    for change in islice(_changes(inputs, sizes, free), _MOST_TRIALS):
        candidate = {**sizes, **change}
        if (key := tuple(candidate.values())) in tried or values(candidate) > work:
            continue
        if runs(candidate):
            return candidate
        tried.add(key)
        work -= values(candidate)
    return None


def with_sizes(inputs: ModelInputs, sizes: Sizes) -> ModelInputs:
    """The inputs, with settings under which generated samples have these sizes."""
    changed = {}
    for inp in (inp for inp in inputs if inp.kind in SIGNAL_KINDS and inp.kind != "table"):
        fields: dict[str, Any] = {}
        if inp.kind == "text":
            length = inp.sample_axes[0].at(sizes)
            if not inp.has_cache and length < (inp.max_length or USUAL_TOKENS):
                fields["max_length"] = max(2, length)
        elif inp.kind in PICTURE_KINDS:
            if inp.sides != (sides := tuple(size.at(sizes) for size in side_axes(inp))):
                fields["size"] = sides
        elif inp.usual != (shape := tuple(size.at(sizes) for size in inp.sample_axes)):
            fields["size"] = shape
        if fields:
            own = inputs.options.for_input(inp.name).model_dump(exclude_defaults=True)
            changed[inp.name] = InputSettings.model_validate(own | fields)
    return inputs.with_settings(changed) if changed else inputs


def _open_axes(inputs: ModelInputs) -> Iterator[tuple[Size, AxisRole, int]]:
    """Each open axis or value, with its role and a guess. Those that decide others come first."""
    first = (*PICTURE_KINDS, "text", "audio", "spectrogram")
    if any(BATCH in size.variables for inp in inputs for size in inp.axes):
        yield Size.of(BATCH), "batch", 1
    if any(inp.past_axis is not None for inp in inputs):
        yield Size.of(PAST), "past", _USUAL_PAST
    for inp in sorted(inputs, key=lambda i: (i.kind not in first, i.kind not in SIGNAL_KINDS)):
        for axis, size in enumerate(inp.sample_axes):
            if size.terms:
                yield size, *_guess(inp, axis)
        for size in inp.values if inp.kind == "shape" else ():
            low, high = inp.settings.range or (-math.inf, math.inf)
            usual = _USUAL_VALUES.get(inp.traits.sets_shape or "", 8)
            yield size, "value", int(min(max(usual, low), high))


def _guess(inp: ModelInput, axis: int) -> tuple[AxisRole, int]:
    if inp.kind == "text":
        return "tokens", 1 if inp.has_cache else inp.max_length or USUAL_TOKENS
    if inp.kind == "audio":
        return "length", _USUAL_SECONDS * (inp.settings.sample_rate or USUAL_SAMPLE_RATE)
    if inp.kind == "spectrogram":
        is_bands = axis == inp.channel_axis
        return ("channels", _USUAL_BANDS) if is_bands else ("length", 3 * _FRAMES_A_SECOND)
    if inp.kind == "table":
        return "channels", sum(column.width for column in inp.settings.columns.values())
    if inp.kind not in PICTURE_KINDS:
        if not (inp.kind == "numbers" and "int" in inp.spec.dtype and inp.batched):
            return "length", _USUAL_LENGTH
        # Several rows of tokens in a sample are a few texts, such as a question's choices.
        if axis < len(inp.shape) - 1 and re.search("(?i)seq|len|token", str(inp.shape[-1])):
            return "length", _USUAL_CHOICES
        return "tokens" if len(inp.shape) == 1 else "length", _USUAL_LENGTH
    if axis == inp.channel_axis:
        return "channels", inp.channels
    side = inp.sides[axis - (inp.channel_axis is not None and inp.channel_axis < axis)]
    if isinstance(side, int):
        return "side", side
    if inp.kind == "volume":
        return "side", _USUAL_VOLUME_SIDE
    other = next((side for side in inp.sides if isinstance(side, int)), _USUAL_SIDE)
    is_line = other <= _LINE_OF_TEXT[0] and isinstance(inp.sides[0], int)
    return "side", _LINE_OF_TEXT[1] if is_line else other


def _changes(inputs: ModelInputs, sizes: Sizes, free: Collection[Variable]) -> Iterator[Sizes]:
    """What to try, likeliest first: nothing, a shape tensor's values, the batch, other sizes."""
    roles, flags = axis_roles(inputs), inputs.options.shapes
    least, most = sizes_in(inputs, flags.min), sizes_in(inputs, flags.max)
    mentioned = inputs.signature.mentioned_sizes

    def allowed(variable: Variable, size: int) -> bool:
        role = "volume" if roles[variable] == "side" and inputs.has("volume") else roles[variable]
        limit = max(_LARGEST.get(role, size), 4 * sizes[variable])
        return least.get(variable, 0) <= size <= most.get(variable, limit)

    def ranked(group: list[Variable]) -> list[Sizes]:
        """A group's variables, all set to one size after another, the nearest to theirs first."""
        usual = sizes[group[0]]
        common = _COMMON_SIZES if roles[group[0]] == "side" else (*_COMMON_SIZES, *mentioned)
        nearest = _nearest(common, usual)
        nearest += sorted(set(mentioned).difference(common))
        if roles[group[0]] == "tokens":  # The longest that the model's positions allow.
            nearest.sort(key=lambda size: size > usual)
        return [dict.fromkeys(group, n) for n in nearest if all(allowed(v, n) for v in group)]

    yield {}
    for inp in inputs:
        if inp.kind == "shape":
            for values in _shape_values(inp, inputs, sizes):
                found = solve(zip(inp.values, values, strict=True))
                yield {variable: size for variable, size in found.items() if variable in free}
    if PAST in free:
        yield from ({PAST: size} for size in (1, 0) if allowed(PAST, size))
    batches = []
    if BATCH in roles:
        tuned = sizes_in(inputs, flags.opt).get(BATCH, 1)
        numbers = dict.fromkeys((tuned, *_COMMON_BATCHES, *mentioned))
        batches = [{BATCH: number} for number in numbers if allowed(BATCH, number)]
    yield from batches[:4]
    groups = [[v for v in free if roles[v] == role] for role in ("side", "tokens", "length")]
    groups += [[variable] for variable in free if [variable] not in groups]
    yield from chain.from_iterable(ranked(group) for group in groups[:3] if group)
    # A trace may have fixed several at once, as PyTorch's attention does its batch and lengths.
    together = [v for v in roles if v == BATCH or (v in free and roles[v] != "channels")]
    traced = {1, *inputs.signature.traced_sizes}
    choices = product(*([n for n in _nearest(traced, sizes[v]) if allowed(v, n)] for v in together))
    for choice in islice(choices, _MOST_TRIALS // 2):
        yield dict(zip(together, choice, strict=True))
    yield from batches[4:]
    yield from chain.from_iterable(map(ranked, groups[3:]))


def _nearest(sizes: Collection[int], usual: int) -> list[int]:
    return sorted(set(sizes), key=lambda size: (abs(math.log(size / max(1, usual))), size))


def _shape_values(inp: ModelInput, inputs: ModelInputs, sizes: Sizes) -> Iterator[list[int]]:
    """Values that such a shape tensor often has, going by the other inputs and the outputs."""
    count = len(inp.values)
    signal = next((other for other in inputs if other.kind in SIGNAL_KINDS), None)
    shape = [size.at(sizes) for size in signal.axes] if signal else [1]
    padded = [1] * count + shape
    total = math.prod(shape[1:] if count > 1 else shape)
    if inp.traits.sets_shape == "Resize":
        yield [*padded[:-2], *(2 * side for side in padded[-2:])][-count:]
    for spec in inputs.signature.outputs:
        if len(spec.shape) == count:
            rest = total // math.prod(size for size in spec.shape[1:] if isinstance(size, int))
            for filler in (max(1, rest), 1, 8):
                later = (size if isinstance(size, int) else filler for size in spec.shape[1:])
                yield [spec.shape[0] if isinstance(spec.shape[0], int) else shape[0], *later]
    yield padded[-count:]
    if inp.traits.sets_shape == "Reshape":
        for last in (total, *reversed(inputs.signature.mentioned_sizes)):
            if total and not total % last:
                yield [shape[0], *[1] * count][: max(0, count - 2)] + [total // last, last][-count:]
    for number in (4, 2, 1):
        yield [number] * count
