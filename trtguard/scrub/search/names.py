"""Finds the single words of known names, and tells "Mr Brown" from "brown bread"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from trtguard.scan.detectors.interface import Span
from trtguard.scrub.search import spellings
from trtguard.scrub.search.words import (
    PARTICLES,
    TITLES,
    UNSPACED,
    TextWord,
    common_surnames,
    folded,
    ordinary_words,
    words_in,
)

_JOIN = re.compile(r"[ _'’-]{0,2}")  # Between two words of one name. HL7's ^ must stay.
_MID_SENTENCE = re.compile(r"\w[,:]? +[(\"']?\Z")
_LABEL = re.compile(r"\b([^\W\d_]+):")
_ARTICLES = ("a", "an", "the")
_CHINESE_TITLE = re.compile(
    "先生|女士|小姐|太太|[医醫][生师師]|大夫|[护護]士|老[师師]|教授|[经經]理|主任|同[学學]|律[师師]"
    "|阿姨|叔叔|[师師]傅|大[爷爺妈媽哥姐]|奶奶|某"
)
# 老王 and 小王 are people, but after 老 or 小 these surnames make words, such as 小时 and 小于.
_NO_NICKNAME = "于时時师師白米程区區麦麥车車路方高家明包段孔金康年花费費谷叶葉"
_LONGEST_UNSPACED = 8
_FEWEST_USES = 3  # In lower case, for a word to be an ordinary one in this run.
_FEWEST_FORMS = 10  # In how many texts a word must be a label, as in "Sex:", to be no name.
_PASSED_OVER = 20  # How many uses of a word, for each that was found, show that it is no name.


class KnownNames:
    """`names` counts how often each was found. `guesses` may be names, or any other words."""

    def __init__(
        self, names: Mapping[str, int], guesses: Iterable[str], prose: Sequence[str]
    ) -> None:
        found: Counter[str] = Counter()
        self._unspaced: set[str] = set()
        self._chinese_surnames: set[str] = set()
        for name, times in names.items():
            self._add_unspaced(name)
            for part in {
                p for s in spellings.name_spellings(name) for p in spellings.name_parts(s)
            }:
                found[part] += times
        guessed = {part for guess in guesses for part in spellings.name_parts(guess)} - set(found)
        lower, capital = _uses({*found, *guessed}, prose)
        # One wrong finding must not take a heading or a town out of every file.
        labels = Counter(key for text in prose for key in {*map(folded, _LABEL.findall(text))})
        self._parts = {
            part
            for part in (*found, *guessed)
            if capital[part] < _PASSED_OVER * (found[part] or 1)
            and labels[part] < max(_FEWEST_FORMS, 2 * found[part])
        }
        self._ordinary = {
            part
            for part in self._parts
            if len(part) < 3
            or part in ordinary_words()
            or lower[part] >= max(_FEWEST_USES, found[part] + 1)
        }

    def __bool__(self) -> bool:
        return bool(self._parts or self._unspaced or self._chinese_surnames)

    def find(self, text: str, words: Sequence[TextWord], *, is_key: bool) -> Iterator[Span]:
        """Each known word that is used as a name, with the rest of that name."""
        known = [index for index, word in enumerate(words) if self._part(word)]
        sure = {index for index in known if self._is_name(text, words, index, is_key=is_key)}
        # Once a text has named Mr Brown, "Brown" at the start of its next sentence is he.
        named = {words[index].key for index in sure}
        sure.update(i for i in known if words[i].key in named and text[words[i].start].isupper())
        covered = -1
        for index in sorted(sure):
            if index > covered:
                first, covered = (self._edge(text, words, index, step, sure) for step in (-1, 1))
                yield Span("PERSON", words[first].start, words[covered].end, 1.0)
        if self._unspaced or self._chinese_surnames:
            yield from self._find_unspaced(text)

    def _part(self, word: TextWord) -> str:
        """The known word that this one is, or is the genitive or plural of."""
        if word.key in self._parts:
            return word.key
        stem = word.key.removesuffix("s")
        is_inflected = len(stem) > 4 and stem in self._parts and stem not in self._ordinary
        return stem if is_inflected and word.key not in ordinary_words() else ""

    def _is_name(self, text: str, words: Sequence[TextWord], index: int, *, is_key: bool) -> bool:
        word = words[index]
        part, is_capital = self._part(word), text[word.start].isupper()
        before = words[index - 1] if index and word.start - words[index - 1].end < 3 else None
        if not is_capital and is_key:
            return False
        if part not in self._ordinary:
            is_noun = before and before.key in _ARTICLES and part in common_surnames()
            return is_capital or not is_noun
        if not is_capital or (len(part) < 3 and text[word.start : word.end].isupper()):
            return False
        is_after_title = bool(before and before.key in TITLES)
        is_inside = _MID_SENTENCE.search(text[max(0, word.start - 6) : word.start])
        after = words[index + 1 : index + 2]
        is_paired = any(self._part(w) and _continues(text, word, w) for w in after)
        return is_after_title or bool(is_inside) or is_paired

    def _edge(
        self, text: str, words: Sequence[TextWord], index: int, step: int, sure: set[int]
    ) -> int:
        """The name's first or last word. An unknown word with a capital beside it belongs to it."""
        edge = index
        while 0 <= (other := index + step) < len(words):
            word = words[other]
            left, right = sorted((words[index], word), key=lambda each: each.start)
            if not _JOIN.fullmatch(text, left.end, right.start):
                break
            is_label = text[word.end : word.end + 1] in (":", "=") or word.key in TITLES
            # A sentence's first word has its capital whatever it is.
            is_first = step < 0 and not _MID_SENTENCE.search(text[: word.start][-6:])
            is_unknown_part = (
                text[word.start : word.end].istitle()
                and len(word.key) > 2
                and not (is_label or is_first)
                and (word.key in self._parts or word.key not in ordinary_words())
            )
            if other in sure or is_unknown_part:
                edge = other
            elif word.key not in PARTICLES or word.key in ("the", "of", "and", "und", "et", "y"):
                break
            index = other
        return edge

    def _add_unspaced(self, name: str) -> None:
        """A Chinese name is a surname of one or two characters and a given name of one or two."""
        runs = [_CHINESE_TITLE.sub("", run) for run in re.findall(f"[{UNSPACED}]+", name)]
        for run in filter(None, {*runs, "".join(runs)}):
            if 1 < len(run) <= _LONGEST_UNSPACED:
                self._unspaced.add(run)
            if len(run) in (3, 4) and run[-2:] not in ordinary_words():
                self._unspaced.add(run[-2:])
            if len(run) <= 4:
                self._chinese_surnames.add(run[:2] if len(run) == 4 else run[0])

    def _find_unspaced(self, text: str) -> Iterator[Span]:
        for run in re.finditer(f"[{UNSPACED}]+", text):
            for start in range(*run.span()):
                is_nickname = text[start - 1 : start] in ("老", "小")
                for end in range(start + 1, min(start + _LONGEST_UNSPACED, run.end()) + 1):
                    piece = text[start:end]
                    is_addressed = piece in self._chinese_surnames and (
                        _CHINESE_TITLE.match(text, end)
                        or (is_nickname and piece not in _NO_NICKNAME)
                    )
                    if piece in self._unspaced or is_addressed:
                        yield Span("PERSON", start, end, 1.0)


def _continues(text: str, left: TextWord, right: TextWord) -> bool:
    return text[right.start].isupper() and bool(_JOIN.fullmatch(text, left.end, right.start))


def _uses(parts: set[str], prose: Sequence[str]) -> tuple[Counter[str], Counter[str]]:
    """Between how many different neighbours each word stands in lower case, and with a capital."""
    places: dict[bool, set[tuple[str, str, str]]] = defaultdict(set)
    for text in prose if parts else ():
        words = words_in(text)
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            # Not in an address or a path, where a name is in lower case too.
            is_spaced = text[word.start - 1].isspace() and text[word.end] in " ,:\n"
            if word.key in parts and is_spaced and (before.key + after.key).isalpha():
                places[text[word.start].isupper()].add((word.key, before.key, after.key))
    lower, capital = (Counter(key for key, _, _ in places[case]) for case in (False, True))
    return lower, capital
