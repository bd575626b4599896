"""npy and raw tensors: the array is scrubbed and keeps its shape."""

import io
from pathlib import PurePosixPath

import numpy as np

from trtguard.formats import registry
from trtguard.formats.recognition import raw_layout
from trtguard.scrub.rewriters.interface import Original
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
