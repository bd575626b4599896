"""How sure the tagger must be of a name. The figures were chosen on the benchmarks' tuning sets."""

import math
import re
from typing import NamedTuple

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.tagger.lists import ListKind, ListOf
from trtguard.scan.detectors.text.tagger.tagging import Mention


class Thresholds(NamedTuple):
    """Log odds: 0 is an even chance, 2.2 is 90% and 4.6 is 99%."""

    picked: float  # The screen's, for a word to reach the encoder.
    picked_in_long_text: float
    name: float
    sure_name: float  # The most that a full name needs to be the first of a long text.
    address: float


GATE = Thresholds(picked=-3, picked_in_long_text=-1.5, name=1.1, sure_name=3.5, address=4)
SCRUB = Thresholds(picked=-5, picked_in_long_text=-4, name=0, sure_name=2, address=2)

_LONE = 1.5  # Added where there is little to go by: for an entry, and for a single word.
_UNDER_HEADER = 1.2  # Added for a cell that has no column around it.
_CHINESE = 0.5  # Added in Chinese, where many words start as a name does.

_LETTER_AND_WORD = re.compile(r"[a-zA-Z][\W_]+[a-z]+|[a-z]+[\W_]+[a-z]")
# Machine learning names its methods and models as people are named, and all our users write of it.
_METHOD = re.compile(r"(?i)adam|xavier|glorot|kaiming|he|huber|nesterov|(?:al)?bert|roberta|bart")
_TRAINING = re.compile(
    r"(?i)optim|train|\binit|loss|model|layer|gradient|sgd|\blr\b|训练|优化|模型"
)
_PATH = re.compile(r"[\w./\\-]+\.\w+\s*", re.ASCII)
_ACRONYM = re.compile("[A-Z]{1,3}")


def is_sure(name: Mention, least: Thresholds, doubt: float) -> bool:
    """Whether a name shows that its text has names. Few other things look like a full one."""
    most = least.sure_name + _LONE * name.is_one_word
    return name.log_odds >= min(least.name + doubt, most)


def extra_odds(name: Mention, line: str, header: str, kind: TextKind, listing: ListKind) -> float:
    """The further log odds that a name needs where there is little to go by. Infinite for never."""
    if _METHOD.fullmatch(line, name.start, name.end) and _TRAINING.search(f"{header} {line}"):
        return math.inf
    if kind is TextKind.NAME:
        # In "a.jsonl", the letter is no initial.
        if name.is_one_word or _LETTER_AND_WORD.fullmatch(line, name.start, name.end):
            return math.inf
        return 2 * _LONE if listing.holds is ListOf.THINGS else 0
    if name.is_in_noise or _ACRONYM.fullmatch(line, name.start, name.end):
        return 3 * _LONE
    if "^" in line[name.start : name.end] and not line.isupper():
        return 2 * _LONE  # Scanners join the words of a protocol as DICOM does those of a name.
    chinese = _CHINESE if line[name.start] >= "\u2e80" else 0
    if not name.fills_line and _PATH.fullmatch(line):  # Data sets name their files for towns.
        return math.inf if name.is_one_word else _LONE * bool(header)
    if not name.fills_line:
        return 2 * _LONE if name.is_one_word and line.startswith("_", name.end) else chinese
    # In small letters, foreign words for dishes and breeds look like names.
    lower = 2 * _LONE * (line.islower() and listing.holds is not ListOf.TEXT)
    if listing.holds is ListOf.SOME_PEOPLE:
        return lower
    if name.is_one_word and not (header and listing.holds is ListOf.TEXT):
        return math.inf
    if listing.holds is ListOf.TEXT:
        return _UNDER_HEADER + chinese if header else 0
    return max(lower, _LONE)
