"""Which axes of a model's inputs go together, and the sizes that the settings give them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from trtguard.core.signature import Shape
from trtguard.model.batch_axes import is_placeholder
from trtguard.model.described import PICTURE_KINDS, SIGNAL_KINDS, Axes, ModelInput
from trtguard.model.options import ShapeFlags
from trtguard.model.sizes import BATCH, PAST, Size, Sizes, Variable, read_relation, solve
from trtguard.model.states import attends_to_encoder

USUAL_SAMPLE_RATE = 16000


def with_axes(inputs: Sequence[ModelInput], flags: ShapeFlags) -> list[ModelInput]:
    """The inputs, with each axis as a `Size`. Axes that go together share their variables."""
    ties, tied = _Ties(inputs), list(inputs)
    # A signal's axes come first, since the others are derived from them.
    for position, inp in sorted(enumerate(inputs), key=lambda pair: _order(pair[1])):
        leader = None if inp.follows is None else tied[inp.follows]
        tied[position] = replace(inp, axes=ties.axes_of(inp, _derived_axes(inp, leader, inputs)))
    return [replace(inp, values=_values(inp, tied, flags, ties.variables)) for inp in tied]


def with_stated_sizes(inputs: Sequence[ModelInput], flags: ShapeFlags) -> list[ModelInput]:
    """The inputs, with what the settings say of their samples' shapes, or of any tied input's."""
    usual, largest = stated_sizes(inputs, flags), sizes_in(inputs, flags.max)

    def shape(inp: ModelInput, sizes: Sizes) -> Axes:
        pairs = zip(inp.sample_axes, inp.shape, strict=True)
        return tuple(size.at(sizes) if size.is_known(sizes) else name for size, name in pairs)

    return [replace(inp, usual=shape(inp, usual), largest=shape(inp, largest)) for inp in inputs]


def stated_sizes(inputs: Sequence[ModelInput], flags: ShapeFlags) -> dict[Variable, int]:
    """The size of a sample for each variable that `size`, a flag or the weights give one."""
    least, most = sizes_in(inputs, flags.min), sizes_in(inputs, flags.max)
    pictures = [inp for inp in inputs if inp.kind in PICTURE_KINDS]
    required = solve(
        (inp.axes[axis], size) for inp in inputs for axis, size in inp.traits.required_sizes.items()
    )
    required.pop(BATCH, None)
    sizes = required | sizes_in(pictures, flags.min) | most | sizes_in(inputs, flags.opt)
    for inp in inputs:
        axes = side_axes(inp) if inp.kind in PICTURE_KINDS else inp.sample_axes
        sizes |= solve(zip(axes, inp.settings.size or (), strict=False))
    return {v: min(max(size, least.get(v, size)), most.get(v, size)) for v, size in sizes.items()}


def sizes_in(inputs: Iterable[ModelInput], shapes: Mapping[str, Shape]) -> dict[Variable, int]:
    """The variables behind some inputs' shapes, or behind the values of a shape tensor."""
    given = (inp for inp in inputs if len(shapes.get(inp.name, ())) == len(inp.profiled) > 0)
    return solve(pair for inp in given for pair in zip(inp.profiled, shapes[inp.name], strict=True))


def side_axes(picture: ModelInput) -> list[Size]:
    return [size for axis, size in enumerate(picture.sample_axes) if axis != picture.channel_axis]


def length_of(inp: ModelInput) -> Size:
    """The number of a sample's tokens or time steps."""
    return Size.fixed(1) if inp.length_axis is None else inp.sample_axes[inp.length_axis]


