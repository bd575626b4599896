"""zip archives, which npz, xlsx and PyTorch files are too."""

import zipfile
from collections.abc import Iterator, Sequence

from trtguard.formats import registry
from trtguard.formats.dispatch import MEMBER_COST, not_samples, read_member, read_name
from trtguard.formats.items import Item, Unreadable
from trtguard.formats.source import ReadOptions, Source, UnreadableError
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes
from trtguard.formats.zip_layout import data_start, pytorch_folder, uncompressed

_ENCRYPTED, _UTF8 = 0x1, 0x800
_USUAL_EXTRA = 36  # Room for the times, the sizes or the numbers of the owner.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def read(source: Source) -> Iterator[Item]:
    with zipfile.ZipFile(source.stream) as archive:
        members = archive.infolist()
        names = {member.filename for member in members}
        workbook = "xl/workbook.xml" in names
        is_office = "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names
        if is_office and not workbook:
            raise UnreadableError(registry.OFFICE.refusal)
        source.budget.spend(sum(member.file_size + MEMBER_COST for member in members))
        if workbook:
            from trtguard.formats.readers import xlsx

            yield from xlsx.read(source, archive)
        read_already: set[str] = set()
        if folder := pytorch_folder(archive):
            from trtguard.formats.pytorch.container import open_archive
            from trtguard.formats.readers import pytorch

            yield read_name(folder, source)
            with uncompressed(source, archive) as stored:
                saved, read_already = open_archive(stored, folder)
                yield from pytorch.read_saved(saved, stored)
        for member, name in zip(members, member_names(members, source.options), strict=True):
            yield from read_private(member.comment, source, "member comment")
            if len(member.extra) > _USUAL_EXTRA:
                yield from read_private(member.extra, source, "member header")
            if not (
                member.filename in read_already
                or (workbook and member.filename.endswith(xlsx.PARTS))
            ):
                items = _read_member(member, name, archive, source, workbook)
                yield from not_samples(items) if workbook or folder else items
        yield from read_private(archive.comment, source, "archive comment")
        yield from _read_gaps(members, archive, source)


def member_names(members: Sequence[zipfile.ZipInfo], options: ReadOptions) -> list[str]:
    """The members' names. Where one is not marked as UTF-8, Windows wrote its own code page."""
    unmarked = [
        b"" if member.flag_bits & _UTF8 else member.orig_filename.encode("cp437", "replace")
        for member in members
    ]
    decoded = decoding.decode_values(unmarked, options.encoding)
    return [
        name or decoding.decode_value(raw) or member.orig_filename
        for member, raw, name in zip(members, unmarked, decoded, strict=True)
    ]


def _read_member(
    member: zipfile.ZipInfo, name: str, archive: zipfile.ZipFile, source: Source, workbook: bool
) -> Iterator[Item]:
    yield read_name(name, source)
    at = source.member(name)
    if member.flag_bits & _ENCRYPTED:
        yield Unreadable("it is encrypted. Unpack it with its password first.", at)
    elif member.compress_type not in _METHODS:
        yield Unreadable("its compression method is not supported. Unpack it first.", at)
    elif workbook and "/printerSettings/" in name:
        yield from read_private(archive.read(member), source, "printer settings")
    elif member.file_size:
        yield from read_member(name, lambda: archive.open(member), source)


def _read_gaps(
    members: Sequence[zipfile.ZipInfo], archive: zipfile.ZipFile, source: Source
) -> Iterator[Item]:
    """Bytes that the directory does not list, such as a member that was only struck off it."""
    end = 0
    for member in [*sorted(members, key=lambda member: member.header_offset), None]:
        start = member.header_offset if member else archive.start_dir
        gap = source.take_at(end, max(0, start - end))
        if not (gap.startswith(b"PK\x07\x08") and len(gap) <= 24):  # A data descriptor.
            yield from read_stray_bytes(gap, source, "between members")
        if member:
            end = data_start(member, source) + member.compress_size
    source.stream.seek(max(end, source.size - (1 << 17)))
    tail = source.rest()
    after = tail.rfind(b"PK\x05\x06") + 22 + len(archive.comment)
    yield from read_stray_bytes(tail[after:], source, "after the end")
