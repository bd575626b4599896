"""Finds the names of a matrix's columns, where a file keeps them in an array of their own."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trtguard.core.faults import suppress_unless_fault
from trtguard.formats.text.decoding import decode_values

if TYPE_CHECKING:
    from zipfile import ZipFile

HEADER_KEYS = r"col(?:umn)?s|(?:col(?:umn)?|feature|field|var)_?names|headers?|fields|keys"

# pandas stores block0_items beside block0_values.
_NAMES_ARRAY = (
    rf"(?i)(?:.*/)?(?:(?:\w*_)?(?:{HEADER_KEYS})|names|features|variables|block\d+_items)"
)
_MOST_NAMES, _LARGEST_ARRAY = 1 << 16, 1 << 24
_MOST_NEIGHBOURS = 64


def holds_names(name: str, shape: Sequence[int], dtype: np.dtype[Any]) -> bool:
    """Whether an array is one of column names."""
    is_listed = len(shape) == 1 and 1 < shape[0] <= _MOST_NAMES and dtype.kind in "USO"
    return is_listed and bool(re.fullmatch(_NAMES_ARRAY, name))


def names_for(name: str, shape: Sequence[int], lists: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The names of a matrix's columns: a list of that length, best one that shares its name."""
    fitting = [key for key, names in lists.items() if len(shape) == 2 and len(names) == shape[1]]
    alike = [key for key in fitting if key.rpartition("_")[0] == (name.rpartition("_")[0] or name)]
    return lists[(alike or fitting)[0]] if fitting else ()


def names_in_npz(archive: "ZipFile", encoding: str | None) -> dict[str, Sequence[str]]:
    lists: dict[str, Sequence[str]] = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if member.file_size <= _LARGEST_ARRAY and re.fullmatch(_NAMES_ARRAY, key):
            with suppress_unless_fault(Exception):  # Its own reader reports any damage.
                array = np.lib.format.read_array(io.BytesIO(archive.read(member)))
                if holds_names(key, array.shape, array.dtype):
                    lists[key] = _strings(array, encoding)
    return lists


def names_in_hdf5(node: Any, encoding: str | None) -> Sequence[str]:
    """The names of a data set's columns, from an attribute or from a data set in its group."""
    if node.ndim != 2:
        return ()
    lists: dict[str, Sequence[str]] = {}
    group = node.parent
    for holder in (node.attrs, group.attrs, *[group] * (len(group) <= _MOST_NEIGHBOURS)):
        for key in holder:
            with suppress_unless_fault(Exception):  # Its own reader reports any damage.
                if re.fullmatch(_NAMES_ARRAY, key) and _is_local(holder, key):
                    array = holder[key]
                    if holds_names(key, array.shape, array.dtype):
                        lists.setdefault(key, _strings(array[()], encoding))
    return names_for(str(node.name).rpartition("/")[2], node.shape, lists)


def _is_local(holder: Any, key: str) -> bool:
    """Whether an attribute or a data set lies in this file, and may be opened."""
    import h5py

    if not isinstance(holder, h5py.Group):
        return True
    is_own = isinstance(holder.get(key, getlink=True), h5py.HardLink)
    return is_own and not (holder[key].is_virtual or holder[key].external)


def _strings(array: Any, encoding: str | None) -> list[str]:
    values = array.tolist()
    if isinstance(values[0], bytes):
        values = decode_values(values, encoding)
    return [str(value or "") for value in values]
