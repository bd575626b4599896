"""npy: the array is scrubbed and keeps its shape."""

import io
from pathlib import PurePosixPath

import numpy as np

from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.arrays import scrub_array


def rewrite(original: Original) -> bytes:
    array, file = np.load(io.BytesIO(original.data), allow_pickle=False), io.BytesIO()
    name = PurePosixPath(original.name).stem if original.tools.is_nested else ""
    np.save(file, scrub_array(array, name, original.tools))
    return file.getvalue()
