"""Writes small videos with PyAV."""

import io
from fractions import Fraction

import av
import numpy as np


def video(
    frames,
    container="mp4",
    codec="libx264",
    pixels="yuv420p",
    *,
    tags=None,
    first=0,
    tracks=(),
    options=None,
    **extras,
):
    """A clip of RGB frames. Frames before 0, counting from `first`, are hidden by an edit list.

    `tracks` are further lists of frames. `extras` are those of `_add_extras`.
    """
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options) as out:
        out.metadata.update(tags or {})
        clips = [(out.add_stream(codec, rate=25), clip) for clip in (frames, *tracks)]
        for stream, clip in clips:
            (stream.height, stream.width), stream.pix_fmt = clip[0].shape[:2], pixels
            stream.options = {"preset": "superfast", "crf": "12"} if codec == "libx264" else {}
        packets = _add_extras(out, **extras)
        for stream, clip in clips:
            for number, rgb in enumerate(clip, first):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
                frame.pts = number
                out.mux(stream.encode(frame))
            out.mux(stream.encode())
        out.mux(packets)
    return file.getvalue()


def _add_extras(out, *, chapter="", attachment=b"", cover=b"", subtitle="", sound=False, data=b""):
    """Add the other kinds of track, and return their packets."""
    packets = []
    if chapter:
        times = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1, 25)}
        out.set_chapters([times | {"metadata": {"title": chapter}}])
    if attachment:
        out.add_attachment("notes.txt", "text/plain", attachment)
    if cover:
        stream = out.add_stream("png", width=16, height=16, pix_fmt="rgb24")
        stream.disposition = av.stream.Disposition.attached_pic
        packets.append(_packet(stream, cover))
    if subtitle:
        text, is_mp4 = subtitle.encode(), out.format.name == "mp4"
        stream = out.add_mux_stream("mov_text" if is_mp4 else "subrip")
        packets.append(_packet(stream, len(text).to_bytes(2, "big") + text if is_mp4 else text))
    if data:
        packets.append(_packet(out.add_data_stream("bin_data"), data))
    if sound:
        stream = out.add_stream("mp2" if "mpeg" in out.format.name else "aac", 44100, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = 44100, 0
        packets += [*stream.encode(frame), *stream.encode()]
    return packets


def _packet(stream, data):
    packet = av.Packet(data)
    packet.stream, packet.time_base = stream, Fraction(1, 25)
    packet.pts, packet.dts, packet.duration = 0, 0, 1
    return packet
