"""Video: every frame is a picture, and nothing else in the file passes unread."""

import errno
import gc
import io
import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest

from tests.support.containers import COLOUR, picture
from tests.support.pictures import portrait, still_life
from tests.support.scans import Report, write
from tests.support.videos import video
from trtguard.formats import registry
from trtguard.formats.items import Picture, Tag
from trtguard.formats.source import ReadOptions, Source, UnpackBudget
from trtguard.formats.video.container import open_video

ADDRESS = "marta.vogel@klinik-nord.de"
SHADES = range(20, 240, 20)
FRAMES = [np.full((32, 48, 3), shade, np.uint8) for shade in SHADES]
NOISE = list(np.random.default_rng(0).integers(0, 256, (6, 64, 64, 3), np.uint8))
KINDS = {
    "mp4": ("mp4", "libx264"),
    "mov": ("mov", "mjpeg", "yuvj420p"),
    "mkv": ("matroska", "libx264", "yuv420p10le"),
    "webm": ("webm", "libvpx-vp9"),
    "vp8": ("webm", "libvpx"),
    "avi": ("avi", "mpeg4"),
    "mpg": ("mpeg", "mpeg1video"),
    "vob": ("vob", "mpeg2video"),
    "m2v": ("mpeg2video", "mpeg2video"),
    "ts": ("mpegts", "libx264"),
}
every_kind = pytest.mark.parametrize("kind", KINDS)
INDEXED = ["mp4", "mov", "mkv", "webm", "avi"]


def shades(found):
    return [20 * round(item.pixels.mean() / 20) for item in found.of(Picture)]


@every_kind
def test_every_frame_is_a_sample_in_order(contents, kind):
    found = contents("clip", video(FRAMES, *KINDS[kind]))
    assert shades(found) == list(SHADES)
    assert [item.at.where for item in found.of(Picture) if item.sample][-1] == "frame 11"
    assert not found.reasons


@pytest.mark.parametrize(
    ("container", "options"),
    [
        ("mp4", {"movflags": "frag_every_frame+empty_moov"}),
        ("mpegts", {"mpegts_m2ts_mode": "1"}),
        ("matroska", {"live": "1"}),
    ],
)
def test_streamed_recordings_are_read(contents, container, options):
    found = contents("clip", video(FRAMES, container, options=options))
    assert (shades(found), found.reasons) == (list(SHADES), [])


def test_frames_that_an_edit_list_hides_are_read(contents):
    data = video(FRAMES, first=-4)
    with av.open(io.BytesIO(data)) as played:
        assert len(list(played.decode(video=0))) == len(FRAMES) - 4
    assert shades(contents("a.mp4", data)) == list(SHADES)


def test_every_video_track_is_read(contents):
    found = contents("a.mkv", video(FRAMES[:2], "matroska", tracks=[FRAMES[2:3]]))
    assert sorted(shades(found)) == [20, 40, 60]
    assert "track 2, frame 1" in [item.at.where for item in found.of(Picture)]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), np.rot90(COLOUR, -1)),  # A phone that is held upright.
        ((0, -1, 1, 0), np.rot90(COLOUR)),
        ((-1, 0, 0, -1), np.rot90(COLOUR, 2)),
        ((-1, 0, 0, 1), COLOUR[:, ::-1]),
    ],
)
def test_frames_are_turned_as_a_player_turns_them(contents, matrix, shown):
    def packed(a, b, c, d):
        return struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)

    movie, _, track = video([COLOUR] * 2, "mov", "png", "rgb24").rpartition(packed(1, 0, 0, 1))
    found = contents("a.mov", movie + packed(*matrix) + track)
    assert np.array_equal(found.arrays, [shown] * 2)


def test_grey_video_keeps_its_depth(contents):
    (frame,) = contents("a.mkv", video(FRAMES[:1], "matroska", "ffv1", "gray16le")).arrays
    assert (frame.dtype, frame.shape) == (np.uint16, (32, 48))


@pytest.mark.parametrize("kind", [*INDEXED, "mpg", "ts"])
def test_a_video_that_is_cut_short_is_not_scanned(contents, kind):
    data = video(NOISE, *KINDS[kind])
    for cut in (len(data) // 2 + 1, len(data) - 7):
        assert contents("clip", data[:cut]).reasons


@pytest.mark.parametrize("kind", ["mp4", "mov", "mkv", "webm", "avi"])
def test_a_frame_that_cannot_be_decoded_is_reported(contents, kind):
    data = video(NOISE, *KINDS[kind])
    with av.open(io.BytesIO(data)) as clip:
        packet = [bytes(packet) for packet in clip.demux()][3]
    found = contents("clip", data.replace(packet, bytes(len(packet))))
    assert "frames cannot be decoded" in found.reasons[0]
    assert found.of(Picture)


@pytest.mark.parametrize("kind", ["mkv", "avi"])
def test_a_frame_that_ffmpeg_skips_over_is_reported(contents, kind):
    data = video(NOISE, KINDS[kind][0], "mjpeg", "yuvj420p")
    for start in [match.start() for match in re.finditer(b"\xff\xd8\xff", data)]:
        found = contents("clip", data[: start - 8] + bytes(8) + data[start:])
        assert found.reasons or len([item for item in found.of(Picture) if item.sample]) == 6


@pytest.mark.parametrize("kind", [*INDEXED, "ts"])
def test_a_second_video_joined_to_the_end_is_read(contents, kind):
    found = contents("clip", video(FRAMES[:2], *KINDS[kind]) + video(FRAMES[2:4], *KINDS[kind]))
    assert shades(found) == [20, 40, 60, 80]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "avi", "mpg", "ts"])
