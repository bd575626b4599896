"""Numbers in decimal: lists, numpy and torch reprs, JSON arrays and bare rows."""

from itertools import accumulate, islice

from trtguard.runtime.logs.boxes import relative_boxes
from trtguard.runtime.logs.interface import (
    BOX_COORDINATES,
    EMBEDDING_DUMP,
    TENSOR_DUMP,
    Place,
    Run,
    Style,
)
from trtguard.runtime.logs.labels import Label, label_of, mentions
from trtguard.runtime.logs.quoting import quote_for_value
from trtguard.runtime.logs.values import Values
from trtguard.runtime.placeholders import REDACTED, pseudonym
from trtguard.runtime.regexes import re

NUMBER = r"[-+]?(?:\d{1,40}+(?:\.(?!\.\.)\d{0,60}+)?+|\.\d{1,60}+)(?:[eE][-+]?\d{1,3}+)?+"
_END = r"(?![\w%/]|[-.:]\d)"
_VALUE = rf"(?:{NUMBER}[fF]?|[-+]?(?i:nan|inf(?:inity)?)|null){_END}"
_ITEM = rf"(?:{_VALUE}|\.\.\.|…|(?:np\.\w{{1,12}}|tensor)\({_VALUE}\))"
_QUOTED = rf"(?:'{_VALUE}'|\"{_VALUE}\"|\\\"{_VALUE}\\\")"
_BLANK = r"(?:[ \t]|\\{1,4}[nrt])"
# Android prints Rect(1, 2 - 3, 4), and numpy 1 wrote nothing after its three dots.
_GAP = rf"(?: - |[,;，]|(?<=\d)\|(?=[-\d])|{_BLANK}){{1,256}}+"

OPENS = (
    rf"(?:\[|[({{](?!\[))(?:[\[(]|{_BLANK}){{0,64}}+"
    rf"(?=(?:{_ITEM}|{_QUOTED})(?:[,;，… \t\r\n\\]|\.\.\.|\][,\s\\])|(?<=[\[\s])\r?\n)"
)
# A leading epoch time, or the end of a clock time, is the line's and not the run's.
BARE = (
    rf"(?<!\d[-:/])(?<!:\d\d,)(?!1\d{{9}})(?:"
    rf"(?={_VALUE}{_GAP}{_VALUE}{_GAP}{_VALUE}{_GAP}{_VALUE})"
    rf"|(?:(?<![^\n])|(?<=\][:=] )|(?<=\] = )|(?<=\]=)|(?<=_val: )|(?<=_data: )|(?<=_contents: ))"
    rf"(?=[ \t]{{0,64}}+{_VALUE}(?:{_GAP}{_VALUE}){{0,2}}[, \t]{{0,8}}\r?\n))"
)
# One number before a word or a time, or a few with no other row on this line or the next.
TOO_FEW = re.compile(
    r"[\[(] {0,8}-?[\d.]{1,20}+ (?=[A-HJ-MO-Za-hj-mo-su-z]|\d\d:\d)"
    r"|[\[(] {0,8}(?:-?\d{1,12}(?:(?:, ?| )-?\d{1,12}){0,5},?|\d{1,12}\.\d{1,9})[\])]"
    rf"(?!(?:[,;，\r\n]|{_BLANK}){{0,256}}+(?:[\[(] {{0,64}}+[-+.\d]|\Z))",
    re.ASCII,
)
# Docker's json-file driver wraps each line of a process's output in a JSON record.
WRAPPED_LINE_END = re.compile(r'[, ]{0,8}+(?:\\r)?\\n"')


