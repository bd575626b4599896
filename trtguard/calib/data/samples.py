"""Cleared files as batches for a model. No sample is dropped, and none is counted twice."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from trtguard.calib.data.binding import Binder
from trtguard.calib.data.places import DataFile, DataPlace
from trtguard.calib.data.store import SampleStore
from trtguard.calib.data.tally import Tally, uneven
from trtguard.calib.data.texts import TextEncoder
from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.evidence import SamplesRecord
from trtguard.core.progress import progress
from trtguard.core.signature import Shape, ShapeRange
from trtguard.core.snapshot import Role
from trtguard.formats.source import ReadOptions
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.feeding import Array
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.model.inputs import TEXT_KINDS, ModelInput, ModelInputs

_PICTURES, _MANY = (".jpg", ".jpeg", ".png", ".dcm"), 32


@dataclass(frozen=True)
class Batch:
    """Valid until the next one is asked for, when it is erased."""

    feeds: dict[str, Array] = field(repr=False)
    count: int  # Rows after these only fill a fixed batch. They repeat the last sample.

    @property
    def size(self) -> int:
        return sum(feed.size for feed in self.feeds.values())

    @property
    def shapes(self) -> list[Shape]:
        return [feed.shape for feed in self.feeds.values()]

    def erase(self) -> None:
        for feed in self.feeds.values():
            feed.fill(0)
        self.feeds.clear()  # A caller that kept the batch gets a KeyError, not zeros.


@dataclass(frozen=True)
class SampleOptions:
    """How cleared files become samples."""

    most_samples: int | None  # Calibrate on a seeded subset of this size.
    seed: int


class Samples:
    """The checked samples of one role, which can be gone through any number of times."""

    def __init__(
        self,
        inputs: ModelInputs,
        stores: Mapping[str, SampleStore],
        token_types: Mapping[str, SampleStore],
        chosen: Sequence[int],
        pad_id: int,
        record: SamplesRecord,
    ) -> None:
        self.inputs, self.record = inputs, record
        self.count = len(chosen)
        self.fixed_batch = inputs.fixed_batch
        self.batched = tuple(inp.name for inp in inputs if inp.batched)
        self.mask = next((inp.name for inp in inputs if inp.kind == "mask"), None)
        self._chosen, self._pad_id = chosen, pad_id
        self._stores = {name: store for name, store in stores.items() if store.count}
        self._token_types = token_types
        self._source = {
            inp.name: inp.name if inp.name in self._stores else _text_of(inp, inputs)
            for inp in inputs
            if inp.kind != "constant"
        }
        self._seen = Counter(map(self._shapes, chosen))
        self.largest = max(sum(map(math.prod, shapes)) for shapes in self._seen)

    def shapes(self) -> dict[str, ShapeRange]:
        """Each input's smallest, middle and largest shape, in the model's smallest batch."""
        ranges = {}
        for place, inp in enumerate(self.inputs):
            batch = (self.fixed_batch or 1,) if inp.batched else ()
            sizes = np.array([(*batch, *shapes[place]) for shapes in self._seen], int)
            middle, weights = sizes[0], list(self._seen.values())
            if sizes.size:
                middle = np.quantile(sizes, 0.5, 0, method="inverted_cdf", weights=weights)
            bounds = sizes.min(0), middle, sizes.max(0)
            ranges[inp.name] = ShapeRange(*(tuple(map(int, bound)) for bound in bounds))
        return ranges

    def batches(self, size: int) -> Iterator[Batch]:
        """At most `size` samples at a time, or just as many as the model has fixed."""
        for group in self._groups(self.fixed_batch or size):
            batch = Batch({inp.name: self._feed(inp, group) for inp in self.inputs}, len(group))
            yield batch
            batch.erase()

    def _groups(self, size: int) -> Iterator[list[int]]:
        """Samples that can share a batch. Texts can be padded, if a mask hides the padding."""
        waiting: dict[tuple[Shape, ...], list[int]] = {}
        for index in self._chosen:
            shapes = zip(self.inputs, self._shapes(index), strict=True)
            key = tuple(s for inp, s in shapes if not (self.mask and inp.kind in TEXT_KINDS))
            waiting.setdefault(key, []).append(index)
            if len(waiting[key]) == size:
                yield waiting.pop(key)
        yield from waiting.values()

    def _shapes(self, index: int) -> tuple[Shape, ...]:
        return tuple(self._shape(inp, index) for inp in self.inputs)

    def _shape(self, inp: ModelInput, index: int) -> Shape:
        if inp.kind == "constant":
            sizes = inp.settings.size or inp.usual or inp.shape
            return tuple(map(int, sizes))
        if inp.kind in TEXT_KINDS and isinstance(inp.shape[0], int):
            return (inp.shape[0],)
        return self._stores[self._source[inp.name]].shape(index)

    def _feed(self, inp: ModelInput, group: list[int]) -> Array:
        shape = max(self._shape(inp, index) for index in group)
        rows = (self.fixed_batch or len(group)) if inp.batched else 1
        feed = np.zeros((rows, *shape), inp.spec.dtype)
        if inp.kind == "constant":
            feed[:] = np.resize(inp.settings.value or 0, shape[-1:])
        elif inp.kind == "positions" and inp.name not in self._stores:
            feed[:] = np.arange(shape[0])
        else:
            if inp.kind == "text":
                feed.fill(self._pad_id)
            for row, index in enumerate(group):
                sample = self._sample(inp, index)
                feed[row, ...][tuple(map(slice, sample.shape))] = sample
                sample.fill(0)
            feed[len(group) :] = feed[len(group) - 1]
        return feed if inp.batched else feed.reshape(shape)

    def _sample(self, inp: ModelInput, index: int) -> Array:
        source = self._source[inp.name]
        store = self._stores[source]
        if source == inp.name:
            return store.take(index)
        if inp.kind == "token-types" and self._token_types[source].count == store.count:
            return self._token_types[source].take(index)
        return np.full(store.shape(index), inp.kind == "mask")


def check_inputs(inputs: ModelInputs, data_sets: Iterable[Sequence[Path]]) -> None:
    """Refuse, before the gate's long work, settings under which the data could not be read."""
    many_pictures = any(map(_has_many_pictures, data_sets))
    for inp in inputs:
        if inp.kind == "table":
            inp.check_width()
        if inp.kind == "picture" and many_pictures:
            inp.preparation()
        if inp.kind == "text" and len(inp.settings.columns) > 2:
            raise UsageError(
                f"[inputs.{inp.name}] takes one column of text, or two. Drop the rest."
            )


