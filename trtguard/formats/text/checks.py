"""The gate's checks of text. A code page decodes binary data and UTF-8 without complaint."""

import codecs

from trtguard.runtime.regexes import re

# Bytes that text does not hold. NUL is counted apart: it pads files that a crash cut short.
_CONTROLS = bytes([*range(1, 7), *range(14, 26), 28])
_NOT_IN_WORDS = (  # Left uncompiled, as wide ranges slow the start-up.
    r"[^\t\n\r -~\xa0-\u017f\u0386-\u045f\u2010-\u20ac\u3000-\u9fff\uac00-\ud7a3\uff00-\uffee]"
)
# UTF-8 that no other encoding forms by chance: its byte-order mark, an accent in a Latin word,
# a Cyrillic word, or two East Asian characters.
_UTF8_WORD = re.compile(
    rb"(?<![\x80-\xff])(?:\xef\xbb\xbf|(?:[A-Za-z][\xc3-\xc5][\x80-\xbf]"
    rb"|(?:[\xd0\xd1][\x80-\xbf]){5,}+|(?:[\xe2-\xef][\x80-\xbf]{2}){2,}+)(?![\x80-\xff]))"
)


def is_utf8(data: bytes) -> bool:
    """Whether `data` is valid UTF-8. It may be cut in any non-ASCII character but its first."""
    try:
        return data.isascii() or not codecs.getincrementaldecoder("utf-8")().decode(data).isascii()
    except UnicodeDecodeError:
        return False


def find_utf8_word(data: bytes) -> int:
    """The offset of the first word that is beyond doubt UTF-8, whatever the rest is; else -1."""
    return word.start() if not data.isascii() and (word := _UTF8_WORD.search(data)) else -1


def is_binary(data: bytes) -> bool:
    """Whether `data` has more control codes or NULs than text does."""
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > 2 + len(data) // 100 or data.strip(b"\0").count(0) > 2 + len(data) // 20


def is_plain_text(data: bytes) -> bool:
    """Whether `data` is valid UTF-8 with no control code and no NUL."""
    return is_utf8(data) and len(data.translate(None, _CONTROLS + b"\0")) == len(data)


def holds_binary(block: bytes) -> bool:
    """Whether any stretch of a block is binary."""
    if is_plain_text(block):
        return False
    windows = (block[start : start + 2048] for start in range(0, len(block), 2048))
    return is_8_bit_numbers(block) or any(map(is_binary, windows))


def is_8_bit_numbers(data: bytes) -> bool:
    """Whether bytes that avoid the control codes are numbers, such as a bright picture's pixels."""
    if len(data) <= 1024 or is_plain_text(data):
        return False
    controls = len(data) - len(data.translate(None, _CONTROLS))
    line_ends = data.count(b"\n") + data.count(b"\r")
    # Among numbers a line end is one value like any other, and no more common than the controls.
    if line_ends * 2000 >= len(data) or controls > 2:
        return controls > 2 + line_ends // 2
    if len(data) > 4096 and not re.search(rb"[\n\r ]|\xa3\xac", data):  # No space or GBK comma.
        return True
    # A pixel is close to its neighbour, one to four bytes on. A letter is not.
    places = range(0, len(data) - 4, len(data) // 1000 | 1)
    near = (sum(abs(data[n] - data[n + step]) < 8 for n in places) for step in (1, 2, 3, 4))
    return max(near) * 2 > len(places)


def is_wide_numbers(text: str) -> bool:
    """Whether what was decoded as UTF-16 or UTF-32 is an array, whose zeros fall the same way."""
    if text.startswith("\ufeff"):
        return is_binary(text.encode())
    unusual = len(re.findall(_NOT_IN_WORDS, text))
    ascii_count = len(re.findall(r"[\n ,0-9a-z]", text))
    has_spaces = len(text) < 200 or len(re.findall(r"[\s,;，。]", text)) * 50 > len(text)
    return not (has_spaces and unusual * 50 <= len(text) <= ascii_count * 16)