class _Ties:
    """Gives axes of one name one size, and reads a name such as `past + seq` as a relation."""

    def __init__(self, inputs: Sequence[ModelInput]) -> None:
        self.variables = count(PAST + 1)
        self._names = {size for inp in inputs for size in inp.spec.shape if isinstance(size, str)}
        self._by_name: dict[str, Size] = {}
        for inp in inputs:
            for axis, variable in ((inp.batch_axis, BATCH), (inp.past_axis, PAST)):
                if axis is not None and isinstance(name := inp.spec.shape[axis], str):
                    self._by_name.setdefault(name, Size.of(variable))

    def axes_of(self, inp: ModelInput, derived: Mapping[int, Size]) -> tuple[Size, ...]:
        """`derived` are the sizes of the axes that no name ties to another input's."""
        own = {inp.batch_axis: Size.of(BATCH), inp.past_axis: Size.of(PAST)}
        batch = None if inp.batch_axis is None else inp.spec.shape[inp.batch_axis]
        axes = []
        for axis, name in enumerate(inp.spec.shape):
            if isinstance(name, int):
                axes.append(Size.fixed(name))
            elif axis in own:
                axes.append(own[axis])
            elif is_placeholder(name) or name == batch:
                axes.append(derived.get(axis) or self._new())
            else:
                axes.append(self._named(name, derived.get(axis)))
        return tuple(axes)

    def _named(self, name: str, derived: Size | None = None) -> Size:
        if name not in self._by_name:
            # Exporters write a mask's length as `past + 1` even where a step has several tokens.
            continues = derived if derived and PAST in derived.variables else None
            self._by_name[name] = continues or self._relation(name) or derived or self._new()
        return self._by_name[name]

    def _relation(self, name: str) -> Size | None:
        # `32*s0` may bring in a name of its own, but `batch-size` is no difference.
        is_single = len(set(re.findall(r"[^\W\d]\w*\b(?!\()", name))) == 1

        def lookup(part: str) -> Size:
            if part in self._names or part in self._by_name or is_single:
                return self._named(part)
            raise KeyError(part)

        # Nor is `axis-1`, unless `axis` is one too.
        numbered = re.fullmatch(r"(\w+)-\d+", name)
        return None if numbered and numbered[1] not in self._names else read_relation(name, lookup)

    def _new(self) -> Size:
        return Size.of(next(self.variables))


def _order(inp: ModelInput) -> int:
    return 0 if inp.kind in SIGNAL_KINDS else 1 if inp.kind == "state" else 2


def _derived_axes(
    inp: ModelInput, leader: ModelInput | None, inputs: Sequence[ModelInput]
) -> dict[int, Size]:
    """What the axes of a mask, of positions or of an encoder's cache are, going by its leader."""
    own = [axis for axis in range(len(inp.spec.shape)) if axis != inp.batch_axis]
    if leader is None or not own:
        return {}
    if leader.kind in PICTURE_KINDS:
        return dict(zip(own[::-1], side_axes(leader)[::-1], strict=False))
    length = length_of(leader)
    if inp.kind == "state":
        return {axis: length for axis in own if isinstance(inp.spec.shape[axis], str)}
    is_cached = any(other.past_axis is not None for other in inputs)
    is_continued = leader.has_cache or not any(other.has_cache for other in inputs)
    if inp.kind == "mask" and is_cached and is_continued and not attends_to_encoder(inp):
        return dict(zip(own[::-1], (Size.of(PAST) + length, length), strict=False))
    return dict.fromkeys(own[-2:], length)


def _values(
    inp: ModelInput, inputs: Sequence[ModelInput], flags: ShapeFlags, variables: Iterator[Variable]
) -> tuple[Size, ...]:
    """The numbers that an input holds, where they are sizes or follow from the settings."""
    leader = None if inp.follows is None else inputs[inp.follows]
    number = math.prod(size for size in inp.spec.shape if isinstance(size, int))
    if inp.kind == "sample-rate":
        return (Size.fixed((leader and leader.settings.sample_rate) or USUAL_SAMPLE_RATE),)
    if inp.kind == "lengths" and leader:
        return (length_of(leader),) * (number if inp.traits.sets_shape else 1)
    if inp.kind == "sizes" and leader:  # A third number is the scale of the resizing.
        wanted = inp.shape[-1] if inp.shape and isinstance(inp.shape[-1], int) else 2
        return (*side_axes(leader), Size.fixed(1))[:wanted]
    if inp.kind == "constant" and inp.traits.sets_shape and inp.settings.value:
        return tuple(map(Size.fixed, (inp.settings.value * number)[:number]))
    if inp.kind != "shape":
        return ()
    values = [Size.of(next(variables)) for _ in range(number)]
    if _starts_with_batch(inp, inputs, flags, number):
        values[0] = Size.of(BATCH)
    return tuple(values)


def _starts_with_batch(
    inp: ModelInput, inputs: Sequence[ModelInput], flags: ShapeFlags, number: int
) -> bool:
    """Whether a shape tensor is a whole shape, whose first number has to match the batch."""
    signal = next((other for other in inputs if other.kind in SIGNAL_KINDS), None)
    if not signal or signal.batch_axis != 0 or not signal.axes[0].terms or number < 2:
        return False
    if number != len(signal.axes) and inp.traits.sets_shape not in ("Reshape", "ConstantOfShape"):
        return False
    bounds = [bound for bound in (flags.min, flags.opt, flags.max) if bound.get(inp.name)]
    if pairs := [(b[inp.name][:1], b[signal.name][:1]) for b in bounds if signal.name in b]:
        return all(first == batch for first, batch in pairs)
    if bounds:
        return len({bound[inp.name][0] for bound in bounds}) > 1 and number >= len(signal.axes)
    return inp.traits.sets_shape in ("Resize", "Expand", "Reshape", "ConstantOfShape")
