"""The user's own rules: patterns, the deny list and the allow list."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from trtguard.core.config.rules import PatternSettings
from trtguard.core.errors import UsageError
from trtguard.scan.detectors.text import headers
from trtguard.scan.detectors.text.normalize import fold
from trtguard.scan.detectors.text.rule import HeaderField, Shape, TextRule, before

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
    fields = [HeaderField(header, confidence=1.0, exact=True) for header in settings.headers]
    shapes = []
    if settings.regex:
        _require_usable(settings.regex, name)
        context = [headers.words_of(word) for word in settings.context]
        near = re.compile("|".join(map(re.escape, context)))
        shapes.append(
            Shape(
                settings.regex,
                hint=None,
                confidence=1.0,
                check=lambda match: bool(
                    near.search(headers.words_of(before(match, _CONTEXT_REACH)))
                ),
            )
        )
        if context:
            shapes.append(
                Shape(settings.regex, None, 1.0, unless_under=f"^(?!.*(?:{near.pattern}))")
            )
    return TextRule(
        settings.name,
        settings.description or f"a match of your pattern {settings.name}",
        tuple(shapes),
        tuple(fields),
        severity=settings.severity,
    )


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


class Phrases:
    """Finds whole words and phrases in any case, with any separators between their words."""

    def __init__(self, phrases: Iterable[str]) -> None:
        spelled = {_SEPARATORS.sub(" ", fold(phrase)).strip().lower() for phrase in phrases} - {""}
        tree = _tree(sorted(spelled)) if spelled else None
        self._pattern = re.compile(f"{_EDGE}{tree}{_EDGE}", re.IGNORECASE) if tree else None

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        if self._pattern:
            yield from (match.span() for match in self._pattern.finditer(text))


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
        self.phrases = Phrases(entry for entry in folded if "*" not in entry)
        self._values = frozenset(folded)
        wild = [re.escape(entry).replace(r"\*", r"\S*") for entry in folded if "*" in entry]
        self._wild = re.compile("|".join(wild) or "(?!)")

    def __contains__(self, value: str) -> bool:
        value = fold(value).strip().lower()
        return value in self._values or (len(value) < 500 and bool(self._wild.fullmatch(value)))
