"""Cuts a stream of log text into dumps and the text between them, in one pass."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypeAlias

from trtguard.runtime.logs import boxes, numbers, payloads
from trtguard.runtime.logs.interface import BOX_COORDINATES, DUMP_RULES, Place, Run, Style
from trtguard.runtime.logs.labels import may_name_a_place
from trtguard.runtime.logs.prefixes import Prefix
from trtguard.runtime.logs.quoting import Quoting
from trtguard.runtime.logs.screen import Screen
from trtguard.runtime.placeholders import REDACTED
from trtguard.runtime.regexes import re

# Data starts at a bracket, or at the start of a word, which may follow an escape.
START = re.compile(
    rf"(?P<opens>{numbers.OPENS})|(?:(?<![\w.\\])|\\[nrt]|\\u[0-9a-fA-F]{{4}})(?:"
    rf"(?=[\da-fA-F])(?P<hex>{payloads.HEX})"
    rf"|(?=[-+.\d \t])(?P<bare>{numbers.BARE})|(?P<base64>{payloads.BASE64})"
    rf"|(?P<escaped>{payloads.ESCAPED}\\?[\"'])|(?P<keyed>{boxes.KEYED}))",
    re.ASCII,
)
_NOTATIONS: dict[str | None, type[Run]] = {
    "opens": numbers.NumberRun,
    "bare": numbers.NumberRun,
    "hex": payloads.HexRun,
    "base64": payloads.Base64Run,
    "escaped": payloads.EscapedRun,
    "keyed": boxes.KeyedRun,
}
_JSON_ITEM = re.compile(r'[ \t]{1,256}+(?:["{\[]|true|false)')

_LONG_LINE = 1 << 16  # A line of more characters is worked on before its end has come.
_LOOKAHEAD = 4096  # What a run's start may need to see.
_LOOKBEHIND = 400
_MOST_HELD = 1 << 20
_MOST_PREFIXES = 4096
_UNRELATED_LINES = 32  # A dump may continue after this many lines from elsewhere.


@dataclass(frozen=True, slots=True)
class Dump:
    """A dump, or one part of it."""

    rule: str
    run: Run = field(repr=False)
    replacement: str
    line_breaks: int
    # The prefixes of its later lines that differ, each with the line break before it.
    prefixes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def redacted(self) -> str:
        return self.replacement + "".join(prefix + REDACTED for prefix in self.prefixes)


Piece: TypeAlias = str | Dump


@dataclass(slots=True)
class _Part:
    """A run, and the part of it that has been read but not yet emitted."""

    run: Run
    before: str
    prefix: Prefix | None = None
    rule: str | None = None  # Once set, it stays.
    text: list[str] = field(default_factory=list)
    length: int = 0
    line_breaks: int = 0
    prefixes: list[str] = field(default_factory=list)
    lines_left: int = 0  # While it is suspended: how many more lines may be tried.


class DumpScanner:
    """Give it text in pieces of any size. It holds back only what it cannot yet classify."""

    def __init__(
        self, style: Style, rules: Collection[str] = DUMP_RULES, *, keep_values: bool = False
    ) -> None:
        self._style, self._rules, self._keep = style, rules, keep_values
        self._frame = style.frame
        self._text = ""  # The end of what was emitted, then all that was not.
        self._emitted = self._at = 0
        self._before = ""
        self._quoting = Quoting()
        self._part: _Part | None = None
        self._suspended: _Part | None = None
        self._pieces: list[Piece] = []

    @property
    def is_waiting(self) -> bool:
        """Whether `pause` would emit anything."""
        return self._part is not None and self._text.find("\n", self._at) >= 0

    def feed(self, text: str) -> list[Piece]:
        kept = max(0, self._emitted - 16)
        self._text = self._text[kept:] + text
        self._emitted, self._at = self._emitted - kept, self._at - kept
        stop = limit = max(self._text.rfind("\n"), self._text.rfind("\r", 0, -1)) + 1
        if len(self._text) - max(stop, self._at) > _LONG_LINE:
            stop = _cut_near(self._text, len(self._text) - 16)
            limit = _cut_near(self._text, stop - _LOOKAHEAD)
        if stop > self._at:
            self._scan(stop, limit)
        return self._drain()

    def pause(self) -> list[Piece]:
        """Emit every whole line, because no more text is at hand. A dump may continue later."""
        if self.is_waiting:
            self._end_part(paused=True)
            self._emit(self._text.rfind("\n") + 1)
        return self._drain()

    def close(self) -> list[Piece]:
        # The rules look for the ends of lines, so one is added to the last line for now.
        self._text += "\n"
        self._scan(len(self._text), len(self._text))
        if self._part:
            self._end_part()
            self._emit(len(self._text))
        pieces = self._drain()
        last = pieces.pop()
        assert isinstance(last, str)
        return [*pieces, last[:-1]]

    def _drain(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def _scan(self, stop: int, limit: int) -> None:
        """Scan for runs that start before `limit`, reading them up to `stop`."""
        screen = Screen(self._text, stop)
        while self._part or self._start_part(screen, stop, limit):
            if not self._read_to_end(stop, limit):
                return
            self._end_part()
        self._emit(limit)

    def _start_part(self, screen: Screen, stop: int, limit: int) -> bool:
        text = self._text
        while self._at < limit:
            if self._suspended:
                if text[self._at - 1] == "\n" and self._resume(self._suspended, stop):
                    return True
                end = text.find("\n", self._at, stop) + 1 or stop
            else:
                start, end = screen.next_suspect(self._at)
                self._at = min(start, limit)
            found = START.search(text, self._at, end)
            start = _start_of(found) if found else end
            if not found or start >= limit:
                self._at = min(end, limit)
                continue
            if found.lastgroup == "opens" and (past := self._end_of_shape(start, stop)):
                self._at = past
                continue
            self._emit(start)
            place = Place(self._before, self._quoting.in_string, self._keep)
            if found["escaped"] and not payloads.EscapedRun.holds_bytes(text, start, stop, place):
                continue
            run = _NOTATIONS[found.lastgroup](text, start, place)
            end = run.read(text, start, stop)
            if end == start:
                self._at += 1
                continue
            self._part = _Part(run, self._before)
            self._hold(self._part, end)
            return True
        return False

    def _end_of_shape(self, start: int, stop: int) -> int | None:
        """The end of a shape or process id at `start`, if any. They are too common to be runs."""
        few = numbers.TOO_FEW.match(self._text, start, stop)
        if not few:
            return None
        before = self._before[-96:] + self._text[max(self._emitted, start - 96) : start]
        return None if may_name_a_place(before) else few.end()

    def _resume(self, part: _Part, stop: int) -> bool:
        """Resume a suspended run, if the current line belongs to it."""
        part.lines_left -= 1
        if part.lines_left <= 0:
            self._suspended = None
        line = self._at
        for prefix in self._prefixes_to_try(part, line, stop):
            if not part.run.owns_line("", self._text, line + len(prefix), stop, prefix):
                continue
            start = part.run.start_part(self._text, line + len(prefix), stop)
            end = part.run.read_line(" ", self._text, start, stop, prefix)
            if end == start:  # It held only closing brackets.
                self._suspended = part if part.run.may_go_on() else None
                part.lines_left += 1
                return False
            self._emit(start)
            self._part, self._suspended = part, None
            self._hold(part, end)
            return True
        return False

    def _read_to_end(self, stop: int, limit: int) -> bool:
        """Read the run to its end. False if that has not come yet."""
        text, part = self._text, self._part
        assert part
        run = part.run
        while True:
            gap = run.line_end.match(text, self._at, stop)
            if not gap:
                end = run.read(text, self._at, stop) if self._at < limit else self._at
                if end == self._at:
                    return self._at < limit
                self._hold(part, end)
                continue
            if not run.may_go_on() or len(part.prefixes) >= _MOST_PREFIXES:
                return True
            line = gap.end()
            if line >= limit:
                return False
            for prefix in self._prefixes_to_try(part, line, stop):
                start = line + len(prefix)
                if run.owns_line(gap[0], text, start, stop, prefix):
                    end = run.read_line(gap[0], text, start, stop, prefix)
                    break
            else:
                return True
            if end == start and not prefix:
                return True
            if prefix and part.prefix and part.prefix.is_new(prefix):
                part.prefixes.append(("\r\n" if gap[0].endswith("\r\n") else "\n") + prefix)
            self._hold(part, end)

    def _prefixes_to_try(self, part: _Part, line: int, stop: int) -> tuple[str, ...]:
        part.prefix = part.prefix or Prefix(part.before)
        prefix = part.prefix.of(self._text, line, stop)
        return (prefix, "") if prefix.strip() else ("",)

    def _hold(self, part: _Part, end: int) -> None:
        text = self._text[self._at : end]
        self._emitted = self._at = end
        part.line_breaks += text.count("\n")
        if part.rule and not part.run.needs_text:
            return
        part.text.append(text)
        part.length += len(text)
        if part.length > _MOST_HELD and not part.run.needs_text:
            part.rule = self._broken_rule(part.run)
            if not part.rule:
                self._add_text("".join(part.text))
                part.line_breaks, part.prefixes = 0, []
            part.text, part.length = [], 0

    def _end_part(self, *, paused: bool = False) -> None:
        part, self._part = self._part, None
        assert part
        run, text = part.run, "".join(part.text)
        rule = part.rule or self._broken_rule(run)
        if rule:
            replacement = run.replacement(rule, text, self._style_for(rule))
            self._pieces.append(Dump(rule, run, replacement, part.line_breaks, (*part.prefixes,)))
            # Labels are read as a second pass would read them.
            prefixes = part.prefixes
            self._remember(REDACTED + prefixes[-1] + REDACTED if prefixes else replacement)
            if run.needs_text:
                self._quoting.advance(text)
        else:
            self._add_text(text)
        is_interrupted = run.is_cut_short() and self._may_resume(run, rule)
        if is_interrupted or paused or len(part.prefixes) >= _MOST_PREFIXES:
            lines = _UNRELATED_LINES if is_interrupted else 1
            self._suspended = _Part(run, part.before, part.prefix, rule, lines_left=lines)

    def _may_resume(self, run: Run, rule: str | None) -> bool:
        """Whether only a line's end stopped the run, and not an array's item of another kind."""
        if gap := run.line_end.match(self._text, self._at):
            return bool(rule) and not _JSON_ITEM.match(self._text, gap.end())
        return bool(numbers.WRAPPED_LINE_END.match(self._text, self._at))

    def _broken_rule(self, run: Run) -> str | None:
        rule = run.rule()
        return rule if rule in self._rules else None

    def _style_for(self, rule: str) -> Style:
        if rule != BOX_COORDINATES:
            return self._style
        rest = self._text[self._at : self._at + _LOOKBEHIND].partition("\n")[0]
        stated = boxes.stated_frame(self._before.rpartition("\n")[2]) or boxes.stated_frame(rest)
        return Style(self._style.key, stated or self._frame)

    def _emit(self, end: int) -> None:
        if end > self._emitted:
            self._add_text(self._text[self._emitted : end])
            self._emitted = end
        self._at = max(self._at, end)

    def _add_text(self, text: str) -> None:
        self._pieces.append(text)
        self._quoting.advance(text)
        self._remember(text)
        if not self._style.frame and not self._keep:
            self._frame = boxes.stated_frame(text) or self._frame

    def _remember(self, text: str) -> None:
        self._before = (self._before + text[-_LOOKBEHIND:])[-_LOOKBEHIND:]


def _start_of(found: re.Match[str]) -> int:
    start = found.end() if found["escaped"] else found.start(found.lastgroup or 0)
    while found.lastgroup == "bare" and found.string[start] in " \t":
        start += 1
    return start


def _cut_near(text: str, place: int) -> int:
    """The nearest place before `place` that is inside no number, word or escape, if any is near."""
    near = place - 1024
    cut = max(text.rfind(" ", near, place), text.rfind(",", near, place))
    if cut < 0:
        cut = max(text.rfind("\\", place - 8, place), text.rfind("%", place - 3, place))
        while cut > near and text[cut - 1] == "\\":
            cut -= 1
    return cut if cut >= 0 else place
