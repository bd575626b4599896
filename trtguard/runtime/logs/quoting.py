"""Keeps JSON valid: whether a place is inside a string, and which quotes a replacement needs."""

import re

from trtguard.runtime.logs.interface import Place

_INNER_KEY = re.compile(r'(\\+)":[ \t]*[\[ \t]*\Z')
_NUMBERS = re.compile(r"-?\d[-+\d.eE, ]*")
_AFTER_VALUE = re.compile(r" ?(?:[,\]}\r\n]|\Z)")
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])""")
# These end at a backslash: the one after a drive, or one after another that starts no escape.
_DRIVE = re.compile(r"(?<![A-Za-z])[A-Za-z]:\\\Z")
_FOLDERS = re.compile(r"""(?<!\\)\\(?!u[0-9a-fA-F]{4})[^"\\/bfnrt][^"\n]*?\\\Z""")


class Quoting:
    """Follows the double quotes of the current line through text that comes in pieces."""

    def __init__(self) -> None:
        self.in_string = False
        self.has_key = False  # Whether the line has shown a JSON key.
        self._escaping = False

    def advance(self, text: str) -> None:
        if (line := text.rfind("\n")) >= 0:
            text = text[line + 1 :]
            self.in_string = self.has_key = self._escaping = False
        self.has_key = self.has_key or '":' in text or '["' in text
        bare = ("\\" * self._escaping + text).replace("\\\\", "")
        self.in_string ^= (bare.count('"') - bare.count('\\"')) % 2 == 1
        self._escaping = bare.endswith("\\")


def quote_for_value(place: Place) -> str:
    """The quote that makes a string of what stands at `place`, if that is a JSON value."""
    if place.in_string:
        inner = _INNER_KEY.search(place.before[-32:])  # JSON that was logged as a string.
        return inner[1] + '"' if inner else ""
    before = place.before.rstrip(" \t\ufeff")
    starts_line = not before or before.endswith("\n")
    before = before.rstrip()
    is_member = before.endswith(":") and before[:-1].rstrip().endswith('"')
    return '"' if is_member or not before or before.endswith((",", "[")) or starts_line else ""


def quote_for_number(before: str, rest: str, length: int, quoting: Quoting) -> str:
    """`quote_for_value` for the first `length` characters of `rest`, if they are a number."""
    if not _NUMBERS.fullmatch(rest, 0, length) or not _AFTER_VALUE.match(rest, length):
        return ""
    line = before.rpartition("\n")[2]
    is_indented = line.isspace()  # An item of an array that is spread over lines.
    is_json = quoting.has_key or is_indented or (line.startswith("[") and "]" not in line)
    return quote_for_value(Place(before, quoting.in_string, False)) if is_json else ""


def whole_escapes(text: str, start: int, end: int) -> tuple[int, int]:
    """Move the ends of a stretch so that they cut no backslash escape in two.

    In a Windows path that is not escaped itself, a backslash only parts the folders.
    """
    first = max(0, start - 6)
    while first and text[first - 1] == "\\" and start - first < 64:
        first -= 1
    for escape in _ESCAPE.finditer(text, first, end + 6):
        if escape.start() < start < escape.end() and not (
            escape[0][1].isalpha() and _is_windows_path(text[max(0, start - 260) : start])
        ):
            start = escape.end()
        if escape.start() < end < escape.end():
            end = escape.start()
    return start, end


def _is_windows_path(before: str) -> bool:
    """In JSON, a letter and a colon are no drive: a question may follow `Q:` on a new line."""
    is_json = '":' in before.rpartition("\n")[2]
    return bool(_FOLDERS.search(before) or (_DRIVE.search(before) and not is_json))
