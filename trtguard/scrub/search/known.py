"""The values that were found anywhere in a run, and where else they and their parts occur."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scan.detectors.interface import Hit, Span
from trtguard.scrub.search import spellings
from trtguard.scrub.search.names import KnownNames
from trtguard.scrub.search.words import TextWord, is_unspaced, words_in

_SHORTEST = 5  # In letters and digits. A shorter value, such as a year, occurs by chance.
_LONGEST = 200
_SHORTEST_GROUPED = 7  # A shorter number must be spelled as it was found.
_GAP = re.compile(r"[ \t_.\-/()@:+'’·]{0,3}|, |[年月]")
_DECIMAL = re.compile(r"\d+\.\d+")
_ROUND = re.compile(r"\d{1,2}0{4,}")


class KnownValues:
    """`prose` is a sample of the run's text, which shows how it uses the words of its names."""

    def __init__(self, hits: Iterable[Hit] = (), prose: Sequence[str] = ()) -> None:
        self._rules: dict[str, str] = {}  # By a value's letters and digits.
        self._lengths: dict[str, set[int]] = defaultdict(set)  # By how those start.
        self._spelled: set[str] = set()
        self._numbers: Counter[int] = Counter()  # How many bare numbers have each length.
        names: Counter[str] = Counter()
        guesses: list[str] = []
        # The day of a study is the day of much else.
        found = Counter((h.rule, h.value) for h in hits if h.value and h.rule != "DICOM_DATE")
        for (rule, value), times in found.items():
            if rule == "PERSON" or (rule == "DICOM_IDENTIFIER" and "^" in value):
                names[value] += times
                self._add_name(value)
            else:
                guesses += spellings.names_inside(rule, value)
                for each in (value, *spellings.shorter_values(rule, value)):
                    self._add(rule, each)
        self._names = KnownNames(names, guesses, prose)

    def __bool__(self) -> bool:
        return bool(self._rules or self._names)

    def find(self, text: str, *, is_key: bool = False) -> list[Span]:
        """Where the text repeats a value or a part of one, in order and with no overlaps.

        In a key or a tensor's name, a word in lower case is not taken for a person's name.
        """
        if not self:
            return []
        words = words_in(PLACEHOLDER.sub(lambda match: "\0" * len(match[0]), text))
        spans = [*self._whole_values(text, words)]
        spans += self._names.find(text, words, is_key=is_key)
        joined: list[Span] = []
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            if joined and span.start <= (last := joined[-1]).end:
                joined[-1] = Span(last.rule, last.start, max(last.end, span.end), 1.0)
            else:
                joined.append(span)
        return joined

    def may_be_chance(self, value: str) -> bool:
        """Whether so many found numbers have this one's length that any number may equal one."""
        return value.isdecimal() and self._numbers[len(value)] * 1000 > 10 ** len(value)

    def _add_name(self, name: str) -> None:
        """Add the forms that are no word of any language. `KnownNames` judges single words."""
        for spelled in spellings.name_spellings(name):
            parts = spellings.name_parts(spelled)
            if len(parts) > 1 or (parts and re.search(r"\d", name)):
                for each in (spelled, *spellings.joined_names(parts)):
                    self._add("PERSON", each)

    def _add(self, rule: str, value: str) -> None:
        value = re.sub(r"^(\d+)\.0$", r"\1", value)  # pandas writes whole numbers so.
        words = words_in(value)
        key = "".join(word.key for word in words)
        is_one_word = len(words) == 1 and key.isalpha() and rule != "PERSON"
        is_long = len(key) >= _SHORTEST or (len(key) > 2 and is_unspaced(key))
        # A lone word, such as a weak password or a scanner's name, is a word elsewhere too.
        if not is_long or len(key) > _LONGEST or is_one_word or _ROUND.fullmatch(key):
            return
        self._spelled.add(value)
        if key not in self._rules:
            self._rules[key] = rule
            self._lengths[key[:3]].add(len(key))
            self._numbers[len(key)] += key.isdecimal()

    def _whole_values(self, text: str, words: Sequence[TextWord]) -> Iterator[Span]:
        """The runs of whole words that spell a value, however they are cased and joined."""
        letters = "".join(word.key for word in words)
        offsets = [0, *accumulate(len(word.key) for word in words)]
        ends = {offset: index for index, offset in enumerate(offsets)}
        for first, offset in enumerate(offsets):
            for length in self._lengths.get(letters[offset : offset + 3], ()):
                key, last = letters[offset : offset + length], ends.get(offset + length)
                if last and key in self._rules and self._is_value(text, words[first:last], key):
                    yield Span(self._rules[key], words[first].start, words[last - 1].end, 1.0)

    def _is_value(self, text: str, run: Sequence[TextWord], key: str) -> bool:
        start, end = run[0].start, run[-1].end
        is_fraction = key[0].isdigit() and re.search(r"\d\.\Z", text[max(0, start - 2) : start])
        has_fraction = key[-1].isdigit() and re.match(r"\.0*[1-9]", text[end : end + 20])
        if key.isdecimal() and (is_fraction or has_fraction):
            return False
        if text[start:end] in self._spelled:
            return True
        is_other_number = len(key) < _SHORTEST_GROUPED or _DECIMAL.fullmatch(text, start, end)
        if key.isdecimal() and len(run) > 1 and is_other_number:
            return False
        return all(_GAP.fullmatch(text, a.end, b.start) for a, b in pairwise(run))
