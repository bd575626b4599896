"""JSON and JSON Lines, streamed.

A parser would drop a repeated key, forget the lines and stop at the first mistake. This goes token
by token instead, and whatever is not JSON, such as a comment, is read as text.
"""

import json
import re
from collections.abc import Generator, Iterator

from trtguard.formats.items import Item, Tensor
from trtguard.formats.source import MB, Source
from trtguard.formats.text import decoding
from trtguard.formats.text.fields import FieldCollector, require_depth
from trtguard.formats.text.number_lists import as_array, read_around_gaps, read_identifier_numbers

_STRING = r'"((?:[^"\\\n]++|\\.)*+)"'
_TOKEN = re.compile(
    rf"[\s,]*+(?:{_STRING}\s*+:\s*+)?+"
    rf"(?:{_STRING}|((?:-?\d[-+.\deE]*+|true|false|NaN|-?Infinity)(?![^\s,\]}}]))"
    r"|(null\b)|([\[{])|([\]}])|([^\n]++)|\Z)"
)
_KEY, _TEXT, _LITERAL, _NULL, _OPEN, _CLOSE, _OTHER = range(1, 8)
_NUMBERS = re.compile(r"[\[\s]{1,999}+(?:-?[\d.]|NaN|null|-?Infinity)")
_LONGEST_LIST = 32 * MB
_DECODER = json.JSONDecoder()


def read(source: Source) -> Iterator[Item]:
    return _JsonReader(source).read()


class _JsonReader:
    def __init__(self, source: Source) -> None:
        self._source, self._fields = source, FieldCollector(source)
        self._blocks = decoding.blocks(source)
        self._text, self._ended = "", False
        self._no_list_before = 0
        self._failure: decoding.NotTextError | None = None

    def read(self) -> Iterator[Item]:
        try:
            yield from self._walk()
            if self._failure:
                raise self._failure
        except Exception:
            yield from self._fields.flush()
            raise
        yield from self._fields.flush()

    def _walk(self) -> Iterator[Item]:
        fields, parents = self._fields, [""]
        position = counted = 0
        line = 1
        while True:
            text = self._text
            token = _TOKEN.match(text, position)
            assert token  # It matches anywhere.
            kind = token.lastindex or _KEY
            # A token near the end of the buffer may be half of one.
            if len(text) - token.end() < 1024 and self._extend(position):
                line += text.count("\n", counted, position)
                position = counted = 0
                continue
            start = token.start(kind) if kind > _KEY else token.end()
            line += text.count("\n", counted, start)
            position, counted = token.end(), start
            key, path = token[_KEY], parents[-1]
            if key is not None:
                path = fields.path(path, _unescape(key) if "\\" in key else key, line)
            if kind == _TEXT:
                value = token[_TEXT]
                fields.add(path, _unescape(value) if "\\" in value else value, line)
            elif kind in (_LITERAL, _NULL):
                fields.add(path, token[_LITERAL], line)
            elif kind == _OPEN:
                end = yield from self._read_list(start, path, line, key is None, len(parents))
                if end:
                    position = end
                else:
                    parents.append(path)
                    require_depth(len(parents))
            elif kind == _CLOSE:
                del parents[max(1, len(parents) - 1) :]
            elif kind == _OTHER:
                fields.add(path, token[_OTHER], line)
            else:
                return
            if fields.is_full:
                yield from fields.flush()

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

    def _read_list(
        self, start: int, path: str, line: int, in_list: bool, depth: int
    ) -> Generator[Item, None, int]:
        """Take the array of numbers that starts here, and return its end; 0 if there is none."""
        if start < self._no_list_before or not _NUMBERS.match(self._text, start):
            return 0
        flat = self._text[start + 1 : start + 1000].lstrip()[:1] != "["
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, start)
                break
            except json.JSONDecodeError as error:
                cut_short = len(self._text) - error.pos < 1024 and not self._ended
                # The rows of a list that is too long are taken one by one.
                if not cut_short or (len(self._text) - start > _LONGEST_LIST and not flat):
                    self._no_list_before = 0 if cut_short else error.pos
                    return 0
                self._extend(0)
            except (ValueError, RecursionError):
                return 0
        if (array := as_array(value)) is None:
            return 0
        if depth == 1 and in_list and array.ndim > 1:
            at = self._fields.at(path, line)  # The document is one array, as an npy file is.
            yield Tensor(array, at)
            yield from read_around_gaps(Tensor(array, at))
            yield from read_identifier_numbers(array, at, path, [at.line] * len(array))
        else:
            self._fields.add_numbers(path, array, line, part=in_list and depth > 1)
        return end


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text  # Such as a Windows path that was typed with single backslashes.
