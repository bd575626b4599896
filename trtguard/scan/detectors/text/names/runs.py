"""Finds the words that may be part of a name, and grows each into a run with its neighbours."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from trtguard.scan.detectors.text.names.lookalikes import PARTICLES, SHORT_NAMES, TITLES
from trtguard.scan.detectors.text.names.words import Lexicon, Word

_SMALL = "a-zÀ-ÖØ-öø-ɏͰ-ϿЀ-ӿḀ-ỿ"
# JohnSmith is two words, but McDonald and O'Neil are one.
WORD = re.compile(
    f"(?:Ma?c|[OD]')?[A-Z][{_SMALL}]*[a-z][{_SMALL}]*|[A-ZÀ-Þ]+(?![{_SMALL}])"
    f"|[A-Z{_SMALL}][{_SMALL}]*"
)
_JOINER = re.compile(r"|[ _.^+-]|\. |, ?| \. | {2}")
# Blanks out what is in no word, so that `bytes.split` can list a text's words at C speed.
_LETTERS_ONLY = bytes(c if c > 127 or chr(c).isalpha() or c == 39 else 32 for c in range(256))
_LONG_BLOB = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}")
_EVERYWHERE = ("will", "may", "max")  # Too frequent in lower case to look at each time.
_LONGEST_RUN = 6


@dataclass(frozen=True, slots=True)
class Token:
    text: str = field(repr=False)
    start: int
    end: int
    word: Word

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_capitalised(self) -> bool:
        return _is_capitalised(self.text)

    @property
    def is_filler(self) -> bool:
        """An initial or a particle, which may stand inside a name."""
        return len(self.text) == 1 or self.lower in PARTICLES


def anchors(text: str, lexicon: Lexicon) -> Iterator[Token]:
    """Each word that could be part of a name, in order."""
    text = _LONG_BLOB.sub(_blanked_if_encoded, text)
    chunks = set(text.encode(errors="replace").translate(_LETTERS_ONLY).split())
    words = set(WORD.findall(b" ".join(chunks).decode()))
    suspects = {word for word in words if len(word) > 1 and _may_be_in_a_name(word, lexicon)}
    for match in occurrences(text, suspects):
        if not _is_hexadecimal(text, match):
            yield Token(match[0], *match.span(), lexicon.look_up(match[0]))


def _blanked_if_encoded(match: re.Match[str]) -> str:
    """Blank out base64, which is told from a path by its many capitals and changes of case."""
    blob = match[0]
    changes, capitals = len(re.findall("[a-z][A-Z]", blob)), sum(map(str.isupper, blob))
    return " " * len(blob) if changes > len(blob) / 10 and capitals > len(blob) / 3 else blob


def _is_hexadecimal(text: str, match: re.Match[str]) -> bool:
    """Whether the word is part of a hexadecimal digest, which can spell "abe" or "dee"."""
    edges = text[max(match.start() - 1, 0) : match.end() + 1]
    return not match[0].strip("abcdef") and any(map(str.isdigit, edges))


def occurrences(text: str, suspects: set[str]) -> Iterator[re.Match[str]]:
    """Where these words stand. A few are quicker to look for than all words are to list."""
    if len(suspects) > 64:
        yield from (match for match in WORD.finditer(text) if match[0] in suspects)
        return
    starts = set()
    for suspect in suspects:
        start = -1
        while (start := text.find(suspect, start + 1)) >= 0:
            if not (suspect[0].islower() and start and WORD.match(text[start - 1])):
                starts.add(start)
    for start in sorted(starts):
        first = start
        while first and start - first < 64 and WORD.match(text[first - 1]):
            first -= 1
        match = next((m for m in WORD.finditer(text, first) if m.start() >= start), None)
        if match and match.start() == start and match[0] in suspects:
            yield match


def _may_be_in_a_name(spelling: str, lexicon: Lexicon) -> bool:
    word, lower = lexicon.look_up(spelling), spelling.lower()
    if word.plain_given or word.pinyin_surname or lower in SHORT_NAMES:
        return True
    if lower in TITLES:
        return spelling != "ms"  # Milliseconds, on every line of a log.
    if word.ordinary:
        return word.given and (_is_capitalised(spelling) or lower not in _EVERYWHERE)
    long_surname = word.surname and len(spelling) > 4
    return 2 < len(spelling) < 25 and (_is_capitalised(spelling) or long_surname)


def _is_capitalised(spelling: str) -> bool:
    return spelling[0].isupper() and not spelling.isupper()


def run_around(text: str, anchor: Token, limit: int, lexicon: Lexicon) -> list[Token]:
    """The anchor and its neighbours after `limit`, as far as they could be the same name."""
    run = [anchor]
    while len(run) < _LONGEST_RUN and (match := WORD.search(text, run[-1].end, run[-1].end + 32)):
        token = Token(match[0], *match.span(), lexicon.look_up(match[0]))
        last = run[-1]
        if not (_are_joined(text, last, token, len(run)) and _may_follow(last, token, anchor)):
            break
        run.append(token)
    earlier = [*WORD.finditer(text, max(anchor.start - 32, limit), anchor.start)]
    for match in reversed(earlier[-2:]):
        token = Token(match[0], *match.span(), lexicon.look_up(match[0]))
        if not (_are_joined(text, token, run[0], len(run)) and _may_precede(token, anchor)):
            break
        run.insert(0, token)
    while run[-1].is_filler and run[-1] is not anchor and not _is_initial(run[-1]):
        run.pop()
    while run[0].is_filler and run[0] is not anchor and text[run[0].end] != ".":
        run.pop(0)
    return run


def _is_initial(token: Token) -> bool:
    return token.text.isupper() and token.text not in ("I", "A")


def _are_joined(text: str, left: Token, right: Token, length: int) -> bool:
    joiner = text[left.end : right.start]
    if not _JOINER.fullmatch(joiner):
        return False
    if "." in joiner and " " in joiner:
        return len(left.text) == 1 or left.lower in TITLES
    if "," in joiner:
        is_surname = left.word.plain_surname and not left.word.frequent
        return length == 1 and is_surname and right.word.plain_given
    return bool(joiner) or not (left.is_filler or right.is_filler)


def _may_follow(last: Token, new: Token, anchor: Token) -> bool:
    word = new.word
    if new.is_filler:
        return True
    if last.lower in TITLES:
        is_plain_title = last.lower in ("mr", "mrs") and not word.ordinary and len(new.text) > 3
        return new.is_capitalised or word.plain_given or word.plain_surname or is_plain_title
    # Such as "Brown" in "Ann Brown", or "Ming" in "Li Ming".
    completes = word.surname or (word.pinyin and last.word.pinyin_surname)
    if _is_initial(last) and anchor.is_capitalised:
        completes = completes or new.is_capitalised
    return _agrees_in_case(new, anchor) and (completes or _is_unusual(word))


def _may_precede(new: Token, anchor: Token) -> bool:
    if new.is_filler or new.lower in TITLES:
        return True
    return _agrees_in_case(new, anchor) and _is_unusual(new.word)


def _is_unusual(word: Word) -> bool:
    return not word.ordinary or word.given or word.pinyin_surname


def _agrees_in_case(new: Token, anchor: Token) -> bool:
    if new.text.islower() or anchor.text.islower():
        return new.text.islower() == anchor.text.islower()
    # French and East Asian forms put the surname in capitals.
    listed = new.word.plain_surname or new.word.plain_given
    return listed or new.text.isupper() == anchor.text.isupper()
