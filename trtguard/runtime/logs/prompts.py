"""Cuts a stream of log text into a language model's prompts and answers, and the text between."""

import hashlib
from dataclasses import dataclass, field
from typing import TypeAlias

from trtguard.runtime.logs.prompt_keys import (
    Notation,
    Opening,
    is_model_record,
    may_hold_prompt,
    openings,
)
from trtguard.runtime.logs.records import LineStart, continues, line_start
from trtguard.runtime.placeholders import PLACEHOLDER, REDACTED
from trtguard.runtime.regexes import re

_LONG_LINE = 1 << 16  # A line of more characters is worked on before its end has come.
_LOOKAHEAD = 4096
_LOOKBEHIND = 256
# A value that never closes ends after this many lines, if it is not known how records start.
_MOST_UNMARKED_LINES = 50

_LINE_END = re.compile(r"(\r\n?|\n)")
_DOUBLE_QUOTE = re.compile('"')
_SIGNS = {
    Notation.STRING: re.compile("[\"']"),
    Notation.LIST: re.compile(r"""["'\[\]]"""),
    Notation.PARAMETER: re.compile(r'["&\s]'),
    Notation.PAIR: re.compile(r'"|,? [\w.-]{1,40}+='),
    Notation.LINE: _DOUBLE_QUOTE,
    Notation.TEXT: _DOUBLE_QUOTE,
}
# What follows a closing quote. Text that was printed without escapes has other quotes too.
_AFTER_STRING = re.compile(
    r"""\.? {0,8}+(?:$|[)\]}:;|\x1b]|\\+[rn]|\\*+"|[\w.-]{1,40}+=|, {0,8}+(?:$|\\+[rn]|b?\\*+["']"""
    r"""|[-\[{\d]|[A-Za-z_#][\w .-]{0,40}+[=:(]|(?:null|true|false|None)\b))"""
)
_ESCAPED_LINE_END = re.compile(r"(?:\\r)?\\n\Z")


@dataclass(frozen=True, slots=True)
class Prompt:
    """A prompt or an answer, or the part of one that is on one line."""

    redacted: str
    digest: str = field(repr=False)


PromptPiece: TypeAlias = str | Prompt


class _Value:
    """Follows a value's quotes and brackets to its end, over any number of lines."""

    def __init__(self, opening: Opening, nesting: int, first_line: LineStart) -> None:
        self.notation, self.first_line = opening.notation, first_line
        self.key_quote = opening.quote
        self.lines = self.unmarked_lines = 0  # After its first.
        self.is_closed = False
        self.is_split = False  # Whether a wrapper cut its line, so that the next has the rest.
        self._quote = opening.quote if self.notation is Notation.STRING else ""
        self._brackets = 0
        # How many double-quoted strings the value is in, as in JSON that was logged as JSON.
        self.nesting = _level(len(opening.quote) - 1) if '"' in opening.quote else nesting

    def read(self, line: str, start: int, limit: int) -> int | None:
        """Where the value, or the string around it, ends. None if neither does before `limit`."""
        for sign in _SIGNS[self.notation].finditer(line, start):
            place, mark = sign.start(), sign[0]
            if place >= limit:
                break
            escapes = _backslashes(line, place) if mark in "\"'" else 0
            if mark == '"' and (level := _level(escapes)) < self.nesting:
                if _AFTER_STRING.match(line, place + 1):
                    return max(start, place - 2**level + 1)
            elif self._quote:
                if self._closes_string(line, place, escapes):
                    quote, self._quote = self._quote, ""
                    if self.notation is Notation.STRING:
                        self.is_closed = True
                        return max(start, place + 1 - len(quote))
            elif self.notation is Notation.LIST:
                self._quote = "\\" * escapes + mark if mark in "\"'" else ""
                self._brackets += (mark == "[") - (mark == "]")
                if not self._brackets:
                    self.is_closed = True
                    return place + 1
            elif mark != '"' or self.notation is Notation.PARAMETER:
                self.is_closed = True
                return place
        return None

    def _closes_string(self, line: str, place: int, escapes: int) -> bool:
        mark, own = self._quote[-1], len(self._quote) - 1
        # Each string around the value has doubled its backslashes.
        backslash = own + (1 if mark == '"' else 2**self.nesting)
        if line[place] != mark or (escapes - own) % (2 * backslash):
            return False
        if _AFTER_STRING.match(line, place + 1) or line.endswith(REDACTED, 0, place - own):
            return True
        is_last = not self.lines and line.find(mark, place + 1, place + _LOOKAHEAD) < 0
        return is_last and not line[place + 1].isalnum()


