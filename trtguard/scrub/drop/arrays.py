"""The samples of arrays, along their first axis. Arrays of one length lose the same samples."""

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from trtguard.formats import registry
from trtguard.formats.items import TensorKind
from trtguard.formats.recognition import raw_layout
from trtguard.formats.tables.column_names import holds_names
from trtguard.formats.tables.dialects import FIRST_ROWS
from trtguard.formats.tables.found import Row
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.tensors.layouts import Array, pictures_in
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.drop.rows import Header
from trtguard.scrub.rewriters.archive import require_memory
from trtguard.scrub.rewriters.interface import Original

_Arrays = Mapping[str, Array]
_Write = Callable[[_Arrays], bytes]
_SHORTEST_NUMBER = 5  # A shorter one may stand in any other column too.


class ArraySamples(Records):
    """`write` makes the file anew from arrays under the same keys."""

    unit = "sample"

    def __init__(self, arrays: _Arrays, write: _Write) -> None:
        self._arrays, self._write = arrays, write
        self._groups: dict[int, range] = {}  # The samples of the arrays of each length.
        self._keys = [
            k for k, a in arrays.items() if a.ndim and not holds_names(k, a.shape, a.dtype)
        ]
        self.count = 0
        for length in dict.fromkeys(len(arrays[key]) for key in self._keys):
            self._groups[length] = range(self.count, self.count + length)
            self.count += length

    def select(self, rows: Sequence[int]) -> bytes:
        arrays = dict(self._arrays)
        for key in self._keys:
            group = self._groups[len(arrays[key])]
            arrays[key] = arrays[key][[row - group.start for row in rows if row in group]]
        return self._write(arrays)

    def rows_of(self, hits: Sequence[Hit]) -> set[int]:
        values = (hit.value or "" for hit in hits if not hit.box)
        numbers = [int(v) for v in values if v.isdecimal() and _SHORTEST_NUMBER <= len(v) < 19]
        rows: set[int] = set()
        for array in map(self._arrays.__getitem__, self._keys if numbers else ()):
            if array.ndim == 2 and array.dtype.kind in "iuf":
                found = np.flatnonzero(np.isin(array, numbers).any(axis=1))
                rows.update((found + self._groups[len(array)].start).tolist())
        return rows

    def values(self) -> Iterable[tuple[int, Any]]:
        for key in self._keys:
            array = self._arrays[key]
            for name, column in [(n, array[n]) for n in array.dtype.names or ()] or [(key, array)]:
                if column.dtype.kind in "UO" or (column.ndim == 1 and column.dtype.kind in "iuf"):
                    cells = ({name: value} for value in column.tolist())
                    yield from enumerate(cells, self._groups[len(array)].start)

    def is_usable(self, rows: Sequence[int]) -> bool:
        """No array may be emptied: it would be one about the whole file, or all of its data."""
        for array in map(self._arrays.__getitem__, self._keys):
            samples = self._groups[len(array)]
            if array.ndim == 2 and array.dtype.kind == "U":  # It may have a header row.
                header = Header.of([Row(None, cells) for cells in array[:FIRST_ROWS].tolist()])
                samples = samples[header.body :]
            if samples and not any(row in samples for row in rows):
                return False
        return True


def open_arrays(original: Original, hits: Sequence[Hit]) -> ArraySamples | None:
    """None if the finding may be in an array that is one picture, whose rows are no samples."""
    readers = {registry.ZIP: _npz, registry.HDF5: _hdf5, registry.SAFETENSORS: _safetensors}
    arrays, write = readers.get(original.format, _lone_array)(original)
    if any(hit.box for hit in hits):
        for array in (array for array in arrays.values() if array.dtype.kind in "iuf"):
            if any(not p.index for p in islice(pictures_in(array, TensorKind.DATA), 1)):
                return None
    return ArraySamples(arrays, write)


def _npy(array: Array) -> bytes:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _lone_array(original: Original) -> tuple[_Arrays, _Write]:
    layout = raw_layout(original.name, original.tools.options)
    if layout and original.format is registry.RAW:
        array = np.frombuffer(original.data, layout.dtype).reshape(-1, *layout.shape)
        return {"": array}, lambda arrays: arrays[""].tobytes()
    array = np.load(io.BytesIO(original.data), allow_pickle=False)
    return {"": array}, lambda arrays: _npy(arrays[""])


def _npz(original: Original) -> tuple[_Arrays, _Write]:
    with zipfile.ZipFile(io.BytesIO(original.data)) as source:
        members = {member.filename.removesuffix(".npy"): member for member in source.infolist()}
        require_memory(sum(member.file_size for member in members.values()), original)
        arrays = {key: np.lib.format.read_array(source.open(m)) for key, m in members.items()}

    def write(arrays: _Arrays) -> bytes:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
            for key, member in members.items():
                entry = zipfile.ZipInfo(member.filename, member.date_time)
                copy.writestr(entry, _npy(arrays[key]), member.compress_type)
        return file.getvalue()

    return arrays, write


def _hdf5(original: Original) -> tuple[_Arrays, _Write]:
    import h5py

    arrays: dict[str, Array] = {}
    compressions: dict[str, Any] = {}
    attributes: dict[str, dict[str, Array]] = {}

    def note(path: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape is not None:
            arrays[path], compressions[path] = np.asarray(node[()], node.dtype), node.compression
        elif not isinstance(node, h5py.Group):
            return
        notes = node.attrs
        attributes[path] = {key: np.asarray(notes[key], notes.get_id(key).dtype) for key in notes}

    with h5py.File(io.BytesIO(original.data), "r") as source:
        note("/", source)
        source.visititems(note)

    def write(arrays: _Arrays) -> bytes:
        # A new file: HDF5 leaves what is deleted in the old one's free space.
        with h5py.File(file := io.BytesIO(), "w") as copy:
            for path, notes in attributes.items():
                if path in arrays:
                    compression = compressions[path] if arrays[path].size else None
                    node = copy.create_dataset(path, data=arrays[path], compression=compression)
                else:
                    node = copy.require_group(path)
                node.attrs.update(notes)
        return file.getvalue()

    return arrays, write


def _safetensors(original: Original) -> tuple[_Arrays, _Write]:
    end = 8 + int.from_bytes(original.data[:8], "little")
    header, body = json.loads(original.data[8:end]), memoryview(original.data)[end:]
    arrays = {}
    for name, entry in sorted(header.items(), key=lambda item: [*item[1].get("data_offsets", ())]):
        if name != "__metadata__":
            data, kind = body[slice(*entry["data_offsets"])], entry["dtype"][0].lower()
            size = max(1, len(data) // max(1, int(np.prod(entry["shape"]))))
            # A type that numpy lacks, such as bfloat16, is only copied.
            dtype = f"<{kind if kind in 'fi' and size > 1 else 'u'}{size}"
            arrays[name] = np.frombuffer(data, dtype).reshape(entry["shape"])

    def write(arrays: _Arrays) -> bytes:
        entries, offset = dict(header), 0
        for name, array in arrays.items():
            place = [offset, offset := offset + array.nbytes]
            entries[name] = header[name] | {"shape": array.shape, "data_offsets": place}
        text = json.dumps(entries).encode()
        text += b" " * (-len(text) % 8)
        return b"".join(
            [len(text).to_bytes(8, "little"), text, *(a.tobytes() for a in arrays.values())]
        )

    return arrays, write
