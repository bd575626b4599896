"""The shapes that an engine is built for: from the flags, the data, and what the model runs at."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from trtguard.core.progress import notice
from trtguard.core.signature import Shape, ShapeRange, spell_shape
from trtguard.model.axes import sizes_in
from trtguard.model.described import SIGNAL_KINDS, ModelInput, quoted
from trtguard.model.guessing import (
    USUAL_TOKENS,
    AxisRole,
    Runs,
    axis_roles,
    find_running,
    guessed_variables,
    usual_sizes,
)
from trtguard.model.inputs import ModelInputs
from trtguard.model.sizes import BATCH, PAST, Sizes, Variable

DEFAULT_BATCH = (1, 8, 32)
# TensorRT keeps memory for the largest batch of the largest pictures, so these grow only so far.
_MOST_PIXELS = 1 << 19
_LARGEST_STRIDE = 64
_MADE_TO_VARY = ("tokens", "past")
_FLAGS = "--min-shapes, --opt-shapes and --max-shapes"


@dataclass(frozen=True)
class Profile:
    """Each variable's smallest, tuned and largest size. Shapes follow from them, and so agree."""

    min: Sizes
    opt: Sizes
    max: Sizes
    batches: tuple[int, int]  # The fewest and the most samples to run at once.
    shapes: dict[str, ShapeRange]  # Of each input that has a dynamic axis.
    shape_values: dict[str, ShapeRange]  # Of each input whose values set a shape.
    notices: tuple[str, ...] = field(default=(), compare=False)
    # What to try if TensorRT refuses this one: less of what no flag or sample asks for.
    narrower: "Profile | None" = field(default=None, compare=False)
    # The least and the most of each variable in the engine's other profiles that take a sample.
    others: tuple[tuple[Sizes, Sizes], ...] = ()

    def announce(self) -> None:
        for message in self.notices:
            notice(message)


@dataclass
class _Span:
    """One variable's range, with the wider ends to try for it, the widest first."""

    low: int
    usual: int
    high: int
    lower: list[int] = field(default_factory=list)
    higher: list[int] = field(default_factory=list)


def choose_profile(
    inputs: ModelInputs,
    seen: Mapping[str, ShapeRange],
    runs: Runs | None = None,
    *,
    widen: bool = False,
) -> Profile:
    """The flags' shapes, and where there are none, a range around those that the samples had.

    `widen` says that the samples were generated, so that their one size is no evidence of what the
    engine will get. A range is widened only as far as `runs` shows that the model works.
    """
    flags, roles = inputs.options.shapes, axis_roles(inputs)
    given = [sizes_in(inputs, shapes) for _, shapes in flags.by_bound()]
    least, middle, most = _seen_sizes(inputs, seen)
    for inp in (inp for inp in inputs if inp.kind == "shape" and inp.settings.range):
        for variable in {v for size in inp.values for v in size.variables} - {BATCH}:
            for bound, end in zip(given[::2], inp.settings.range or (), strict=True):
                bound.setdefault(variable, int(end))
    streamed = {v for inp in inputs if inp.has_cache for v in inp.sample_axes[0].variables}
    streamed = set() if PAST in middle else streamed
    known = {
        variable: min(max(size, given[0].get(variable, size)), given[2].get(variable, size))
        for variable, size in middle.items()
        if variable not in streamed
    }
    base, free = usual_sizes(inputs, known), guessed_variables(inputs, known)
    running = find_running(inputs, base, free, runs) if runs and roles else None
    base = running or base
    spans = {}
    for variable, role in roles.items():
        size = base[variable]
        span = _Span(min(size, least.get(variable, size)), size, max(size, most.get(variable, 0)))
        if variable in streamed:  # A step holds any part of a text, and not the whole.
            span.higher, span.high = _halves(most.get(variable, USUAL_TOKENS), size), size
        is_single = span.low == span.high and (widen or variable in given[1] or variable in free)
        _propose(span, role, inputs, widen=is_single and variable not in streamed)
        spans[variable] = _within_flags(span, *(bound.get(variable) for bound in given))
    plain = {v: replace(span) for v, span in spans.items() if roles[v] not in _MADE_TO_VARY}
    _extend(spans, base, runs if running else None, roles)
    if PAST in spans and PAST not in middle and PAST not in given[1]:
        spans[PAST].usual = (spans[PAST].low + spans[PAST].high) // 2
    batches, notices = _batches(spans, base, given, runs if running else None, inputs)
    plain.pop(BATCH, None)
    choices = [spans, spans | plain]
    if BATCH in spans:
        rows = batches[0]
        fewest = _within_flags(_Span(rows, rows, rows), *(bound.get(BATCH) for bound in given))
        choices.append(spans | plain | {BATCH: fewest})
    profile = None
    for choice in reversed(choices):
        wider = _profile(inputs, choice, given, batches, notices)
        profile = replace(
            wider, narrower=profile.narrower if profile and wider == profile else profile
        )
    assert profile
    return profile


