"""Opens a video so that FFmpeg sees nothing but its bytes, and skips none of its packets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from trtguard.formats.source import MB, Source, UnreadableError

# A decoder keeps up to 16 earlier frames beside the one that it gives.
BYTES_PER_PIXEL = 32


def decoder_options(source: Source) -> dict[str, str]:
    limits = source.options.limits
    most_pixels = min(limits.pixels, limits.memory_mb * MB // BYTES_PER_PIXEL)
    # The decoders hold their padded frames to this, which are a little larger than the picture.
    return {"max_pixels": str(min(2 * most_pixels + 4096, (1 << 31) - 1)), "threads": "1"}


@contextmanager
def open_video(source: Source) -> Iterator[InputContainer]:
    try:
        with _open(source) as container:
            for stream in container.streams:
                stream.discard = Discard.none
            yield container
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        # FFmpeg calls some damage an I/O error. The stream's own errors are not FFmpegErrors.
        raise ValueError("damaged video") from None


def _open(source: Source) -> InputContainer:
    """The demuxer is named, since one that FFmpeg chose could be for a playlist of other files."""
    return av.open(
        _Window(source),
        "r",
        format=source.format.demuxer,
        options=decoder_options(source),
        container_options={
            "protocol_whitelist": "none",
            "enable_drefs": "0",
            "ignore_editlist": "1",  # Trimming a clip may only hide frames behind an edit list.
            "export_xmp": "1",
        },
        metadata_errors="surrogateescape",
        io_open=_refuse_other_file,
    )


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


class _Window:
    """The source's bytes up to its size, at a position that other readers of it do not move."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def read(self, size: int) -> bytes:
        if not 0 <= self._position < self._source.size:
            return b""
        self._source.stream.seek(self._position)
        data = self._source.stream.read(min(size, self._source.size - self._position))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = (0, self._position, self._source.size)[whence] + offset
        return self._position

    def tell(self) -> int:
        return self._position


def _refuse_other_file(*_: Any) -> NoReturn:
    raise UnreadableError("it refers to another file. Save it as one self-contained file.")
