"""gzip, bzip2 and xz: the file inside is scrubbed and packed again."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, Any

from trtguard.formats import registry
from trtguard.formats.source import MB
from trtguard.scrub.rewriters.interface import Original

_CODECS: dict[registry.Format, tuple[Callable[[IO[bytes]], Any], Callable[[bytes], bytes]]] = {
    registry.GZIP: (gzip.open, lambda data: gzip.compress(data, 6, mtime=0)),
    registry.BZIP2: (bz2.open, bz2.compress),
    registry.XZ: (lzma.open, lzma.compress),
}


def rewrite(original: Original) -> bytes:
    unpack, pack = _CODECS[original.format]
    data = unpack(io.BytesIO(original.data)).read(original.tools.options.limits.memory_mb * MB + 1)
    original.require_memory(len(data))
    return pack(original.tools.scrub_inner(data, PurePosixPath(original.name).stem))
