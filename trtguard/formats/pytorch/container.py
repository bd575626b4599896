"""The two containers of `torch.save`: a zip archive, and the older run of pickles and storages."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from trtguard.formats.pytorch.objects import ObjectBuilder
from trtguard.formats.pytorch.pickles import LoadedPickle, load_pickle
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.zip_layout import data_start

_COUNT_SIZE = 8
_LONGEST_NOTE = 40


@dataclass(frozen=True, repr=False)
class StoredBytes:
    """Where a storage or a pickle lies in the file."""

    start: int
    size: int
    crc: int = 0  # Of the bytes; 0 where there is none.


@dataclass(frozen=True, repr=False)
class SavedObject:
    """What was saved, and where its storages lie."""

    value: Any
    objects: ObjectBuilder
    pickle: LoadedPickle
    pickle_start: int
    storages: Mapping[str, StoredBytes]
    is_big_endian: bool = False
    preamble: tuple[LoadedPickle, ...] = ()  # The older container's other pickles.


def open_archive(source: Source, folder: str) -> tuple[SavedObject, set[str]]:
    """What an uncompressed archive holds, and the names of the members that this accounts for."""
    with zipfile.ZipFile(source.stream) as archive:
        members = {member.filename.removeprefix(folder): member for member in archive.infolist()}
        if len(members) < len(archive.infolist()):
            raise ValueError("a repeated name would hide a member")
    if "constants.pkl" in members:
        raise UnreadableError("it is a TorchScript model, which is code. Export it as ONNX.")
    read = set()

    def located(name: str) -> StoredBytes:
        member = members[name]
        read.add(member.filename)
        return StoredBytes(data_start(member, source), member.file_size, member.CRC)

    def note(name: str) -> bytes:
        place = located(name)
        return source.take_at(place.start, place.size)

    place = located("data.pkl")
    verify(place, source)
    data = note("data.pkl")
    pickle = load_pickle(inner := replace(source, stream=io.BytesIO(data), size=len(data)))
    if inner.stream.tell() < len(data):
        raise ValueError("bytes after the pickle")
    value, objects = _build(pickle, source)
    storages = {key: located(f"data/{key}") for key in objects.storages}
    order = note("byteorder") if "byteorder" in members else b"little"
    if order not in (b"little", b"big"):
        raise ValueError("not a byte order")
    for name in (
        "version",
        ".data/version",
        ".format_version",
        ".storage_alignment",
        ".data/serialization_id",
    ):
        is_short = name in members and members[name].file_size <= _LONGEST_NOTE
        if is_short and not note(name).strip().isdigit():
            read.remove(members[name].filename)
    return SavedObject(value, objects, pickle, place.start, storages, order == b"big"), read


def open_legacy(source: Source) -> SavedObject:
    """What a file in the older container holds. The stream is left at the container's end."""
    preamble = [load_pickle(source) for _ in ("magic number", "version", "system")]
    start, pickle, keys = source.stream.tell(), load_pickle(source), load_pickle(source)
    value, objects = _build(pickle, source)
    storages = {}
    for key in keys.value:
        if key not in objects.storages:
            raise UnreadableError("its storages are of an unknown type. Save it with torch.save.")
        size = int.from_bytes(source.take(_COUNT_SIZE), "little")
        size *= objects.storages[key].dtype.itemsize
        storages[key] = StoredBytes(source.stream.tell(), size)
        if source.stream.tell() + size > source.size:
            raise EOFError
        source.stream.seek(size, io.SEEK_CUR)
    if len(storages) != len(keys.value) or storages.keys() != objects.storages.keys():
        raise ValueError("the storages are not those that the tensors name")
    return SavedObject(value, objects, pickle, start, storages, preamble=tuple(preamble))


def verify(place: StoredBytes, source: Source) -> None:
    """Raise if the bytes fail their checksum. PyTorch can be told to write none."""
    crc = 0
    for done in range(0, place.size if place.crc else 0, MB):
        crc = zlib.crc32(source.take_at(place.start + done, min(MB, place.size - done)), crc)
    if crc != place.crc:
        raise ValueError("wrong checksum")


def _build(pickle: LoadedPickle, source: Source) -> tuple[Any, ObjectBuilder]:
    objects = ObjectBuilder()
    try:
        value = objects.build(pickle.value)
    except RecursionError:
        raise UnreadableError("its values are nested too deep. Flatten them.") from None
    source.budget.spend(objects.size)
    source.require_memory(objects.size)
    return value, objects
