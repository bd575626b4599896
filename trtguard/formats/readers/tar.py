"""tar archives, such as WebDataset shards, in one pass from start to end."""

import posixpath
import tarfile
from collections.abc import Iterator
from typing import IO, cast

from trtguard.formats.dispatch import MEMBER_COST, read_member, read_name
from trtguard.formats.items import Item, Text, TextKind, Unreadable
from trtguard.formats.source import Source
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_trailer

# What these extended headers say is given in other ways, or is no more than a number.
_PLAIN_HEADERS = ("path", "linkpath", "uname", "gname", "size", "mtime", "atime", "ctime")


def read(source: Source) -> Iterator[Item]:
    owners: set[str] = set()
    with tarfile.open(fileobj=source.stream, mode="r:") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            name = _decode(member.name)
            yield read_name(name, source)
            for owner in sorted({member.uname, member.gname} - owners - {""}):
                owners.add(owner)
                at = source.at("member owner")
                yield Text(_decode(owner), at, kind=TextKind.NAME, sample=False)
            for key, value in member.pax_headers.items():
                if key not in _PLAIN_HEADERS:
                    text = f"{_decode(key)}: {_decode(value)}"
                    yield Text(text, source.at("extended header"), sample=False)
            yield from _read_content(member, name, archive, source)
        end = archive.offset
    if end > source.size:
        raise EOFError
    # tarfile takes a damaged header for the end, and `cat` joins archives after their ends.
    source.stream.seek(end)
    yield from read_trailer(source)


def _read_content(
    member: tarfile.TarInfo, name: str, archive: tarfile.TarFile, source: Source
) -> Iterator[Item]:
    if member.issym() or member.islnk():
        target = _decode(member.linkname)
        yield read_name(target, source)
        start = posixpath.dirname(name) if member.issym() else ""
        if posixpath.normpath(posixpath.join(start, target)).startswith(("/", "../")):
            reason = "it is a link that leads out of the archive. Pack the file itself."
            yield Unreadable(reason, source.member(name))
    elif member.size:
        if member.issparse():
            source.budget.spend(member.size)
        source.budget.spend(MEMBER_COST)
        yield from read_member(name, lambda: cast(IO[bytes], archive.extractfile(member)), source)


def _decode(text: str) -> str:
    return decoding.decode_value(text.encode("utf-8", "surrogateescape"))