def with_others(
    profile: Profile, inputs: ModelInputs, others: Sequence[Mapping[str, ShapeRange]]
) -> Profile:
    """The first profile, knowing those of the others whose batches a sample can be run in."""
    bounds = []
    for other in others:
        low = {**profile.min, **sizes_in(inputs, {name: s.min for name, s in other.items()})}
        high = {**profile.max, **sizes_in(inputs, {name: s.max for name, s in other.items()})}
        if low.get(BATCH, 0) <= profile.batches[0] <= high.get(BATCH, sys.maxsize):
            bounds.append((low, high))
    narrower = profile.narrower and with_others(profile.narrower, inputs, others)
    return replace(profile, others=tuple(bounds), narrower=narrower)


def _profile(
    inputs: ModelInputs,
    spans: Mapping[Variable, _Span],
    given: list[dict[Variable, int]],
    batches: tuple[int, int],
    notices: list[str],
) -> Profile:
    bounds = [{v: getattr(s, end) for v, s in spans.items()} for end in ("low", "usual", "high")]
    ranges = {
        inp.name: _range(inp, bounds, inputs)
        for inp in inputs
        if inp.spec.is_dynamic or inp.is_shape_tensor
    }
    values = {inp.name: ranges[inp.name] for inp in inputs if inp.is_shape_tensor}
    shapes = {name: span for name, span in ranges.items() if name not in values}
    notices = [*notices, *_notices(inputs, ranges, spans, axis_roles(inputs), given)]
    return Profile(bounds[0], bounds[1], bounds[2], batches, shapes, values, tuple(notices))


def _seen_sizes(inputs: ModelInputs, seen: Mapping[str, ShapeRange]) -> list[dict[Variable, int]]:
    """The samples' least, middle and most of each variable, over all the inputs that have it."""
    ordered = sorted(inputs, key=lambda inp: inp.kind not in SIGNAL_KINDS)
    bounds = []
    for end, pick in (("min", min), ("opt", max), ("max", max)):
        shapes = {name: getattr(span, end) for name, span in seen.items()}
        sizes = sizes_in(ordered, shapes)
        for inp in (inp for inp in ordered if inp.kind in SIGNAL_KINDS):
            sizes |= {v: pick(n, sizes[v]) for v, n in sizes_in([inp], shapes).items()}
        sizes.pop(BATCH, None)
        bounds.append(sizes)
    return bounds