def _has_many_pictures(files: Sequence[Path]) -> bool:
    """Whether a set has enough pictures to be slow to scan, and no recipe to say their scaling."""
    if any(file.name == RECIPE_FILE for file in files):
        return False
    return sum(file.suffix.lower() in _PICTURES for file in files[: 4 * _MANY]) >= _MANY


def open_samples(
    cleared: Cleared, role: Role, inputs: ModelInputs, options: SampleOptions
) -> Samples:
    """Read and check every sample of a role. It raises UsageError before any long work."""
    given = cleared.tokenizer
    tokenizer = load_tokenizer(given.path, given.name) if given else None
    tally, texts = Tally(inputs.described), TextEncoder(tokenizer)
    if not tally.inputs:
        raise UsageError("Every input is a constant, so no data can be used. Free one.")
    _bind(cleared, role, tally, texts)
    left_out = tally.report_left_out(role)
    stores = {inp.name: SampleStore(tally.spool) for inp in tally.inputs}
    token_types = {name: SampleStore(texts.token_types) for name in stores}
    prepared: Counter[str] = Counter()
    for inp in tally.inputs:
        for piece in tally.in_order(inp):
            stores[inp.name].extend(piece.store)
            token_types[inp.name].extend(piece.token_types or SampleStore(texts.token_types))
            prepared[inp.name] += piece.store.count * piece.is_prepared
    tally.require_even()
    chosen: Sequence[int] = range(_count(tally, stores, role))
    record = SamplesRecord(role=role, samples=len(chosen), prepared=+prepared, left_out=left_out)
    wanted = options.most_samples
    if role is Role.CALIBRATION and wanted and wanted < len(chosen):
        drawn = np.random.default_rng(options.seed).choice(len(chosen), wanted, replace=False)
        chosen = sorted(drawn.tolist())
    return Samples(
        inputs, stores, token_types, chosen, tokenizer.pad_id if tokenizer else 0, record
    )


def _bind(cleared: Cleared, role: Role, tally: Tally, texts: TextEncoder) -> None:
    binder, options = Binder(tally, texts), ReadOptions.of(cleared.settings)
    places = [
        DataPlace(file, number)
        for number, file in enumerate(cleared.of(role))
        if file.path.name not in (RECIPE_FILE, SIGNATURE_FILE)
    ]
    with progress(f"Reading the {role} data", len(places)) as advance:
        for place in sorted(places, key=lambda place: place.order):
            binder.add(DataFile(place, options, tally.inputs))
            advance(1)
    binder.finish()


def _text_of(follower: ModelInput, inputs: ModelInputs) -> str:
    """The text that a mask belongs to: of several, the one whose name is most like its own."""
    names = [inp.name for inp in inputs if inp.kind == "text"]
    return get_close_matches(follower.name, names, n=1, cutoff=0)[0]


def _count(tally: Tally, stores: Mapping[str, SampleStore], role: Role) -> int:
    counts = {name: store.count for name, store in stores.items()}
    texts = [piece for piece in tally.pieces if piece.input.kind == "text" and piece.store.count]
    may_be_padded = any(not (piece.is_prepared or piece.place.file.synthetic) for piece in texts)
    for inp in tally.inputs:
        # A mask can be made for texts that were never padded. Token types and positions always can.
        made = inp.kind in TEXT_KINDS[2:] or (inp.kind == "mask" and not may_be_padded)
        if not counts[inp.name] and not (made and texts):
            raise UsageError(
                tally.missing.get(inp.name)
                or f"The {role} data holds no sample for the input {inp.spec}, in "
                f"{tally.name_files()}. Give pictures, arrays, tables or text, and for several "
                f"inputs name each, as in {inp.folder}.npy."
            )
    filled = {name: count for name, count in counts.items() if count}
    if len(set(filled.values())) > 1:
        raise uneven(f"The {role} data", filled)
    return max(filled.values())
