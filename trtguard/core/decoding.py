"""Bytes into text. This is the only place that detects an encoding."""

import codecs
import re

UTF8 = "utf-8"
WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")

# The encodings that chardet may answer with. With more of them, it misreads more short files.
_CANDIDATES = ("ascii", UTF8, *WIDE, "cp1251", "cp1252", "cp1253", "gb18030", "big5", "cp932")
_LONG_ASCII = re.compile(rb"(?<![\0-\x7f])([\0-\x7f]{2})[\0-\x7f]+([\0-\x7f]{2})")


def detect_encoding(data: bytes, stated: str | None = None) -> str:
    """The encoding to decode `data` with. `stated` is the user's, for text that is not Unicode."""
    if data.isascii() and b"\0" not in data:
        return UTF8
    import chardet

    # A line end in front keeps chardet from taking a header such as "BMI" for a file's signature.
    sample = data if b"\0" in data else b"\n" * data[:1].isascii() + around_non_ascii(data)
    found = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    if found in ("ascii", UTF8):
        return UTF8
    return with_byte_order(found if found in WIDE else stated or found or UTF8, data)


def decode(data: bytes, stated: str | None = None) -> str:
    """The text without its byte-order mark. Raises UnicodeDecodeError."""
    encoding = _evident_encoding(data) or detect_encoding(data, stated)
    return data.decode(encoding).removeprefix("\ufeff")


def _evident_encoding(data: bytes) -> str | None:
    """The encoding of Unicode that needs no guess, so that settings and keys need no chardet."""
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if data.startswith("\ufeff".encode(name)):
            return name
    try:
        return None if "\0" in data.decode(UTF8) else UTF8
    except UnicodeDecodeError:
        return None


def around_non_ascii(data: bytes) -> bytes:
    """`data` with its ASCII stretches cut short, or they would outweigh the other bytes."""
    return _LONG_ASCII.sub(rb"\1\2", data)


def with_byte_order(encoding: str, data: bytes) -> str:
    """The codec that neither strips nor writes a byte-order mark, so that text encodes back."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    return f"{name}-be" if data.startswith("\ufeff".encode(f"{name}-be")) else f"{name}-le"
