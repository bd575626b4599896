"""The outer structure of MP4, AVI and Matroska files, which shows where one is cut or broken.

FFmpeg ends quietly wherever a file does, and skips over the parts that it cannot follow.
"""

import re
import struct
from collections.abc import Iterator

from trtguard.formats import registry
from trtguard.formats.source import Source

BOX_HEADER = 8
_BOX_TYPE = re.compile(rb"[ -~\xa9]{4}")
# Matroska's elements: those that hold frames, those that hold these, and all that lie beside them.
_BLOCKS = (0xA3, 0xA1)
_HOLDERS = (0x18538067, 0x1F43B675, 0xA0)
_OTHERS = (
    0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367,
    0xEC, 0xBF, 0xE7, 0xA7, 0xAB, 0x5854, 0x9B, 0xFA, 0xFB, 0xA4, 0x8E, 0x75A1, 0x75A2,
)  # fmt: skip
_BLOCK_HEADER = 4


def declared_end(source: Source) -> int:
    """Where the container says that it ends. That is past the file's end if it is cut short."""
    if source.format is registry.MP4:
        return sum(size for _, _, size in boxes(source))
    if source.format is registry.MATROSKA:
        return _end_of_segment(source)
    return _end_of_riff(source) if source.format is registry.AVI else source.size


def count_blocks(source: Source) -> int:
    """How many blocks of frames a Matroska file has. Raises if its elements do not follow on."""
    position = count = 0
    while position < source.size:
        kind, position, size = _element(source, position)
        if kind in _HOLDERS:
            continue
        if size is None or kind not in (*_BLOCKS, *_OTHERS) or position + size > source.size:
            raise ValueError("not a Matroska element")
        position, count = position + size, count + (kind in _BLOCKS and size > _BLOCK_HEADER)
    return count


def boxes(source: Source) -> Iterator[tuple[bytes, int, int]]:
    """The type, start and size of each outermost box, up to what is no box or starts a new file."""
    start = 0
    while start + BOX_HEADER <= source.size:
        size, kind = struct.unpack(">I4s", source.take_at(start, BOX_HEADER))
        if size == 1:
            size = int.from_bytes(source.take(8), "big")
        elif size == 0 and kind == b"mdat":
            size = source.size - start
        is_other = start + size > source.size and kind not in (b"mdat", b"moov", b"moof")
        is_other |= size < BOX_HEADER or not _BOX_TYPE.fullmatch(kind)
        if is_other or (start and kind == b"ftyp"):
            return
        yield kind, start, size
        start += size


def _end_of_riff(source: Source) -> int:
    end = 0
    while end + 12 <= source.size:  # A long AVI file goes on in further RIFF chunks.
        mark, size, kind = struct.unpack("<4sI4s", source.take_at(end, 12))
        if mark != b"RIFF" or (end and kind != b"AVIX"):
            break
        # A writer that could not seek has left no size.
        end = source.size if size in (0, 0xFFFFFFFF) else end + 8 + size
    return end


def _end_of_segment(source: Source) -> int:
    _, start, size = _element(source, 0)
    _, start, size = _element(source, start + (size or 0))
    return source.size if size is None else start + size


def _element(source: Source, position: int) -> tuple[int, int, int | None]:
    """An element's id, and its content's start and size. A live recording leaves sizes open."""
    source.stream.seek(position)
    head = source.stream.read(12)
    id_width = 9 - head[0].bit_length()
    width = 9 - head[id_width].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[id_width : id_width + width], "big") & unknown
    start = position + id_width + width
    return int.from_bytes(head[:id_width], "big"), start, None if size == unknown else size