def _group(item: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?:{_GAP})?+(?P<open>(?:[\[({{]{_BLANK}{{0,256}}+){{0,64}}+)"
        rf"(?P<items>{item}(?:(?:{_GAP}|(?=\.\.\.|…)){item}){{0,47}}+)?+"
        rf"(?P<close>(?:{_GAP})?+[\])}}])?+",
        re.ASCII,
    )


_GROUP, _QUOTED_GROUP = _group(_ITEM), _group(rf"(?:{_ITEM}|{_QUOTED})")
_STARTS_QUOTED = re.compile(rf"(?:[\[(\s]|{_BLANK}){{0,256}}+{_QUOTED}", re.ASCII)
# Spelled out, because classes such as \d take twice as long.
_BULK = re.compile(r"[-+0-9.eE, \t\r\n\[\]]*+")
_FLAT = re.compile(r"\[[-+0-9.eE, ]{192,65536}+\]")
_ROW = re.compile(
    rf"(?:[-+\d.eE,;\s\[\]()…]|(?i:nan|inf(?:inity)?)|null|np\.\w+\(|{_QUOTED})*+", re.ASCII
)
_OPENING = re.compile(r"[\[ ]{0,64}+[-+.\d]")
_BRACKET = re.compile(r"[\[\]]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]"))
_STEPS = bytes.maketrans(b"[]", b"\x01\xff")
_FRAGMENT = re.compile(r"(?:[eE][-+]?\d{0,3}|\.)(?=[,\]\s])|")
_LEADING = re.compile(r"[ \t,;\])]*+")
_LEADING_GAP = re.compile(r"[ \t,;]*+")
_ELEMENT = re.compile(r"(?:\] ?[:=]|_val:|_data:|_contents:) ?\Z")
_EOL = ("\n", "\r")

_SHORT_ROW = 16
_MOST_ARGUMENTS = 64
_LONGEST_METRIC = 10_000
_MOST_LANDMARKS = 1500  # A face mesh has 478 points in three dimensions.


class NumberRun(Run):
    # A logger that splits long messages may cut a number in two.
    line_end = re.compile(r"(?:[,;，]|[ \t]){0,256}+[-+\d.eE]{0,32}+(?:[ \t]*+\r?\n){1,8}+")

    def __init__(self, text: str, start: int, place: Place) -> None:
        super().__init__(text, start, place)
        self.label = label_of(place.before + "(" * (text[start] == "("))  # As in `Rect(`.
        self.values = Values(keep=place.keep)
        self.sizes: list[int] = []  # How many values the first row holds, the first plane, ...
        self._opener = text[start] if text[start] in "[({" else ""
        self._rank = _rank_at(text, start)
        self._group = _QUOTED_GROUP if _STARTS_QUOTED.match(text, start) else _GROUP
        self._is_element = not self._opener and bool(_ELEMENT.search(place.before[-12:]))
        self._depth = self._part_depth = 0
        self._floor: int | None = None  # The least depth that a closing bracket has led to.
        self._empty = 0  # Brackets opened since the last number.
        self._groups = 0
        self._lines = 1
        self._length = 0
        self._slow_until = 0  # As a value of `_length`.
        self._commas = self._truncated = False
        self._depths: set[int] = set()  # At which numbers stand. A tensor has one.

    def read(self, text: str, start: int, stop: int) -> int:
        if not self._length and (flat := _FLAT.match(text, start, stop)):
            self._take(flat[0])
            self._groups, self._floor, start = 1, 0, flat.end()
        while True:
            if self._length >= max(self._slow_until, 192) and self._group is _GROUP:
                start = self._read_bulk(text, start, stop)
            end = self._read_group(text, start, stop)
            if end == start:
                return end
            start = end

    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        if prefix and not self._depth and not self._goes_on_after(prefix, gap):
            return False
        if prefix and self._depth and 0 < self._rank <= _rank_at(text, start):
            return False  # The logger cut the last message off, and this is the next.
        line_end = text.find("\n", start, min(stop, start + 200))
        row = _ROW.match(text, start, line_end if line_end >= 0 else min(stop, start + 200))
        assert row
        if row.end() < row.endpos and not WRAPPED_LINE_END.match(text, row.end()):
            closes = row[0].count("]") + row[0].count(")") > row[0].count("[") + row[0].count("(")
            if not (self._depth and closes) and len(row[0].replace(",", " ").split()) < 8:
                return False
        # numpy's blank line between planes counts if it has the logger's prefix.
        return bool(row[0].strip() or (self._depth and prefix))

    def read_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> int:
        # With commas, a line break that a logger put in may be in the middle of a number.
        is_split = bool(prefix) and self._commas and bool(self._depth)
        self.values.add_text(gap.rstrip("\r\n") if is_split else " ")
        fragment = _FRAGMENT.match(text, start, stop)
        assert fragment
        self.values.add_text(fragment[0])
        self._commas = self._commas or "," in gap
        end = self.read(text, fragment.end(), stop)
        self._lines += end > start
        return end

    def may_go_on(self) -> bool:
        if self._depth or not self._opener:
            return True
        # Short rows in brackets of their own, one a line, are one tensor. Long ones are one each.
        self.values.flush()
        return self.values.count < _SHORT_ROW * self._lines and self.label < Label.EMBEDDING

    def is_cut_short(self) -> bool:
        return self._depth > 0

    def start_part(self, text: str, start: int, stop: int) -> int:
        leading = (_LEADING if self._depth else _LEADING_GAP).match(text, start, stop)
        assert leading
        closed = leading[0].count("]") + leading[0].count(")")
        self._depth = self._part_depth = max(0, self._depth - closed)
        self._empty, self._is_later_part = 0, True
        return leading.end()

    def rule(self) -> str | None:
        self.values.flush()
        values, label = self.values, self.label
        if self._is_box():
            return None if label is not Label.LANDMARKS and self._is_relative() else BOX_COORDINATES
        if self._is_harmless() or values.count < self._min_count():
            return None
        if label is Label.EMBEDDING or (label <= Label.TENSOR and self._looks_like_embedding()):
            return EMBEDDING_DUMP
        return TENSOR_DUMP

    def digest(self) -> bytes:
        return self.values.digest()

    def replacement(self, rule: str, text: str, style: Style) -> str:
        self.values.flush()
        # A later part's values could be worked out from its statistics and the earlier ones.
        if self._is_later_part and (self._depth or not self._opener):
            words = REDACTED
        elif rule == TENSOR_DUMP:
            words = self.values.summary(truncated=self._truncated)
        elif rule == EMBEDDING_DUMP:
            words = describe_embedding(self.values, style.key)
        elif boxes := self._relative(style):
            return boxes
        else:
            words = REDACTED
        quote = quote_for_value(self._place) if self._opener == "[" and self._commas else ""
        if not quote:
            return self._opener.strip("[") * bool(self._depth and not self._is_later_part) + words
        # The brackets that this part leaves open, or closes, are JSON's too.
        opened = self._depth - self._part_depth - self._empty
        brackets = "]" * -opened + (", " + "[" * self._empty if self._empty else "")
        return "[" * opened + quote + words + quote + brackets

    def _read_group(self, text: str, start: int, stop: int) -> int:
        """Take opening brackets, up to 48 items and one closing bracket."""
        group = self._group.match(text, start, stop)
        assert group
        opening, items, closing = group.group("open", "items", "close")
        opened = opening.count("[") + opening.count("(") + opening.count("{") if opening else 0
        if self._length and not self._depth and not self._is_next_row(group, opened):
            return start
        if not (self._depth or opened):
            closing = None
        ends_line = not opening.strip("[ \t") and text.startswith(_EOL, group.end("open"))
        if items or closing:
            end = group.end("close" if closing else "items")
        elif (opened and ends_line) or not self._length:
            end = group.end("open")
        else:
            return start
        self._take(text[start:end])
        if items:
            self._depths.add(self._depth + opened)
        self._depth += opened - bool(closing)
        self._empty = 0 if items or closing else self._empty + opened
        if closing:
            self._groups += 1
            if self._floor is None or self._depth < self._floor:
                self._floor = self._depth
                if self._depth:
                    self.values.flush()
                    self.sizes.append(self.values.count)
        return end

    def _is_next_row(self, group: re.Match[str], opened: int) -> bool:
        """Whether a group outside all brackets is another row of this run."""
        if not self._opener:
            return not opened
        if self.label is Label.SHAPE and self._groups == 1 and self._length < 40:
            return False  # As in `shape [1, 3] [0.1, ...`.
        if not group["open"].startswith(self._opener) or not group["items"]:
            return False
        items = len(group["items"].replace(",", " ").split())
        return items >= 48 or (items > 1 and bool(group["close"]))

    def _read_bulk(self, text: str, start: int, stop: int) -> int:
        """Take most of a long run at once, and leave its last line or last items."""
        if self._opener not in ("[", "") or (self._opener and not self._depth):
            return start
        # The work that may be wasted stays in proportion to what the run has taken.
        bulk = _BULK.match(text, start, min(stop, start + 32 * self._length, start + (1 << 17)))
        assert bulk
        body = self._within_brackets(bulk[0])
        # A real tensor's first row and first plane end only a few times.
        self._slow_until = self._length + len(body if len(self.sizes) < 8 else bulk[0]) + 1
        line = body.rfind("\n")
        if line >= 0 and len(body) - line < 256:
            body = body[:line]
        else:
            body = body[: max(body.rfind(" "), body.rfind(","), 0)]
        body = body.rstrip(" \t\r\n,[")
        if len(body) > len(bulk[0]) // 2:
            self._slow_until = 0
        if body:
            self._take(body)
            self._depth += body.count("[") - body.count("]")
            self._lines += body.count("\n")
            self._empty = 0
        return start + len(body)

    def _within_brackets(self, body: str) -> str:
        """Up to the bracket that ends the first row or plane, or the whole run."""
        if not self._opener:
            return body.partition("[")[0].partition("]")[0]
        if self._floor is None or "[" not in body:
            return body.partition("]")[0]
        steps = memoryview(body.encode().translate(_STEPS, _NOT_BRACKETS)).cast("b")
        depths = list(accumulate(steps, initial=self._depth))
        least = max(self._floor - 1, 0)
        if least not in depths:
            return body
        brackets = islice(_BRACKET.finditer(body), max(depths.index(least) - 1, 0), None)
        return body[: next(brackets).start()]

    def _take(self, text: str) -> None:
        self._length += len(text)
        self._commas = self._commas or "," in text
        self._truncated = self._truncated or "..." in text or "…" in text
        self.values.add_text(text)

    def _goes_on_after(self, prefix: str, gap: str) -> bool:
        """Whether a line with this prefix continues a run that has no bracket open."""
        if self._is_element:
            return Label.NONE < self.label <= Label.LANDMARKS
        has_no_label = len(prefix) < len(self._place.before.rpartition("\n")[2])
        return not self._opener and ("," in gap or has_no_label) and self.rule() is not None

    def _min_count(self) -> int:
        """The fewest values that count as a dump under this label."""
        fractional, label = self.values.fractional, self.label
        is_named = Label.VALUES <= label <= Label.LANDMARKS
        if self._truncated and (self._opener or is_named):
            return 2 if fractional or label is Label.EMBEDDING else 3 if is_named else 6
        if self._is_element:
            return 16 if is_named else _LONGEST_METRIC
        if label in (Label.INPUT, Label.EMBEDDING) and fractional:
            return 3
        if is_named and (fractional or self._groups < 2):
            return 8
        if self._lines > 1 and not self._depth and not self.sizes and self._groups != 1:
            per_line = self.values.count / self._lines
            return 16 if per_line >= _SHORT_ROW else 32 if fractional and per_line >= 4 else 64
        return 16 if self._opener or fractional or is_named else 32

    def _is_harmless(self) -> bool:
        values = self.values
        if self._is_arguments():
            return True
        if self.label is Label.SHAPE:
            return not values.fractional and values.count <= 512
        if self.label is Label.METRIC:
            return values.minimum >= 0 and values.count <= (256 if self.sizes else _LONGEST_METRIC)
        return self.label is Label.SETTING and values.count <= 36 and not self._truncated

    def _is_arguments(self) -> bool:
        """Whether a few sizes stand beside lists, as a layer's classes and anchors do."""
        values, is_named = self.values, Label.VALUES <= self.label <= Label.LANDMARKS
        if len(self._depths) < 2 or is_named or self._depth or self._is_later_part:
            return False
        return values.count <= _MOST_ARGUMENTS and (values.minimum >= 1 or not values.fractional)

    def _is_box(self) -> bool:
        count, first = self.values.count, self.values.first
        if self.label is Label.POINT and 2 <= count <= _MOST_LANDMARKS:
            return self.values.maximum > 1 or not self._is_relative()
        if count < 4 or self._truncated:
            return False
        is_shape = first[0] in (1, -1) and (first[1] in (1, 3) or first[-1] <= 5)
        if count <= 5 and is_shape and not self.values.fractional and self.values.maximum > 1:
            return False
        if self.label is Label.LANDMARKS:
            return count <= _MOST_LANDMARKS
        if self.label is Label.FACE:
            # A row may end with a score and a class.
            return count == 4 or (self.sizes[:1] in ([4], [5], [6], [7]) and count <= len(first))
        return self.label is Label.BOX and count <= len(first)

    def _is_relative(self) -> bool:
        return all(0 <= value <= 1 and round(value, 2) == value for value in self.values.first)

    def _relative(self, style: Style) -> str | None:
        is_whole = not (self._depth or self._is_later_part)
        has_rows_of_four = (self.sizes[0] if self.sizes else self.values.count) == 4
        if not is_whole or self.label >= Label.POINT or not has_rows_of_four:
            return None
        boxes = relative_boxes(self.values.first, style.frame)
        if not boxes:
            return None
        rows = [", ".join(boxes[place : place + 4]) for place in range(0, len(boxes), 4)]
        if self.sizes:
            return "[[" + "], [".join(rows) + "]]"
        return self._opener + rows[0] + {"[": "]", "(": ")", "{": "}", "": ""}[self._opener]

    def _looks_like_embedding(self) -> bool:
        values = self.values
        if not values.fractional or values.count > 8192 or set(self.sizes) - {values.count}:
            return False
        line = self._place.before.rpartition("\n")[2]
        is_mentioned = self.label is not Label.TENSOR and mentions(line, Label.EMBEDDING)
        return is_mentioned or is_unit_vector(values)


def _rank_at(text: str, start: int) -> int:
    """How many brackets open before the first number, if that is on the same line."""
    opening = _OPENING.match(text, start)
    return opening[0].count("[") if opening else 0


def is_unit_vector(values: Values) -> bool:
    return values.count >= 64 and values.minimum < 0 and abs(values.norm - 1) < 0.02


def describe_embedding(values: Values, key: bytes) -> str:
    return f"[embedding count={values.count} hash={pseudonym(key, values.digest())}]"
