"""The samples of one role by their number: their sizes, and the feeds that they make."""

from collections.abc import Mapping, Sequence
from copy import copy

from trtguard.calib.data.feeds import Sample, make_feeds, masking_of, shapes_at
from trtguard.calib.data.runner import ModelRunner
from trtguard.calib.data.states import States
from trtguard.calib.data.store import SampleStore
from trtguard.core.signature import Shape
from trtguard.model.described import SIGNAL_KINDS, TEXT_KINDS, ModelInput
from trtguard.model.feeding import Array
from trtguard.model.guessing import usual_sizes
from trtguard.model.inputs import ModelInputs
from trtguard.model.profile import Profile
from trtguard.model.sizes import BATCH, PAST, Sizes, Variable, solve


class StoredSamples:
    def __init__(
        self,
        inputs: ModelInputs,
        stores: Mapping[str, SampleStore],
        token_types: Mapping[str, SampleStore],
        pad_id: int,
        *,
        is_generated: bool,
    ) -> None:
        self.inputs, self._pad_id, self._is_generated = inputs, pad_id, is_generated
        self._stores = {name: store for name, store in stores.items() if store.count}
        # A text whose cache has no data is cut anew, so all that follows from it is made anew.
        has_past = any(i.kind == "state" and i.name in self._stores for i in inputs)
        self._streamed = None if has_past else next((i for i in inputs if i.has_cache), None)
        self._paddings: SampleStore | None = None
        for inp in inputs:
            leader = inputs.leader(inp)
            if leader and leader is self._streamed:
                given = self._stores.pop(inp.name, None)
                self._paddings = given if inp.kind == "mask" else self._paddings
            elif leader and inp.kind == "token-types" and inp.name not in self._stores:
                encoded = token_types[leader.name]  # Arrays of ids come with none.
                if encoded.count == self._stores[leader.name].count:
                    self._stores[inp.name] = encoded
        self._given = sorted(
            (inp for inp in inputs if inp.name in self._stores),
            key=lambda inp: (inp.kind != "text", inp.kind not in SIGNAL_KINDS),
        )
        self._decided = {v for i in self._given for s in i.profiled for v in s.variables}
        self._undecided: Sizes = usual_sizes(inputs)
        self._shortest: Sizes = {}
        self._states: States | None = None
        self._known: dict[object, tuple[Sizes, tuple[Shape, ...]]] = {}

    @property
    def mask(self) -> str | None:
        """The input that is 1 for each sample's tokens and 0 for its padding, if there is one."""
        for inp in self.inputs:
            leader = self.inputs.leader(inp)
            if inp.kind == "mask" and leader and leader.kind == "text" and not leader.has_cache:
                is_plain = len(inp.shape) == 1 and not inp.batch_axis and masking_of(inp) == "keep"
                return inp.name if is_plain and self._hides_all_padding() else None
        return None

    @property
    def has_unbatched_data(self) -> bool:
        return any(not inp.batched for inp in self._given)

    def within(
        self, profile: Profile, runner: ModelRunner, indices: Sequence[int], rows: int
    ) -> "StoredSamples":
        """The same samples, sized for a profile, and with the states that have no data computed."""
        sized = copy(self)
        sized._undecided, sized._known = {**profile.opt, BATCH: rows}, {}
        texts = (inp for inp in self.inputs if inp.kind == "text")
        sized._shortest = {v: profile.min[v] for i in texts for v in i.sample_axes[0].variables}
        sized._decided = set(profile.opt)
        missing = [inp for inp in self.inputs if inp.kind == "state" and inp not in self._given]
        if any(inp.output is not None for inp in missing):
            names = [inp.name for inp in missing]
            states = States(self.inputs, names, profile, runner, rows, self._pad_id)
            if self._streamed:
                states.continue_texts(indices, sized._sample, self._streamed)
            else:
                states.carry_between(indices, sized._sample, sets_past=PAST not in self._decided)
            sized._states = states
        return sized

    def decides(self, inp: ModelInput) -> bool:
        """Whether the data tells an input's shape, or a shape tensor's values."""
        if inp.is_shape_tensor:
            return inp in self._given
        return all(v in self._decided or v == BATCH for size in inp.axes for v in size.variables)

    def fits(self, index: int, profile: Profile) -> bool:
        """Whether a sample lies within a profile. A text too short for the first is padded."""
        sizes = self._layout(index)[0]
        variables = [
            (v, inp.kind in TEXT_KINDS)
            for inp in self._given
            if inp is not self._streamed
            for size in inp.sample_axes
            for v in size.variables
            if v != BATCH
        ]
        return all(
            (is_text or profile.min[v] <= sizes[v]) and sizes[v] <= profile.max[v]
            for v, is_text in variables
        ) or any(
            all(low[v] <= sizes[v] <= high[v] for v, _ in variables) for low, high in profile.others
        )

    def shapes(self, index: int) -> tuple[Shape, ...]:
        return self._layout(index)[1]

    def values(self, inp: ModelInput, index: int) -> Shape:
        return tuple(self._stores[inp.name].take(index).ravel().tolist())

    def feeds(self, indices: Sequence[int], rows: int) -> dict[str, Array]:
        samples = [self._sample(index) for index in indices]
        feeds = make_feeds(self.inputs, samples, rows, self._pad_id)
        for sample in samples:
            for array in sample.arrays.values():
                array.fill(0)
        return feeds

    def _sample(self, index: int) -> Sample:
        arrays = {name: store.take(index) for name, store in self._stores.items()}
        if self._streamed and self._paddings:
            tokens, kept = arrays[self._streamed.name], self._paddings.take(index) > 0
            is_mask = kept.shape == tokens.shape and kept.any()
            arrays[self._streamed.name] = tokens[kept] if is_mask else tokens
        if self._states:
            arrays |= self._states.of(index)
            if self._streamed and (part := self._states.steps[index].tokens):
                arrays[self._streamed.name] = arrays[self._streamed.name][part]
        return Sample(arrays, *self._layout(index))

    def _layout(self, index: int) -> tuple[Sizes, tuple[Shape, ...]]:
        """A sample's sizes, and each input's shape."""
        stored = tuple(self._stores[inp.name].shape(index) for inp in self._given)
        step = self._states.steps[index].sizes if self._states else {}
        if (key := (stored, *step.items())) not in self._known:
            own = dict(zip((inp.name for inp in self._given), stored, strict=True))
            sizes = {**self._undecided, **self._sizes_of(own), **step}
            pairs = zip(self.inputs, shapes_at(self.inputs, sizes), strict=True)
            shapes = tuple(self._shape(inp, own.get(inp.name), tied) for inp, tied in pairs)
            self._known[key] = sizes, shapes
        return self._known[key]

    def _sizes_of(self, shapes: Mapping[str, Shape]) -> dict[Variable, int]:
        """Texts of one axis are padded to the longest, and to the engine's shortest."""
        sizes = dict(self._shortest)
        for inp in (inp for inp in self._given if inp.kind == "text"):
            own = solve(zip(inp.sample_axes, shapes[inp.name], strict=True))
            sizes |= {variable: max(size, sizes.get(variable, 0)) for variable, size in own.items()}
        pairs = (zip(inp.sample_axes, shapes[inp.name], strict=True) for inp in self._given)
        return solve((pair for each in pairs for pair in each), sizes)

    def _shape(self, inp: ModelInput, own: Shape | None, tied: Shape) -> Shape:
        """The shape that the other inputs imply, unless real data has another."""
        if own is None or inp.kind == "text" or (self._is_generated and inp.kind == "numbers"):
            return tied
        return tuple(map(max, own, tied)) if inp.kind in TEXT_KINDS else own

    def _hides_all_padding(self) -> bool:
        """Whether texts of several lengths can share a batch, which takes a mask for each."""
        masked = {inp.follows for inp in self.inputs if inp.kind == "mask"}
        texts = (p for p, inp in enumerate(self.inputs) if inp.kind == "text")
        return PAST not in self._undecided and masked.issuperset(texts)
