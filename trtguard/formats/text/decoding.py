"""Bytes into text, a block at a time."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from trtguard.formats.source import MB, UnreadableError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = ["cp1252", "cp1250", "cp1251", "cp1253", "gb18030", "big5", "cp932", "cp949"]
# Bytes that text does not hold. NUL is counted apart: it pads files that a crash cut short.
_CONTROLS = bytes([*range(1, 7), *range(14, 26), 28])
_WIDE_WORDS = re.compile(rb"(?:[\t\n\r -~]\0){6,}+")
_LONGEST_LINE = 64 * MB
_FEWEST_TO_GUESS = 256


def is_binary(data: bytes) -> bool:
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > 2 + len(data) // 100 or data.strip(b"\0").count(0) > 2 + len(data) // 20


def is_plain(data: bytes) -> bool:
    """Whether this is beyond doubt UTF-8 text. It may end in the middle of a character."""
    try:
        if not data.isascii():
            codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return False
    return len(data.translate(None, _CONTROLS + b"\0")) == len(data)


def has_mark(data: bytes) -> bool:
    """Whether this starts with the byte-order mark of UTF-16 or UTF-32."""
    return data.startswith(tuple(mark for mark, _ in _MARKS))


def decode_head(head: bytes) -> str | None:
    """The start of a file as text, or None if it is not text."""
    if wide := _wide_encoding(head):
        text = head.decode(wide, "ignore")
        return None if is_binary(text.encode()) else _tidy(text)
    if is_binary(head) or head.count(0) > len(head) * 0.9:
        return None
    whole = head[: _cut(head)] if len(head) > 4096 else head
    if _is_raw(whole):
        return None
    return _tidy(decode(whole, is_file=True))


def decode(data: bytes, *, is_file: bool = False) -> str:
    """UTF-8 where a line is valid as such, else the legacy encoding that fits the other lines."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    lines = data.splitlines(keepends=True)
    foreign = [line for line in lines if not _is_utf8(line)]
    encoding = _legacy_encoding(b"".join(foreign)[: 1 << 15], is_file)
    # A few Chinese words in GB18030 are valid UTF-8 by chance, but give no Chinese that way.
    if encoding == "gb18030" and not any(_is_utf8_chinese(line) for line in lines):
        return data.decode(encoding, "replace")
    return "".join(
        line.decode("utf-8" if _is_utf8(line) else encoding, "replace") for line in lines
    )


def blocks(stream: BinaryIO, size: int = MB, *, strict: bool = True) -> Iterator[str]:
    """A file's text, with `\\n` for every line end, cut at line ends where there are any.

    If `strict`, binary data further down the file is an error once all the text has been given.
    """
    data = stream.read(size)
    wide = _wide_encoding(data[:4096])
    decoder = codecs.getincrementaldecoder(wide)("replace") if wide else None
    held, binary = b"", False
    while data:
        held += decoder.decode(data).encode() if decoder else data
        data = stream.read(size)
        end = _cut(held) if data else len(held)
        block, held = held[:end], held[end:]
        block = _narrowed(block)
        if strict and _holds_binary(block):
            binary, block = True, block + b"\n" * (not data)  # So that no reader holds it back.
        yield _tidy(decode(block, is_file=True))
    if binary:
        raise UnreadableError("it starts as text and goes on as binary data. Split the two.")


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


def _is_raw(data: bytes) -> bool:
    """Whether bytes that avoid the control codes are numbers, such as a bright picture's pixels."""
    if len(data) <= 1024 or is_plain(data):
        return False
    controls = len(data) - len(data.translate(None, _CONTROLS))
    line_ends = data.count(b"\n") + data.count(b"\r")
    # Among numbers a line end is one value like any other, and no more common than the controls.
    if line_ends * 2000 >= len(data) or controls > 2:
        return controls > 2 + line_ends // 2
    if len(data) > 4096 and not re.search(rb"[\n\r ]|\xa3\xac", data):
        return True
    # A pixel is close to its neighbour, one to four bytes on. A letter is not.
    places = range(0, len(data) - 4, len(data) // 1000 | 1)
    near = (sum(abs(data[n] - data[n + step]) < 8 for n in places) for step in (1, 2, 3, 4))
    return max(near) * 2 > len(places)


def _holds_binary(block: bytes) -> bool:
    if is_plain(block):
        return False
    windows = (block[start : start + 2048] for start in range(0, len(block), 2048))
    return _is_raw(block) or any(map(is_binary, windows))


def _narrowed(data: bytes) -> bytes:
    """Windows PowerShell appends UTF-16 to a file in any encoding."""
    if b"\0" not in data:
        return data
    return _WIDE_WORDS.sub(lambda run: run[0].replace(b"\0", b""), data)


def _cut(data: bytes) -> int:
    """Where to end a block: after a line, else after a byte that is in no longer character."""
    if end := data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1:
        return end
    tail = max(0, len(data) - 4096)
    for pattern in (rb"(?s).*[ -/]", rb"(?s).*(?=[\xe0-\xef][\x80-\xbf]{2})", rb"(?s).*[^\r]"):
        if match := re.match(pattern, data[tail:]):
            return tail + match.end()
    return len(data)


def _tidy(text: str) -> str:
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(2, len(head) // 16) or min(even, odd) * 4 > max(even, odd):
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    # 16-bit numbers have the same zeros, so this must read as words in Latin or Chinese.
    text = head.decode(encoding, "replace")
    strange = re.findall(r"[^\t\n\r -~\xa0-\u017f\u2010-\u20ac\u3000-\u9fff\uff00-\uffee]", text)
    plain = re.findall(r"[\n ,0-9a-z]", text)
    return encoding if len(strange) * 50 <= len(text) <= len(plain) * 8 and _spaced(text) else None


def _spaced(text: str) -> bool:
    return len(text) < 200 or len(re.findall(r"[\s,;，。]", text)) * 50 > len(text)


def _is_utf8(line: bytes) -> bool:
    return line.isascii() or len(line.decode("utf-8", "ignore").encode()) == len(line)


def _is_utf8_chinese(line: bytes) -> bool:
    return _is_utf8(line) and re.search(rb"[\xe4-\xe9]", line) is not None


def _legacy_encoding(sample: bytes, is_file: bool) -> str:
    # Detectors guess badly from a few words, and a calibration table often has no more.
    high = len(re.findall(rb"[\x80-\xff]", sample))
    if len(sample.decode("utf-8", "ignore").encode()) >= len(sample) - high // 10:
        return "utf-8"  # With a few damaged characters.
    chinese = sample.decode("gb18030", "replace")
    common = len(chinese.encode("gb2312", "ignore")) - len(chinese.encode("ascii", "ignore"))
    if common >= high * 0.7 and chinese.count("\ufffd") <= 1 + high // 200:
        return "gb18030"
    if len(re.findall(rb"[\x80-\xff]{2}", sample)) * 6 < high and b"\x81" not in sample:
        return "cp1252"  # Accents stand alone among Latin letters.
    if not is_file and len(sample) < _FEWEST_TO_GUESS:  # A column of digests would take hours.
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample[: _cut(sample)], cp_isolation=_LEGACY).best()
    return best.encoding if best else "cp1252"
