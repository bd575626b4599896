"""Arrays as samples. All that fit are kept, and then those that are meant are chosen."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from trtguard.calib.data import checks
from trtguard.calib.data.columns import fold_header, is_row_name
from trtguard.calib.data.pictures import PictureBinder
from trtguard.calib.data.places import ANSWERS, DataItem, DataPlace, is_answers
from trtguard.calib.data.preprocess import prepared_span
from trtguard.calib.data.store import SampleStore
from trtguard.calib.data.tally import NO_SAMPLE, ROW_NAMES, Piece, Tally
from trtguard.core.errors import MachineError, UsageError
from trtguard.core.progress import notice
from trtguard.core.signature import Shape, spell_shape
from trtguard.formats.items import Tensor
from trtguard.model.described import ModelInput, folder_name, quoted
from trtguard.model.feeding import Array, could_hold_samples, fit, is_part_of_sample, own_name

# What differs between the names of one series of arrays: x_train and x_test, batch1 and batch2.
_VARYING = r"(?i)\d+|(?<![a-z])(?:train(?:ing)?|test|val(?:id(?:ation)?)?|dev)(?![a-z])|[\W_]"
_STATISTIC = (
    r"(?i)(?<![a-z])(?:means?|std(?:ev|dev)?s?|var(?:iance)?|scaler?|mu|sigma|min|max|stats)"
    r"(?![a-z]|.*\d)"
)
_BESIDE = "beside the samples, and not like them"
_ONE_HOT = "one-hot labels"


@dataclass(slots=True, eq=False)
class _Array:
    """One array, or all the lists under one key, and what it gave the input that it may be for."""

    piece: Piece
    name: str  # Its key, or its file's name if it is a file by itself.
    is_file: bool
    is_in_text: bool  # Lists of numbers beside picture files are boxes and labels.
    is_named: bool  # Whether `name` is the input's.
    rank: int
    headers: Sequence[str] | None = None
    is_one_hot: bool = True  # Whether each row is a single 1 among zeros, as labels are.
    next_row: int = 0
    missing_rows: int = 0
    misfit: Shape | None = None
    error: UsageError | None = None  # It is raised only if the array is chosen.
    parts: list[Tensor] = field(default_factory=list)  # Runs of one large sample.

    @property
    def series(self) -> str:
        return re.sub(_VARYING, "", self.name).lower()

    @property
    def is_statistic(self) -> bool:
        """Whether it is a scaler's mean or deviation, which has the shape of one sample."""
        names = self.name, self.piece.place.parts[-1].partition(".")[0]
        is_single = self.piece.store.count <= 1 and not self.is_named
        return is_single and any(re.search(_STATISTIC, name) for name in names)

    @property
    def is_answers(self) -> bool:
        return not self.is_named and is_answers(self.piece.key or self.name)

    @property
    def label(self) -> str:
        place = str(self.piece.place)
        return f'{place}, array "{self.piece.key}"' if self.piece.key else place


