"""Finds names in a text: by the lists where they are sure, and by the model where they are not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from trtguard.formats.items import TextKind
from trtguard.scan.hits import Span
from trtguard.scan.text.names import candidates, lone
from trtguard.scan.text.names.candidates import Candidate, Token
from trtguard.scan.text.names.words import open_lexicon

_CONTEXT_WORDS = 4  # On each side. The model's time grows with them.
_ASKED_PER_SPELLING = 3  # The other places where the same words stand follow these.
_PIECE = re.compile(r"[^\W_]+|[^\w\s]")
_SENTENCE_END = re.compile(r"\n|(?<=\w{3}[.!?]) |[\u2e80-\u9fff]")


def find_names(text: str, header: str, kind: TextKind, *, offline: bool) -> Iterator[Span]:
    if not re.search(r"[^\W\d_]{2}", text):
        return
    lexicon = open_lexicon(offline=offline)
    spans = []
    doubtful: dict[tuple[str, bool, bool], list[Candidate]] = defaultdict(list)
    for candidate in candidates.find(text, kind, lexicon):
        start, end = candidate.tokens[0].start, candidate.tokens[-1].end
        if candidate.settled:
            spans.append(Span("PERSON", start, end, 0.85))
        else:
            doubtful[text[start:end], candidate.titled, candidate.in_sentence].append(candidate)
    yield from spans
    if doubtful:
        asked = [*_ask_model(text, [*doubtful.values()], offline=offline)]
        yield from asked
        spans += asked
    if kind is TextKind.PROSE:
        yield from lone.find(text, header, spans, lexicon)


def _ask_model(text: str, groups: list[list[Candidate]], *, offline: bool) -> Iterator[Span]:
    from trtguard.scan.text.names.tagger import open_tagger

    phrases = [
        [_phrase(text, candidate) for candidate in group[:_ASKED_PER_SPELLING]] for group in groups
    ]
    distinct = list({words for group in phrases for words, _ in group})
    scores = dict(zip(distinct, open_tagger(offline=offline).scores(distinct), strict=True))
    for group, asked in zip(groups, phrases, strict=True):
        size = len(group[0].tokens)
        answers = [scores[words][first : first + size] for words, first in asked]
        best = max(answers, key=sum)
        for index, candidate in enumerate(group):
            yield from _names_in(candidate, answers[index] if index < len(answers) else best)


def _phrase(text: str, candidate: Candidate) -> tuple[tuple[str, ...], int]:
    """The words to show the model, cased as it was trained, and where the candidate starts."""
    tokens = candidate.tokens
    name = [_as_name(token) for token in tokens]
    if not (candidate.in_sentence or candidate.titled or len(tokens) == 1):
        return tuple(name), 0
    start, end = tokens[0].start, tokens[-1].end
    left = _SENTENCE_END.split(
        text[max(start - 60, 0) : start].replace(". ", " " if candidate.titled else ". ")
    )[-1]
    right = _SENTENCE_END.split(text[end : end + 60])[0]
    if tokens[0].text.isupper():
        left, right = left.lower(), right.lower()
    before = _PIECE.findall(left)[-_CONTEXT_WORDS:]
    if candidate.titled and before:
        before[-1] = before[-1].title()
    return (*before, *name, *_PIECE.findall(right)[:_CONTEXT_WORDS]), len(before)


def _as_name(token: Token) -> str:
    mixed = not (token.text.islower() or token.text.isupper())
    return token.text if mixed or (token.is_filler and len(token.text) > 1) else token.text.title()


def _names_in(candidate: Candidate, scores: Sequence[float]) -> Iterator[Span]:
    scored = zip(candidate.tokens, scores, strict=True)
    for is_person, stretch in groupby(scored, key=lambda pair: pair[1] >= 0.3 or pair[0].is_filler):
        words = [(token, score) for token, score in stretch if not token.is_filler]
        if is_person and words:
            confidence = max(score for _, score in words)
            if confidence >= _threshold(candidate, [token for token, _ in words]):
                # The whole run, so that scrubbing leaves no part of a name behind.
                first, last = candidate.tokens[0], candidate.tokens[-1]
                yield Span("PERSON", first.start, last.end, round(confidence, 2))


def _threshold(candidate: Candidate, words: list[Token]) -> float:
    """Capitals that we added ourselves make any odd word look like a name."""
    cased = not (words[0].text.islower() or words[0].text.isupper())
    given = any(token.word.plain_given for token in words)
    if candidate.titled:
        return 0.4
    if len(words) > 1:
        return (0.5 if given else 0.8) if cased else 0.9
    if len(candidate.tokens) > 1 and not candidate.in_sentence and not given:
        return 0.98
    return (0.6 if given else 0.9) if cased else 0.95
