"""Finds the bytes of a video file that FFmpeg passes over."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from trtguard.formats import registry
from trtguard.formats.items import Item, Unreadable
from trtguard.formats.source import Source
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes
from trtguard.formats.video import outline

_PACKET_HEADER = 16  # The most that Matroska and AVI put between two packets of a run.
_INDEX_ENTRY = 64  # A generous size of all that a container's tables say about one packet.
_WINDOW = 256 << 10  # The most unknown bytes that `read_private` passes.
_LARGEST_READ = 8 << 20
_TOO_SMALL_FOR_A_FRAME = 1024
_TS_PACKET, _NULL_PID = 188, 0x1FFF
_PACK, _END, _PRIVATE = 0xBA, 0xB9, 0xBD
_EXTRA = "it holds data that none of its tracks uses. Copy its video to a new file with scrub."


class PacketSpans:
    """Where the packets that were read lie. Neighbours are joined, so that few spans are kept."""

    def __init__(self) -> None:
        self._starts, self._ends = array("q"), array("q")
        self.count = 0

    def add(self, start: int | None, size: int) -> None:
        self.count += 1
        if start is None or start < 0:
            return
        if self._ends and self._starts[-1] <= start <= self._ends[-1] + _PACKET_HEADER:
            self._ends[-1] = max(self._ends[-1], start + size)
        else:
            self._starts.append(start)
            self._ends.append(start + size)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return ((start, end - start) for start, end in zip(self._starts, self._ends, strict=True))


def read_unused(
    source: Source, spans: PacketSpans, track_ids: Collection[int], known: Sequence[bytes]
) -> Iterator[Item]:
    """Read what is in no packet. The values in `known` were read as tags or attachments."""
    if source.format is registry.MPEG_TS:
        yield from _read_foreign(_foreign_ts_packets(source, track_ids), source)
    elif source.format is registry.MPEG_PS:
        yield from _read_foreign(_foreign_ps_packets(source, track_ids), source)
    elif source.format is not registry.MPEG_VIDEO:
        yield from _read_gaps(source, spans, known)
    if source.format is registry.MATROSKA and spans.count < outline.count_blocks(source):
        raise ValueError("blocks were skipped")


def _read_gaps(source: Source, spans: PacketSpans, known: Sequence[bytes]) -> Iterator[Item]:
    """Search headers, tables and padding for text and pictures, as a maker's field is searched."""
    allowed = _WINDOW + _INDEX_ENTRY * spans.count
    counts = Counter(value for value in known if len(value) >= 6)
    longest_first = sorted(counts, key=len, reverse=True)
    held = bytearray()
    for gap in _gaps(source, spans, _LARGEST_READ + sum(map(len, longest_first))):
        for value in longest_first:
            if gap.count(value) <= counts[value]:  # Else it is also part of something unread.
                gap = gap.replace(value, b"\0")
        allowed -= len(gap) - gap.count(0)
        if allowed < 0:
            break
        held += b"\0\0" + gap.rstrip(b"\0")
        while len(held) >= _WINDOW:
            cut = held.rfind(bytes(3), _WINDOW // 2, _WINDOW) + 1 or _WINDOW  # Not within a text.
            yield from _read_window(held[:cut], source)
            del held[:cut]
    yield from _read_window(held, source)
    if allowed < 0 or (source.format is registry.MP4 and _has_unlisted_media(source, spans)):
        yield Unreadable(_EXTRA, source.at())


def _gaps(source: Source, spans: Iterable[tuple[int, int]], most: int) -> Iterator[bytes]:
    for start, size in source.gaps(spans):
        for done in range(0, size, most):
            yield source.take_at(start + done, min(most, size - done))


def _has_unlisted_media(source: Source, spans: PacketSpans) -> bool:
    """Whether MP4's media boxes hold more than their packets, as striking off a track leaves."""
    boxes = [
        (start, outline.BOX_HEADER if kind == b"mdat" else size)
        for kind, start, size in outline.boxes(source)
    ]
    gaps = _gaps(source, [*spans, *boxes], _LARGEST_READ)
    return sum(len(gap) - gap.count(0) for gap in gaps) > _TOO_SMALL_FOR_A_FRAME


def _read_window(data: bytearray, source: Source) -> Iterator[Item]:
    # `without` stops the container's own header from being read as a file once more.
    return read_private(bytes(data), source, "container", without=[b""])


def _read_foreign(payloads: Iterator[bytes], source: Source) -> Iterator[Item]:
    """Read the packets of no track. They are mostly tables, which a stream repeats."""
    distinct: dict[bytes, None] = {}
    size = 0
    for payload in payloads:
        if (payload := payload.rstrip(b"\xff")) not in distinct and size <= _WINDOW:
            distinct[payload], size = None, size + len(payload)
    yield from read_stray_bytes(b"\0".join(distinct), source, "outside its tracks")


def _foreign_ts_packets(source: Source, track_ids: Collection[int]) -> Iterator[bytes]:
    # Camcorders put a time stamp before each packet.
    stamp = 0 if source.peek(_TS_PACKET + 1)[::_TS_PACKET] == b"GG" else 4
    while packet := source.stream.read(stamp + _TS_PACKET)[stamp:]:
        if len(packet) < _TS_PACKET and packet[:1] == b"G":
            raise EOFError
        pid = int.from_bytes(packet[1:3], "big") & _NULL_PID
        if packet[:1] != b"G":
            yield packet
        elif pid not in track_ids and pid != _NULL_PID and packet[3] & 0x10:
            payload = packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]
            if packet[1] & 0x40 and payload[:1] == b"\0" and payload[:3] != b"\0\0\1":
                # A table ends in a checksum, which would run on from its last text.
                end = 4 + (int.from_bytes(payload[2:4], "big") & 0xFFF)
                payload = payload[: max(0, end - 4)] + b"\0" + payload[end:]
            yield payload


def _foreign_ps_packets(source: Source, track_ids: Collection[int]) -> Iterator[bytes]:
    source.stream.seek(0)
    while start := source.stream.read(4):
        if not start.startswith(b"\0\0\1") or start[3:] < bytes([_END]):
            # Video CDs pad with zeros. Anything else is lost to FFmpeg up to the next pack.
            rest = start + source.stream.read(_WINDOW)
            size = found if (found := rest.find(b"\0\0\1\xba", 1)) > 0 else len(rest)
            source.stream.seek(size - len(rest), 1)
            yield rest[:size].strip(b"\0")
        elif start[3] == _PACK:
            if source.take(8)[0] & 0x40:  # MPEG-2's is longer, and ends in stuffing.
                source.take(source.take(2)[1] & 7)
        elif start[3] != _END:
            payload = source.take(int.from_bytes(source.take(2), "big"))
            # Private packets start, after their header, with the number of their track.
            track = payload[3 + payload[2]] if start[3] == _PRIVATE else 0x100 | start[3]
            if track not in track_ids:
                yield payload
