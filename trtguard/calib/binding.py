"""Which of a file's pictures, arrays, columns and lines go to which input of the model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from trtguard.calib.arrays import as_pixels, as_samples, cast, require_finite
from trtguard.calib.columns import as_numbers, as_strings, encode, lined_up
from trtguard.calib.datafile import Content, DataFile, header, whole
from trtguard.calib.pictures import Preparation
from trtguard.calib.store import Array, Store
from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import Shape, spell_shape
from trtguard.formats.items import Column, Picture, Tensor, TensorKind, Text
from trtguard.formats.tokenizer import Tokenizer
from trtguard.synth.columns import check_width
from trtguard.synth.inputs import MOST_TOKENS, PICTURE_KINDS, TEXT_KINDS, Input, folder_name, quoted

_TEXT_HEADERS = ("text", "sentence", "content", "review", "query", "question", "文本", "内容")
_PAIRS = (("text", "text_pair"), ("sentence1", "sentence2"), ("premise", "hypothesis"))


@dataclass
class _Seen:
    """What a first reading of a file found, beyond what it could bind at once."""

    arrays: dict[str, Shape] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)  # The first run of each.
    prose: bool = False


class Binder:
    """Fills one store for each input, a file at a time."""

    def __init__(self, inputs: Sequence[Input], tokenizer: Tokenizer | None) -> None:
        self.inputs = [one for one in inputs if one.kind != "constant"]
        self.stores = {one.name: Store() for one in self.inputs}
        self.token_types = Store()  # Of texts that were encoded here.
        self.padded = False  # Whether any token ids came ready-made, and so may hold padding.
        self.missing: dict[str, str] = {}  # For an input, why a file gave it nothing.
        self._leaders = [one for one in self.inputs if one.kind not in TEXT_KINDS[1:]]
        self._named = {one.folder: one for one in self.inputs}
        self._tokenizer = tokenizer
        self._preparations: dict[str, Preparation] = {}
        self._taken: Counter[str] = Counter()

    def add(self, file: DataFile) -> bool:
        """Take a file's samples, and say whether it had any."""
        self._taken.clear()
        seen = _Seen()
        self._add_tensors(file, self._first_reading(file, seen))
        if seen.arrays and not self._taken and len(self._leaders) == 1:
            self._add_unnamed(file, seen)
        for one in self._leaders:
            if one.name in self._taken or one.kind in PICTURE_KINDS:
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
        return bool(self._taken)

    def _first_reading(self, file: DataFile, seen: _Seen) -> Iterator[tuple[Input, Tensor]]:
        for item in file.items():
            one = self._input_of(file, item)
            if isinstance(item, Column):
                if one or len(seen.columns) < 4096:
                    seen.columns.setdefault(header(item), item)
            elif isinstance(item, Text):
                seen.prose = True
            elif isinstance(item, Picture):
                self._add_picture(file, one, item.pixels, "picture")
            elif item.kind is TensorKind.VOLUME:
                self._add_picture(file, one, item.array, "volume")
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
        self._add_tensors(file, ((one, tensor) for tensor in tensors if _fits(tensor, one)))
        if not self._taken and not (seen.columns or seen.prose):
            raise _wrong_shape(file, next(iter(seen.arrays.values())), one)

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
                for picture in pixels:
                    self._add_pixels(file, one, picture)
            elif samples is None:
                shape = (tensor.total_rows, *tensor.array.shape[1:]) if tensor.total_rows else None
                raise _wrong_shape(file, shape or tensor.array.shape, one)
            else:
                self.padded |= one.kind == "text" and not file.cleared.synthetic
                self._keep(file, one, samples)

    def _add_picture(self, file: DataFile, one: Input | None, pixels: Array, kind: str) -> None:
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
        if kind == "picture" and one.kind == "volume":
            raise UsageError(
                f"{file.name} is one picture, and {one.spec} takes volumes. Save each volume as "
                "one NIfTI or npy file."
            )
        if pixels.ndim == (2 if kind == "picture" else 3):
            pixels = pixels[..., None]
        # A model of slices takes each of a volume's.
        for sample in [pixels] if kind == one.kind else pixels:
            self._add_pixels(file, one, sample)

    def _add_pixels(self, file: DataFile, one: Input, pixels: Array) -> None:
        if one.name not in self._preparations:
            self._preparations[one.name] = Preparation(one, one.preparation())
        if pixels.dtype.kind == "f":
            require_finite(pixels[None], one, file.name, self._taken[one.name])
        prepared, finish = self._preparations[one.name].prepare(pixels, file.name)
        self.stores[one.name].add(prepared[None], finish)
        self._taken[one.name] += 1

    def _add_table(self, file: DataFile, one: Input, seen: _Seen) -> None:
        columns = {key: value for key, value in one.settings.columns.items() if value.feed}
        if columns:
            check_width(one)
        elif one.name in seen.columns:
            columns = {one.name: ColumnSettings()}
        elif len(self._leaders) == 1 or self._is_own(file, one, seen):
            numeric = (h for h, run in seen.columns.items() if as_numbers(run.values) is not None)
            columns = dict.fromkeys(numeric, ColumnSettings())
        if not columns or not self._has_columns(file, one, list(columns), seen):
            return
        for run in lined_up(_runs(file), list(columns), file.name):
            first = self._taken[one.name]
            features = [
                encode(values, column, f'{file.name}, column "{key}"', first)
                for values, (key, column) in zip(run, columns.items(), strict=True)
            ]
            rows = np.hstack(features)
            samples = as_samples(
                rows if one.shape else rows.squeeze(1) if len(run) == 1 else rows[..., None], one
            )
            if samples is None or len(samples) != len(rows):
                self.missing.setdefault(
                    one.name,
                    f"{file.name} has {rows.shape[1]} columns of numbers, which does not fit "
                    f"{one.spec}. List the ones to use as columns in [inputs.{one.name}].",
                )
                return
            self._keep(file, one, samples)

    def _is_own(self, file: DataFile, one: Input, seen: _Seen) -> bool:
        return any(self._input_of(file, run) is one for run in seen.columns.values())

    def _has_columns(self, file: DataFile, one: Input, wanted: list[str], seen: _Seen) -> bool:
        absent = [key for key in wanted if key not in seen.columns]
        if absent:
            message = (
                f'{file.name} has no column {quoted(absent)} for the input "{one.name}"; it has '
                f"{quoted(list(seen.columns))}. Rename it, or correct [inputs.{one.name}]."
            )
            if len(absent) < len(wanted) and len(self._leaders) == 1:
                raise UsageError(message)
            self.missing.setdefault(one.name, message)
        return not absent

    def _add_texts(self, file: DataFile, one: Input, seen: _Seen) -> None:
        for text, *pair in self._texts(file, one, seen):
            if not text:
                continue
            if not self._tokenizer:
                raise one.needs_tokenizer()
            encoded = self._tokenizer.encode(
                text, max_length=one.max_length or MOST_TOKENS, pair=pair[0] if pair else None
            )
            if encoded.ids:
                self._keep(file, one, np.array([encoded.ids]))
                self.token_types.add(np.array([encoded.type_ids]))

    def _texts(self, file: DataFile, one: Input, seen: _Seen) -> Iterator[Sequence[str]]:
        if not seen.columns:
            yield from ([line] for line in _lines(file))
            return
        headers = list(one.settings.columns) or _text_headers(seen)
        if headers and self._has_columns(file, one, headers, seen):
            for run in lined_up(_runs(file), headers, file.name):
                yield from zip(*map(as_strings, run), strict=True)

    def _keep(self, file: DataFile, one: Input, samples: Array) -> None:
        self.stores[one.name].add(cast(samples, one, file.name, self._taken[one.name]))
        self._taken[one.name] += len(samples)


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


def _runs(file: DataFile) -> Iterator[tuple[str, pa.Array]]:
    return ((header(item), item.values) for item in file.items() if isinstance(item, Column))


def _text_headers(seen: _Seen) -> list[str]:
    """The columns with the usual names, or else the one with the longest texts."""
    lowered = {key.lower(): key for key in seen.columns}
    for names in (*_PAIRS, *((name,) for name in _TEXT_HEADERS)):
        if all(name in lowered for name in names):
            return [lowered[name] for name in names]
    texts = {
        key: sum(map(len, as_strings(run.values[:100])))
        for key, run in seen.columns.items()
        if as_numbers(run.values) is None
    }
    return [max(texts, key=lambda key: texts[key])] if texts else []


def _lines(file: DataFile) -> Iterator[str]:
    held = ""
    for item in file.items():
        if isinstance(item, Text):
            # With no overlap, this is the start of another text.
            joined = held + item.text[item.overlap :] if item.overlap else f"{held}\n{item.text}"
            *lines, held = joined.split("\n")
            yield from map(str.strip, lines)
    yield held.strip()
