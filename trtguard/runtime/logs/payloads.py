"""Bytes written as text: base64, hex, and the escapes of Python's and protobuf's strings."""

import binascii
import codecs
from abc import abstractmethod
from string import ascii_lowercase, ascii_uppercase
from urllib.parse import unquote

from trtguard.runtime.logs.interface import EMBEDDING_DUMP, TENSOR_DUMP, Place, Run, Style
from trtguard.runtime.logs.labels import Label, label_of
from trtguard.runtime.placeholders import REDACTED, pseudonym
from trtguard.runtime.regexes import re

_SYMBOL = r"\\{1,3}/|%2[BbFf]|\\u002[Bb]"
BASE64 = r"(?=(?:[\w+/-]|\\/)[\w+/%\\-]{59})(?<![+/-])"
_BYTE = r"(?:0[xX][0-9a-fA-F]{1,2}+|[0-9a-fA-F]{2})"
_OFFSET = r"[0-9a-fA-F]{4,8}:? {1,2}"
_PAIRS = r"(?:[0-9a-f]{4} ){8} "  # As xxd groups them.
# Two decimal digits are hex too, so a row needs a letter, a leading zero or 0x to count.
HEX = (
    rf"(?={_OFFSET}(?:{_BYTE}  ?){{16}}|{_OFFSET}{_PAIRS}"
    rf"|(?={_BYTE}(?:,? {{0,2}}(?<=[, ]){_BYTE}){{11}}\b)[\d, ]{{0,96}}?(?:[a-fA-FxX]|\b0\d))"
)
ESCAPED = r"(?:b|(?<=_contents: )|(?<=_content: )|(?<=_data: ))(?=\\?[\"'])"

_MOST_KEPT = 1 << 26
_LONGEST_DIGEST = 64  # SHA-512, in bytes.


class PayloadRun(Run):
    def __init__(self, text: str, start: int, place: Place) -> None:
        super().__init__(text, start, place)
        self.label = label_of(place.before.removesuffix("base64,").removesuffix("0x"))
        self.size = 0  # How many bytes the text so far stands for.
        self._kept: list[str] | None = [] if place.keep else None
        self._length = 0

    def kept(self) -> bytes | None:
        """The bytes, if they were to be kept, are not too many, and can be decoded."""
        try:
            return self._decode("".join(self._kept)) if self._kept else None
        except ValueError:
            return None

    def rule(self) -> str | None:
        is_named = Label.FACE <= self.label <= Label.LANDMARKS
        fewest = 1024 if self.label is Label.DIGEST else 40 if is_named else 120
        if self.size < fewest or not self._is_data():
            return None
        return EMBEDDING_DUMP if self.label is Label.EMBEDDING else TENSOR_DUMP

    def replacement(self, rule: str, text: str, style: Style) -> str:
        if self._is_later_part:
            return REDACTED
        if rule == EMBEDDING_DUMP:
            return f"[embedding bytes={self.size} hash={pseudonym(style.key, self.digest())}]"
        return describe_bytes(self.size)

    @abstractmethod
    def _decode(self, text: str) -> bytes: ...

    def _is_data(self) -> bool:
        return self.size > _LONGEST_DIGEST

    def _take(self, text: str) -> None:
        self._length += len(text)
        self._hash.update(text.encode(errors="replace"))
        if self._length > _MOST_KEPT:
            self._kept = None
        elif self._kept is not None:
            self._kept.append(text)


