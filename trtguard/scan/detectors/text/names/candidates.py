"""Picks the runs of words that may be names, and the score that each needs from the model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.catalogue.people import ROLES
from trtguard.scan.detectors.text.names import lookalikes, runs, things
from trtguard.scan.detectors.text.names.runs import Token
from trtguard.scan.detectors.text.names.words import Lexicon

CERTAIN = 0.0  # The `min_score` of a name that the word lists decide without the model.

_REACH = 60
_NUMBER = re.compile(r"\d(?:[\da-f.:-]*\d)?")
_ASSIGNED_TO = re.compile(
    rf"""(?i)(?:{ROLES}|user|login|by)(?:_?(?:name|id))?["']? ?[:=] ?["']?\Z"""
)
_INTRODUCED = re.compile(
    r"(?i)\b(?:your name\?|(?:calls?|called|named?) (?:me|him|her)|name(?: is|'s|:)|i am|i'm|dear"
    r"|hi|hello|(?:regards|sincerely|thanks),|(?:wife|husband|son|daughter|mother|father"
    r"|brother|sister|friend|colleague|patient|nurse|customer),?) \Z"
)
# A sentence does not reach past a line's end or into the next quoted entry of a list.
_BOUNDARY = re.compile(r"""\n|["'] ?[,:] ?["'\d{\[]""")
_OPENS_SENTENCE = re.compile(r"""(?:\A|[.!?:])[\s"']*\Z""")
_SPOKEN_TO_OR_OF = re.compile(
    r" ?[,:] | ?' ?s | (?:\w{3,}ed|said|says|told|was|has|had|is|will|went|spent|took|wrote|came"
    r"|got|left|lives|works|and)\b"
)
_HUMAN_VERB = re.compile(
    r" (?:said|told|spent|went|came|visited|called|phoned|paid|bought|signed)\b"
)
_GLUED_LEFT = re.compile(r"[\w/\\@#]\Z|\w[.-]\Z", re.ASCII)
_GLUED_RIGHT = re.compile(r"[\w/\\(=\[]|[.-]\w", re.ASCII)


@dataclass(frozen=True, slots=True)
class Candidate:
    tokens: tuple[Token, ...]
    min_score: float  # The least score from the model that makes it a name.
    in_sentence: bool = False
    # It stands alone and no list knows it, so it is decided with the other such entries.
    is_entry: bool = False


@dataclass(frozen=True, slots=True)
class _Surroundings:
    """What stands around a run of words."""

    before: str
    after: str
    is_glued: bool  # Inside an identifier, a path or a handle.
    in_sentence: bool = False
    is_personal: bool = False  # The sentence speaks of or to somebody.
    is_foreign: bool = False


def find(text: str, kind: TextKind, lexicon: Lexicon) -> Iterator[Candidate]:
    done = 0
    harmless = set()
    for anchor in runs.anchors(text, lexicon):
        if anchor.start < done or (template := _template(text, anchor)) in harmless:
            continue
        run = runs.run_around(text, anchor, done, lexicon)
        candidate = _classify(text, run, kind)
        if not candidate:
            harmless.add(template)
            continue
        done = run[-1].end
        if not (things.is_named_thing(text, run) or things.is_encoded(text, run)):
            yield candidate


def _template(text: str, anchor: Token) -> tuple[str, str, str]:
    """A word in its line, without the numbers and ids in which the lines of a log differ."""
    before = text[max(anchor.start - _REACH, 0) : anchor.start].rpartition("\n")[2]
    after = text[anchor.end : anchor.end + _REACH].partition("\n")[0]
    return _NUMBER.sub("0", before), anchor.text, _NUMBER.sub("0", after)


def _classify(text: str, run: list[Token], kind: TextKind) -> Candidate | None:
    tokens = tuple(token for token in run if token.lower not in lookalikes.TITLES)
    words = [token for token in tokens if not token.is_filler]
    if not words or text.startswith("@", tokens[-1].end):
        return None
    first = words[0]
    if kind is not TextKind.NAME and _is_double_barrelled(text, run):
        return None
    if any(_is_listed_pair(text, *pair) for pair in pairwise(words)):
        return Candidate(tokens, CERTAIN)
    if run[0].lower in lookalikes.TITLES and " " in text[run[0].end : run[1].start]:
        listed = first.word.plain_given or first.word.plain_surname
        return Candidate(tokens, CERTAIN if listed and first.is_capitalised else 0.4, True)
    if len(tokens) == 1 and not (first.is_capitalised or first.word.plain_given):
        return None
    around = _surroundings(text, tokens, kind)
    if first.word.plain_given and _ASSIGNED_TO.search(around.before):
        return Candidate(tokens, CERTAIN)
    nameable = first.word.given or not (first.word.ordinary or first.word.familiar)
    if first.is_capitalised and nameable and _INTRODUCED.search(around.before):
        if first.word.frequent and not around.is_glued:
            return Candidate(tokens, CERTAIN)
        return Candidate(tokens, 0.5 if first.word.given else 0.9, True)
    if around.is_foreign and not (first.word.frequent and first.is_capitalised):
        return None
    if len(words) > 1:
        return _classify_several(text, tokens, words, around)
    min_score = _min_score_alone(first, around, kind, has_initial=len(tokens) > 1)
    return Candidate(tokens, min_score, around.in_sentence) if min_score else None


