"""Archives and compressed files: each member is scrubbed, and renamed if its name is personal."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace

import zstandard

from trtguard.formats import registry
from trtguard.formats.readers import compressed
from trtguard.formats.readers.zip import member_names
from trtguard.formats.source import MB, open_source, over_limit
from trtguard.formats.tables.column_names import names_in_npz
from trtguard.formats.zip_layout import pytorch_folder
from trtguard.scrub.dicom import dicomdir
from trtguard.scrub.rewriters import array
from trtguard.scrub.rewriters.interface import Original

COMPRESSORS: dict[registry.Format, Callable[[bytes], bytes]] = {
    registry.GZIP: lambda data: gzip.compress(data, 6, mtime=0),
    registry.ZLIB: zlib.compress,
    registry.BZIP2: bz2.compress,
    registry.XZ: lzma.compress,
    registry.ZSTANDARD: lambda data: zstandard.ZstdCompressor(write_checksum=True).compress(data),
}


def rewrite(original: Original) -> bytes:
    if original.format in COMPRESSORS:
        return _compressed(original)
    return _zip(original) if original.format is registry.ZIP else _tar(original)


def _zip(original: Original) -> bytes:
    tools, file = original.tools, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(original.data)) as source, zipfile.ZipFile(file, "w") as copy:
        require_memory(sum(member.file_size for member in source.infolist()), original)
        if "xl/workbook.xml" in source.namelist():
            from trtguard.scrub.rewriters import xlsx

            return xlsx.rewrite(original) if original.hits else original.data
        if pytorch_folder(source):
            from trtguard.scrub.rewriters import pytorch

            return pytorch.rewrite(original) if original.hits else original.data
        members, column_names = source.infolist(), names_in_npz(source, tools.options.encoding)
        names = member_names(members, tools.options)
        tools.replacer.file_names.update(name.rpartition("/")[2] for name in names)
        for member, name in zip(members, names, strict=True):
            data = b"" if member.is_dir() else source.read(member)
            if name.endswith(".npy") and not array.holds_places(name, original):
                data = array.scrub_member(data, name, column_names, tools)
            if _is_left_out(data, original):
                continue
            entry = zipfile.ZipInfo(tools.replacer.path(name))
            copy.writestr(entry, tools.scrub_inner(data, name), member.compress_type)
    return file.getvalue()


def _tar(original: Original) -> bytes:
    """Members keep their order, for WebDataset. Their owners' names are dropped."""
    tools, file = original.tools, io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(original.data)) as source,
        tarfile.open(fileobj=file, mode="w") as copy,
    ):
        require_memory(sum(member.size for member in source), original)
        tools.replacer.file_names.update(name.rpartition("/")[2] for name in source.getnames())
        for member in source:
            entry = tarfile.TarInfo(tools.replacer.path(member.name))
            entry.mode, entry.linkname = member.mode, tools.replacer.path(member.linkname)
            content = source.extractfile(member) if member.isfile() else None
            if _is_left_out(data := content.read() if content else b"", original):
                continue
            data = tools.scrub_inner(data, member.name) if content else b""
            entry.type, entry.size = tarfile.REGTYPE if content else member.type, len(data)
            copy.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def _compressed(original: Original) -> bytes:
    name = compressed.inner_name(original.name)
    return COMPRESSORS[original.format](original.tools.scrub_inner(unpacked(original), name))


def unpacked(original: Original) -> bytes:
    """The content as one stream. Headers, skippable frames and what follows the end are dropped."""
    content = io.BytesIO()
    with open_source(io.BytesIO(original.data), original.tools.options) as source:
        for piece in compressed.unpack(replace(source, format=original.format)):
            content.write(piece)
            require_memory(content.tell(), original)
    return content.getvalue()


def _is_left_out(data: bytes, original: Original) -> bool:
    if is_index := dicomdir.is_index(data):
        original.tools.notices.append(dicomdir.NOTICE)
    return is_index


def require_memory(size: int, original: Original) -> None:
    if size > original.tools.options.limits.memory_mb * MB:
        raise over_limit("it unpacks to more than scrub may hold in memory", "memory_mb")
