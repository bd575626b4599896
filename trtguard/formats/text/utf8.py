"""Checks for UTF-8, with which the gate refuses text that a code page would garble."""

import codecs
import re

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
