"""Which of a file's pictures, arrays, columns and lines go to which input of the model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from trtguard.calib.data import texts
from trtguard.calib.data.arrays import as_pixels, as_samples, cast, require_finite, rows_as_samples
from trtguard.calib.data.columns import as_numbers, encode, find_header, lined_up
from trtguard.calib.data.datafile import Content, DataFile, header, whole
from trtguard.calib.data.preprocess import Preparation
from trtguard.calib.data.stacks import Stacks, Volume
from trtguard.calib.data.store import Array, Store
from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import Shape, spell_shape
from trtguard.formats.items import Column, Picture, Tensor, TensorKind, Text
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.model.columns import check_width
from trtguard.model.inputs import MOST_TOKENS, PICTURE_KINDS, TEXT_KINDS, Input, folder_name, quoted

_LABELS = re.compile(r"(?i)(?:^|[_/.-])(?:y|labels?|targets?)(?:$|[_.-])")
_MOST_COLUMNS = 4096


@dataclass
class _Seen:
    """What a first reading of a file found, beyond what it could bind at once."""

    arrays: dict[str, Shape] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)  # The first run of each.
    prose: bool = False
    named: set[str] = field(default_factory=set)  # The inputs that its path names.


class Binder:
    """Fills one store for each input, a file at a time."""

    def __init__(self, inputs: Sequence[Input], tokenizer: Tokenizer | None) -> None:
        self.inputs = [one for one in inputs if one.kind != "constant"]
        self.stores = {one.name: Store() for one in self.inputs}
        self.token_types: dict[str, Store] = defaultdict(Store)  # Of texts encoded here.
        self.padded = False  # Whether any token ids came ready-made, and so may hold padding.
        self.missing: dict[str, str] = {}  # For an input, why a file gave it nothing.
        self._leaders = [one for one in self.inputs if one.kind not in TEXT_KINDS[1:]]
        self._named = {one.folder: one for one in self.inputs}
        self._tokenizer = tokenizer
        self._preparations: dict[str, Preparation] = {}
        self._stacks: dict[str, Stacks] = defaultdict(Stacks)
        # What the current file has given: samples for each input, or a piece of a volume.
        self._taken: Counter[str] = Counter()
        self._stacked = False

    def add(self, file: DataFile) -> bool:
        """Take a file's samples, and say whether it had any."""
        self._taken, self._stacked = Counter(), False
        seen = _Seen()
        self._add_tensors(file, self._first_reading(file, seen))
        if seen.arrays and not self._taken and len(self._leaders) == 1:
            self._add_unnamed(file, seen)
        for one in self._leaders:
            is_anothers = seen.named and one.name not in seen.named
            if is_anothers or one.name in self._taken or one.kind in PICTURE_KINDS:
                continue
            if one.kind == "text" and (seen.columns or seen.prose):
                self._add_texts(file, one, seen)
            elif seen.columns:
                self._add_table(file, one, seen)
        for one in self.inputs:
            if seen.arrays and one.name not in self._taken:
                self.missing.setdefault(
                    one.name,
                    f'{file.name} has no array for the input "{one.name}"; it has '
                    f"{quoted([name or 'one with no name' for name in seen.arrays])}. Rename the "
                    f"array, or save it as {one.folder}.npy.",
                )
        if len(set(self._taken.values())) > 1:
            raise uneven(file.name, self._taken)
        return bool(self._taken) or self._stacked

    def finish(self) -> None:
        for one in self.inputs:
            self._add_volumes(one, self._stacks[one.name].finish())

    def _first_reading(self, file: DataFile, seen: _Seen) -> Iterator[tuple[Input, Tensor]]:
        for item in file.items():
            one = self._input_of(file, item)
            if one and isinstance(item, Column | Text):
                seen.named.add(one.name)
            if isinstance(item, Column):
                if len(seen.columns) < _MOST_COLUMNS:
                    seen.columns.setdefault(header(item), item)
            elif isinstance(item, Text):
                seen.prose = True
            elif isinstance(item, Picture) or item.kind is TensorKind.VOLUME:
                self._add_picture(file, one, item)
            else:
                seen.arrays.setdefault(item.name, item.array.shape)
                if one and self._is_meant_for(one, item):
                    yield one, item

    def _input_of(self, file: DataFile, item: Content) -> Input | None:
        labels = map(folder_name, file.labels(item))
        return next((self._named[label] for label in labels if label in self._named), None)

    def _is_meant_for(self, one: Input, tensor: Tensor) -> bool:
        """In a folder named for an input, a file may hold labels too."""
        own = tensor.name.replace("/", ".").rpartition(".")[2]
        if one.folder in (folder_name(tensor.name), own):
            return True
        return (not tensor.name and tensor.at.line is None) or _fits(tensor, one)

    def _add_unnamed(self, file: DataFile, seen: _Seen) -> None:
        """With one input, an array's name does not matter. Its shape does."""
        (one,) = self._leaders
        tensors = (item for item in file.items() if isinstance(item, Tensor))
        shapes = {
            name: shape
            for name, shape in seen.arrays.items()
            if not _LABELS.search(name or PurePosixPath(file.name).name)
        }
        fitting = (tensor for tensor in tensors if tensor.name in shapes and _fits(tensor, one))
        self._add_tensors(file, ((one, tensor) for tensor in fitting))
        if shapes and not (self._taken or seen.columns or seen.prose):
            raise _wrong_shape(file, max(shapes.values(), key=len), one)

    def _add_tensors(self, file: DataFile, tensors: Iterator[tuple[Input, Tensor]]) -> None:
        runs: list[Tensor] = []
        for one, tensor in tensors:
            if _is_part_of_sample(tensor, one):
                runs.append(tensor)
                if tensor.first_row + len(tensor.array) != tensor.total_rows:
                    continue
                tensor, runs = whole(runs), []
            samples = as_samples(tensor.array, one)
            pixels = as_pixels(tensor.array, one) if tensor.at.line is None else None
            if pixels is not None and (samples is None or one.is_float):
                self._add_pixels(file, one, pixels)
            elif samples is None:
                shape = (tensor.total_rows, *tensor.array.shape[1:]) if tensor.total_rows else None
                raise _wrong_shape(file, shape or tensor.array.shape, one)
            else:
                self.padded |= one.kind == "text" and not file.cleared.synthetic
                self._keep(file, one, samples)

    def _add_picture(self, file: DataFile, one: Input | None, item: Picture | Tensor) -> None:
        kind = "picture" if isinstance(item, Picture) else "volume"
        takers = [one for one in self._leaders if one.kind in PICTURE_KINDS]
        if not takers:
            self.missing.setdefault(
                self._leaders[0].name,
                f"{file.name} is a {kind}, and {self._leaders[0].spec} does not look like one. If "
                f'it is, set kind = "{kind}" in [inputs.{self._leaders[0].name}].',
            )
            return
        if one not in takers and len(takers) > 1:
            raise UsageError(
                f"{file.name} could be for {quoted([one.name for one in takers])}. Put each "
                "input's pictures in a folder with its name."
            )
        one = one if one in takers else takers[0]
        pixels = item.pixels if isinstance(item, Picture) else item.array
        if pixels.ndim == (2 if kind == "picture" else 3):
            pixels = pixels[..., None]
        if one.kind == "volume" and (kind == "picture" or pixels.shape[-1] < one.channels):
            stacks, self._stacked = self._stacks[one.name], True
            add = stacks.add_slice if kind == "picture" else stacks.add_channel
            self._add_volumes(one, add(file, item.at, pixels))
        else:  # A model of slices takes each of a volume's.
            self._add_pixels(file, one, [pixels] if kind == one.kind else pixels)

    def _add_pixels(self, file: DataFile, one: Input, pictures: Iterable[Array]) -> None:
        for pixels in pictures:
            self._prepare(one, pixels, file.name, self._taken[one.name])
            self._taken[one.name] += 1

    def _add_volumes(self, one: Input, volumes: Iterable[Volume]) -> None:
        for name, voxels in volumes:
            self._prepare(one, voxels, name, 0)

    def _prepare(self, one: Input, pixels: Array, name: str, index: int) -> None:
        if one.name not in self._preparations:
            self._preparations[one.name] = Preparation(one, one.preparation())
        if pixels.dtype.kind == "f":
            require_finite(pixels[None], one, name, index)
        prepared, finish = self._preparations[one.name].prepare(pixels, name)
        self.stores[one.name].add(prepared[None], finish)

    def _add_table(self, file: DataFile, one: Input, seen: _Seen) -> None:
        columns = {key: value for key, value in one.settings.columns.items() if value.feed}
        if columns:
            check_width(one)
        elif one.shape in ((), (1,)) and find_header(one.name, seen.columns):
            columns = {one.name: ColumnSettings()}
        elif len(self._leaders) == 1 or one.name in seen.named:
            numeric = (h for h, run in seen.columns.items() if as_numbers(run.values) is not None)
            columns = dict.fromkeys(numeric, ColumnSettings())
        if not (headers := self._headers(file, one, list(columns), seen)):
            return
        for run in lined_up(file.columns(), headers, file.name):
            first = self._taken[one.name]
            rows = np.hstack(
                [
                    encode(values, column, f'{file.name}, column "{key}"', first)
                    for values, (key, column) in zip(run, columns.items(), strict=True)
                ]
            )
            if (samples := rows_as_samples(rows, one)) is None:
                self.missing.setdefault(
                    one.name,
                    f"{file.name} has {rows.shape[1]} columns of numbers, which does not fit "
                    f"{one.spec}. List the ones to use as columns in [inputs.{one.name}].",
                )
                return
            # A label or an id among them would otherwise pass for a feature, unseen.
            if not (one.settings.columns or self.stores[one.name].count or file.cleared.synthetic):
                notice(f'The input "{one.name}" takes {quoted(headers)} from {file.name}.')
            self._keep(file, one, samples)

    def _headers(self, file: DataFile, one: Input, wanted: list[str], seen: _Seen) -> list[str]:
        """The file's own spelling of each wanted column, or none if it is not this input's file."""
        if list(seen.columns) == [f"column {place + 1}" for place in range(len(wanted))]:
            return list(seen.columns)  # With no header, the order tells.
        found = {key: find_header(key, seen.columns) for key in wanted}
        absent = [key for key in wanted if found[key] is None]
        if not absent:
            return [header for header in found.values() if header is not None]
        message = (
            f'{file.name} has no column {quoted(absent)} for the input "{one.name}"; it has '
            f"{quoted(list(seen.columns))}. Rename it, or correct [inputs.{one.name}]."
        )
        if len(absent) < len(wanted) and len(self._leaders) == 1:
            raise UsageError(message)
        self.missing.setdefault(one.name, message)
        return []

    def _add_texts(self, file: DataFile, one: Input, seen: _Seen) -> None:
        rows = texts.lines(file)
        if seen.columns:
            wanted = list(one.settings.columns) or texts.text_headers(seen.columns)
            headers = self._headers(file, one, wanted, seen)
            rows = texts.cells(file, headers, has_prose=seen.prose)
        for text, *pair in rows:
            if not text:
                continue
            if not self._tokenizer:
                raise one.needs_tokenizer()
            encoded = self._tokenizer.encode(
                text, max_length=one.max_length or MOST_TOKENS, pair=pair[0] if pair else None
            )
            if encoded.ids:
                self._keep(file, one, np.array([encoded.ids]))
                self.token_types[one.name].add(np.array([encoded.type_ids]))

    def _keep(self, file: DataFile, one: Input, samples: Array) -> None:
        self.stores[one.name].add(cast(samples, one, file.name, self._taken[one.name]))
        self._taken[one.name] += len(samples)