class PromptScanner:
    """Give it text in pieces of any size. It holds back only an unfinished line, and not all of it.

    With `is_one_record`, the text is a single message, so a value may go on over any of its lines.
    """

    def __init__(self, *, is_one_record: bool = False) -> None:
        self._is_one_record = is_one_record
        self._line = ""  # The unfinished line. Of a long one, only the end.
        self._at = 0  # How much of it has been read.
        self._start = line_start("")
        self._nesting = 0
        self._in_model_record = False
        self._value: _Value | None = None  # The one that is being read.
        self._unclosed: _Value | None = None  # One that the next line may go on with.
        self._part = _Part()
        self._pieces: list[PromptPiece] = []

    def feed(self, text: str) -> list[PromptPiece]:
        text = self._line + text
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        self._line = text[cut:]
        self._scan_lines(text[:cut])
        if len(self._line) - self._at > _LONG_LINE:
            self._scan(self._line, len(self._line) - _LOOKAHEAD)
            self._line, self._at = self._line[self._at - _LOOKBEHIND :], _LOOKBEHIND
        pieces, self._pieces = self._pieces, []
        return pieces

    def close(self) -> list[PromptPiece]:
        *pieces, last = self.feed("\n")
        assert isinstance(last, str)
        return [*pieces, last[:-1]]

    def _scan_lines(self, text: str) -> None:
        if not (self._is_busy() or may_hold_prompt(text)):
            self._pieces.append(text)
            return
        parts = _LINE_END.split(text)
        for line, line_end in zip(parts[::2], parts[1::2], strict=False):
            if self._is_busy() or may_hold_prompt(line):
                self._scan(line, len(line))
                if self._value:
                    self._value.is_split = self._start.is_partial
                    self._end_part(self._value)
                self._at, line = 0, ""
            self._pieces.append(line + line_end)

    def _is_busy(self) -> bool:
        return bool(self._at or self._unclosed or self._in_model_record)

    def _scan(self, line: str, limit: int) -> None:
        if not self._at:
            self._start_line(line)
        self._in_model_record = self._in_model_record or is_model_record(line)
        while self._value or self._open_value(line, limit):
            value = self._value
            assert value
            end = value.read(line, self._at, limit)
            if end is None:
                self._take(line, max(self._at, limit))
                return
            if not value.is_closed:  # The string around it has ended.
                is_outermost = line.startswith('"', end)
                line_end = _ESCAPED_LINE_END.search(line, max(self._at, end - 4), end)
                if line_end and _backslashes(line, line_end.start()) % 2 == 0:
                    end = line_end.start()
                value.is_split = not line_end
                value.is_closed = not (self._start.in_docker and is_outermost)
            self._take(line, end)
            self._end_part(value)
            self._nesting = value.nesting
            if value.notation is Notation.STRING and line.startswith(value.key_quote, end):
                self._at += len(value.key_quote)
                self._pieces.append(value.key_quote)
        self._emit(line, limit)

    def _start_line(self, line: str) -> None:
        start = self._start = line_start(line)
        value, self._unclosed, self._nesting = self._unclosed, None, 0
        if value and self._goes_on(value, start):
            value.lines += 1
            value.unmarked_lines += not (value.first_line.is_record or start.is_indented)
            self._emit(line, 0 if self._is_one_record else start.offset)
            self._value = value
        elif not (start.is_indented or self._is_one_record):
            self._in_model_record = False

    def _goes_on(self, value: _Value, start: LineStart) -> bool:
        if value.is_split and start.offset:
            return True
        if value.notation not in (Notation.STRING, Notation.LIST, Notation.TEXT):
            return False
        if self._is_one_record:
            return True
        if value.notation is Notation.TEXT and not value.first_line.is_record:
            return False
        return value.unmarked_lines < _MOST_UNMARKED_LINES and continues(value.first_line, start)

    def _open_value(self, line: str, limit: int) -> bool:
        found = openings(line, self._at, limit, in_model_record=self._in_model_record)
        if not (opening := next(found, None)):
            return False
        self._emit(line, opening.start)
        self._value = _Value(opening, self._nesting, self._start)
        return True

    def _take(self, line: str, end: int) -> None:
        self._part.add(line[self._at : end])
        self._at = end

    def _end_part(self, value: _Value) -> None:
        """Emit what has been read of the value. Its later lines stay, so that numbers hold."""
        part, self._part = self._part, _Part()
        self._value, self._unclosed = None, None if value.is_closed else value
        if part.is_clean():
            self._pieces.append(part.head)
        elif value.notation is not Notation.LIST:
            self._pieces.append(Prompt(REDACTED, part.hash.hexdigest()))
        else:
            redacted = "" if value.lines else value.key_quote + REDACTED + value.key_quote
            self._pieces.append(Prompt(redacted, part.hash.hexdigest()))

    def _emit(self, line: str, end: int) -> None:
        if end > self._at:
            for quote in _DOUBLE_QUOTE.finditer(line, self._at, end):
                level = _level(_backslashes(line, quote.start()))
                self._nesting = level + (level >= self._nesting)
            self._pieces.append(line[self._at : end])
            self._at = end


class _Part:
    """What has been read of a value on one line, in constant memory."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.head = ""

    def add(self, text: str) -> None:
        self.hash.update(text.encode(errors="surrogatepass"))
        self.head += text[: _LOOKBEHIND - len(self.head)]

    def is_clean(self) -> bool:
        """Whether it is blank, or has been redacted already."""
        return len(self.head) < _LOOKBEHIND and not PLACEHOLDER.sub("", self.head).strip()


def _backslashes(line: str, place: int) -> int:
    """How many backslashes stand before `place`."""
    start = place
    while start and line[start - 1] == "\\":
        start -= 1
    return place - start


def _level(escapes: int) -> int:
    """How many strings are around a double quote that has this many backslashes before it."""
    return ((escapes + 1) & -(escapes + 1)).bit_length() - 1
