"""Video: the video tracks are copied, unchanged, into a file with nothing else.

Frames are not blacked out. A face that is found in most frames is missed in some, and one frame is
enough to know it by. So a video with a finding in a frame is left out of the copy.
"""

import io
from dataclasses import replace

import av
from av.stream import Disposition

from trtguard.formats import registry
from trtguard.formats.items import Picture, Unreadable
from trtguard.formats.source import Source, UnreadableError, open_source
from trtguard.formats.video.container import open_video
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.rewriters.interface import Original

_PREVIEWS = Disposition.attached_pic | Disposition.timed_thumbnails
_IN_A_FRAME = (
    "its frames show personal data, and scrub does not paint over video. Cut those scenes, or "
    "export the frames as pictures and scrub those."
)


def rewrite(original: Original) -> bytes:
    detectors, is_clean = original.tools.detectors, True
    try:
        for item in original.items():
            outcomes = [
                found for found in detectors.scan(item) if isinstance(found, Hit | Unreadable)
            ]
            if outcomes and isinstance(item, Picture) and item.sample:
                raise UnreadableError(_IN_A_FRAME)
            is_clean = is_clean and not outcomes
    finally:
        held = list(detectors.finish())
    if is_clean and not any(isinstance(found, Hit) for found in held):
        return original.data
    with open_source(io.BytesIO(original.data), original.tools.options) as source:
        return _video_tracks(replace(source, format=original.format))


def _video_tracks(source: Source) -> bytes:
    file = io.BytesIO()
    with open_video(source) as video, av.open(file, "w", _muxer(source)) as copy:
        tracks = [stream for stream in video.streams.video if not stream.disposition & _PREVIEWS]
        if not tracks:
            raise UnreadableError("it has no video track. Remove it, or review it and waive it.")
        copies = {
            track.index: copy.add_stream_from_template(track, opaque=True) for track in tracks
        }
        for packet in video.demux(tuple(tracks)):
            if packet.size:
                packet.stream = copies[packet.stream.index]
                copy.mux(packet)
    return file.getvalue()


def _muxer(source: Source) -> str:
    head = source.peek(64)
    if source.format is registry.MP4 and head[4:8] == b"ftyp" and head[8:12] != b"qt  ":
        return "mp4"
    if source.format is registry.MATROSKA and b"webm" in head:
        return "webm"
    return {"mpeg": "vob", "mpegvideo": "mpeg2video"}.get(
        source.format.demuxer, source.format.demuxer
    )
