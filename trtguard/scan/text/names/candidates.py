"""Where a name can be: runs of words that the lists settle, or that are worth the model's time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from trtguard.formats.items import TextKind
from trtguard.scan.text.catalogue.people import ROLES
from trtguard.scan.text.names.lookalikes import (
    COMMONEST_SURNAMES,
    PARTICLES,
    PHRASES,
    PLACES_BEFORE,
    SENTENCE_WORDS,
    THINGS_NAMED_AFTER,
    TITLES,
)
from trtguard.scan.text.names.words import Lexicon, Word

_LETTER = "A-Za-zÀ-ÖØ-öø-ɏͰ-ϿЀ-ӿḀ-ỿ"
_SMALL = _LETTER.replace("A-Z", "")
# JohnSmith is two words, but McDonald and O'Neil are one.
WORD = re.compile(
    f"(?:Ma?c|[OD]')?[A-Z][{_SMALL}]*[a-z][{_SMALL}]*|[A-ZÀ-Þ]+(?![{_SMALL}])|[{_LETTER}][{_SMALL}]*"
)
_JOINER = re.compile(r"|[ _.^+-]|\. |, ?| \. | {2}")
_BLOB = re.compile(r"[A-Za-z0-9+/]*")
_ASSIGNED_TO = re.compile(
    rf"""(?i)(?:{ROLES}|user|login|by)(?:_?(?:name|id))?["']? ?[:=] ?["']?\Z"""
)
_REACH = 80


@dataclass(frozen=True, slots=True)
class Token:
    text: str = field(repr=False)
    start: int
    end: int
    word: Word

    @property
    def is_filler(self) -> bool:
        """An initial or a particle, which may stand inside a name."""
        return len(self.text) == 1 or self.text.lower() in PARTICLES


@dataclass(frozen=True, slots=True)
class Candidate:
    tokens: tuple[Token, ...]
    settled: bool = False  # The lists alone say that it is a name.
    titled: bool = False
    in_sentence: bool = False


def find(text: str, kind: TextKind, lexicon: Lexicon) -> Iterator[Candidate]:
    suspects = {word for word in set(WORD.findall(text)) if _may_be_in_a_name(word, lexicon)}
    done = 0
    for match in WORD.finditer(text) if suspects else ():
        if match[0] not in suspects or match.start() < done:
            continue
        run = _run_around(
            text, Token(match[0], *match.span(), lexicon.look_up(match[0])), done, lexicon
        )
        if (candidate := _judge(text, run, kind)) and not _is_encoded(text, run):
            done = run[-1].end
            yield candidate


def _may_be_in_a_name(spelling: str, lexicon: Lexicon) -> bool:
    word = lexicon.look_up(spelling)
    if word.given or word.pinyin_surname or spelling.lower() in TITLES:
        return True
    if word.ordinary or not 2 < len(spelling) < 25:
        return False
    return _is_capitalised(spelling) or (word.surname and len(spelling) > 4)


def _is_capitalised(spelling: str) -> bool:
    return spelling[0].isupper() and not spelling.isupper()


def _run_around(text: str, anchor: Token, limit: int, lexicon: Lexicon) -> list[Token]:
    """The anchor and its neighbours, as far as they could belong to the same name."""
    run = [anchor]
    while len(run) < 6 and (match := WORD.search(text, run[-1].end, run[-1].end + 32)):
        token = Token(match[0], *match.span(), lexicon.look_up(match[0]))
        if not _continues(text, run[-1], token, token, anchor):
            break
        run.append(token)
    earlier = [*WORD.finditer(text, max(anchor.start - 40, limit), anchor.start)]
    for match in reversed(earlier[-2:]):
        token = Token(match[0], *match.span(), lexicon.look_up(match[0]))
        if not _continues(text, token, run[0], token, anchor):
            break
        run.insert(0, token)
    while run[-1].is_filler and run[-1] is not anchor and not run[-1].text.isupper():
        run.pop()
    while run[0].is_filler and run[0] is not anchor and text[run[0].end] != ".":
        run.pop(0)
    return run


def _continues(text: str, left: Token, right: Token, new: Token, anchor: Token) -> bool:
    joiner = text[left.end : right.start]
    if not _JOINER.fullmatch(joiner):
        return False
    if "." in joiner and " " in joiner and len(left.text) > 1 and left.text.lower() not in TITLES:
        return False
    if "," in joiner and not (
        left.word.plain_surname and right.word.plain_given and not left.word.frequent
    ):
        return False
    if new.is_filler:
        return bool(joiner)
    same_case = (new.text.islower(), new.text.isupper()) == (
        anchor.text.islower(),
        anchor.text.isupper(),
    )
    if new is right and left.text.lower() in TITLES:
        return (
            _is_capitalised(new.text) or not new.word.ordinary or (new.word.surname and same_case)
        )
    # French and East Asian forms put the surname in capitals.
    if not same_case and (
        new.text.islower()
        or anchor.text.islower()
        or not (new.word.plain_surname or new.word.plain_given)
    ):
        return False
    word = new.word
    return (
        not word.ordinary
        or word.given
        or word.pinyin_surname
        or (new is right and (word.surname or (word.pinyin and left.word.pinyin_surname)))
    )


