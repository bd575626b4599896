"""Values for the state and cache inputs that have no data, from running the model.

Each sample's state depends on the set's content and not on its order, so neither do the ranges.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from trtguard.calib.data.feeds import Sample, make_feeds
from trtguard.calib.data.runner import ModelRunner
from trtguard.calib.data.store import SampleStore, Spool
from trtguard.core.errors import UsageError
from trtguard.core.progress import progress
from trtguard.model.described import ModelInput
from trtguard.model.feeding import Array
from trtguard.model.inputs import ModelInputs
from trtguard.model.profile import Profile
from trtguard.model.sizes import BATCH, PAST, Variable

# A state is carried through so many runs, and then starts again as it does for a new stream.
_MOST_RUNS = 8


@dataclass(frozen=True)
class Step:
    """Where a sample stands in its stream."""

    place: int  # In the stores of the states.
    sizes: Mapping[Variable, int]  # The length of its cache, and of its part of the text.
    tokens: slice | None = None  # That part.


@dataclass
class States:
    """The states that the model made, kept on disk."""

    inputs: ModelInputs
    names: Sequence[str]  # The inputs to make them for.
    profile: Profile
    runner: ModelRunner
    rows: int
    pad_id: int
    steps: dict[int, Step] = field(default_factory=dict)  # By sample.

    def __post_init__(self) -> None:
        spool = Spool()
        self._stores = {name: SampleStore(spool) for name in self.names}
        self._states = [inp for inp in self.inputs if inp.name in self.names]
        grows = any(inp.past_axis is not None for inp in self._states)
        self._past = (self.profile.min[PAST], self.profile.max[PAST]) if grows else None

    def of(self, index: int) -> dict[str, Array]:
        return {name: store.take(self.steps[index].place) for name, store in self._stores.items()}

    def carry_between(
        self, indices: Sequence[int], read: Callable[[int], Sample], *, sets_past: bool
    ) -> None:
        """Give each sample the state that the model has after the one before it, by digest."""
        order = sorted(indices, key=lambda index: _digest([*read(index).arrays.values()]))
        state: dict[str, Array] = {}
        with progress("Computing states", len(order)) as advance:
            for place, index in enumerate(order):
                sample, state = read(index), state if place % _MOST_RUNS else {}
                sizes = self._past_of(state) if sets_past else {}
                fed = Sample.at(self.inputs, {**sample.sizes, **sizes}, sample.arrays | state)
                state = self._keep(index, fed, Step(place, sizes), run=(place + 1) % _MOST_RUNS > 0)
                advance(1)

    def continue_texts(
        self, indices: Sequence[int], read: Callable[[int], Sample], text: ModelInput
    ) -> None:
        """Cut each text in two: the first part goes into the cache, and the rest is the sample."""
        (length,) = text.sample_axes
        shortest, longest = length.at(self.profile.min), length.at(self.profile.max)
        with progress("Computing caches", len(indices)) as advance:
            for place, index in enumerate(indices):
                sample = read(index)
                tokens = sample.arrays[text.name]
                cut = self._cut(tokens, shortest, longest)
                parts = [slice(at, min(at + longest, cut)) for at in range(0, cut, longest)]
                state: dict[str, Array] = {}
                for part in (*parts, slice(cut, cut + longest)):
                    count = max(shortest, len(tokens[part]))
                    sizes = self._past_of(state) | dict.fromkeys(length.variables, count)
                    arrays = sample.arrays | state | {text.name: tokens[part]}
                    fed = Sample.at(self.inputs, {**sample.sizes, **sizes}, arrays)
                    if part.start < cut:
                        state = self._after(self._feeds(fed), kept=part.stop)
                    else:
                        self._keep(index, fed, Step(place, sizes, part), run=False)
                advance(1)

    def _cut(self, tokens: Array, shortest: int, longest: int) -> int:
        """How many tokens go into the cache: none as for a prompt, all but one, or some."""
        draw, last = int.from_bytes(_digest([tokens])[:4], "big"), len(tokens) - 1
        cut = (0, last, last, draw // 4 % (last + 1))[draw % 4]
        cut = min(cut, _MOST_RUNS * longest, self._past[1] if self._past else cut)
        return cut - cut % longest if shortest > 1 else cut

    def _past_of(self, state: Mapping[str, Array]) -> dict[Variable, int]:
        if self._past is None:
            return {}
        cache = next(inp for inp in self._states if inp.past_axis is not None)
        return {PAST: state[cache.name].shape[_past_axis(cache)] if state else self._past[0]}

    def _keep(self, index: int, fed: Sample, step: Step, *, run: bool) -> dict[str, Array]:
        """Store a sample's state. With `run`, return the state that follows it."""
        feeds, self.steps[index] = self._feeds(fed), step
        for inp in self._states:
            self._stores[inp.name].add(_first_row(inp, feeds[inp.name])[None])
        after = self._after(feeds) if run else {}
        for array in (*feeds.values(), *fed.arrays.values()):
            array.fill(0)
        return after

    def _feeds(self, sample: Sample) -> dict[str, Array]:
        sized = Sample.at(self.inputs, {**sample.sizes, BATCH: self.rows}, sample.arrays)
        return make_feeds(self.inputs, [sized], self.rows, self.pad_id)

    def _after(self, feeds: dict[str, Array], kept: int | None = None) -> dict[str, Array]:
        """Each state after a run. A cache keeps its last `kept` entries, within the profile."""
        outputs = self.inputs.signature.outputs
        names = {i.name: outputs[i.output].name for i in self._states if i.output is not None}
        results = self.runner.run(feeds, list(names.values()))
        if results is None:
            raise UsageError(
                "The model cannot run on the samples to compute its state. Check their sizes, and "
                "that ids are ones that it knows; or give data or a value for the state inputs."
            )
        after = {}
        for inp in self._states:
            old = new = _first_row(inp, feeds[inp.name])
            result = results.get(names.get(inp.name, ""))
            if result is not None and result.size and result.ndim == len(inp.spec.shape):
                new = np.nan_to_num(_first_row(inp, result), posinf=0, neginf=0)
            shape = list(old.shape)
            if inp.past_axis is not None and self._past:
                axis, (fewest, most) = _past_axis(inp), self._past
                if new.shape[axis] < (kept or old.shape[axis]):  # It holds only the new entries.
                    new = np.concatenate([old, new], axis)
                shape[axis] = max(fewest, min(most, new.shape[axis], kept or most))
            fits = all(has >= wanted for has, wanted in zip(new.shape, shape, strict=True))
            last = tuple(slice(has - n, None) for has, n in zip(new.shape, shape, strict=True))
            after[inp.name] = np.array(new[last] if fits else old)
        return after


def _first_row(inp: ModelInput, array: Array) -> Array:
    return array if inp.batch_axis is None else array.take(0, inp.batch_axis)


def _past_axis(cache: ModelInput) -> int:
    """The axis of one sample along which a cache grows."""
    axis = cache.past_axis or 0
    return axis - (cache.batch_axis is not None and cache.batch_axis < axis)


def _digest(arrays: Sequence[Array]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
