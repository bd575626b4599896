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
from trtguard.calib.data.preprocess import Preprocessor
from trtguard.calib.data.store import Array, SampleStore
from trtguard.calib.data.volumes import Volume, VolumeAssembler
from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import Shape, spell_shape
from trtguard.formats.items import Column, Picture, Tensor, TensorKind, Text
from trtguard.formats.text.tokenizer import Tokenizer
from trtguard.model.inputs import (
    MOST_TOKENS,
    PICTURE_KINDS,
    TEXT_KINDS,
    ModelInput,
    folder_name,
    quoted,
)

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

    def __init__(self, inputs: Sequence[ModelInput], tokenizer: Tokenizer | None) -> None:
        self.inputs = [inp for inp in inputs if inp.kind != "constant"]
        self.stores = {inp.name: SampleStore() for inp in self.inputs}
        self.token_types: dict[str, SampleStore] = defaultdict(
            SampleStore
        )  # Of texts encoded here.
        self.prepared: Counter[str] = Counter()
        self.padded = False  # Whether any token ids came ready-made, and so may hold padding.
        self.missing: dict[str, str] = {}  # For an input, why a file gave it nothing.
        # The inputs that data is looked for. Masks, token types and positions follow a text.
        self._primary = [inp for inp in self.inputs if inp.kind not in TEXT_KINDS[1:]]
        self._named = {inp.folder: inp for inp in self.inputs}
        self._tokenizer = tokenizer
        self._preprocessors: dict[str, Preprocessor] = {}
        self._volumes: dict[str, VolumeAssembler] = defaultdict(VolumeAssembler)
        # What the current file has given: samples for each input, or a piece of a volume.
        self._taken: Counter[str] = Counter()
        self._stacked = False

    def add(self, file: DataFile) -> bool:
        """Take a file's samples, and say whether it had any."""
        self._taken, self._stacked = Counter(), False
        seen = _Seen()
        self._add_tensors(file, self._first_reading(file, seen))
        if seen.arrays and not self._taken and len(self._primary) == 1:
            self._add_unnamed(file, seen)
        for inp in self._primary:
            is_anothers = seen.named and inp.name not in seen.named
            if is_anothers or inp.name in self._taken or inp.kind in PICTURE_KINDS:
                continue
            if inp.kind == "text" and (seen.columns or seen.prose):
                self._add_texts(file, inp, seen)
            elif seen.columns:
                self._add_table(file, inp, seen)
        for inp in self.inputs:
            if seen.arrays and inp.name not in self._taken:
                self.missing.setdefault(
                    inp.name,
                    f'{file.name} has no array for the input "{inp.name}"; it has '
                    f"{quoted([name or 'one with no name' for name in seen.arrays])}. Rename the "
                    f"array, or save it as {inp.folder}.npy.",
                )
        if len(set(self._taken.values())) > 1:
            raise uneven(file.name, self._taken)
        return bool(self._taken) or self._stacked

    def finish(self) -> None:
        for inp in self.inputs:
            self._add_volumes(inp, self._volumes[inp.name].finish())

    def _first_reading(self, file: DataFile, seen: _Seen) -> Iterator[tuple[ModelInput, Tensor]]:
        for item in file.items():
            inp = self._input_of(file, item)
            if inp and isinstance(item, Column | Text):
                seen.named.add(inp.name)
            if isinstance(item, Column):
                if len(seen.columns) < _MOST_COLUMNS:
                    seen.columns.setdefault(header(item), item)
            elif isinstance(item, Text):
                seen.prose = True
            elif isinstance(item, Picture) or item.kind is TensorKind.VOLUME:
                self._add_picture(file, inp, item)
            else:
                seen.arrays.setdefault(item.name, item.array.shape)
                if inp and self._is_meant_for(inp, item):
                    yield inp, item

    def _input_of(self, file: DataFile, item: Content) -> ModelInput | None:
        labels = map(folder_name, file.labels(item))
        return next((self._named[label] for label in labels if label in self._named), None)

    def _is_meant_for(self, inp: ModelInput, tensor: Tensor) -> bool:
        """Whether an array in an input's own file or folder is its data, and not the labels."""
        own = tensor.name.replace("/", ".").rpartition(".")[2]
        if inp.folder in (folder_name(tensor.name), own):
            return True
        return (not tensor.name and tensor.at.line is None) or _fits(tensor, inp)

    def _add_unnamed(self, file: DataFile, seen: _Seen) -> None:
        """For a model with one input, take any array of the right shape, whatever its name."""
        (inp,) = self._primary
        tensors = (item for item in file.items() if isinstance(item, Tensor))
        shapes = {
            name: shape
            for name, shape in seen.arrays.items()
            if not _LABELS.search(name or PurePosixPath(file.name).name)
        }
        fitting = (tensor for tensor in tensors if tensor.name in shapes and _fits(tensor, inp))
        self._add_tensors(file, ((inp, tensor) for tensor in fitting))
        if shapes and not (self._taken or seen.columns or seen.prose):
            raise _wrong_shape(file, max(shapes.values(), key=len), inp)

    def _add_tensors(self, file: DataFile, tensors: Iterator[tuple[ModelInput, Tensor]]) -> None:
        runs: list[Tensor] = []
        for inp, tensor in tensors:
            if _is_part_of_sample(tensor, inp):
                runs.append(tensor)
                if tensor.first_row + len(tensor.array) != tensor.total_rows:
                    continue
                tensor, runs = whole(runs), []
            samples = as_samples(tensor.array, inp)
            pixels = as_pixels(tensor.array, inp) if tensor.at.line is None else None
            if pixels is not None and (samples is None or inp.is_float):
                self._add_pixels(file, inp, pixels)
            elif samples is None:
                shape = (tensor.total_rows, *tensor.array.shape[1:]) if tensor.total_rows else None
                raise _wrong_shape(file, shape or tensor.array.shape, inp)
            else:
                self.padded |= inp.kind == "text" and not file.cleared.synthetic
                self._keep(file, inp, samples)

    def _add_picture(self, file: DataFile, inp: ModelInput | None, item: Picture | Tensor) -> None:
        kind = "picture" if isinstance(item, Picture) else "volume"
        takers = [inp for inp in self._primary if inp.kind in PICTURE_KINDS]
        if not takers:
            self.missing.setdefault(
                self._primary[0].name,
                f"{file.name} is a {kind}, and {self._primary[0].spec} does not look like one. If "
                f'it is, set kind = "{kind}" in [inputs.{self._primary[0].name}].',
            )
            return
        if inp not in takers and len(takers) > 1:
            raise UsageError(
                f"{file.name} could be for {quoted([inp.name for inp in takers])}. Put each "
                "input's pictures in a folder with its name."
            )
        inp = inp if inp in takers else takers[0]
        pixels = item.pixels if isinstance(item, Picture) else item.array
        if pixels.ndim == (2 if kind == "picture" else 3):
            pixels = pixels[..., None]
        if inp.kind == "volume" and (kind == "picture" or pixels.shape[-1] < inp.channels):
            volumes, self._stacked = self._volumes[inp.name], True
            if isinstance(item, Picture):
                self._add_volumes(inp, volumes.add_slice(file, item, pixels))
            else:
                self._add_volumes(inp, volumes.add_channel(file, item.at, pixels))
        else:  # A model of slices takes each of a volume's.
            self._add_pixels(file, inp, [pixels] if kind == inp.kind else pixels)

    def _add_pixels(self, file: DataFile, inp: ModelInput, pictures: Iterable[Array]) -> None:
        for pixels in pictures:
            self._prepare(inp, pixels, file.name, self._taken[inp.name])
            self._taken[inp.name] += 1

    def _add_volumes(self, inp: ModelInput, volumes: Iterable[Volume]) -> None:
        for name, voxels in volumes:
            self._prepare(inp, voxels, name, 0)

    def _prepare(self, inp: ModelInput, pixels: Array, name: str, index: int) -> None:
        if inp.name not in self._preprocessors:
            self._preprocessors[inp.name] = Preprocessor(inp, inp.preparation())
        if pixels.dtype.kind == "f":
            require_finite(pixels[None], inp, name, index)
        prepared, finish = self._preprocessors[inp.name].prepare(pixels, name)
        self.stores[inp.name].add(prepared[None], finish)
        self.prepared[inp.name] += 1

    def _add_table(self, file: DataFile, inp: ModelInput, seen: _Seen) -> None:
        columns = {key: value for key, value in inp.settings.columns.items() if value.feed}
        if columns:
            inp.check_width()
        elif inp.shape in ((), (1,)) and find_header(inp.name, seen.columns):
            columns = {inp.name: ColumnSettings()}
        elif len(self._primary) == 1 or inp.name in seen.named:
            numeric = (h for h, run in seen.columns.items() if as_numbers(run.values) is not None)
            columns = dict.fromkeys(numeric, ColumnSettings())
        if not (headers := self._headers(file, inp, list(columns), seen)):
            return
        for run in lined_up(file.columns(), headers, file.name):
            first = self._taken[inp.name]
            rows = np.hstack(
                [
                    encode(values, column, f'{file.name}, column "{key}"', first)
                    for values, (key, column) in zip(run, columns.items(), strict=True)
                ]
            )
            if (samples := rows_as_samples(rows, inp)) is None:
                self.missing.setdefault(
                    inp.name,
                    f"{file.name} has {rows.shape[1]} columns of numbers, which does not fit "
                    f"{inp.spec}. List the ones to use as columns in [inputs.{inp.name}].",
                )
                return
            # Name the columns, so that the user notices a label or an id among them.
            if not (inp.settings.columns or self.stores[inp.name].count or file.cleared.synthetic):
                notice(f'The input "{inp.name}" takes {quoted(headers)} from {file.name}.')
            self.prepared[inp.name] += len(samples)
            self._keep(file, inp, samples)

    def _headers(
        self, file: DataFile, inp: ModelInput, wanted: list[str], seen: _Seen
    ) -> list[str]:
        """The file's own spelling of each wanted column, or none if it is not this input's file."""
        if list(seen.columns) == [f"column {place + 1}" for place in range(len(wanted))]:
            return list(seen.columns)  # A file with no header is taken in order.
        found = {key: find_header(key, seen.columns) for key in wanted}
        absent = [key for key in wanted if found[key] is None]
        if not absent:
            return [header for header in found.values() if header is not None]
        message = (
            f'{file.name} has no column {quoted(absent)} for the input "{inp.name}"; it has '
            f"{quoted(list(seen.columns))}. Rename it, or correct [inputs.{inp.name}]."
        )
        if len(absent) < len(wanted) and len(self._primary) == 1:
            raise UsageError(message)
        self.missing.setdefault(inp.name, message)
        return []

    def _add_texts(self, file: DataFile, inp: ModelInput, seen: _Seen) -> None:
        rows = texts.lines(file)
        if seen.columns:
            wanted = list(inp.settings.columns) or texts.text_headers(seen.columns)
            headers = self._headers(file, inp, wanted, seen)
            rows = texts.cells(file, headers, has_prose=seen.prose)
        for text, *pair in rows:
            if not text:
                continue
            if not self._tokenizer:
                raise inp.needs_tokenizer()
            encoded = self._tokenizer.encode(
                text, max_length=inp.max_length or MOST_TOKENS, pair=pair[0] if pair else None
            )
            if encoded.ids:
                self.prepared[inp.name] += 1
                self._keep(file, inp, np.array([encoded.ids]))
                self.token_types[inp.name].add(np.array([encoded.type_ids]))

    def _keep(self, file: DataFile, inp: ModelInput, samples: Array) -> None:
        self.stores[inp.name].add(cast(samples, inp, file.name, self._taken[inp.name]))
        self._taken[inp.name] += len(samples)


