"""Reads boxes and points that are written with keys, and makes any box relative to its frame."""

from collections.abc import Sequence

from trtguard.runtime.logs.interface import BOX_COORDINATES, FrameSize, Place, Run, Style
from trtguard.runtime.logs.labels import Label, mentions
from trtguard.runtime.placeholders import REDACTED
from trtguard.runtime.regexes import re

_ACROSS = r"[xX](?:_?(?:[012]|min|max|Min|Max))?|left|right|w|width|cx|origin_?[xX]"
_DOWN = r"[yY](?:_?(?:[012]|min|max|Min|Max))?|top|bottom|h|height|cy|origin_?[yY]"
_IS = r"\\{0,3}[\"']? ?[:=] ?"
_NUMBER = r"-?\d{1,9}+(?:\.\d{0,24}+)?+(?:[eE]-\d{1,2})?+(?![\w%]|[.:]\d)"
_PAIR = rf"(?<![\w.])(?:(?P<across>{_ACROSS})|(?P<down>{_DOWN})|z)(?P<is>{_IS})(?P<value>{_NUMBER})"
KEYED = rf"(?=(?:{_ACROSS}|{_DOWN}){_IS}{_NUMBER})"

_PUNCTUATION = r"(?:[ \t,;{}()\"']|\\{1,4}[\"nrt]|(?:landmark|keypoint)s?\b){0,64}+"
_PAIRS = re.compile(_PAIR, re.ASCII)
_NEXT = re.compile(_PUNCTUATION + _PAIR.removeprefix(r"(?<![\w.])"), re.ASCII)
_MOST_UNLABELLED = 64
_MOST_POINTS = 2048

_SIZE = re.compile(
    r"[x×] ?\d{2,5}(?!\d)|eight\\?[\"']? ?[:=] ?\d{2,5}(?![\d.])"
    r"|[sS]ize[\\\"':= ]{1,6}[(\[]\d{2,5}, ?\d{2,5}(?=[)\]])"
)
_FRAME = re.compile(
    r"(?:frame|image|img|resolution|camera|preview|video|分辨率|帧|图像|图片|画面)"
    r"(?P<between>[^\n\d]{0,24}?(?:\d{1,9}[^\n\d.x×]{1,16}?)?)"
    r"(?P<width>\d{2,5})"
    r"(?: ?[x×] ?|, ?|[, ]{1,2}\\?[\"']?\w{0,6}height\W{1,5})(?P<height>\d{2,5})\Z",
    re.IGNORECASE,
)


class KeyedRun(Run):
    """Such as `"x": 120, "y": 80, "w": 200, "h": 180`. Only the values are replaced."""

    line_end = re.compile(rf"(?:{_PUNCTUATION}\r?\n){{1,4}}+")
    needs_text = True

    def __init__(self, text: str, start: int, place: Place) -> None:
        super().__init__(text, start, place)
        self._across = self._down = 0
        self._is_relative = True
        self._has_corner = False

    def read(self, text: str, start: int, stop: int) -> int:
        # The limit hands control back to the scanner, which bounds what it holds.
        while self._across < _MOST_POINTS and (pair := _NEXT.match(text, start, stop)):
            value = float(pair["value"])
            self._hash.update(pair["value"].encode() + b" ")
            self._across += not pair["down"]
            self._down += bool(pair["down"])
            self._has_corner = self._has_corner or pair["down"] not in (None, "h", "height")
            self._is_relative = self._is_relative and 0 <= value <= 1 and round(value, 2) == value
            start = pair.end()
        return start

    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        return not prefix and self._across < _MOST_POINTS and bool(_NEXT.match(text, start, stop))

    def rule(self) -> str | None:
        if min(self._across, self._down) < 2 or not self._has_corner or self._is_relative:
            return None
        is_named = mentions(self._place.before, Label.BOX, Label.FACE, Label.LANDMARKS)
        return BOX_COORDINATES if is_named or self._down >= _MOST_UNLABELLED else None

    def replacement(self, rule: str, text: str, style: Style) -> str:
        is_box = not mentions(self._place.before, Label.LANDMARKS) and self._down < _MOST_UNLABELLED
        pairs = _PAIRS.finditer(text)
        largest = max((abs(float(pair["value"])) for pair in pairs), default=0)
        frame = ((1, 1) if largest <= 1 else style.frame) if is_box else None

        def replace(pair: re.Match[str]) -> str:
            value = frame and _share(float(pair["value"]), frame[bool(pair["down"])])
            quote = pair["is"].rstrip(" :=")
            return pair[0].removesuffix(pair["value"]) + (value or quote + REDACTED + quote)

        return _PAIRS.sub(replace, text)


def relative_boxes(values: Sequence[float], frame: FrameSize | None) -> list[str] | None:
    """Each of x, y, x, y as a share of the frame, or None if they do not fit a known frame."""
    frame = (1, 1) if all(value <= 1 for value in values) else frame
    if not frame or len(values) % 4:
        return None
    shares = [_share(value, frame[place % 2]) for place, value in enumerate(values)]
    return None if "" in shares else shares


def stated_frame(text: str) -> FrameSize | None:
    """The last frame size that `text` states, as in `frame 640x480`."""
    for size in reversed(list(_SIZE.finditer(text))[-8:]):
        frame = _FRAME.search(text, max(0, size.start() - 64), size.end())
        if frame and not mentions(frame["between"], Label.BOX, Label.FACE, Label.INPUT):
            width, height = int(frame["width"]), int(frame["height"])
            if width and height:
                return width, height
    return None


def _share(value: float, side: int) -> str:
    # A detector's box may overhang the frame a little.
    return f"{min(max(0.0, value / side), 1.0):.2f}" if -0.25 <= value / side <= 1.25 else ""
