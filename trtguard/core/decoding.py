"""Bytes into text. This is the only place that detects an encoding."""

import codecs
import re

UTF8 = "utf-8"

# The encodings that chardet may answer with. Among all that it knows, it misreads short files.
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_LEGACY = ("cp1251", "cp1252", "cp1253", "gb18030", "big5", "cp932")
# In a word or two, chardet often takes Chinese for Korean, and Spanish for Polish.
_LEGACY_IN_LONGER_TEXT = ("cp949", "cp1250")
_FEW_BYTES = 16

_ASCII = bytes(range(128))
_ASCII_RUN = rb"(?<![\0-\x7f])([\0-\x7f]{%d})[\0-\x7f]+([\0-\x7f]{%d})"
_ASCII_CHARACTER = re.compile(rb"(?<![\x80-\xff])[\0-\x7f]|[\0-?]")  # Not a second byte.
# Accents in Latin words do not stand this close together.
_OTHER_SCRIPT = re.compile(
    rb"[\x80-\xff]{2}(?:[@-~]?[\x80-\xff]){2}|(?:[\x80-\xff][@-~]?){2}[\x80-\xff]{2}"
)
# UTF-8 that no other encoding forms by chance: its byte-order mark, an accent in a Latin word,
# a Cyrillic word, or two East Asian characters.
_UTF8_WORD = re.compile(
    rb"(?<![\x80-\xff])(?:\xef\xbb\xbf|(?:[A-Za-z][\xc3-\xc5][\x80-\xbf]"
    rb"|(?:[\xd0\xd1][\x80-\xbf]){5,}+|(?:[\xe2-\xef][\x80-\xbf]{2}){2,}+)(?![\x80-\xff]))"
)


def detect_encoding(data: bytes, stated: str | None = None) -> str:
    """The encoding to decode `data` with. `stated` is the user's, for text that is not Unicode.

    Where no one encoding fits, the answer is UTF-8, and decoding then fails. Valid UTF-8 never
    reaches chardet, whose first call takes a tenth of a second.
    """
    if b"\0" not in data and is_utf8(data):
        return UTF8
    import chardet

    few = len(data.translate(None, _ASCII)) < _FEW_BYTES
    detected = chardet.detect(
        data if b"\0" in data else _sample(data, few),
        include_encodings=(*_WIDE, *_LEGACY, *(() if few else _LEGACY_IN_LONGER_TEXT)),
        compat_names=False,
    )["encoding"]
    if detected in _WIDE:
        return with_byte_order(detected, data)
    if is_utf8(data):
        return UTF8
    if stated:
        return with_byte_order(stated, data)
    # A code page decodes any bytes, so it would silently garble UTF-8 with one damaged character.
    return detected if detected and find_utf8_word(data) < 0 else UTF8


def decode(data: bytes, stated: str | None = None) -> str:
    """The text without its byte-order mark. Raises UnicodeDecodeError."""
    return data.decode(detect_encoding(data, stated)).removeprefix("\ufeff")


def is_utf8(data: bytes) -> bool:
    """Whether `data` is valid UTF-8. It may be cut in any non-ASCII character but its first."""
    try:
        return data.isascii() or not codecs.getincrementaldecoder(UTF8)().decode(data).isascii()
    except UnicodeDecodeError:
        return False


def find_utf8_word(data: bytes) -> int:
    """The offset of the first word that is beyond doubt UTF-8, whatever the rest is; else -1."""
    return word.start() if not data.isascii() and (word := _UTF8_WORD.search(data)) else -1


def is_wide(encoding: str) -> bool:
    """Whether this is UTF-16 or UTF-32, in which ASCII characters take several bytes."""
    return encoding in _WIDE


def with_byte_order(encoding: str, data: bytes) -> str:
    """The codec that neither strips nor writes a byte-order mark, so that text encodes back."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    return f"{name}-be" if data.startswith("\ufeff".encode(f"{name}-be")) else f"{name}-le"


def without_long_ascii(data: bytes, kept: int = 48) -> bytes:
    """`data` with each stretch of ASCII cut down to its first and last `kept` bytes."""
    return re.sub(_ASCII_RUN % (kept, kept), rb"\1\2", data)


def _sample(data: bytes, few: bool) -> bytes:
    """The bytes that chardet should judge by.

    English around a few words of another script would outweigh them. And chardet calls text binary
    if it has colour codes, or starts like a file type, as "BMI" does.
    """
    if not _OTHER_SCRIPT.search(data):
        sample = without_long_ascii(data)
    else:
        sample = _ASCII_CHARACTER.sub(b"", data) if few else without_long_ascii(data, 2)
    return b"\n" * sample[:1].isascii() + sample.replace(b"\x1b", b"")


def encoding_of(data: bytes) -> str:
    """PowerShell and Notepad write byte-order marks, and UTF-16."""
    return "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
