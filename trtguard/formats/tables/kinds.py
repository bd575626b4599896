"""What kind of value a cell holds. A header is told from data by differing in kind."""

import re
from collections import Counter
from collections.abc import Iterable

from trtguard.core.backports import StrEnum

# How R, pandas, Excel, databases and people mark a missing value.
MISSING = frozenset(("", "-", "?", "#n/a", "<na>", "n/a", "na", "nan", "nat", "none", "null"))


class Kind(StrEnum):
    MISSING = "missing"
    NUMBER = "number"
    FIGURES = "figures"  # Digits with punctuation: a date, a time or a phone number.
    PROSE = "prose"  # An e-mail address, or a text too long for a header.
    CODE = "code"  # Letters and digits, with no space.
    WORDS = "words"


NUMERIC = (Kind.NUMBER, Kind.FIGURES)
TEXTUAL = (Kind.WORDS, Kind.CODE)

_KIND = re.compile(
    r"(?P<number>[-+$]?(?:\d+(?:[.,]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)? ?%?|[-+]?[Ii]nf)"
    r"|(?P<figures>[-+(]?\d[-+\d.,:/() TZ]*)|(?P<prose>.{100,}|\S+@\S+\.\S+)|(?P<code>\S*\d\S*)",
    re.DOTALL,
)


def kind_of(cell: str) -> Kind:
    cell = cell.strip()
    if len(cell) >= 100:
        return Kind.PROSE
    if cell.lower() in MISSING:
        return Kind.MISSING
    match = _KIND.fullmatch(cell)
    return Kind(match.lastgroup or "") if match else Kind.WORDS


def usual_kind(kinds: Iterable[Kind]) -> Kind:
    """The kind of most of a column's values. It is WORDS for a column that mixes kinds."""
    counts = Counter(kind for kind in kinds if kind is not Kind.MISSING)
    if not counts:
        return Kind.MISSING
    kind, count = counts.most_common(1)[0]
    return kind if 2 * count > counts.total() else Kind.WORDS


def is_label(cell: str, words: int = 6) -> bool:
    """Whether a cell is short enough for a header, and is no sentence."""
    chinese = 0 if cell.isascii() else sum("\u4e00" <= letter <= "\u9fff" for letter in cell)
    is_short = len(cell) < 60 and max(len(cell.split()), chinese // 4) <= words
    return is_short and not cell.endswith((".", "。", "!", "?"))
