"""Decodes a log as it streams, in such a way that its text encodes back to the same bytes."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from trtguard.core import decoding
from trtguard.formats.text.checks import find_utf8_word, is_utf8

_SAMPLE = 1 << 14
_LONGEST_HELD = 1 << 20


class LogDecoder:
    """Gives each stretch of a log as its encoding and its text.

    A stream cannot be read ahead or refused afterwards, and several programs may write to one log.
    So unless it is UTF-16, UTF-32 or in a `forced` encoding, each line is decoded by itself.
    """

    def __init__(self, forced: str | None, stated: str | None) -> None:
        self._forced, self._stated = forced, stated
        self._decoder: codecs.IncrementalDecoder | None = None
        self._encoding = ""  # That of the last stretch.
        self._legacy = stated  # That of the lines which are not UTF-8.
        self._sample = self._held = b""
        self._may_switch = True

    def decode(self, data: bytes) -> Iterator[tuple[str, str]]:
        """Take the next bytes, or b"" at the end."""
        if not self._encoding:
            self._start(data)
        if self._decoder:
            yield self._encoding, self._decoder.decode(data, final=not data)
            return
        self._held += data
        end = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
        if not data or len(self._held) > _LONGEST_HELD:
            end = len(self._held)
        whole, self._held = self._held[:end], self._held[end:]
        lines = [whole] if whole.isascii() else whole.splitlines(keepends=True)
        self._detect([line for line in lines if not is_utf8(line)])
        for encoding, run in groupby(map(self._decode_line, lines), itemgetter(0)):
            yield encoding, "".join(text for _, text in run)

    def _start(self, data: bytes) -> None:
        encoding = decoding.detect_encoding(data, self._stated)
        if self._forced and encoding not in decoding.WIDE:
            encoding = decoding.with_byte_order(self._forced, data)
        elif encoding not in decoding.WIDE:
            self._encoding = decoding.UTF8
            return
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(_errors(encoding))

    def _detect(self, lines: list[bytes]) -> None:
        lines = [line for line in lines if find_utf8_word(line) < 0]
        if lines and len(self._sample) < _SAMPLE and not self._stated:
            self._sample += decoding.around_non_ascii(b"".join(lines)).replace(b"\0", b" ")
            self._legacy = decoding.detect_encoding(self._sample)

    def _decode_line(self, line: bytes) -> tuple[str, str]:
        is_ascii = line.isascii()
        if self._may_switch and not is_ascii:
            self._encoding = self._encoding_for(line)
        # The redactor holds an unfinished line back, and it must be written as it came.
        self._may_switch = line.endswith(b"\n") or (self._may_switch and is_ascii)
        return self._encoding, line.decode(self._encoding, "surrogateescape")

    def _encoding_for(self, line: bytes) -> str:
        legacy = self._legacy
        if legacy and legacy not in decoding.WIDE and find_utf8_word(line) < 0:
            with suppress(UnicodeError):
                if line.decode(legacy).encode(legacy) == line:
                    return legacy
        return decoding.UTF8


def encode(text: str, encoding: str) -> bytes:
    """The bytes that `text` was decoded from, those that did not decode included."""
    return text.encode(encoding, _errors(encoding))


def _errors(encoding: str) -> str:
    return "replace" if encoding in decoding.WIDE else "surrogateescape"
