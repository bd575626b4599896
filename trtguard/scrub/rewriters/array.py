"""npy and raw tensors: the array is scrubbed and keeps its shape."""

import io
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from trtguard.formats import registry
from trtguard.formats.recognition import raw_layout
from trtguard.formats.tables.column_names import names_for
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.nested import scrub_array


def rewrite(original: Original) -> bytes:
    layout = raw_layout(original.name, original.tools.options)
    if layout and original.format is registry.RAW:
        array = np.frombuffer(original.data, layout.dtype).reshape(-1, *layout.shape)
        return scrub_array(array, "", original.tools).tobytes()
    array, file = np.load(io.BytesIO(original.data), allow_pickle=False), io.BytesIO()
    name = PurePosixPath(original.name).stem if original.tools.depth else ""
    np.save(file, scrub_array(array, name, original.tools))
    return file.getvalue()


def holds_places(name: str, archive: Original) -> bool:
    """Whether an array of an npz file holds positions that the other arrays show to be nobody's."""
    if not archive.tools.detectors.text.holds_positions(name.removesuffix(".npy")):
        return False
    return not any(hit.at.members[-1:] == (name,) for hit in archive.hits)


def scrub_member(
    data: bytes, name: str, column_names: Mapping[str, Sequence[str]], tools: ScrubTools
) -> bytes:
    """An array of an npz file, without what is personal by its key or by its columns' names."""
    try:
        array = np.lib.format.read_array(io.BytesIO(data))
    except ValueError:  # The scan of the copy reports it.
        return data
    key, file = name.removesuffix(".npy"), io.BytesIO()
    header = names_for(key, array.shape, column_names)
    text = tools.detectors.text
    if not (any(map(text.has_fields, (key, *header))) or text.holds_positions(key)):
        return data
    np.save(file, scrub_array(array, key, tools, header))
    return file.getvalue()
