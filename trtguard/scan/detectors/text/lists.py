"""The user's own rules: patterns, the deny list and the allow list."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from trtguard.core.config.rules import PatternSettings
from trtguard.core.errors import UsageError
from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import checks, headers
from trtguard.scan.detectors.text.normalize import NormalizedText, fold
from trtguard.scan.detectors.text.rule import HeaderField, Match, TextRule

_CONTEXT_REACH = 60
_SEPARATORS = re.compile(r"[\s_.-]+")
# Chinese has no spaces, and a file name may go on with digits: only letters make a longer word.
_LETTER = r"[^\W\d_\u2e80-\u9fff]"
_EDGE = rf"(?:(?<!{_LETTER})|(?!{_LETTER})|(?-i:(?<=[a-z])(?=[A-Z])))(?:(?<!\d)|(?!\d))"


def pattern_rule(settings: PatternSettings) -> TextRule:
    """The rule for one of the user's patterns. One that cannot work is a UsageError."""
    name = f'The pattern "{settings.name}" under [rules]'
    if not (settings.regex or settings.headers):
        raise UsageError(f'{name} finds nothing. Give it a "regex" or "headers".')
    summary = settings.description or f"a match of your pattern {settings.name}"
    fields = [HeaderField(header, confidence=1.0, exact=True) for header in settings.headers]
    rule = TextRule(settings.name, summary, settings.severity, fields=fields)
    near = "|".join(re.escape(headers.words_of(word)) for word in settings.context)

    def follows_context(match: Match) -> bool:
        return bool(re.search(near, headers.words_of(checks.before(match, _CONTEXT_REACH))))

    if pattern := settings.regex:
        _require_usable(pattern, name)
        rule.add_pattern(pattern, hint=None, confidence=1.0, check=follows_context)
        if settings.context:
            rule.add_pattern(pattern, hint=None, confidence=1.0, unless_under=f"^(?!.*(?:{near}))")
    return rule


def _require_usable(pattern: str, name: str) -> None:
    import regex

    try:
        matches_nothing = regex.compile(pattern).fullmatch("")
    except regex.error as error:
        raise UsageError(
            f"{name} is not a regular expression: {error.msg} at position {error.pos}. Correct it; "
            "in TOML, put it in single quotes."
        ) from None
    if matches_nothing:
        raise UsageError(f"{name} matches empty text. Make it require at least one character.")


def phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str] | None:
    """Matches these whole words and phrases in any case, with any separators between the words."""
    spelled = {_SEPARATORS.sub(" ", fold(phrase)).strip().lower() for phrase in phrases} - {""}
    return re.compile(f"{_EDGE}{_tree(sorted(spelled))}{_EDGE}", re.IGNORECASE) if spelled else None


def _tree(phrases: list[str], depth: int = 0) -> str:
    """Alternatives that share their first letters, so that a list of thousands stays quick."""
    if len(phrases) == 1 or depth == 8:
        return f"(?:{'|'.join(_literal(phrase) for phrase in reversed(phrases))})"
    branches = [
        _literal(first) + _tree([phrase[1:] for phrase in group], depth + 1) if first else ""
        for first, group in groupby(phrases, key=lambda phrase: phrase[:1])
    ]
    return f"(?:{'|'.join(reversed(branches))})"


def _literal(phrase: str) -> str:
    return r"[\s_.-]{0,3}".join(map(re.escape, phrase.split(" ")))


class AllowList:
    def __init__(self, entries: Iterable[str]) -> None:
        folded = [fold(entry).lower() for entry in entries]
        self._phrases = phrase_pattern(entry for entry in folded if "*" not in entry)
        self._values = frozenset(folded)
        wild = [re.escape(entry).replace(r"\*", r"\S*") for entry in folded if "*" in entry]
        self._wild = re.compile("|".join(wild) or "(?!)")

    def __contains__(self, value: str) -> bool:
        value = fold(value).strip().lower()
        return value in self._values or (len(value) < 500 and bool(self._wild.fullmatch(value)))

    def filter(self, spans: Sequence[Span], reading: NormalizedText) -> Iterator[Span]:
        """The spans outside any allowed value or placeholder, at their original offsets."""
        if not spans:
            return
        text = reading.text
        allowed = [match.span() for match in PLACEHOLDER.finditer(text)]
        if self._values:
            allowed += [(s.start, s.end) for s in spans if text[s.start : s.end] in self]
        if self._phrases:
            allowed += [match.span() for match in self._phrases.finditer(text)]
        allowed.sort()
        reach = list(accumulate((end for _, end in allowed), max, initial=0))
        for span in spans:
            if reach[bisect_right(allowed, (span.start, len(text)))] < span.end:
                yield Span(span.rule, *reading.original_span(span.start, span.end), span.confidence)