def uneven(where: str, counts: Mapping[str, int]) -> UsageError:
    listed = ", ".join(f'{count} for "{name}"' for name, count in counts.items())
    return UsageError(
        f"{where} has different numbers of samples: {listed}. Give every input one for each "
        "sample, or a constant value in [inputs.NAME]."
    )


def _is_part_of_sample(tensor: Tensor, one: Input) -> bool:
    if not tensor.total_rows:
        return False
    if one.kind in PICTURE_KINDS and tensor.array.ndim == len(one.sides):
        return True
    first = one.shape[0] if one.shape else None
    whole_rank = tensor.array.ndim == len(one.shape)
    return whole_rank and (isinstance(first, str) or first == tensor.total_rows)


def _fits(tensor: Tensor, one: Input) -> bool:
    if _is_part_of_sample(tensor, one) or as_samples(tensor.array, one) is not None:
        return True
    # Labels are whole numbers too, but have wider types than pixels.
    is_pixels = tensor.array.itemsize <= 2 and as_pixels(tensor.array, one) is not None
    return is_pixels and tensor.at.line is None


def _wrong_shape(file: DataFile, shape: Shape, one: Input) -> UsageError:
    return UsageError(
        f"{file.name} has an array of shape {spell_shape(shape) or 'none'}, which does not fit the "
        f"input {one.spec}. Save samples in the model's shape and layout, along the first axis."
    )
