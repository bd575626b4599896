"""Decodes one video track into upright pictures, and checks that each packet gave its frame."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from trtguard.core.faults import require_spare_memory
from trtguard.formats.dispatch import guarded
from trtguard.formats.items import Item, Picture, Unreadable
from trtguard.formats.pictures import segments
from trtguard.formats.pictures.metadata import read_segment
from trtguard.formats.source import FRAME_COST, Source
from trtguard.formats.text.opaque_bytes import read_private
from trtguard.formats.video.container import BYTES_PER_PIXEL, decoder_options

# A frame costs far less of the unpack budget than its size, as video is made to shrink 1,000-fold.
_PIXELS_PER_BUDGET_BYTE = 32
_LARGEST_EMPTY_PACKET = 16
_UUID_SIZE = 16
_CAPTIONS = "its frames carry closed captions. Encode it again without them (ffmpeg -a53cc 0)."
_LAYERS = "it has more than one view in each frame. Export one view as ordinary video."


class VideoTrack:
    """Reads the packets of one video track, whose locations `source` starts."""

    def __init__(self, stream: Any, source: Source) -> None:
        self._stream, self._source, self._decoder = stream, source, stream.codec_context
        self._require_size(self._decoder.width * self._decoder.height)
        self._decoder.options = decoder_options(source) | {
            "err_detect": "explode",  # By default a decoder paints over what it cannot decode.
            "flags": "+output_corrupt",
            "flags2": "+showall",
        }
        self._converter = VideoReformatter()
        self._expected = self._frames = self._second_fields = self._failures = 0
        self._last_note = b""
        self._has_captions = False

    def read(self, packet: Any) -> Iterator[Item]:
        """The frames that a packet completes. None ends the track."""
        if packet is not None:
            self._expected += self._holds_frame(packet)
            self._failures += packet.is_corrupt
            if self._decoder.name in ("mjpeg", "png"):
                yield from guarded(self._read_segments(packet), "frame", self._source.at())
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            self._require_size(self._decoder.width * self._decoder.height)
            require_spare_memory(self._decoder.width * self._decoder.height)
            self._spend(0)
            self._failures += 1
            return
        for frame in frames:
            yield from self._read_frame(frame)

    def finish(self) -> Iterator[Item]:
        at = self._source.at()
        if self._failures or self._frames + self._second_fields < self._expected:
            reason = "some of its frames cannot be decoded. Restore it, or encode it again."
            yield Unreadable(reason, at)
        if self._has_captions:
            yield Unreadable(_CAPTIONS, at)
        if self._stream.disposition & Disposition.multilayer:
            yield Unreadable(_LAYERS, at)

    def _holds_frame(self, packet: Any) -> bool:
        """Whether a packet must give a frame. Two codecs have packets that only mark time."""
        if self._decoder.name == "mpeg4":
            return bool(packet.size > _LARGEST_EMPTY_PACKET)
        return self._decoder.name != "vp8" or bool(memoryview(packet)[0] & 0x10)

    def _read_frame(self, frame: av.VideoFrame) -> Iterator[Item]:
        self._require_size(frame.width * frame.height)
        self._spend(frame.width * frame.height)
        self._frames += 1
        self._second_fields += frame.interlaced_frame  # Each field may be a packet of its own.
        self._failures += frame.is_corrupt
        pixels = self._converter.reformat(
            frame, format=_pixel_format(frame), threads=1
        ).to_ndarray()
        # `frame.side_data` would tie the frame into a cycle, which keeps it in memory.
        sides = SideDataContainer(frame)  # type: ignore[call-arg]
        for side in (sides[index] for index in range(len(sides))):
            self._has_captions |= side.type is Type.A53_CC and _has_characters(bytes(side))
            if side.type is Type.DISPLAYMATRIX:
                pixels = _upright(pixels, bytes(side))
            elif side.type is Type.SEI_UNREGISTERED and bytes(side) != self._last_note:
                self._last_note = bytes(side)
                yield from read_private(bytes(side)[_UUID_SIZE:], self._source, "encoder's note")
        is_thumbnail = self._stream.disposition & Disposition.timed_thumbnails
        picture = Picture(np.ascontiguousarray(pixels), self._source.at(f"frame {self._frames}"))
        yield replace(picture, sample=False) if is_thumbnail or frame.is_corrupt else picture

    def _read_segments(self, packet: Any) -> Iterator[Item]:
        """The metadata of a frame that is a picture file of its own."""
        for part in segments.split(bytes(packet)):
            if not isinstance(part, int):
                yield from read_segment(part, self._source)

    def _require_size(self, pixels: int) -> None:
        self._source.require_pixels(pixels)
        self._source.require_memory(pixels * BYTES_PER_PIXEL)

    def _spend(self, pixels: int) -> None:
        self._source.budget.spend(max(pixels // _PIXELS_PER_BUDGET_BYTE, FRAME_COST))


def _pixel_format(frame: av.VideoFrame) -> str:
    """RGB, but grey frames stay grey and keep their depth, and transparency is kept."""
    components = frame.format.components
    if len(components) == 1 and not frame.format.has_palette:
        return "gray16le" if components[0].bits > 8 else "gray"
    return "rgba" if any(component.is_alpha for component in components) else "rgb24"


def _upright(pixels: NDArray[Any], matrix: bytes) -> NDArray[Any]:
    """The frame as players show it, to the nearest quarter turn. (x, y) goes to (ax+cy, bx+dy)."""
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _has_characters(captions: bytes) -> bool:
    """Whether any of the three-byte entries is marked valid and is more than padding."""
    entries = struct.iter_unpack(">BH", captions[: len(captions) // 3 * 3])
    return any(flags & 4 and pair & 0x7F7F for flags, pair in entries)
