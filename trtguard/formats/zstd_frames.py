"""Decompresses one Zstandard frame within the memory limit."""

import zstandard

from trtguard.formats.source import Source, UnreadableError

_LONGEST_HEADER = 18
_LARGEST_WINDOW = 1 << zstandard.WINDOWLOG_MAX
# The library has no limit on one call's output. Four bytes can give 128 kB, so this gives 16 MB.
_STEP = 512


class FrameDecompressor:
    """The frame at the stream's position, behind the interface of `lzma.LZMADecompressor`."""

    def __init__(self, source: Source) -> None:
        head = source.stream.read(_LONGEST_HEADER)
        source.stream.seek(source.stream.tell() - len(head))
        try:
            frame = zstandard.get_frame_parameters(head)
        except zstandard.ZstdError:
            raise ValueError("not a frame's header") from None
        if frame.dict_id:
            raise UnreadableError("it was compressed with a separate dictionary. Unpack it first.")
        # An unknown size of the content is given as the largest number.
        source.require_memory(min(frame.window_size, frame.content_size))
        self._frame = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW).decompressobj()
        self._waiting = memoryview(b"")

    @property
    def eof(self) -> bool:
        return self._frame.eof

    @property
    def unused_data(self) -> bytes:
        return self._frame.unused_data + self._waiting

    def decompress(self, data: bytes, max_length: int) -> bytes:
        """Take more input, and give output until there is at least `max_length` of it."""
        if data:
            self._waiting = memoryview(bytes(self._waiting) + data)
        output = bytearray()
        try:
            while self._waiting and len(output) < max_length and not self.eof:
                output += self._frame.decompress(self._waiting[:_STEP])
                self._waiting = self._waiting[_STEP:]
        except zstandard.ZstdError as error:
            # The library has one type of exception, and gives libzstd's error only by its name.
            raise (MemoryError if "Allocation error" in str(error) else ValueError) from None
        return bytes(output)
