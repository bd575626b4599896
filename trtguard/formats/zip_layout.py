"""Where a zip archive's members lie, for formats that are read from it in place."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO, cast

from trtguard.core.backports import SpooledTemporaryFile
from trtguard.formats.source import HELD_IN_MEMORY, MB, Source


def data_start(member: zipfile.ZipInfo, source: Source) -> int:
    """The offset of a zip member's bytes, which follow its header, name and extra field."""
    lengths = source.take_at(member.header_offset + 26, 4)
    name, extra = int.from_bytes(lengths[:2], "little"), int.from_bytes(lengths[2:], "little")
    return member.header_offset + 30 + name + extra


@contextmanager
def uncompressed(source: Source, archive: zipfile.ZipFile) -> Iterator[Source]:
    """The archive with every member stored as it is: the source itself, or a nameless copy."""
    if all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist()):
        yield source
        return
    with SpooledTemporaryFile(HELD_IN_MEMORY) as file:
        with zipfile.ZipFile(file, "w") as copy:
            for member in archive.infolist():
                entry = zipfile.ZipInfo(member.filename)
                with archive.open(member) as packed, copy.open(entry, "w", force_zip64=True) as out:
                    shutil.copyfileobj(packed, out, MB)
        yield replace(source, stream=cast(BinaryIO, file), size=file.tell(), path=None)


def pytorch_folder(archive: zipfile.ZipFile) -> str | None:
    """The folder, with its slash, under which `torch.save` wrote this archive, if it did."""
    names = archive.namelist()
    folder = names[0].partition("/")[0] + "/" if names else ""
    has_version = f"{folder}version" in names or f"{folder}.data/version" in names
    return folder if has_version and f"{folder}data.pkl" in names else None
