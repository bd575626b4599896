"""Reads what is encoded in text: files in base64 or hex, and escaped characters."""

import ast
import binascii
import html
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from trtguard.formats.dispatch import not_samples, read_source, with_array_name
from trtguard.formats.items import Item, Location, Unreadable
from trtguard.formats.registry import PICKLE, by_signature
from trtguard.formats.source import Source
from trtguard.formats.text import checks, decoding
from trtguard.formats.text.prose import Cutter
from trtguard.runtime.regexes import re

_B64 = "[A-Za-z0-9+/_-]"
_ESCAPE = (
    r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|&#\w+;|&[a-zA-Z]{2,8};|%(?:40|2[0BF]|[C-E][0-9A-F]%)"
)
# For Arrow's regular expressions, to pass over the cells that cannot hide anything. Each group of
# four characters starts between I and f when base64 spells ASCII.
MAY_HIDE = (
    rf"(?:^|[^A-Za-z0-9+/_-])(?:[I-Za-f]{_B64}{{3}}){{5}}|{_B64}{{14}}=|{_B64}{{60}}|{_ESCAPE}"
)

_BREAK = r"(?:\n[ \t]*+|\\n)"
_LAST_LINE = rf"""{_BREAK}{_B64}++(?![^\s=\\"'<])"""
_PAYLOAD = re.compile(
    rf"(?<!{_B64})(?:{_B64}{{60,}}+(?:{_BREAK}{_B64}{{60,}}+)++(?:{_LAST_LINE})?"
    rf"|{_B64}{{76}}{_LAST_LINE}"
    rf"|{_B64}{{20,}}+|{_B64}{{14,}}+(?==))=*"
    r"""|b'(?=[^'\n]{0,16}\\x)(?:[^'\\\n]++|\\.)*+'"""
)
_ESCAPED = re.compile(_ESCAPE)
# Polygraphy saves a tensor as {"NAME": {"array": BASE64, "polygraphy_class": "ndarray"}}.
_POLYGRAPHY_KEYS = re.compile(r"^lst\.outputs\.|(?:\.values)?\.array$")
_STANDARD = bytes.maketrans(b"-_", b"+/")
# Keys, signatures and digests are shorter than this, and pictures and recordings are longer.
_SMALLEST_MEDIA = 2048


def read_embedded(
    text: str, source: Source, at: Location, context: str = "", *, counts_lines: bool = False
) -> Generator[Item, None, str]:
    """Yield the items that are encoded in `text`, and return it without its embedded files."""
    kept, start = [], 0
    lines = _LineCounter(text, at, counts_lines)
    for match in _PAYLOAD.finditer(text):
        data = _decode(match[0])
        known = by_signature(data[:4096])
        if known and (known is not PICKLE or len(data) > 64) and len(data) > 24:
            yield from read_file(data, source, lines.at(match.start()), context)
        elif len(data) >= 10 and checks.is_plain_text(data):
            yield from not_samples(read_source(source.embedded(data, lines.at(match.start()))))
            if len(data) < _SMALLEST_MEDIA:
                continue
        elif len(data) >= _SMALLEST_MEDIA:
            reason = (
                "it holds encoded binary data of no known format. Store that as npy, or remove it."
            )
            yield Unreadable(reason, lines.at(match.start()))
        else:
            continue
        kept += [text[start : match.start()], "\n" * match[0].count("\n")]
        start = match.end()
    text = "".join([*kept, text[start:]])
    yield from not_samples(_unescaped(text, _LineCounter(text, at, counts_lines), context))
    return text


def read_file(data: bytes, source: Source, at: Location, context: str) -> Iterator[Item]:
    name = _POLYGRAPHY_KEYS.sub("", context)
    return with_array_name(read_source(source.embedded(data, at)), name)


class _LineCounter:
    """Turns offsets into a text, asked for in rising order, into locations."""

    def __init__(self, text: str, start: Location, counts: bool) -> None:
        self._text, self._at, self._offset, self._counts = text, start, 0, counts

    def at(self, offset: int) -> Location:
        if self._counts and self._at.line:
            line = self._at.line + self._text.count("\n", self._offset, offset)
            self._at, self._offset = replace(self._at, line=line), offset
        return self._at


def _decode(payload: str) -> bytes:
    with suppress(ValueError, SyntaxError):
        if payload.startswith("b'"):  # As pandas writes a column of bytes.
            return bytes(ast.literal_eval(payload))
        letters = re.sub(r"\\n|[\s=]", "", payload)
        if re.fullmatch(r"(?:0x|x)?[0-9a-fA-F]+", letters):
            data = bytes.fromhex(letters.rpartition("x")[2])
            # Digests, one to a line, are no file.
            return data if letters == payload or by_signature(data[:4096]) else b""
        # Words, paths and gene sequences fit the alphabet too, but do not mix it as base64 does.
        sample = letters[:400]
        capitals = sum(map(str.isupper, sample))
        if capitals * 6 > len(sample) and not (sample.isalpha() and sample.isupper()):
            if len({len(line.strip()) for line in payload.split("\n")[1:-1]}) > 1:
                return b""  # Wrapped base64 has lines of one length, and a list of paths has not.
            return binascii.a2b_base64(letters.encode().translate(_STANDARD) + b"==")
    return b""


def _unescaped(text: str, lines: _LineCounter, context: str) -> Iterator[Item]:
    """Yield each line that has escapes once more, with the escapes decoded."""
    end = 0
    while match := _ESCAPED.search(text, end):
        start = text.rfind("\n", 0, match.start()) + 1
        end = text.find("\n", match.end()) + 1 or len(text)
        line = text[start:end]
        plain = re.sub(r"(?:\\x[0-9a-fA-F]{2})+|(?:\\u[0-9a-fA-F]{4})+", _unescape, line)
        plain = html.unescape(unquote(plain))
        if plain != line:
            yield from Cutter(lines.at(start), context).cut(plain)


def _unescape(match: re.Match[str]) -> str:
    if match[0][1] == "x":
        return decoding.decode_values([bytes.fromhex(match[0].replace("\\x", ""))])[0] or " "
    return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "replace")