def _surroundings(text: str, tokens: Sequence[Token], kind: TextKind) -> _Surroundings:
    start, end = tokens[0].start, tokens[-1].end
    line = text[max(start - _REACH, 0) : start].rpartition("\n")[2]
    after = _BOUNDARY.split(text[end : end + _REACH], maxsplit=1)[0]
    glued = bool(_GLUED_LEFT.search(line[-2:]) or _GLUED_RIGHT.match(after))
    if glued or kind is TextKind.NAME:
        return _Surroundings(line, after, glued)
    sentence = f"{_BOUNDARY.split(line)[-1]} {after}".lower().split()
    words = {word.strip(",.!?:;\"'").partition("'")[0] for word in sentence}
    if len(words & lookalikes.FOREIGN_WORDS) > len(words & lookalikes.ONLY_ENGLISH):
        return _Surroundings(line, after, glued, is_foreign=True)
    personal = not lookalikes.PERSONAL_WORDS.isdisjoint(words)
    in_sentence = personal or not lookalikes.SENTENCE_WORDS.isdisjoint(words)
    has_verb = bool(re.match(r" \w{3,}ed ", after))
    return _Surroundings(line, after, glued, in_sentence or has_verb, personal)


def _is_double_barrelled(text: str, run: Sequence[Token]) -> bool:
    """Whether the run is two surnames with a hyphen, which alone name a firm or a method."""
    start, end = run[0].start, run[-1].end
    return (
        len(run) == 2
        and text[run[0].end] == "-"
        and all(token.is_capitalised and token.word.surname for token in run)
        and not (text.endswith(("/", "\\"), 0, start) or _GLUED_RIGHT.match(text, end))
    )


def _is_listed_pair(text: str, first: Token, second: Token) -> bool:
    a, b = first.word, second.word
    joiner = text[first.end : second.start]
    capitalised = first.is_capitalised and second.is_capitalised
    is_commonest = second.lower in lookalikes.COMMONEST_SURNAMES
    if (a.pinyin_surname and b.pinyin) or (b.pinyin_surname and a.pinyin):
        plain = not (a.ordinary or b.ordinary) and len(first.text + second.text) > 4
        if plain or (capitalised and joiner == " " and not (a.ordinary and b.ordinary)):
            return True
    if a.plain_given and a.frequent and b.surname and re.fullmatch(r" [b-hj-z]\.? ", joiner):
        return True
    if capitalised and re.fullmatch(r" [B-HJ-Z]\.? | [AI]\. ", joiner):  # A middle initial.
        return (a.given or not a.ordinary) and (b.surname or not b.ordinary)
    if a.plain_given and b.plain_surname:
        return capitalised or a.frequent or min(len(first.text), len(second.text)) > 4
    if a.plain_given and a.frequent and b.surname:
        return capitalised or (len(first.text) > 3 and is_commonest)
    if a.given and b.plain_surname:
        return len(second.text) > 4 and (capitalised or b.familiar)
    if first.lower in lookalikes.SHORT_NAMES and is_commonest:
        return True
    # The surname first, as in lists and DICOM.
    marked = joiner != " " or not first.text.islower()
    return a.plain_surname and b.plain_given and (b.frequent or "^" in joiner) and marked


def _classify_several(
    text: str, tokens: tuple[Token, ...], words: Sequence[Token], around: _Surroundings
) -> Candidate | None:
    first, last = words[0].word, words[-1].word
    listed = first.plain_given or last.plain_surname
    if not words[0].is_capitalised:
        # The capitals that we add for the model make any odd word look like a name.
        solid = all(len(token.text) > 2 for token in words) and not last.ordinary
        uncased = around.in_sentence and f"{around.before}{around.after}".islower()
        likely = (first.plain_given and first.frequent) or (listed and around.is_personal)
        if solid and not likely and uncased and (listed or first.given):
            return Candidate(tokens, 0.97, True)
        return Candidate(tokens, 0.9, around.in_sentence) if solid and likely else None
    if all(left.end == right.start for left, right in pairwise(words)):  # As in a class's name.
        return Candidate(tokens, 0.9) if first.plain_given and first.frequent else None
    if first.ordinary and not first.given:
        return None
    if around.in_sentence:
        return Candidate(tokens, 0.5 if listed else 0.85, True)
    if (first.plain_given and first.frequent) or (listed and not (first.ordinary or last.ordinary)):
        return Candidate(tokens, 0.6)
    is_entry = not (around.is_glued or last.ordinary)
    return Candidate(tokens, 0.9, is_entry=True) if is_entry else None


def _min_score_alone(
    token: Token, around: _Surroundings, kind: TextKind, *, has_initial: bool
) -> float:
    """The score that one word needs from the model, or 0 if it is not worth asking about."""
    word = token.word
    if has_initial and token.is_capitalised and (word.plain_surname or word.plain_given):
        return 0.9 if around.in_sentence or word.frequent or word.familiar else 0
    if not around.in_sentence:
        return 0
    if not token.is_capitalised:
        return 0.95 if word.frequent and word.familiar and kind is not TextKind.LOG else 0
    if word.plain_given:
        return 0.5 if word.frequent else 0.7
    opens = bool(_OPENS_SENTENCE.search(around.before))
    if kind is TextKind.LOG or (opens and not _SPOKEN_TO_OR_OF.match(around.after)):
        return 0
    if token.lower in lookalikes.TERMS_AND_NAMES:
        is_addressed = around.is_personal and around.after.startswith(",")
        return 0.8 if is_addressed or _HUMAN_VERB.match(around.after) else 0
    if word.given:
        return 0.8 if around.is_personal or not opens else 0
    if word.surname:
        return 0.85
    is_human = around.is_personal or _HUMAN_VERB.match(around.after)
    return 0.9 if is_human and not word.ordinary else 0
