"""HDF5: groups, data sets and attributes are scrubbed into a new file."""

import io
from typing import Any

import h5py
import numpy as np

from trtguard.formats.tables.column_names import names_in_hdf5
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.nested import scrub_array


def rewrite(original: Original) -> bytes:
    # A new file: HDF5 leaves what is overwritten or deleted in the old one's free space.
    file = io.BytesIO()
    with h5py.File(io.BytesIO(original.data), "r") as source, h5py.File(file, "w") as copy:
        rename = original.tools.replacer.name

        def add(path: str, node: Any) -> None:
            if isinstance(node, h5py.Group):
                new = copy.require_group(rename(path))
            elif isinstance(node, h5py.Dataset) and node.shape is not None:
                header = names_in_hdf5(node, original.tools.options.encoding)
                values = scrub_array(np.asarray(node[()], node.dtype), path, original.tools, header)
                new = copy.create_dataset(rename(path), data=values, compression=node.compression)
            else:
                return
            _copy_attributes(node, new, original.tools)

        _copy_attributes(source, copy, original.tools)
        source.visititems(add)
    return file.getvalue()


def _copy_attributes(source: Any, copy: Any, tools: ScrubTools) -> None:
    for key, value in source.attrs.items():
        array = np.asarray(value, source.attrs.get_id(key).dtype)
        copy.attrs[tools.replacer.name(key)] = scrub_array(array, key, tools)