class ArrayBinder:
    def __init__(self, tally: Tally, pictures: PictureBinder) -> None:
        self._tally, self._pictures = tally, pictures
        self._arrays: dict[tuple[DataPlace, int, str, bool], _Array] = {}
        self._spans = {inp.name: prepared_span(inp) for inp in tally.inputs}
        self._first_names: dict[DataPlace, list[str]] = {}  # Of the first file that has arrays.

    def add(self, entry: DataItem, tensor: Tensor) -> None:
        # In a list of whole tensors, which have no names, labels are kept apart by their values.
        is_listed = not (tensor.name or tensor.total_rows or tensor.first_row or tensor.at.line)
        are_labels = is_listed and _are_one_hot(tensor.array) and len(tensor.array) > 1
        place, key = entry.place, (entry.place, tensor.at.table, tensor.name, are_labels)
        if key not in self._arrays:
            names = self._first_names.setdefault(place, []) if self._lists(place) else []
            names += {tensor.name or "one with no name"} - set(names)
            if not (inp := entry.input or self._tally.lone):
                self._leave_out(place, tensor.name, NO_SAMPLE)
                return
            if tensor.headers and inp.settings.columns:
                return  # The columns are picked from it as from any other table.
            self._arrays[key] = self._new_array(entry, tensor, inp)
        array = self._arrays[key]
        try:
            if not (array.error or array.is_answers):
                self._take(
                    array, tensor, is_meant=array.is_named or (array.is_file and bool(entry.input))
                )
        except MachineError:
            raise
        except UsageError as error:  # It counts only if this array turns out to be the samples.
            array.error = error

    def named_places(self) -> set[tuple[str, DataPlace]]:
        """Each input with each file in which an array has that input's name."""
        named = (
            array.piece for array in self._arrays.values() if array.is_named and array.piece.key
        )
        return {(piece.input.name, piece.place) for piece in named}

    def finish(self, taken: Collection[tuple[str, DataPlace]]) -> None:
        """Choose among the arrays. `taken` are the files that a table or text gave to an input."""
        pictured = {piece.input.name for piece in self._tally.pieces}
        arrays = [array for array in self._arrays.values() if array.piece.store.count]
        measured = {array.piece.input.name for array in arrays if not array.is_one_hot}
        one_hot = {a for a in arrays if a.is_one_hot and a.piece.input.name in measured}
        families: dict[object, list[_Array]] = defaultdict(list)
        for array in sorted(self._arrays.values(), key=lambda array: array.piece.place.order):
            piece = array.piece
            if (piece.input.name, piece.place) in taken:
                if piece.key:  # Else it repeats lines that were taken as text.
                    self._leave_out(piece.place, piece.key, NO_SAMPLE)
            elif array.is_answers:
                self._leave_out(piece.place, piece.key, ANSWERS)
            elif array in one_hot and not array.is_named:
                self._leave_out(piece.place, piece.key, _ONE_HOT)
            elif array.is_statistic or (array.is_in_text and piece.input.name in pictured):
                self._leave_out(piece.place, piece.key, _BESIDE)
            else:
                within = piece.place if piece.key else piece.place.parts[:-1]
                families[piece.input.name, within].append(array)
        chosen = [array for family in families.values() for array in self._choose(family)]
        for inp in self._tally.inputs:
            self._keep([array for array in chosen if array.piece.input is inp])
            for place, names in self._first_names.items():
                self._tally.missing.setdefault(
                    inp.name,
                    f'{place} has no array for the input "{inp.name}"; it has {quoted(names)}. '
                    f"Rename the array, or save it as {inp.folder}.npy.",
                )

    def _lists(self, place: DataPlace) -> bool:
        return not self._first_names or place in self._first_names

    def _new_array(self, entry: DataItem, tensor: Tensor, inp: ModelInput) -> _Array:
        stem = entry.place.parts[-1].partition(".")[0]
        name = tensor.name.rpartition("/")[2] or stem
        is_in_text = tensor.at.line is not None
        names = (tensor.name, own_name(tensor)) if tensor.name else (stem,)
        is_named = inp is entry.input and inp.folder in map(folder_name, names)
        piece = self._tally.piece(inp, entry.place, entry.group, tensor.name)
        return _Array(
            piece,
            name,
            not (tensor.name or is_in_text),
            is_in_text and not is_named,
            is_named,
            tensor.array.ndim,
        )

    def _take(self, array: _Array, tensor: Tensor, *, is_meant: bool) -> None:
        piece, inp = array.piece, array.piece.input
        if tensor.doubt:
            raise UsageError(f"{piece.place}: {tensor.doubt}")
        if (missing := tensor.first_row - array.next_row) > 0:
            if not self._tally.lone:
                raise UsageError(
                    f"{array.label}: sample {array.next_row} (counting from 0) is missing. Give "
                    "every record a value for every input."
                )
            array.missing_rows += missing
        array.next_row = tensor.first_row + (len(tensor.array) if tensor.array.ndim else 1)
        if tensor.headers and any(tensor.headers) and inp.kind in ("numbers", "table"):
            tensor = self._without_row_names(array, tensor, tensor.headers)
        if is_part_of_sample(tensor, inp):
            array.parts.append(tensor)
            if tensor.first_row + len(tensor.array) != tensor.total_rows:
                return
            joined = np.concatenate([part.array for part in array.parts])
            tensor, array.parts = replace(array.parts[0], array=joined, total_rows=None), []
        fitted = fit(tensor, inp) if is_meant or could_hold_samples(tensor, inp) else None
        if not fitted:
            shape = tensor.array.shape
            array.misfit = array.misfit or (
                (tensor.total_rows, *shape[1:]) if tensor.total_rows else shape
            )
            return
        piece.is_prepared = fitted.are_pixels
        if fitted.are_pixels:
            array.is_one_hot = False
            self._pictures.prepare(piece, fitted.samples)
            return
        samples = checks.cast(fitted.samples, inp, array.label, piece.store.count)
        if inp.kind == "text":
            checks.require_token_ids(fitted.samples, inp, array.label)
        if span := self._spans[inp.name]:
            checks.require_within(samples, span, inp, array.label)
        array.is_one_hot = array.is_one_hot and _are_one_hot(samples)
        piece.store.add(samples)

    def _without_row_names(self, array: _Array, tensor: Tensor, headers: Sequence[str]) -> Tensor:
        """A wide table without its columns of ids."""
        ids = [index for index, key in enumerate(headers) if is_row_name(key, array.piece.input)]
        for index in ids:
            name = headers[index] or "row names"
            self._tally.leave_out(array.piece.place, "column", ROW_NAMES, name)
        array.headers = np.delete(np.array(headers, object), ids).tolist()
        return replace(tensor, array=np.delete(tensor.array, ids, axis=1))

    def _choose(self, family: list[_Array]) -> Iterator[_Array]:
        """The samples among the arrays of one file, or among the files of one folder."""
        fitting = [array for array in family if array.error or array.piece.store.count]
        named = {array.series for array in family if array.is_named}
        chosen = {array for array in fitting if array.series in named} if named else _alike(fitting)
        for array in family:
            if array.misfit is not None and (array in chosen or array.is_named or array.is_file):
                raise _wrong_shape(array, array.misfit)
            if array.error and array in chosen:
                raise array.error
            if array not in chosen:
                reason = NO_SAMPLE if array.misfit is not None else _BESIDE
                self._leave_out(array.piece.place, array.piece.key, reason)
        if misfits := [(array.misfit, array) for array in family if array.misfit is not None]:
            shape, array = max(misfits, key=lambda pair: len(pair[0]))
            self._tally.missing.setdefault(array.piece.input.name, str(_wrong_shape(array, shape)))
        yield from (array for array in family if array in chosen)

    def _keep(self, arrays: list[_Array]) -> None:
        """Hand one input's arrays to the tally. Wide tables get the first one's column order."""
        if not arrays:
            return
        inp, first = arrays[0].piece.input, next((a for a in arrays if a.headers), None)
        for array in arrays:
            if array.missing_rows:
                self._tally.leave_out(array.piece.place, "row", "no value", n=array.missing_rows)
            if first and array.headers and array.headers != first.headers:
                reordered = SampleStore(self._tally.spool)
                reordered.extend(array.piece.store, partial(np.take, indices=_order(array, first)))
                array.piece.store = reordered
        self._tally.pieces += (array.piece for array in arrays)
        if arrays[0].piece.place.file.synthetic:
            return
        if keys := list(
            dict.fromkeys(a.piece.key for a in arrays if not a.is_named and a.piece.key)
        ):
            notice(f'The input "{inp.name}" takes {quoted(keys)}.')
        if self._spans[inp.name] and not all(array.piece.is_prepared for array in arrays):
            notice(f'Arrays of floats go to the input "{inp.name}" as they are, not preprocessed.')

    def _leave_out(self, place: DataPlace, key: str, reason: str) -> None:
        self._tally.leave_out(place, "array", reason, key or "with no name")


