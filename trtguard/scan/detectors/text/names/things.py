"""Runs of words that look like a name and are a firm, a breed, a method or encoded bytes."""

import re
from collections.abc import Sequence
from itertools import pairwise

from trtguard.scan.detectors.text.names import lookalikes
from trtguard.scan.detectors.text.names.runs import Token

_FOLLOWING = re.compile(r"(?:'s?)?([ _-]|, (?=Inc|Ltd|LLC)| (?:and|&) (?=Sons|Co\b))([^\W_]+)")
_PREVIOUS = re.compile(r"([A-Z][^\W_]*)\.?[ _-]\Z")
_EMPLOYER = re.compile(r"(?i)\b(?:work(?:s|ed|ing)? (?:for|at)|job at|employed (?:by|at)) \Z")
_A_FIRM = re.compile(r" (?:is|was) an? (?:[\w-]+ ){0,3}(?:company|firm|agency|brand|retailer)\b")
_PARTNERS = re.compile(r"(?<!: )\b[A-Z]\w+, [A-Z]\w+ (?:and|&) [A-Z]\w+")
# The second half of a species' name, as in "Rana catesbeiana".
_EPITHET = re.compile(r" [a-z]{2,}(?:ana|ata|atus|ensis|ica|icus|oides|ii|ae|osa|alis|aris|eus)\b")
_BLOB = re.compile(r"[A-Za-z0-9+/_-]*")
_CHANGE = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")


def is_named_thing(text: str, tokens: Sequence[Token]) -> bool:
    """Whether these words are a brand, or the start of a breed, place, firm or disease."""
    first, last = tokens[0], tokens[-1]
    words = [token.lower for token in tokens]
    is_phrase = any(" ".join(pair) in lookalikes.PHRASES for pair in pairwise(words))
    if is_phrase or words[0] in lookalikes.PLACES_BEFORE:
        return True
    if words[0] in lookalikes.TITLES:  # "Dr Hall" is a person, whatever follows.
        return False
    is_full_name = first.word.frequent and last.word.surname
    if len(words) == 1:
        previous = _PREVIOUS.search(text, max(first.start - 8, 0), first.start)
        is_place = previous and previous[1].lower() in lookalikes.PLACES_BEFORE
        if is_place or _EPITHET.match(text, last.end):
            return True
    elif last.lower in lookalikes.THINGS_NAMED_AFTER and not is_full_name:
        return True
    return _names_what_follows(text, tokens) or _is_a_firm(text, tokens)


def _names_what_follows(text: str, tokens: Sequence[Token]) -> bool:
    following = _FOLLOWING.match(text, tokens[-1].end)
    if not following or following[2].lower() not in lookalikes.THINGS_NAMED_AFTER:
        return False
    if len(tokens) == 1 or not tokens[0].word.given:
        return True
    # "John Smith test results" is about a person, but "John Smith Street" is not.
    in_title = following[2].istitle() and following[1] == " "
    return in_title or following[2].lower() in lookalikes.COMPANY_FORMS


def _is_a_firm(text: str, tokens: Sequence[Token]) -> bool:
    first, last = tokens[0], tokens[-1]
    if _A_FIRM.match(text, last.end):
        return True
    if first.word.frequent and not first.word.surname:
        return False
    is_single = len(tokens) == 1 or (len(tokens) == 2 and text[first.end] in "-,")
    if not (is_single and first.is_capitalised):
        return False
    start = max(first.start - 40, 0)
    partners = _PARTNERS.finditer(text, start, last.end + 40)
    return bool(_EMPLOYER.search(text, start, first.start)) or (
        first.word.surname and any(m.start() <= first.start < m.end() for m in partners)
    )


def is_encoded(text: str, tokens: Sequence[Token]) -> bool:
    """Whether the words are inside base64, which spells short names by chance."""
    start, end = tokens[0].start, tokens[-1].end
    if sum(len(token.text) for token in tokens if token.word.given or token.word.surname) >= 9:
        return False
    left = _BLOB.findall(text[max(start - 30, 0) : start][::-1])[0][::-1]
    right = _BLOB.findall(text, end, end + 30)[0]
    blob = left + text[start:end] + right
    # A hexadecimal id beside a name has as many changes, but no mix of cases.
    return len(_CHANGE.findall(blob)) >= 5 and len(re.findall("[a-z][A-Z]", blob)) >= 2
