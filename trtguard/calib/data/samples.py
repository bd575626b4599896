"""Cleared files as batches for a model. No sample is dropped, and none is counted twice."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from trtguard.calib.data.binding import Binder, uneven
from trtguard.calib.data.datafile import DataFile
from trtguard.calib.data.store import Array
from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice, progress
from trtguard.core.signature import ModelSignature, Shape, ShapeRange
from trtguard.core.snapshot import Role
from trtguard.formats.read import ReadOptions
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.columns import check_width
from trtguard.model.inputs import (
    PICTURE_KINDS,
    TEXT_KINDS,
    Input,
    describe_inputs,
    fixed_batch,
    quoted,
)
from trtguard.model.presets import states_scaling
from trtguard.synth.recipe import RECIPE_FILE, SIGNATURE_FILE, parse_recipe

# What comes with a data set without being part of it.
_COMPANIONS = ("readme", "license", "licence", "citation", "changelog")
_ANSWERS = ("labels", "labelstr", "masks", "annotations")
_PICTURES, _MANY = (".jpg", ".jpeg", ".png", ".dcm"), 32


@dataclass(frozen=True)
class Batch:
    """Valid until the next one is asked for: then its arrays are zeroed and taken away."""

    feeds: dict[str, Array] = field(repr=False)
    count: int  # Rows after these only fill a fixed batch. They repeat the last sample.


class Samples:
    def __init__(
        self,
        signature: ModelSignature,
        inputs: Sequence[Input],
        binder: Binder,
        chosen: Sequence[int],
        pad_id: int,
    ) -> None:
        self.signature = signature
        self.count = len(chosen)
        self.fixed_batch = fixed_batch(inputs)
        self.batched = tuple(one.name for one in inputs if one.batched)
        self.mask = next((one.name for one in inputs if one.kind == "mask"), None)
        self._inputs, self._chosen, self._pad_id = inputs, chosen, pad_id
        self._stores = {name: store for name, store in binder.stores.items() if store.count}
        self._token_types = binder.token_types
        self._source = {
            one.name: one.name if one.name in self._stores else _text_of(one, inputs)
            for one in inputs
            if one.kind != "constant"
        }
        self._seen = Counter(map(self._shapes, chosen))
        self.largest = max(sum(map(math.prod, shapes)) for shapes in self._seen)

    def shapes(self) -> dict[str, ShapeRange]:
        """Each input's smallest, middle and largest shape, in the model's smallest batch."""
        ranges = {}
        for place, one in enumerate(self._inputs):
            batch = (self.fixed_batch or 1,) if one.batched else ()
            sizes = np.array([(*batch, *shapes[place]) for shapes in self._seen], int)
            middle = (
                np.quantile(sizes, 0.5, 0, method="inverted_cdf", weights=list(self._seen.values()))
                if sizes.size
                else sizes[0]
            )
            bounds = sizes.min(0), middle, sizes.max(0)
            ranges[one.name] = ShapeRange(*(tuple(map(int, bound)) for bound in bounds))
        return ranges

    def batches(self, size: int) -> Iterator[Batch]:
        """At most `size` samples at a time, or just as many as the model has fixed."""
        for group in self._groups(self.fixed_batch or size):
            feeds = {one.name: self._feed(one, group) for one in self._inputs}
            yield Batch(feeds, len(group))
            for array in feeds.values():
                array.fill(0)
            feeds.clear()  # A batch that was kept then fails aloud, and does not pass for zeros.

    def _groups(self, size: int) -> Iterator[list[int]]:
        """Samples that can share a batch. Texts can be padded, if a mask hides the padding."""
        waiting: dict[tuple[Shape, ...], list[int]] = {}
        for index in self._chosen:
            shapes = zip(self._inputs, self._shapes(index), strict=True)
            key = tuple(s for one, s in shapes if not (self.mask and one.kind in TEXT_KINDS))
            waiting.setdefault(key, []).append(index)
            if len(waiting[key]) == size:
                yield waiting.pop(key)
        yield from waiting.values()

    def _shapes(self, index: int) -> tuple[Shape, ...]:
        return tuple(self._shape(one, index) for one in self._inputs)

    def _shape(self, one: Input, index: int) -> Shape:
        if one.kind == "constant":
            sizes = one.settings.size or one.usual or one.shape
            return tuple(map(int, sizes))
        if one.kind in TEXT_KINDS and isinstance(one.shape[0], int):
            return (one.shape[0],)
        return self._stores[self._source[one.name]].shape(index)

    def _feed(self, one: Input, group: list[int]) -> Array:
        shape = max(self._shape(one, index) for index in group)
        rows = (self.fixed_batch or len(group)) if one.batched else 1
        feed = np.zeros((rows, *shape), one.spec.dtype)
        if one.kind == "constant":
            feed[:] = np.resize(one.settings.value or 0, shape[-1:])
        elif one.kind == "positions" and one.name not in self._stores:
            feed[:] = np.arange(shape[0])
        else:
            if one.kind == "text":
                feed.fill(self._pad_id)
            for row, index in enumerate(group):
                sample = self._sample(one, index)
                feed[row, ...][tuple(map(slice, sample.shape))] = sample
                sample.fill(0)
            feed[len(group) :] = feed[len(group) - 1]
        return feed if one.batched else feed.reshape(shape)

    def _sample(self, one: Input, index: int) -> Array:
        source = self._source[one.name]
        store = self._stores[source]
        if source == one.name:
            return store.take(index)
        if one.kind == "token-types" and self._token_types[source].count == store.count:
            return self._token_types[source].take(index)
        return np.full(store.shape(index), one.kind == "mask")


def check_data_settings(signature: ModelSignature, config: Config) -> None:
    """What can be found wrong before any file is copied or scanned."""
    for one in describe_inputs(signature, config):
        if one.kind == "table":
            check_width(one)
        if one.kind == "picture" and any(
            map(_many_pictures, (config.data.calib, config.data.eval))
        ):
            one.preparation()
        if one.kind == "text" and len(one.settings.columns) > 2:
            raise UsageError(
                f"[inputs.{one.name}] takes one column of text, or two. Drop the rest."
            )


def _many_pictures(folder: Path | None) -> bool:
    """Whether the gate would take long, only for the preprocessing to be asked for afterwards."""
    if folder is None or (folder / RECIPE_FILE).exists():
        return False
    names = (name.lower() for _, _, names in os.walk(folder) for name in names)
    return sum(name.endswith(_PICTURES) for name in islice(names, 4 * _MANY)) >= _MANY


def open_samples(
    cleared: Cleared, role: Role, signature: ModelSignature, config: Config
) -> Samples:
    """Read and check every sample of a role. It raises UsageError before any long work."""
    files = sorted(cleared.of(role), key=_natural_order)
    inputs = _with_recipes(describe_inputs(signature, config), files)
    given = cleared.tokenizer
    tokenizer = load_tokenizer(given.path, given.name) if given else None
    binder = Binder(inputs, tokenizer)
    if not binder.inputs:
        raise UsageError("Every input is a constant, so no data can be used. Free one.")
    data = [file for file in files if not _is_companion(file)]
    options, unused = ReadOptions.of(config.scan), []
    with progress(f"Reading the {role} data", len(data)) as advance:
        for file in data:
            if _is_labelling(file, inputs) or not binder.add(DataFile(file, options)):
                unused.append(file.name)
            advance(1)
    binder.finish()
    chosen: Sequence[int] = range(_count(binder, role))
    if unused:
        notice(f"{len(unused)} {role} file(s) hold no sample for this model: {quoted(unused, 3)}.")
    wanted = config.data.samples
    if role is Role.CALIBRATION and wanted and wanted < len(chosen):
        drawn = np.random.default_rng(config.data.seed).choice(len(chosen), wanted, replace=False)
        chosen = sorted(drawn.tolist())
    return Samples(signature, inputs, binder, chosen, tokenizer.pad_id if tokenizer else 0)


def _natural_order(file: ClearedFile) -> list[str]:
    """scan2 before scan10, as the rows of a table beside them would be."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), part) for part in file.path.parts]


