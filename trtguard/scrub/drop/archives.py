"""Reads an archive's members, and writes it again with some of them."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress

from trtguard.formats import registry
from trtguard.formats.discover.ignored import is_ignored_member
from trtguard.formats.readers.zip import member_names
from trtguard.scrub.rewriters.archive import require_memory
from trtguard.scrub.rewriters.interface import Original

Pack = Callable[[Mapping[str, bytes]], bytes]


def open_archive(original: Original) -> tuple[dict[str, bytes], Pack]:
    """The files by their names, and what packs some of them in the same order.

    Members keep their times and modes. Owners, comments and empty folders go.
    """
    files, pack = _zip(original) if original.format is registry.ZIP else _tar(original)
    return {n: data for n, data in files.items() if not is_ignored_member(n, data[:4])}, pack


def _zip(original: Original) -> tuple[dict[str, bytes], Pack]:
    with zipfile.ZipFile(io.BytesIO(original.data)) as source:
        listed = source.infolist()
        require_memory(sum(member.file_size for member in listed), original)
        members = dict(zip(member_names(listed, original.tools.options), listed, strict=True))
        files = {name: source.read(each) for name, each in members.items() if not each.is_dir()}

    def pack(kept: Mapping[str, bytes]) -> bytes:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
            for name in filter(kept.__contains__, members):
                entry = zipfile.ZipInfo(name, members[name].date_time)
                entry.external_attr = members[name].external_attr
                copy.writestr(entry, kept[name], members[name].compress_type)
        return file.getvalue()

    return files, pack


def _tar(original: Original) -> tuple[dict[str, bytes], Pack]:
    """A link to a file in the archive becomes a copy of it, so that it is judged as one."""
    files, members = {}, {}
    with tarfile.open(fileobj=io.BytesIO(original.data)) as source:
        require_memory(sum(member.size for member in source), original)
        for member in source:
            with suppress(KeyError):  # A link to nothing.
                if content := source.extractfile(member):
                    files[member.name], members[member.name] = content.read(), member

    def pack(kept: Mapping[str, bytes]) -> bytes:
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as copy:
            for name in filter(kept.__contains__, members):
                entry, member = tarfile.TarInfo(name), members[name]
                entry.size, entry.mode, entry.mtime = len(kept[name]), member.mode, member.mtime
                copy.addfile(entry, io.BytesIO(kept[name]))
        return file.getvalue()

    return files, pack
