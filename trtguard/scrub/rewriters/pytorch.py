"""PyTorch files: storages are scrubbed in place, and the pickle's strings are replaced.

The pickle is edited as a list of instructions, so it still names just what it named before.
"""

import io
import pickle
import pickletools
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from trtguard.formats import registry
from trtguard.formats.pytorch.container import SavedObject, open_archive, open_legacy, verify
from trtguard.formats.pytorch.leaves import leaves
from trtguard.formats.pytorch.tables import column_names
from trtguard.formats.pytorch.views import TensorView
from trtguard.formats.source import Source, UnreadableError, open_source
from trtguard.formats.tables.column_names import names_for
from trtguard.formats.zip_layout import data_start, pytorch_folder, uncompressed
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools
from trtguard.scrub.values.nested import scrub_array
from trtguard.scrub.values.numbers import scrub_numbers

_STRINGS = ("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8")
_NUMBERS = ("BININT", "LONG1", "BINFLOAT")


def rewrite(original: Original) -> bytes:
    with open_source(io.BytesIO(original.data), original.tools.options) as source:
        if original.format is registry.PYTORCH:
            return _legacy(source, original)
        with zipfile.ZipFile(source.stream) as archive, uncompressed(source, archive) as stored:
            return _archive(stored, pytorch_folder(archive) or "", original)


def _legacy(source: Source, original: Original) -> bytes:
    saved = open_legacy(source)
    data = bytearray(source.take_at(0, source.stream.tell()))
    _scrub_storages(data, saved, source, original.tools)
    start = saved.pickle_start
    data[start : start + len(saved.pickle.data)] = b"".join(_instructions(saved, original))
    return bytes(data)


def _archive(source: Source, folder: str, original: Original) -> bytes:
    """The members that `torch.load` needs, in a folder that no longer has the file's name."""
    saved, names = open_archive(source, folder)
    data, file = bytearray(source.take_at(0, source.size)), io.BytesIO()
    _scrub_storages(data, saved, source, original.tools)
    # With this member, PyTorch may assume that the others are aligned as it aligns them.
    names.discard(f"{folder}.format_version")
    with zipfile.ZipFile(source.stream) as archive, zipfile.ZipFile(file, "w") as copy:
        for member in (member for member in archive.infolist() if member.filename in names):
            name, start = member.filename.removeprefix(folder), data_start(member, source)
            content = data[start : start + member.file_size]
            if name == "data.pkl":
                content[:] = b"".join(_instructions(saved, original))
            copy.writestr(zipfile.ZipInfo(f"archive/{name}"), content)
    return file.getvalue()


def _scrub_storages(data: bytearray, saved: SavedObject, source: Source, tools: ScrubTools) -> None:
    if saved.is_big_endian:
        raise UnreadableError("it is big-endian. Load it and save it anew, and scrub that.")
    for stored in saved.storages.values():  # The copy's new checksums must not hide damage.
        verify(stored, source)
    names = column_names(saved)
    for view, name, *_ in leaves(saved):
        if isinstance(view, TensorView) and view.size:
            start = saved.storages[view.storage].start + view.span[0]
            span = memoryview(data)[start : start + view.span[1]]
            _scrub_view(view, span, name, names_for(name, view.shape, names), tools)


def _scrub_view(
    view: TensorView, span: memoryview, name: str, header: Sequence[str], tools: ScrubTools
) -> None:
    array = view.over(span)
    # bfloat16 and the 8-bit floats are scrubbed as float32, which holds each of their values.
    is_plain = issubclass(view.dtype.type, np.number | np.bool_)
    copy = np.array(array, view.dtype if is_plain else np.float32, order="C")
    if any(map(tools.detectors.text.has_fields, header)) and copy.dtype.kind in "iuf":
        array[...] = scrub_array(copy, name, tools, header)
    elif copy.dtype.kind != "c" and scrub_numbers(copy, name, tools):
        array[...] = copy


def _instructions(saved: SavedObject, original: Original) -> Iterator[bytes]:
    """The pickle's instructions, with stand-ins for the strings and numbers that were found."""
    data, replacer = saved.pickle.data, original.tools.replacer
    found = {hit.value for hit in original.hits if hit.value and not hit.box}
    stand_ins = _stand_ins(saved, replacer)
    instructions = [*pickletools.genops(data), (None, None, len(data))]
    for (opcode, argument, start), (_, _, end) in pairwise(instructions):
        name, text = opcode.name if opcode else "", str(argument)
        if name in _STRINGS and text not in saved.storages:
            new = stand_ins.get(text) or replacer.within(text, found)
            spelled = new.encode("utf-8", "surrogatepass")
            yield pickle.BINUNICODE + len(spelled).to_bytes(4, "little") + spelled
        elif name in _NUMBERS and (text in found or text in stand_ins):
            yield pickle.BININT1 + b"\0"
        elif name != "FRAME":  # Frames only speed up loading, and their lengths have changed.
            yield data[start:end]


def _stand_ins(saved: SavedObject, replacer: Replacer) -> dict[str, str]:
    """What each key and single value that must go becomes. Values are judged under their keys."""
    columns: dict[str, list[str]] = defaultdict(list)
    for leaf in leaves(saved):
        if isinstance(leaf.value, str | int | float):
            columns[leaf.name].append(str(leaf.value))
    pairs = [
        pair
        for name, values in columns.items()
        for pair in zip(values, replacer.cells(values, name), strict=True)
    ]
    pairs += [(key, replacer.name(key)) for key in saved.objects.keys]
    return {old: new for old, new in pairs if new != old}
