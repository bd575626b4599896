"""Cleared files as batches for a model. No sample is dropped, and none is counted twice."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

import numpy as np

from trtguard.calib.data.binding import Binder, uneven
from trtguard.calib.data.datafile import DataFile
from trtguard.calib.data.store import Array
from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.errors import UsageError
from trtguard.core.evidence import LeftOutRecord, SamplesRecord
from trtguard.core.progress import notice, progress
from trtguard.core.signature import Shape, ShapeRange
from trtguard.core.snapshot import Role
from trtguard.formats.source import ReadOptions
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.model.inputs import TEXT_KINDS, ModelInput, ModelInputs, quoted

# What comes with a data set without being part of it.
_COMPANIONS = ("readme", "license", "licence", "citation", "changelog")
_ANSWERS = ("labels", "labelstr", "masks", "annotations")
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
        binder: Binder,
        chosen: Sequence[int],
        pad_id: int,
        record: SamplesRecord,
    ) -> None:
        self.record = record
        self.inputs = inputs
        self.count = len(chosen)
        self.fixed_batch = inputs.fixed_batch
        self.batched = tuple(inp.name for inp in inputs if inp.batched)
        self.mask = next((inp.name for inp in inputs if inp.kind == "mask"), None)
        self._chosen, self._pad_id = chosen, pad_id
        self._stores = {name: store for name, store in binder.stores.items() if store.count}
        self._token_types = binder.token_types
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
    files = sorted(cleared.of(role), key=_natural_order)
    given = cleared.tokenizer
    tokenizer = load_tokenizer(given.path, given.name) if given else None
    binder = Binder(inputs.described, tokenizer)
    if not binder.inputs:
        raise UsageError("Every input is a constant, so no data can be used. Free one.")
    data = [file for file in files if not _is_companion(file)]
    unused = []
    with progress(f"Reading the {role} data", len(data)) as advance:
        for file in data:
            if _is_labelling(file, inputs) or not binder.add(
                DataFile(file, ReadOptions.of(cleared.settings))
            ):
                unused.append(file.name)
            advance(1)
    binder.finish()
    chosen: Sequence[int] = range(_count(binder, role))
    if unused:
        notice(f"{len(unused)} {role} file(s) hold no sample for this model: {quoted(unused, 3)}.")
    wanted = options.most_samples
    if role is Role.CALIBRATION and wanted and wanted < len(chosen):
        drawn = np.random.default_rng(options.seed).choice(len(chosen), wanted, replace=False)
        chosen = sorted(drawn.tolist())
    parts = [LeftOutRecord(what="file", reason="no sample for this model", count=len(unused))]
    left_out = tuple(parts if unused else ())
    record = SamplesRecord(
        role=role, samples=len(chosen), prepared=binder.prepared, left_out=left_out
    )
    return Samples(inputs, binder, chosen, tokenizer.pad_id if tokenizer else 0, record)


def _natural_order(file: ClearedFile) -> list[str]:
    """A sort key that puts scan2 before scan10, as the rows of a table beside them would be."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), part) for part in file.path.parts]


def _text_of(follower: ModelInput, inputs: ModelInputs) -> str:
    """The text that a mask belongs to: of several, the one whose name is most like its own."""
    names = [inp.name for inp in inputs if inp.kind == "text"]
    return get_close_matches(follower.name, names, n=1, cutoff=0)[0]


def _is_labelling(file: ClearedFile, inputs: ModelInputs) -> bool:
    """Whether it lies in a data set's folder of answers, such as segmentation masks."""
    folders = set(PurePosixPath(file.name).parent.parts) - {inp.folder for inp in inputs}
    return any(folder.lower() in _ANSWERS for folder in folders)


def _is_companion(file: ClearedFile) -> bool:
    path = PurePosixPath(file.name)
    return path.name in (RECIPE_FILE, SIGNATURE_FILE) or path.stem.lower() in _COMPANIONS


def _count(binder: Binder, role: Role) -> int:
    counts: Mapping[str, int] = {name: store.count for name, store in binder.stores.items()}
    texts = sum(counts[inp.name] for inp in binder.inputs if inp.kind == "text")
    for inp in binder.inputs:
        # A mask can be made for texts that were never padded. Token types and positions always can.
        made = inp.kind in TEXT_KINDS[2:] or (inp.kind == "mask" and not binder.padded)
        if not counts[inp.name] and not (made and texts):
            raise UsageError(
                binder.missing.get(inp.name)
                or f"The {role} data holds no sample for the input {inp.spec}. Give pictures, "
                f"arrays, tables or text, and for several inputs name each, as in {inp.folder}.npy."
            )
    filled = {name: count for name, count in counts.items() if count}
    if len(set(filled.values())) > 1:
        raise uneven(f"The {role} data", filled)
    return max(filled.values())
