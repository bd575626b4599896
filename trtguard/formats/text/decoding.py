"""Decodes a text file a block at a time, and the byte strings that other files hold."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from trtguard.core import decoding
from trtguard.formats.source import MB, Source, UnreadableError
from trtguard.formats.text import checks

_SAMPLE = 1 << 16
_LONGEST_LINE = 64 * MB
# Windows PowerShell appends UTF-16 to a file in any encoding.
_UTF16_WORD = re.compile(r"\0(?:[ -~]\0){5}")
_MISMATCH = (
    "line {} is not {} text, so the file is damaged or mixes encodings. Save it as UTF-8, "
    "or state its encoding as encoding in [scan]."
)


class NotTextError(UnreadableError):
    """Part of a text file is binary, or is not in the file's encoding."""


def decode_head(head: bytes, stated: str | None) -> str | None:
    """The start of a file as text, to tell its format by. None if the file is not text."""
    encoding = decoding.detect_encoding(head, stated)
    text = head.decode(encoding, "replace")
    if encoding in decoding.WIDE:
        is_binary = checks.is_wide_numbers(text)
    else:
        is_empty = head.count(0) > len(head) * 0.9
        is_binary = is_empty or checks.is_binary(head) or checks.is_8_bit_numbers(head)
    return None if is_binary else _normalised(text.removeprefix("\ufeff"))


def blocks(source: Source, size: int = MB, *, allow_binary: bool = False) -> Iterator[str]:
    """A file's text from its start, with `\\n` for every line end, cut at line ends if possible.

    Bytes that do not decode, and binary data, raise a NotTextError. That comes after all the
    text, so that what can be read is still scanned.
    """
    stream, stated = source.stream, source.options.encoding
    encoding = decoding.detect_encoding(_sample(stream), stated)
    is_unicode = encoding.startswith("utf")
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    held, line, failure = "", 1, ""
    stream.seek(0)
    data = stream.read(size)
    while data:
        pending, _ = decoder.getstate()
        text = decoder.decode(data)
        if not failure:
            valid = _before_mismatch(pending + data, text, encoding, not (is_unicode or stated))
            if valid is not None:
                failure = _MISMATCH.format(line + _normalised(held + valid).count("\n"), encoding)
        if not allow_binary and checks.holds_binary(text.encode() if is_unicode else data):
            failure = "it starts as text and goes on as binary data. Split the two."
        data = stream.read(size)
        # After a failure, a last line end keeps readers from holding that line back.
        held += text + "\n" * bool(failure and not data)
        end = _cut(held) if data else len(held)
        block, held = _normalised(held[:end]), held[end:]
        yield block.removeprefix("\ufeff")
        line += block.count("\n")
    if failure:
        raise NotTextError(failure)


def whole_lines(parts: Iterable[str]) -> Iterator[str]:
    """Join the blocks that a very long line was cut into."""
    held: list[str] = []
    for part in parts:
        held.append(part)
        if part.endswith("\n") or sum(map(len, held)) > _LONGEST_LINE:
            yield "".join(held)
            held = []
    if held:
        yield "".join(held)


def decode_values(values: Sequence[bytes], stated: str | None = None) -> list[str | None]:
    """Byte strings that share an encoding, such as a column's. None for any that do not decode."""
    encoding = decoding.detect_encoding(b"\n".join(values).replace(b"\0", b" "), stated)
    return [_decoded(value.rstrip(b"\0"), encoding) for value in values]


def decode_value(value: bytes) -> str:
    """A name or a field of metadata. Programs write these, so no stated encoding applies."""
    if (text := decode_values([value])[0]) is None:
        raise UnreadableError(
            "a name or a note in it is damaged or mixes encodings. Save it again, in UTF-8."
        )
    return text


def _decoded(value: bytes, encoding: str) -> str | None:
    if encoding != decoding.UTF8 and checks.find_utf8_word(value) >= 0:
        return None
    try:
        # Incremental, because a field of fixed size may end in the middle of a character.
        return codecs.getincrementaldecoder(encoding)().decode(value)
    except UnicodeDecodeError:
        return None


def _sample(stream: BinaryIO) -> bytes:
    """The bytes that show a file's encoding: its first that are not ASCII, however far down."""
    stream.seek(0)
    sample = b""
    while len(sample) < _SAMPLE and (data := stream.read(_SAMPLE) + stream.readline(_SAMPLE)):
        if b"\0" in data and stream.tell() == len(data):
            return data  # UTF-16 shows in the places of its NULs.
        if not data.isascii():
            sample += decoding.around_non_ascii(data)
    return sample


def _before_mismatch(data: bytes, text: str, encoding: str, may_hide_utf8: bool) -> str | None:
    """The text before the first bytes that are not in `encoding`. None if all of them are."""
    if "\ufffd" in text:
        try:
            codecs.getincrementaldecoder(encoding)().decode(data)
        except UnicodeDecodeError as error:
            return data[: error.start].decode(encoding, "replace")
    if "\0" in text and (word := _UTF16_WORD.search(text)):
        return text[: word.start()]
    if may_hide_utf8 and (start := checks.find_utf8_word(data)) >= 0:
        return data[:start].decode(encoding, "replace")
    return None


def _cut(text: str) -> int:
    """Where to end a block: after a line, or else a word. Never between `\\r` and `\\n`."""
    end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1 or text.rfind(" ", -4096) + 1
    return end or len(text) - text.endswith("\r")


def _normalised(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
