"""JSON as a stream of tokens, each with the key before it and its line."""

import json
from collections.abc import Iterator
from typing import Any

from trtguard.formats.source import MB, Source
from trtguard.formats.text import decoding
from trtguard.runtime.regexes import re

_STRING = r'"((?:[^"\\\n]++|\\.)*+)"'
_TOKEN = re.compile(
    rf"[\s,]*+(?:{_STRING}\s*+:\s*+)?+"
    rf"(?:{_STRING}|((?:-?\d[-+.\deE]*+|true|false|NaN|-?Infinity)(?![^\s,\]}}]))"
    r"|(null\b)|([\[{])|([\]}])|([^\n]++)|\Z)"
)
_KEY, STRING, _LITERAL, NULL, OPEN, CLOSE, OTHER = range(1, 8)
END = _KEY  # The text has ended, perhaps after a key.
_NUMBERS = re.compile(r"[\[\s]{1,999}+(?:-?[\d.]|NaN|null|-?Infinity)")
_LONGEST_LIST = 32 * MB
_DECODER = json.JSONDecoder()

Token = tuple[int, str | None, str, int]  # Its kind, its key, its text and its line.


class Tokens:
    """Whatever is not JSON is one OTHER token up to the end of its line."""

    def __init__(self, source: Source) -> None:
        self._source, self._blocks = source, decoding.blocks(source)
        self._text, self._ended = "", False
        self._start = self._position = 0  # Of the last token, and just after it.
        self._list_end = self._no_list_before = 0
        self._failure: decoding.NotTextError | None = None

    def __iter__(self) -> Iterator[Token]:
        line = 1
        while True:
            text, position, counted = self._text, self._position, self._start
            token = _TOKEN.match(text, position)
            assert token  # It matches anywhere.
            kind = token.lastindex or END
            # A token near the end of the buffer may be half of one.
            if len(text) - token.end() < 1024 and self._extend(position):
                line += text.count("\n", counted, position)
                self._position = self._start = 0
                continue
            self._start = start = token.start(kind) if kind != END else token.end()
            self._position = token.end()
            line += text.count("\n", counted, start)
            key, value = token[_KEY], token[kind] if kind != END else ""
            if kind == STRING and "\\" in value:
                value = _unescape(value)
            yield kind, _unescape(key) if key and "\\" in key else key, value, line
            if kind == END:
                break
        if self._failure:
            raise self._failure

    def peek_numbers(self) -> list[Any] | None:
        """The list that the last token opened, if it starts with a number and can be held."""
        start = self._start
        if start < self._no_list_before or not _NUMBERS.match(self._text, start):
            return None
        flat = self._text[start + 1 : start + 1000].lstrip()[:1] != "["
        while True:
            try:
                value, self._list_end = _DECODER.raw_decode(self._text, start)
                return list(value)
            except json.JSONDecodeError as error:
                cut_short = len(self._text) - error.pos < 1024 and not self._ended
                # The rows of a list that is too long are taken one by one.
                if not cut_short or (len(self._text) - start > _LONGEST_LIST and not flat):
                    self._no_list_before = 0 if cut_short else error.pos
                    return None
                self._extend(0)
            except (ValueError, RecursionError):
                return None

    def skip_numbers(self) -> None:
        """Go on after the list that `peek_numbers` gave."""
        self._position = self._list_end

    def _extend(self, keep_from: int) -> bool:
        """Drop the buffer before `keep_from` and at least double the rest. False at the end."""
        if self._ended:
            return False
        parts = [self._text[keep_from:]]
        self._source.require_memory(8 * len(parts[0]))
        wanted = len(parts[0])
        while wanted >= 0 and not self._ended:
            try:
                block = next(self._blocks, None)
            except decoding.NotTextError as error:  # It is raised once the buffer has been read.
                block, self._failure = None, error
            self._ended = block is None
            parts.append(block or "")
            wanted -= len(parts[-1])
        self._text = "".join(parts)
        self._no_list_before -= keep_from
        return True


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text  # Such as a Windows path that was typed with single backslashes.