def _judge(text: str, run: list[Token], kind: TextKind) -> Candidate | None:
    titled = (
        run[0].text.lower() in TITLES and len(run) > 1 and " " in text[run[0].end : run[1].start]
    )
    if is_named_thing(text, run):
        return None
    tokens = tuple(token for token in run if token.text.lower() not in TITLES)
    words = [token for token in tokens if not token.is_filler]
    if not words or text.startswith("@", tokens[-1].end):
        return None
    if any(_is_listed_pair(text, *pair) for pair in pairwise(words)):
        return Candidate(tokens, settled=True)
    start, end = tokens[0].start, tokens[-1].end
    preceding = text[max(start - _REACH, 0) : start].rpartition("\n")[2]
    if words[0].word.plain_given and _ASSIGNED_TO.search(preceding):
        return Candidate(tokens, settled=True)
    # Inside an identifier, a path or a handle, one word is too little to go on.
    glued = bool(re.search(r"[\w/\\@#]\Z|\w[.-]\Z", preceding, re.ASCII)) or bool(
        re.match(r"[\w/\\(=]|[.-]\w", text[end : end + 2], re.ASCII)
    )
    around = f"{preceding} {text[end : end + _REACH].partition(chr(10))[0]}".lower().split()
    in_sentence = kind is not TextKind.NAME and not glued and not SENTENCE_WORDS.isdisjoint(around)
    if titled or _is_worth_asking(
        text,
        words,
        kind,
        in_sentence=in_sentence,
        has_company=bool(around) and not glued,
        has_initial=len(tokens) > len(words),
    ):
        return Candidate(tokens, titled=titled, in_sentence=in_sentence)
    return None


def _is_listed_pair(text: str, first: Token, second: Token) -> bool:
    a, b = first.word, second.word
    joiner = text[first.end : second.start]
    capitalised = _is_capitalised(first.text) and _is_capitalised(second.text)
    if (a.pinyin_surname and b.pinyin) or (b.pinyin_surname and a.pinyin):
        surname, other = (first, second) if a.pinyin_surname and b.pinyin else (second, first)
        plain = not (a.ordinary or b.ordinary) and len(surname.text + other.text) > 4
        if plain or (capitalised and joiner == " " and not (a.ordinary and b.ordinary)):
            return True
    if a.plain_given and b.plain_surname:
        return capitalised or a.frequent or min(len(first.text), len(second.text)) > 4
    if a.plain_given and a.frequent and b.surname:
        return capitalised or (len(first.text) > 3 and second.text.lower() in COMMONEST_SURNAMES)
    if a.given and b.plain_surname:
        return len(second.text) > 4 and (capitalised or b.familiar)
    if a.given and second.text.lower() in COMMONEST_SURNAMES:
        return first.text.lower() in (
            "mark",
            "bill",
            "jack",
            "ben",
            "adam",
            "grace",
            "frank",
            "bob",
        )
    # The surname first, as in lists and DICOM.
    return (
        a.plain_surname
        and b.plain_given
        and (b.frequent or "^" in joiner)
        and (joiner != " " or not first.text.islower())
    )


def _is_worth_asking(
    text: str,
    words: Sequence[Token],
    kind: TextKind,
    *,
    in_sentence: bool,
    has_company: bool,
    has_initial: bool,
) -> bool:
    first, capitalised = words[0], _is_capitalised(words[0].text)
    if len(words) > 1:
        if not capitalised:
            return any(token.word.plain_given for token in words) or (
                in_sentence and any(token.word.plain_surname for token in words)
            )
        camel = all(left.end == right.start for left, right in pairwise(words))
        return first.word.plain_given or (
            not camel and (first.word.given or not first.word.ordinary)
        )
    if kind is TextKind.NAME or not has_company:
        return has_initial and capitalised and first.word.plain_surname
    if first.word.plain_given and first.word.frequent:
        return capitalised or in_sentence
    if not in_sentence or (kind is TextKind.LOG and not first.word.plain_given):
        return has_initial and capitalised and first.word.plain_surname
    if capitalised:
        return (
            first.word.given
            or first.word.surname
            or not (first.word.familiar or first.word.ordinary)
        )
    return has_initial and not first.word.ordinary


def is_named_thing(text: str, tokens: Sequence[Token]) -> bool:
    """Whether these words are a brand, or the start of a breed, place, firm or disease."""
    start, end = tokens[0].start, tokens[-1].end
    words = [token.text.lower() for token in tokens]
    if any(
        " ".join(words[index : index + size]) in PHRASES
        for size in (2, 3)
        for index in range(len(words))
    ):
        return True
    following = re.match(
        r"(?:'s?)?(?:[ _-]|, (?=Inc|Ltd|LLC)| (?:and|&) (?=Sons|Co\b))(\w[^\W_]*)",
        text[end : end + 32],
    )
    previous = re.search(r"([^\W_]+)\.?[ _-]\Z", text[max(start - 8, 0) : start])
    if (
        previous
        and previous[1].lower() in PLACES_BEFORE
        and previous[1][0].isupper()
        and len(words) == 1
    ):
        return True
    if words[0] in PLACES_BEFORE or (
        len(words) > 1 and words[-1] in THINGS_NAMED_AFTER and not tokens[0].word.frequent
    ):
        return True
    if not following or following[1].lower() not in THINGS_NAMED_AFTER:
        return False
    # "John Smith test results" is about a person, but "Smith test" and "John Smith Ltd" are not.
    return (
        len(words) == 1
        or not tokens[0].word.plain_given
        or (following[1][0].isupper() and following[0][0] != "_" and not following[1].isupper())
        or following[1].lower() in ("ltd", "inc", "llc", "plc", "gmbh")
    )


def _is_encoded(text: str, run: Sequence[Token]) -> bool:
    """Base64 spells short names by chance."""
    start, end = run[0].start, run[-1].end
    left = _BLOB.match(text[max(start - 40, 0) : start][::-1])
    right = _BLOB.match(text, end, end + 40)
    blob = f"{left[0] if left else ''}{right[0] if right else ''}"
    return len(re.findall(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]", blob)) >= 5
