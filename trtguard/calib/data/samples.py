"""Cleared files as batches for a model. No sample is dropped, and none is counted twice."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from trtguard.calib.data.binding import Binder
from trtguard.calib.data.places import DataFile, DataPlace
from trtguard.calib.data.runner import ModelRunner
from trtguard.calib.data.store import SampleStore
from trtguard.calib.data.stored import StoredSamples
from trtguard.calib.data.tally import Tally, uneven
from trtguard.calib.data.texts import TextEncoder
from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.evidence import LeftOutRecord, SamplesRecord
from trtguard.core.progress import held, notice, progress
from trtguard.core.signature import Shape, ShapeRange
from trtguard.core.snapshot import Role
from trtguard.formats.source import ReadOptions
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.described import SIGNAL_KINDS, TEXT_KINDS
from trtguard.model.feeding import Array
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.model.inputs import ModelInputs
from trtguard.model.profile import Profile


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
    # Once they are known: the engine's shapes, and a form of the model that onnxruntime runs.
    profile: Profile | None = None
    model: Path | None = None


class Samples:
    """The checked samples of one role, which can be gone through any number of times."""

    def __init__(self, source: StoredSamples, chosen: Sequence[int], record: SamplesRecord) -> None:
        inputs = self.inputs = source.inputs
        self.record, self.count = record, len(chosen)
        self.batch_axes = {i.name: i.batch_axis for i in inputs if i.batch_axis is not None}
        self.mask = source.mask
        self._source, self._chosen = source, chosen
        # The rows of every batch, if that is fixed, and the most samples in one.
        self.fixed_batch = 1 if source.has_unbatched_data else inputs.fixed_batch
        self.most_in_batch = self.fixed_batch or sys.maxsize

    @cached_property
    def largest(self) -> int:
        """The most values in one sample."""
        return max(sum(map(math.prod, shapes)) for shapes in self._seen)

    @cached_property
    def _seen(self) -> Counter[tuple[Shape, ...]]:
        return Counter(map(self._source.shapes, self._chosen))

    def within(self, profile: Profile, runner: ModelRunner) -> "Samples":
        """These samples in shapes and batches that the engine takes, with the model's states."""
        inside = [index for index in self._chosen if self._source.fits(index, profile)]
        record, outside = self.record, self.count - len(inside)
        if outside:
            notice(
                f"warning: {outside} of the {self.count} {record.role} samples lie outside the "
                f"shape flags, {'and are left out' if inside else 'which the engine refuses'}."
            )
        if outside and inside:
            part = LeftOutRecord(what="row", reason="outside the engine's shapes", count=outside)
            record = record.model_copy(update={"left_out": (*record.left_out, part)})
        chosen, (fewest, most) = inside or self._chosen, profile.batches
        rows = max(fewest, self.fixed_batch or 1)
        samples = Samples(self._source.within(profile, runner, chosen, rows), chosen, record)
        if fewest > 1 or fewest == most:
            samples.fixed_batch = rows
        samples.most_in_batch = min(self.most_in_batch, samples.fixed_batch or most)
        return samples

    def shapes(self) -> dict[str, ShapeRange]:
        """Each input's smallest, middle and largest shape, in the model's smallest batch.

        For a shape tensor these are its values. An input that the data says nothing of is absent.
        """
        ranges, source = {}, self._source
        for place, inp in enumerate(self.inputs):
            if not source.decides(inp):
                continue
            seen = Counter[Shape]()
            if inp.is_shape_tensor:
                seen.update(source.values(inp, index) for index in self._chosen)
            for shapes, number in () if seen else self._seen.items():
                shape = list(shapes[place])
                if inp.batch_axis is not None:
                    shape.insert(inp.batch_axis, self.fixed_batch or 1)
                seen[tuple(shape)] += number
            sizes = np.array(list(seen), int)
            middle, weights = sizes[0], list(seen.values())
            if sizes.size:
                middle = np.quantile(sizes, 0.5, 0, method="inverted_cdf", weights=weights)
            bounds = sizes.min(0), middle, sizes.max(0)
            ranges[inp.name] = ShapeRange(*(tuple(map(int, bound)) for bound in bounds))
        return ranges

    def batches(self, size: int) -> Iterator[Batch]:
        """At most `size` samples at a time, or just as many as the model or the profile fixes."""
        for group in self._groups(min(self.fixed_batch or size, self.most_in_batch)):
            batch = Batch(self._source.feeds(group, self.fixed_batch or len(group)), len(group))
            yield batch
            batch.erase()

    def rows(self, batch: Batch, name: str) -> Array:
        """A view of one input's feed, with the samples along its first axis."""
        feed = batch.feeds[name]
        return (
            np.moveaxis(feed, self.batch_axes[name], 0) if name in self.batch_axes else feed[None]
        )

    def _groups(self, size: int) -> Iterator[list[int]]:
        """Samples that can share a batch. Texts can be padded, if a mask hides the padding."""
        waiting: dict[tuple[Shape, ...], list[int]] = {}
        for index in self._chosen:
            shapes = zip(self.inputs, self._source.shapes(index), strict=True)
            key = tuple(s for inp, s in shapes if not (self.mask and inp.kind in TEXT_KINDS))
            waiting.setdefault(key, []).append(index)
            if len(waiting[key]) == size:
                yield waiting.pop(key)
        yield from waiting.values()


def open_samples(
    cleared: Cleared, role: Role, inputs: ModelInputs, options: SampleOptions
) -> Samples:
    """Read and check every sample of a role. It raises UsageError before any long work."""
    given = cleared.tokenizer
    tokenizer = load_tokenizer(given.path, given.name) if given else None
    tally, texts = Tally(inputs.described), TextEncoder(tokenizer)
    if not tally.primary:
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
    chosen: Sequence[int] = range(_count(inputs, tally, stores, role))
    record = SamplesRecord(role=role, samples=len(chosen), prepared=+prepared, left_out=left_out)
    wanted = options.most_samples
    if role is Role.CALIBRATION and wanted and wanted < len(chosen):
        drawn = np.random.default_rng(options.seed).choice(len(chosen), wanted, replace=False)
        chosen = sorted(drawn.tolist())
    pad_id, is_generated = tokenizer.pad_id if tokenizer else 0, cleared.source(role) == "synthetic"
    source = StoredSamples(inputs, stores, token_types, pad_id, is_generated=is_generated)
    samples = Samples(source, chosen, record)
    if options.profile and options.model:
        with held([]):  # These samples were opened before, and their notices were shown then.
            return samples.within(options.profile, ModelRunner(options.model))
    return samples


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


def _count(inputs: ModelInputs, tally: Tally, stores: Mapping[str, SampleStore], role: Role) -> int:
    counts = {name: store.count for name, store in stores.items()}
    texts = [piece for piece in tally.pieces if piece.input.kind == "text" and piece.store.count]
    may_be_padded = any(not (piece.is_prepared or piece.place.file.synthetic) for piece in texts)
    for inp in tally.inputs:
        # Any other input can be derived, but not the mask of texts that may have been padded.
        leader = inputs.leader(inp)
        hides_padding = inp.kind == "mask" and may_be_padded and leader and leader.kind == "text"
        if not counts[inp.name] and (inp.kind in SIGNAL_KINDS or hides_padding):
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
