"""Archives: each member is scrubbed, and renamed if its name is personal."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, Any

from trtguard.formats.source import MB, over_limit
from trtguard.scrub.scrubber import Original

_CODECS: dict[str, tuple[Callable[[IO[bytes]], Any], Callable[[bytes], bytes]]] = {
    "gzip": (gzip.open, lambda data: gzip.compress(data, 6, mtime=0)),
    "bzip2": (bz2.open, bz2.compress),
    "xz": (lzma.open, lzma.compress),
}


def rewrite_zip(original: Original) -> bytes:
    scrubber, file = original.scrubber, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(original.data)) as source, zipfile.ZipFile(file, "w") as copy:
        _require_room(sum(member.file_size for member in source.infolist()), original)
        if "xl/workbook.xml" in source.namelist():
            from trtguard.scrub.tables import rewrite_xlsx

            return rewrite_xlsx(original)
        for member in source.infolist():
            data = b"" if member.is_dir() else source.read(member)
            entry = zipfile.ZipInfo(scrubber.replacer.path(member.filename))
            copy.writestr(entry, scrubber.scrub_inner(data, member.filename), member.compress_type)
    return file.getvalue()


def rewrite_tar(original: Original) -> bytes:
    """Its headers lose their owners' names, and the members keep their order for WebDataset."""
    scrubber, file = original.scrubber, io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(original.data)) as source,
        tarfile.open(fileobj=file, mode="w") as copy,
    ):
        _require_room(sum(member.size for member in source), original)
        for member in source:
            entry = tarfile.TarInfo(scrubber.replacer.path(member.name))
            entry.mode, entry.linkname = member.mode, scrubber.replacer.path(member.linkname)
            content = source.extractfile(member) if member.isfile() else None
            data = scrubber.scrub_inner(content.read(), member.name) if content else b""
            entry.type, entry.size = tarfile.REGTYPE if content else member.type, len(data)
            copy.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def rewrite_compressed(original: Original) -> bytes:
    unpack, pack = _CODECS[original.format]
    data = unpack(io.BytesIO(original.data)).read(
        original.scrubber.options.limits.memory_mb * MB + 1
    )
    _require_room(len(data), original)
    return pack(original.scrubber.scrub_inner(data, PurePosixPath(original.name).stem))


def _require_room(size: int, original: Original) -> None:
    if size > original.scrubber.options.limits.memory_mb * MB:
        raise over_limit("it unpacks to more than scrub may hold in memory", "memory_mb")
