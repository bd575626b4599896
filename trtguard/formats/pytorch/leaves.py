"""The tensors and other values at the ends of a saved object, each under its name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtguard.formats.pytorch.container import SavedObject
from trtguard.formats.pytorch.objects import Attributed, ForeignObject, Pairs
from trtguard.formats.pytorch.views import TensorView, covers, whole_storage
from trtguard.formats.text.number_lists import as_array

# Not digits: calibration takes names that differ only in a number for parts of one series.
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_MOST_FIELDS = 4  # More tensors of one kind in a tuple are samples, not the fields of a sample.


class Leaf(NamedTuple):
    value: Any  # A `TensorView`, an array, a `ForeignObject`, bytes, a string, a number or None.
    name: str  # The keys above it, and its position in each tuple of fields, as a dotted path.
    place: str  # The same with every position, such as "[3].input_ids".
    sample: bool = True


def leaves(saved: SavedObject) -> Iterator[Leaf]:
    """Every value, and then each storage that they do not cover: a slice saves all of its own."""
    tensors: dict[str, list[Leaf]] = defaultdict(list)
    for leaf in _walk(Leaf(saved.value, "", "")):
        if isinstance(leaf.value, TensorView):
            tensors[leaf.value.storage].append(leaf)
        yield leaf
    for key, stored in saved.storages.items():
        if not covers([leaf.value for leaf in tensors[key]], stored.size):
            first = next(iter(tensors[key]), Leaf(saved.objects.storages[key], "", ""))
            place = f"{first.place} (its whole storage)".strip()
            for view in whole_storage(first.value, stored.size):
                yield Leaf(view, first.name, place, sample=False)


def _walk(node: Leaf) -> Iterator[Leaf]:
    value, name, place, sample = node
    if isinstance(value, Pairs):
        for index, (key, inner) in enumerate(value.pairs):
            if not isinstance(key, str | int):
                yield from _walk(Leaf(key, name, place, sample=False))
                key = index
            yield from _walk(Leaf(inner, _joined(name, str(key)), _joined(place, str(key)), sample))
    elif isinstance(value, Attributed):
        if value.value is not None:
            yield from _walk(node._replace(value=value.value))
        yield from _walk(Leaf(value.attributes, name, place, sample=False))
    elif isinstance(value, ForeignObject):
        yield node
        yield from _walk(Leaf(value.parts, name, place, sample=False))
    elif not isinstance(value, list | tuple):
        yield node
    elif (array := as_numbers(value)) is not None:
        yield node._replace(value=array)
    else:
        has_fields = sample and _has_fields(value, is_listed=place.endswith("]"))
        for index, inner in enumerate(value):
            own = _joined(name, _ordinal(index)) if has_fields else name
            yield from _walk(Leaf(inner, own, f"{place}[{index}]", sample))


def _joined(path: str, step: str) -> str:
    return f"{path}.{step}" if path else step


def _ordinal(index: int) -> str:
    return _ORDINALS[index] if index < len(_ORDINALS) else str(index + 1)


def as_numbers(values: Sequence[Any]) -> NDArray[Any] | None:
    """Nested lists as an array, if they hold only numbers and are not ragged."""
    first: Any = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    return as_array(list(values)) if isinstance(first, int | float) else None


def _has_fields(values: Sequence[Any], *, is_listed: bool) -> bool:
    """Whether a sequence holds different things, as `(x, y)` does, and not samples or batches.

    A `DataLoader` turns tuples into lists, so a list inside a sequence is judged as a tuple is.
    """
    plain = [value.value if isinstance(value, Attributed) else value for value in values]
    kinds = {_kind(value) for value in plain if value is not None}
    if len(kinds) != 1:
        return len(kinds) > 1
    if len(plain) == 1 or not (isinstance(values, tuple) or is_listed):
        return False
    if all(isinstance(value, TensorView) for value in plain):
        return _are_fields(plain)
    is_batches = all(isinstance(value, Pairs) or _is_batch(value) for value in plain)
    return isinstance(values, tuple) and len(plain) <= _MOST_FIELDS and not is_batches


def _are_fields(tensors: Sequence[TensorView]) -> bool:
    """Whether a tuple of one type and rank is such as `(noisy, clean)` or `(ids, mask, types)`."""
    # `split` and `chunk` give tuples of views of one storage.
    if len(tensors) > _MOST_FIELDS or len({view.storage for view in tensors}) == 1:
        return False
    are_ids = tensors[0].dtype.kind == "i"
    return len(tensors) == 2 or are_ids or len({view.shape[1:] for view in tensors}) > 1


def _is_batch(value: Any) -> bool:
    return isinstance(value, list | tuple) and _has_fields(value, is_listed=True)


def _kind(value: Any) -> object:
    if isinstance(value, TensorView | np.ndarray):
        return value.dtype, len(value.shape)
    return float if isinstance(value, int) else list if isinstance(value, tuple) else type(value)