def _are_one_hot(samples: Array) -> bool:
    if samples.ndim != 2 or samples.shape[1] < 2:
        return False
    return bool(((samples != 0).sum(axis=1) == 1).all() and (samples.sum(axis=1) == 1).all())


def _alike(arrays: list[_Array]) -> set[_Array]:
    """Of arrays that all fit, those that are samples: not a single one beside stacks of others."""
    stacks = [array for array in arrays if array.piece.store.count != 1]
    kinds = {(array.series, array.rank) for array in stacks}
    ranks = {rank for _, rank in kinds}
    odd = [a for a in arrays if a.piece.store.count == 1 and (a.series, a.rank) not in kinds]
    odd = [array for array in odd if not (array.is_file and array.rank in ranks)]
    are_few = len(odd) <= sum(array.piece.store.count or len(odd) for array in stacks)
    is_mixed = len({series for series, _ in kinds}) > 1 or (stacks and not are_few)
    if is_mixed and arrays[0].piece.key:
        piece = arrays[0].piece
        raise UsageError(
            f"{piece.place} has several arrays that fit the input {piece.input.spec}: "
            f"{quoted([array.piece.key for array in arrays])}. Name the samples "
            f'"{piece.input.name}", or remove the other arrays.'
        )
    return set(arrays).difference(odd if are_few else ())


def _order(array: _Array, first: _Array) -> list[int]:
    """Where each of the first table's columns lies in another."""
    places = {fold_header(header): index for index, header in enumerate(array.headers or ())}
    wanted = [fold_header(header) for header in first.headers or ()]
    if sorted(places) != sorted(wanted):
        raise UsageError(
            f"{array.piece.place} has other columns than {first.piece.place}. Give every file the "
            "same columns."
        )
    return [places[header] for header in wanted]


def _wrong_shape(array: _Array, shape: Shape) -> UsageError:
    return UsageError(
        f"{array.label} has the shape {spell_shape(shape) or 'of one number'}, which does not fit "
        f"the input {array.piece.input.spec}. Save samples in the model's shape and layout, along "
        "the first axis."
    )
