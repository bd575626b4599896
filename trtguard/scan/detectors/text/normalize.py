"""Undoes the spellings that hide a value from a pattern, and maps offsets back to the original."""

import html
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from urllib.parse import unquote

from trtguard.runtime.regexes import re
from trtguard.scan.detectors.text.rule import CELL_BREAK

_MARKS = "\u0300-\u036f"
# Anything but ASCII and the Chinese, Latin and Cyrillic letters that NFKC leaves alone.
# Left uncompiled, as wide ranges slow the start-up.
_UNUSUAL = f"[^\x00-\x7f\u4e00-\u9fff\xc0-\u0131\u0410-\u044f][{_MARKS}]{{0,8}}"
_ESCAPE = re.compile(
    r"%(?:25)?[0-7][0-9A-Fa-f]|%[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3}"
    r"|\\u[0-9A-Fa-f]{4}|&#\d{2,6};|&#[xX][0-9A-Fa-f]{2,5};|&(?:commat|period|nbsp|quot);"
)
_LOOKALIKES = dict.fromkeys("‐‑‒–−", "-") | dict.fromkeys("‘’", "'") | dict.fromkeys("“”", '"')
# Cyrillic and Greek letters that are drawn like Latin ones, and digits spelled out in Chinese.
_TWINS = "АВЕКМНОРСТУХІаеорсухΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "ABEKMHOPCTYXIaeopcyxABEZHIKMNOPTYX"
_NUMERALS = "〇零一幺二三四五六七八九", "001123456789"
_AS_ASCII = str.maketrans(_TWINS[0] + _NUMERALS[0], _TWINS[1] + _NUMERALS[1])
_DISGUISE = f"[{_TWINS[0]}][A-Z]{{0,5}}\\d\\d|\\d[{_TWINS[0]}]|[{_NUMERALS[0]}]{{7}}"
_DISGUISED_CODE = (
    rf"(?<![^\W_])(?=(?:[^\W\d]{{0,6}}\d){{4}})[0-9A-Za-z{_TWINS[0]}]{{6,34}}+(?![^\W_])"
    rf"|(?<![{_NUMERALS[0]}])(?!.?一二三四五六七)[{_NUMERALS[0]}]{{7,}}"
)
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u3164\ufe00-\ufe0f]")


@dataclass(frozen=True, slots=True)
class NormalizedText:
    """A normalised text, with the edits that map its offsets back to the original."""

    text: str = field(repr=False)
    # Each stretch whose length changed: its start and end here, then its start and end before.
    edits: list[tuple[int, int, int, int]] = field(default_factory=list)
    source: "NormalizedText | None" = None

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self.edits:
            if index := bisect_right(self.edits, start, key=lambda edit: edit[0]):
                _, stop, was_start, was_stop = self.edits[index - 1]
                start = was_start if start < stop else was_stop + start - stop
            if index := bisect_left(self.edits, end, key=lambda edit: edit[0]):
                _, stop, _, was_stop = self.edits[index - 1]
                end = was_stop + max(end - stop, 0)
        return self.source.original_span(start, end) if self.source else (start, end)


def readings(text: str) -> Iterator[NormalizedText]:
    """The text in NFKC, then the stretches around any escapes with those decoded.

    Both are searched, because decoding can hide a value too: `LIKE '%4111111111111111%'`.
    """
    plain = _folded(NormalizedText(text))
    yield plain
    if "%" in plain.text or "\\u" in plain.text or "&" in plain.text:
        escapes = list(_ESCAPE.finditer(plain.text))
        if escapes:
            yield _folded(_edited(plain, _decoded(plain.text, escapes)))


def fold(text: str) -> str:
    return _folded(NormalizedText(text)).text


def _folded(reading: NormalizedText) -> NormalizedText:
    if reading.text.isascii():
        return reading
    folded = _edited(reading, _foldings(reading.text))
    if not re.search(_DISGUISE, folded.text):
        return folded
    # One character stands for one, so the offsets hold.
    text = re.sub(_DISGUISED_CODE, lambda code: code[0].translate(_AS_ASCII), folded.text)
    return replace(folded, text=text)


def _foldings(text: str) -> Iterator[tuple[int, int, str]]:
    done = 0
    for match in re.finditer(_UNUSUAL, text):
        start, end = match.span()
        if start > done and unicodedata.combining(text[start]):
            start -= 1
        if (folded := _fold_cluster(text[start:end])) != text[start:end]:
            yield start, end, folded
        done = end


@lru_cache(maxsize=4096)
def _fold_cluster(cluster: str) -> str:
    return "".join(
        str(unicodedata.decimal(char)) if char.isdecimal() else _LOOKALIKES.get(char, char)
        for char in unicodedata.normalize("NFKC", _INVISIBLE.sub("", cluster))
        if unicodedata.category(char) not in ("Cf", "Cs")
    )


def _decoded(text: str, escapes: list[re.Match[str]]) -> Iterator[tuple[int, int, str]]:
    """Decode each escape, and drop the lines that have none."""
    done = kept_until = 0
    for match in escapes:
        start, end = match.span()
        line_start = text.rfind("\n", done, start) + 1
        if line_start > kept_until:
            yield kept_until, line_start, CELL_BREAK
        yield start, end, _decode(match[0])
        if end > kept_until:
            kept_until = line_end if (line_end := text.find("\n", end)) >= 0 else len(text)
        done = end
    yield kept_until, len(text), ""


@lru_cache(maxsize=4096)
def _decode(escape: str) -> str:
    if escape[0] == "%":
        return unquote(unquote(escape))
    return html.unescape(escape) if escape[0] == "&" else chr(int(escape[2:], 16))


def _edited(source: NormalizedText, changes: Iterable[tuple[int, int, str]]) -> NormalizedText:
    pieces, edits, done, shift = [], [], 0, 0
    for start, end, replacement in changes:
        pieces += [source.text[done:start], replacement]
        if len(replacement) != end - start:
            edits.append((start + shift, start + shift + len(replacement), start, end))
            shift += len(replacement) - (end - start)
        done = end
    return NormalizedText("".join([*pieces, source.text[done:]]), edits, source)