def _text_of(follower: Input, inputs: Sequence[Input]) -> str:
    """The text that a mask belongs to: of several, the one whose name is most like its own."""
    names = [one.name for one in inputs if one.kind == "text"]
    return get_close_matches(follower.name, names, n=1, cutoff=0)[0]


def _is_labelling(file: ClearedFile, inputs: Sequence[Input]) -> bool:
    """Whether it lies in a data set's folder of answers, such as segmentation masks."""
    folders = set(PurePosixPath(file.name).parent.parts) - {one.folder for one in inputs}
    return any(folder.lower() in _ANSWERS for folder in folders)


def _is_companion(file: ClearedFile) -> bool:
    path = PurePosixPath(file.name)
    return path.name in (RECIPE_FILE, SIGNATURE_FILE) or path.stem.lower() in _COMPANIONS


def _with_recipes(inputs: Sequence[Input], files: Sequence[ClearedFile]) -> list[Input]:
    """A synthetic set knows how it is to be prepared, where the settings do not say."""
    parts = {
        part.folder: part.settings
        for file in files
        if file.synthetic and file.path.name == RECIPE_FILE
        for part in parse_recipe(file.path.read_bytes(), file.name).parts
    }
    completed = []
    for one in inputs:
        if one.kind in PICTURE_KINDS and not states_scaling(one.settings) and one.folder in parts:
            own = one.settings.model_dump(exclude_defaults=True)
            one = replace(one, settings=parts[one.folder].model_copy(update=own))
        elif one.kind == "text" and not one.max_length and one.folder in parts:
            limit = {"max_length": parts[one.folder].max_length}
            one = replace(one, settings=one.settings.model_copy(update=limit))
        completed.append(one)
    return completed


def _count(binder: Binder, role: Role) -> int:
    counts: Mapping[str, int] = {name: store.count for name, store in binder.stores.items()}
    texts = sum(counts[one.name] for one in binder.inputs if one.kind == "text")
    for one in binder.inputs:
        # A mask can be made for texts that were never padded. Token types and positions always can.
        made = one.kind in TEXT_KINDS[2:] or (one.kind == "mask" and not binder.padded)
        if not counts[one.name] and not (made and texts):
            raise UsageError(
                binder.missing.get(one.name)
                or f"The {role} data holds no sample for the input {one.spec}. Give pictures, "
                f"arrays, tables or text, and for several inputs name each, as in {one.folder}.npy."
            )
    filled = {name: count for name, count in counts.items() if count}
    if len(set(filled.values())) > 1:
        raise uneven(f"The {role} data", filled)
    return max(filled.values())
