"""Tensors with no header, in the layout that `[[scan.raw]]` states."""

import numpy as np

from trtguard.formats.recognition import raw_layout
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.arrays import scrub_array


def rewrite(original: Original) -> bytes:
    layout = raw_layout(original.name, original.tools.options)
    assert layout  # That is how the file was recognised.
    array = np.frombuffer(original.data, layout.dtype).reshape(-1, *layout.shape)
    return scrub_array(array, "", original.tools).tobytes()
