"""Video: every frame of every track, subtitles, covers, attachments, chapters and metadata."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from trtguard.formats import registry
from trtguard.formats.dispatch import guarded, not_samples, read_source
from trtguard.formats.items import Item, Picture, Unreadable
from trtguard.formats.source import FRAME_COST, MB, Source
from trtguard.formats.tables.cells import read_note
from trtguard.formats.text import decoding
from trtguard.formats.text.opaque_bytes import read_private, read_stray_bytes, read_trailer
from trtguard.formats.video import outline, unused
from trtguard.formats.video.container import is_cover, open_video
from trtguard.formats.video.frames import VideoTrack
from trtguard.formats.video.tags import raw, read_tags

_REMOVE = "Remove it with trtguard scrub, or with ffmpeg -i IN -map 0:v -c copy OUT."
_AUDIO = f"it has a sound track, which cannot be scanned. {_REMOVE}"
_DATA = f"it has a track of unknown data, such as a camera's positions. {_REMOVE}"
_CODEC = "its codec is not supported, or it is encrypted. Convert it to H.264."
_MISSING = "it lacks frames that its index lists. Restore it, or save it as a self-contained file."
_TEXT_SUBTITLES = ("ass", "ssa", "srt", "subrip", "text", "webvtt", "mov_text")


def read(source: Source) -> Iterator[Item]:
    end = outline.declared_end(source)
    if not end:
        raise EOFError
    video = replace(source, size=min(end, source.size))
    yield from guarded(_read_container(video), "video", source.at())
    if end > source.size:
        raise EOFError
    source.stream.seek(end)
    yield from read_trailer(source)


def _read_container(source: Source) -> Iterator[Item]:
    spans = unused.PacketSpans()
    with open_video(source) as container:
        known: list[bytes] = []
        yield from _read_metadata(container, source, known)
        tracks = [_Track(stream, source, known) for stream in container.streams]
        for packet in container.demux():
            if packet.size:
                spans.add(packet.pos, packet.size)
                yield from tracks[packet.stream.index].read(packet)
        for track in tracks:
            yield from track.finish()
        track_ids = {stream.id for stream in container.streams}
    if not tracks:
        raise EOFError
    yield from unused.read_unused(source, spans, track_ids, known)


def _read_metadata(container: InputContainer, source: Source, known: list[bytes]) -> Iterator[Item]:
    """Read all tags and attachments, and add their bytes to `known`."""
    places = [(container.metadata, source)]
    for number, chapter in enumerate(container.chapters(), 1):
        places.append((chapter["metadata"], source.within(f"chapter {number}")))
    for stream in container.streams:
        places.append((stream.metadata, place := source.within(f"track {stream.index + 1}")))
        if isinstance(stream, av.stream.AttachmentStream):
            known.append(stream.data)
            yield from not_samples(read_source(source.embedded(stream.data, place.at())))
    for tags, place in places:
        known += map(raw, tags.values())
        yield from read_tags(tags, place)


class _Track:
    """Reads one track's packets by its type, and checks their number against the index."""

    def __init__(self, stream: Any, source: Source, known: list[bytes]) -> None:
        self._stream, self._known, self._packets = stream, known, 0
        self._source = source.within(f"track {stream.index + 1}")
        self._is_video = stream.type == "video" and not is_cover(stream)
        self._video = None
        if self._is_video and stream.codec_context:
            is_main = stream.index == stream.container.streams.video[0].index
            self._video = VideoTrack(stream, source if is_main else self._source)
        self._data = bytearray()

    def read(self, packet: Any) -> Iterator[Item]:
        source, kind = self._source, self._stream.type
        self._packets += 1
        if packet.has_sidedata("encryption_info"):
            self._video = None
        if self._video:
            yield from self._video.read(packet)
        elif is_cover(self._stream):
            self._known.append(data := bytes(packet))
            yield from not_samples(read_source(source.embedded(data, source.at("cover"))))
        elif kind == "subtitle" and self._stream.codec_context:
            yield from guarded(self._read_subtitle(packet), "subtitle", source.at())
        elif kind not in ("audio", "video") and len(self._data) < MB:
            self._data += b"\0" + bytes(packet).strip(b"\0")
        for side in packet.iter_sidedata():
            if side.data_type in ("strings_metadata", "webvtt_identifier"):
                yield from read_private(bytes(side), source, "packet")

    def finish(self) -> Iterator[Item]:
        stream, at = self._stream, self._source.at()
        if self._video:
            yield from self._video.read(None)
            yield from self._video.finish()
        elif self._is_video:
            yield Unreadable(_CODEC, at)
        elif stream.type == "audio" and self._packets:
            yield Unreadable(_AUDIO, at)
        if self._is_video and self._packets < self._listed_packets():
            yield Unreadable(_MISSING, at)
        if len(data := bytes(self._data)) >= MB:  # No more of it was kept.
            yield Unreadable(_DATA, at)
        for value in self._known if data else ():  # MP4 keeps its chapters' titles in a track.
            data = data.replace(value, b"") if len(value) >= 6 else data
        for item in read_stray_bytes(data, self._source, ""):
            yield Unreadable(_DATA, at) if isinstance(item, Unreadable) else item

    def _listed_packets(self) -> int:
        """How many packets the index lists. AVI's own count includes those that were dropped."""
        if self._source.format is registry.MP4:
            return int(max(self._stream.frames, len(self._stream.index_entries)))
        return len(self._stream.index_entries) if self._source.format is registry.AVI else 0

    def _read_subtitle(self, packet: Any) -> Iterator[Item]:
        source, codec = self._source, self._stream.codec_context.name
        if codec in _TEXT_SUBTITLES:
            # The decoders refuse text that is not UTF-8, and drop the speaker's name.
            data = bytes(packet)
            if codec == "mov_text":
                end = 2 + int.from_bytes(data[:2], "big")
                yield from read_private(data[end:], source, "subtitle")
                data = data[2:end]
            text = decoding.decode_value(data).replace("\\N", "\n")
            yield from read_note(text, source, source.at("subtitle"))
            return
        for subtitle in packet.decode():
            if subtitle.type != b"bitmap":
                yield from read_note(
                    decoding.decode_value(subtitle.ass), source, source.at("subtitle")
                )
            elif subtitle.planes:
                source.budget.spend(FRAME_COST)
                # The palette is not given, so each of its places becomes a shade of grey.
                places = np.frombuffer(subtitle.planes[0], np.uint8).reshape(-1, subtitle.width)
                grey = places * np.uint8(255 // max(1, int(places.max())))
                yield Picture(grey, source.at("subtitle"), sample=False)