def uneven(where: str, counts: Mapping[str, int]) -> UsageError:
    listed = ", ".join(f'{count} for "{name}"' for name, count in counts.items())
    return UsageError(
        f"{where} has different numbers of samples: {listed}. Give every input one for each "
        "sample, or a constant value in [inputs.NAME]."
    )


def _is_part_of_sample(tensor: Tensor, inp: ModelInput) -> bool:
    if not tensor.total_rows:
        return False
    if inp.kind in PICTURE_KINDS and tensor.array.ndim == len(inp.sides):
        return True
    first = inp.shape[0] if inp.shape else None
    whole_rank = tensor.array.ndim == len(inp.shape)
    return whole_rank and (isinstance(first, str) or first == tensor.total_rows)


def _fits(tensor: Tensor, inp: ModelInput) -> bool:
    if _is_part_of_sample(tensor, inp) or as_samples(tensor.array, inp) is not None:
        return True
    # Labels are whole numbers too, but have wider types than pixels.
    is_pixels = tensor.array.itemsize <= 2 and as_pixels(tensor.array, inp) is not None
    return is_pixels and tensor.at.line is None


def _wrong_shape(file: DataFile, shape: Shape, inp: ModelInput) -> UsageError:
    return UsageError(
        f"{file.name} has an array of shape {spell_shape(shape) or 'none'}, which does not fit the "
        f"input {inp.spec}. Save samples in the model's shape and layout, along the first axis."
    )