class Base64Run(PayloadRun):
    """Base64 or hex with no spaces, on one line or wrapped at a fixed width."""

    _BODY = re.compile(rf"(?:[\w+/-]++|{_SYMBOL})*+(?P<pad>(?:=|\\u003[dD]|%3[dD]){{0,2}})", re.A)
    _ESCAPED_BREAK = re.compile(r"(?:\\{1,2}r)?\\{1,2}n|%0[aA]")

    def __init__(self, text: str, start: int, place: Place) -> None:
        super().__init__(text, start, place)
        self._width = 0  # Of the first line.
        self._column = 0
        self._is_padded = False
        self._is_hex = True
        self._is_symbol = text.startswith("_Z", start)  # A mangled C++ name.
        self._lower = self._upper = self._joiners = 0
        self._first = ""
        self._is_varied = False

    def read(self, text: str, start: int, stop: int) -> int:
        while not self._is_padded:
            start = self._read_stretch(text, start, stop)
            gap = self._ESCAPED_BREAK.match(text, start, stop)
            if not (gap and self.may_go_on() and self._continues(text, gap.end(), stop)):
                break
            self._width, self._column, start = self._column, 0, gap.end()
        return start

    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        return self._continues(text, start, stop)

    def read_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> int:
        self._width, self._column = self._column, 0
        return self.read(text, start, stop)

    def may_go_on(self) -> bool:
        # Digests, one a line, have the width of wrapped hex. Only xxd's width is none of theirs.
        if self._is_padded or (self._is_hex and self._column in (64, 96, 128)):
            return False
        return self._column >= max(self._width, 60) and (self._is_hex or self._looks_random())

    def _continues(self, text: str, start: int, stop: int) -> bool:
        """Whether the line is a full one, or a shorter last one that cannot be a word."""
        body = self._BODY.match(text, start, min(stop, start + 256))
        assert body
        line = body[0]
        if len(line) >= 60:
            return True
        if not line or not text.startswith(("\n", "\r", '"', "'", "\\"), body.end()):
            return False
        if self._is_hex:
            return len(line) % 2 == 0 and not line.strip("0123456789abcdefABCDEF")
        return bool(body["pad"]) or (len(line) % 4 == 0 and not line[1:].islower())

    def _read_stretch(self, text: str, start: int, stop: int) -> int:
        body = self._BODY.match(text, start, stop)
        assert body
        self._is_padded = bool(body["pad"])
        data = text[start : body.start("pad")]
        if "\\" in data or "%" in data:
            data = unquote(data.replace("\\u002B", "+").replace("\\u002b", "+").replace("\\", ""))
        if not self._length:
            data = data.removeprefix("0x")
            self._first = data[:1]
        raw = data.encode()
        self._is_hex = self._is_hex and not raw.translate(None, b"0123456789abcdefABCDEF")
        self._is_varied = self._is_varied or bool(data.strip(self._first + "-_+/"))
        if self._length < 1024:
            self._lower += len(raw) - len(raw.translate(None, ascii_lowercase.encode()))
            self._upper += len(raw) - len(raw.translate(None, ascii_uppercase.encode()))
            self._joiners += data.count("_") + data.count("-")
        self._column += len(data)
        self._take(data)
        self.size = self._length // 2 if self._is_hex else self._length * 3 // 4
        return body.end()

    def _looks_random(self) -> bool:
        """Whether the letters are mixed as in base64, and not as in a path or a kernel's name."""
        if self._is_symbol:
            return False
        return self._length >= 1024 or (
            self._lower < 0.62 * self._length
            and self._upper > 0.12 * self._length
            and self._joiners < 0.09 * self._length
        )

    def _is_data(self) -> bool:
        return self._is_varied and (super()._is_data() if self._is_hex else self._looks_random())

    def _decode(self, text: str) -> bytes:
        if self._is_hex:
            return bytes.fromhex(text[: len(text) // 2 * 2])
        text = text[: len(text) - (len(text) % 4 == 1)].replace("-", "+").replace("_", "/")
        return binascii.a2b_base64(text + "==")


class HexRun(PayloadRun):
    """Hex with spaces or commas between the bytes, or the rows of a hex dump."""

    line_end = re.compile(r"[, \t]{0,64}+\r?\n")
    _BYTES = re.compile(rf"(?:(?:[, ]|\\n){{0,16}}+{_BYTE}(?![\w%/]|[-.:]\d))*+", re.ASCII)
    _ROW = re.compile(
        rf" {{0,16}}{_OFFSET}(?P<bytes>(?:(?:[0-9a-fA-F]{{2}}){{1,2}}(?:  ?|(?![^\r\n]))){{1,16}}+)"
        r"(?: {0,64}+(?:\|[^\r\n]{1,16}\||[^\r\n]{1,16}?)(?=\r?\n))?"
    )
    _UNPADDED = re.compile(r"0x(?=[0-9a-f]\b)")

    def __init__(self, text: str, start: int, place: Place) -> None:
        super().__init__(text, start, place)
        self._has_offsets = not place.in_string and bool(self._ROW.match(text, start, start + 160))
        offset = None if self._has_offsets else re.match(_OFFSET, text[start : start + 12])
        self._skip = offset.end() if offset else 0
        self._line = self._ROW if self._has_offsets else self._BYTES

    def read(self, text: str, start: int, stop: int) -> int:
        start, self._skip = start + self._skip, 0
        body = self._line.match(text, start, stop)
        if not body:
            return start
        digits = body["bytes"] if self._has_offsets else body[0].replace("\\n", "")
        digits = self._UNPADDED.sub("0", digits.lower())
        self._take(digits.replace("0x", "").replace(",", "").replace(" ", ""))
        self.size = self._length // 2
        return body.end()

    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        row = self._line.match(text, start, min(stop, start + 160))
        if not row or not row[0]:
            return False
        return len(row[0]) >= 24 or text.startswith(("\n", "\r", "]", "}"), row.end())

    def _decode(self, text: str) -> bytes:
        return bytes.fromhex(text)


class EscapedRun(PayloadRun):
    """The inside of b'\\xff\\xd8' or "\\377\\330", from its opening quote."""

    _HIDDEN = re.compile(r"\\(?:x[0-9a-f]{2}|[0-3][0-7]{2})")

    def __init__(self, text: str, start: int, place: Place) -> None:
        self._doubled = place.in_string  # JSON has escaped the escapes.
        super().__init__(text, start, Place(place.before.rstrip("\\\"'b"), False, place.keep))
        self._body = _string_body(place.before[-1], self._doubled)
        self._is_closed = False

    @classmethod
    def holds_bytes(cls, text: str, start: int, stop: int, place: Place) -> bool:
        """Whether the string holds binary data. One that holds text is left to the other rules."""
        pattern = _string_body(place.before[-1], place.in_string)
        body = pattern.match(text, start, min(stop, start + 2048))
        assert body
        sample = body[0]
        if len(cls._HIDDEN.findall(sample)) >= 8:
            return True
        # Dark pixels are all printable, but unlike words they run on without spaces.
        gaps, signs = (sum(map(sample.count, each)) for each in (" ,", "<>;?@^`|~!#$*"))
        return len(sample) >= 512 and gaps < len(sample) / 32 < signs

    def read(self, text: str, start: int, stop: int) -> int:
        body = self._body.match(text, start, stop)
        assert body
        data = body[0].replace("\\\\", "\\") if self._doubled else body[0]
        bare = data.replace("\\\\", "_")
        wide = sum(bare.count("\\" + mark) for mark in "x0123")
        self.size += len(bare) - bare.count("\\") - 2 * wide
        self._is_closed = not text.startswith(("\n", "\r"), body.end())
        self._take(data)
        return body.end()

    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        line = text[start : min(stop, start + 200)].partition("\n")[0]
        return bool(prefix and self._HIDDEN.search(line))

    def may_go_on(self) -> bool:
        return not self._is_closed

    def _decode(self, text: str) -> bytes:
        # Unknown escapes, as where a logger cut one, would raise a warning that quotes them.
        known = re.sub(r"(\\[\\'\"nrtx0-7])|\\", r"\1", text)
        return codecs.decode(known.encode("latin-1", "replace"), "unicode_escape").encode("latin-1")


def describe_bytes(size: int) -> str:
    return f"[tensor bytes={size}]"


def _string_body(quote: str, doubled: bool) -> re.Pattern[str]:
    if not doubled:
        return re.compile(rf"(?:[^\\{quote}\r\n]++|\\[^\r\n]?)*+")
    other_quote = r'|\\"' if quote == "'" else ""
    return re.compile(
        rf'(?:[^\\"{quote}\r\n]++|\\\\(?:\\[\\"]|[^\\"\r\n])?|\\u[0-9a-fA-F]{{4}}|\\/{other_quote})*+'
    )