def _propose(span: _Span, role: AxisRole, inputs: ModelInputs, *, widen: bool) -> None:
    """Add the ends that would make a variable's range more useful."""
    size = span.usual
    if role == "past" and widen:
        texts = (inp.max_length for inp in inputs if inp.has_cache and inp.max_length)
        span.lower, span.higher = [0, 1], _halves(next(texts, USUAL_TOKENS), size)
    elif role == "tokens":  # A text shorter than every sample must still be served.
        span.lower = [1, 2, 4, 8, 16]
        span.higher = span.higher or (
            [4 * size, 2 * size] if widen and not inputs.has("text") else []
        )
    elif role in ("length", "value") and widen:
        is_audio = inputs.has("audio", "spectrogram")
        span.lower = [*(() if is_audio else (1,)), size // 8, size // 4, size // 2]
        span.lower, span.higher = [end for end in span.lower if end > 0], [4 * size, 2 * size]
    elif role == "side" and widen:
        # A model that halves its pictures n times takes multiples of 2 to the n.
        multiples = (inp.settings.multiple or 1 for inp in inputs)
        stride = math.lcm(math.gcd(size, _LARGEST_STRIDE), *multiples)
        ends = [math.ceil(size * share / stride) * stride for share in (0.5, 0.75, 2, 1.5)]
        span.lower, span.higher = ends[:2], ends[2:]


def _halves(most: int, least: int) -> list[int]:
    return [most >> shift for shift in range(most.bit_length()) if most >> shift > least]


def _within_flags(span: _Span, low: int | None, usual: int | None, high: int | None) -> _Span:
    """The span, with each end that a flag gives, and the others moved to make room for them."""
    stated = [size for size in (low, usual, high) if size is not None]
    least = min([span.low, *stated]) if low is None else low
    most = max([span.high, *stated]) if high is None else high
    return _Span(
        least,
        min(max(span.usual, least), most) if usual is None else usual,
        most,
        [size for size in span.lower if size < least] if low is None else [],
        [size for size in span.higher if size > most] if high is None else [],
    )


def _extend(
    spans: dict[Variable, _Span], base: Sizes, runs: Runs | None, roles: Mapping[Variable, AxisRole]
) -> None:
    """Move each span's ends out, as far as the model runs with all of them moved together."""
    if runs is None:  # With nothing to try, only texts and caches, which are made for it, vary.
        for span in (spans[v] for v, role in roles.items() if role in _MADE_TO_VARY):
            span.low, span.high = min([span.low, *span.lower]), max([span.high, *span.higher])
        return
    sides = [variable for variable, role in roles.items() if role == "side"]

    def is_affordable(sizes: Sizes) -> bool:
        area = math.prod(sizes[variable] for variable in sides)
        return area <= max(_MOST_PIXELS, math.prod(base[variable] for variable in sides))

    def works(sizes: Sizes) -> bool:
        return is_affordable(sizes) and runs(sizes)

    def shrinks(sizes: Sizes) -> bool:
        """An axis of 1 also runs against any fixed size, by broadcasting. One of 2 does not."""
        twos = {v: 2 for v, size in sizes.items() if size == 1 and base[v] > 2 and v != PAST}
        return runs(sizes) and (not twos or runs({**sizes, **twos}))

    lows = _farthest(base, {v: span.lower for v, span in spans.items() if span.lower}, shrinks)
    # Sizes that add up, such as a cache's and a step's, must fit at their largest together.
    start = {**base, **{v: s.high for v, s in spans.items() if PAST in spans and v != BATCH}}
    highs = _farthest(start, {v: span.higher for v, span in spans.items() if span.higher}, works)
    for variable, span in spans.items():
        span.low = min(span.low, lows[variable]) if span.lower else span.low
        span.high = max(span.high, highs[variable]) if span.higher else span.high


def _farthest(base: Sizes, ladders: Mapping[Variable, list[int]], works: Runs) -> Sizes:
    """Take the same rung of every ladder until that works. If none does, climb each by itself."""
    for rung in range(max(map(len, ladders.values()), default=0)):
        corner = {**base, **{v: ends[min(rung, len(ends) - 1)] for v, ends in ladders.items()}}
        if works(corner):
            return corner
    corner = dict(base)
    for variable, ends in ladders.items() if len(ladders) > 1 else ():
        climbed = ({**corner, variable: end} for end in ends)
        corner = next(filter(works, climbed), corner)
    return corner


def _batches(
    spans: dict[Variable, _Span],
    base: Sizes,
    given: list[dict[Variable, int]],
    runs: Runs | None,
    inputs: ModelInputs,
) -> tuple[tuple[int, int], list[str]]:
    """Set the batch's span, and return the batches that the samples can be run in."""
    if BATCH not in spans:
        return (1, sys.maxsize), []
    flagged = [bound.get(BATCH) for bound in given]
    span = spans[BATCH] = _within_flags(_Span(*DEFAULT_BATCH), *flagged)
    only = base[BATCH]
    other = only + 1 if only < span.high else span.low
    if runs is None or other == only or (only == max(span.low, 1) and runs({**base, BATCH: other})):
        # Where a shape tensor holds the batch, batches of different sizes cannot be joined.
        return (max(span.low, 1), only if inputs.has("shape") else span.high), []
    if other > only > span.low and not any(flagged) and runs({**base, BATCH: other}):
        span.low, span.usual = only, max(span.usual, only)  # As when a TopK picks among samples.
        return (only, only if inputs.has("shape") else span.high), []
    spans[BATCH] = _within_flags(_Span(only, only, only), *flagged)
    notices = []
    if spans[BATCH].low == spans[BATCH].high:
        notices.append(
            f"The model's batch axis is open, but it runs only with a batch of {only}, so the "
            "engine takes that. A Reshape to a fixed shape often does this."
        )
    elif not inputs.has("shape"):
        notices.append(
            f"warning: the model runs only with a batch of {only}, so TensorRT may refuse the "
            f"shape flags. Give a batch of {only} in {_FLAGS}."
        )
    return (only, only), notices


def _range(inp: ModelInput, bounds: list[dict[Variable, int]], inputs: ModelInputs) -> ShapeRange:
    shapes: list[Shape] = [
        flagged.get(inp.name) or tuple(size.at(sizes) for size in inp.profiled)
        for sizes, (_, flagged) in zip(bounds, inputs.options.shapes.by_bound(), strict=True)
    ]
    # Batches of different names may have flags of their own, which the other bounds must span.
    low, high = (tuple(map(pick, *shapes)) for pick in (min, max))
    return ShapeRange(low, shapes[1], high)


def _notices(
    inputs: ModelInputs,
    ranges: Mapping[str, ShapeRange],
    spans: Mapping[Variable, _Span],
    roles: Mapping[Variable, AxisRole],
    given: list[dict[Variable, int]],
) -> Iterator[str]:
    flagged = given[0].keys() & given[2].keys()
    alike: dict[tuple[str, ShapeRange], list[str]] = {}
    warned = {v for v, role in roles.items() if role in ("batch", "channels")} | flagged
    for inp in (inp for inp in inputs if inp.name in ranges):
        variables = {variable for size in inp.profiled for variable in size.variables}
        if variables - (flagged & given[1].keys()):
            what = "values of " if inp.is_shape_tensor else ""
            alike.setdefault((what, ranges[inp.name]), []).append(inp.name)
    for (what, span), names in alike.items():
        yield (
            f"The engine takes {what}{quoted(names, 2)} from {spell_shape(span.min)} to "
            f"{spell_shape(span.max)}, tuned for {spell_shape(span.opt)}. {_FLAGS} change that."
        )
    for inp in (inp for inp in inputs if inp.kind in SIGNAL_KINDS):
        axes = inp.sample_axes
        fixed = {v for s in axes for v in s.variables if spans[v].low == spans[v].high} - warned
        warned |= fixed
        if places := [str(n) for n, size in enumerate(inp.axes) if fixed & {*size.variables}]:
            yield (
                f"warning: axis {' and '.join(places)} of {inp.spec} is open in the model, but "
                "fixed in the engine: the samples had one size, or the model ran at no other. "
                "Give --min-shapes and --max-shapes for a range."
            )