def test_sound_is_not_scanned_but_the_frames_beside_it_are(contents, kind):
    found = contents("clip", video(FRAMES, *KINDS[kind], sound=True))
    (reason,) = found.reasons
    assert "sound track" in reason and "ffmpeg" in reason
    assert shades(found) == list(SHADES)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("place", ["subtitle", "chapter"])
def test_subtitles_and_chapters_are_scanned_but_are_no_samples(contents, container, place):
    found = contents("clip", video(FRAMES, container, **{place: f"Write to {ADDRESS}"}))
    (item,) = found.holding(ADDRESS)
    assert place in item.at.where and not getattr(item, "sample", False)
    assert not found.reasons


def test_covers_and_attachments_are_scanned_but_are_no_samples(contents):
    for container, place in (("mp4", "cover"), ("matroska", "attachment")):
        found = contents("clip", video(FRAMES[:1], container, **{place: picture("PNG")}))
        (other,) = [item for item in found.of(Picture) if not item.sample]
        assert np.array_equal(other.pixels, COLOUR)


@pytest.mark.parametrize(
    ("container", "key", "options"),
    [
        ("mp4", "location", {}),
        ("matroska", "location", {}),
        ("mov", "com.apple.quicktime.location.ISO6709", {"movflags": "use_metadata_tags"}),
    ],
)
def test_a_phones_position_is_a_gps_tag(contents, container, key, options):
    data = video(FRAMES[:1], container, tags={key: "+48.1372+011.5756/"}, options=options)
    assert any(tag.scheme == "gps" and "48.137" in tag.value for tag in contents("a", data).of(Tag))


def test_a_track_of_unknown_data_is_not_scanned(contents):
    found = contents("a.ts", video(FRAMES, "mpegts", data=NOISE[0].tobytes()))
    assert "unknown data" in found.reasons[0]


def box(kind, data):
    return struct.pack(">I4s", 8 + len(data), kind) + data


def test_boxes_that_ffmpeg_skips_are_searched(contents):
    data = video(FRAMES[:1], tags={"title": "klinik"})
    data += box(b"free", picture("PNG")) + box(b"priv", ADDRESS.encode())
    found = contents("a.mp4", data)
    assert found.holding(ADDRESS) and len(found.of(Picture)) == 2
    assert not found.reasons


def test_a_track_that_was_struck_off_the_index_is_not_passed(contents):
    kept, _, struck = video(NOISE, tracks=[NOISE]).rpartition(b"trak")
    assert "none of its tracks" in contents("a.mp4", kept + b"free" + struck).reasons[0]


@pytest.mark.parametrize("kind", ["ts", "vob"])
def test_a_track_that_starts_late_is_read_or_reported(contents, kind):
    first = video(FRAMES * 60, *KINDS[kind])
    found = contents("clip", first + video(FRAMES[:1], *KINDS[kind], tracks=[NOISE]))
    assert found.reasons or sum(item.pixels.shape[0] == 64 for item in found.of(Picture)) == 6


def test_no_other_file_is_opened(contents):
    Path("other.mov").write_bytes(data := video(NOISE, "mov"))
    name = b"other.mov"
    # A QuickTime alias to the file beside it, in place of the reference to this file itself.
    alias = bytes(14) + bytes(28) + bytes(12) + bytes(64) + bytes(16) + b"\0\1\0\1" + bytes(16)
    alias += struct.pack(">HH", 2, len(name) + 1) + name + b"\0\xff\xff\0\0"
    own, linked = box(b"url ", b"\0\0\0\1"), box(b"alis", alias)
    for kind in (b"dref", b"dinf", b"minf", b"mdia", b"trak", b"moov"):
        start = data.rindex(kind) - 4
        size = int.from_bytes(data[start : start + 4], "big") + len(linked) - len(own)
        data = data[:start] + size.to_bytes(4, "big") + data[start + 4 :]
    found = contents("a.mov", data.replace(own, linked))
    assert not found.of(Picture)
    assert "self-contained" in found.reasons[0]
    playlist = "ffconcat version 1.0\nfile other.mov\n"
    assert not contents("a.mp4", playlist).of(Picture)


def test_limits_hold(contents):
    data = video([np.zeros((480, 640, 3), np.uint8)] * 20)
    for limit, setting in (({"pixels": 9999}, "pixels"), ({"memory_mb": 1}, "memory_mb")):
        found = contents("a.mp4", data, **limit)
        assert f"raise {setting}" in found.reasons[0]
        assert not found.of(Picture)
    assert "raise expansion" in contents("a.mp4", data, unpacked_mb=1).reasons[0]


def test_frames_are_let_go_of_without_the_garbage_collector(contents):
    data = video(FRAMES * 5)
    gc.collect(), gc.disable()
    try:
        contents("a.mp4", data)
        assert sum(type(each) is av.VideoFrame for each in gc.get_objects()) < 5
    finally:
        gc.enable()


def test_a_disk_error_is_not_taken_for_damage():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(errno.EIO, "Input/output error")

    source = Source(Failing(), 9999, "", ReadOptions(), UnpackBudget(1), format=registry.MP4)
    with pytest.raises(OSError, match="Input/output"), open_video(source):
        pass


def test_the_gate_finds_a_face_in_a_single_frame(trtguard):
    frames = [still_life(160, 160)] * 3
    frames.insert(2, portrait(160))
    for kind, arguments in KINDS.items():
        write(f"calib/a.{kind}", video(frames, *arguments))
    report = Report(trtguard("scan-calib", "calib", "--format", "json"))
    assert sorted(report.found) == [("FACE", f"calib/a.{kind}", None) for kind in sorted(KINDS)]
    assert report.output.count("frame 3") == len(KINDS)
    assert not report.reasons
