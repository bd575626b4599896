"""Presidio's base classes and its own recognisers, loaded without spaCy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

from trtguard.scan.detectors.text.partial_import import package_folder, without_init

_LIBRARY = "presidio_analyzer"
_PREDEFINED = "predefined_recognizers"
# In the order in which they import one another.
_BASE_CLASSES = {
    "analysis_explanation": "AnalysisExplanation",
    "recognizer_result": "RecognizerResult",
    "entity_recognizer": "EntityRecognizer",
    "local_recognizer": "LocalRecognizer",
    "pattern": "Pattern",
    "pattern_recognizer": "PatternRecognizer",
}


def base_class(name: str) -> Any:
    with _presidio() as load:
        return getattr(load(""), name)


def accepts(recognizer: str, value: str) -> bool:
    """Whether the recogniser, named as "folder.Class", matches and validates this whole value."""
    compact = "".join(filter(str.isalnum, value))
    return any(_covers(_recognizer(recognizer), spelling) for spelling in {value, compact})


def _covers(recognizer: Any, value: str) -> bool:
    # Its `analyze` logs matches and skips a pattern that times out, so only its parts are used.
    return (
        any(_compiled(pattern.regex).fullmatch(value) for pattern in recognizer.patterns)
        and recognizer.validate_result(value) is not False
        and not recognizer.invalidate_result(value)
    )


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.IGNORECASE)


@cache
def _recognizer(name: str) -> Any:
    folder, _, class_name = name.partition(".")
    package = f"{_PREDEFINED}.{folder if folder == 'generic' else f'country_specific.{folder}'}"
    # File names follow no rule, so the class is looked for.
    path = next(
        path
        for path in package_folder(_LIBRARY).joinpath(*package.split(".")).glob("*.py")
        if f"class {class_name}(" in path.read_text(encoding="utf-8")
    )
    with _presidio() as load:
        return getattr(load(f"{package}.{path.stem}"), class_name)()


@contextmanager
def _presidio() -> Iterator[Callable[[str], ModuleType]]:
    with without_init(_LIBRARY, _packages()) as load:
        top = vars(load(""))
        for module, name in _BASE_CLASSES.items():
            top[name] = getattr(load(module), name)
        vars(load("nlp_engine"))["NlpArtifacts"] = object  # Recognisers name it in annotations.
        yield load


@cache
def _packages() -> tuple[str, ...]:
    countries = package_folder(_LIBRARY) / _PREDEFINED / "country_specific"
    return (
        "nlp_engine",
        _PREDEFINED,
        f"{_PREDEFINED}.generic",
        f"{_PREDEFINED}.country_specific",
        *(f"{_PREDEFINED}.country_specific.{path.name}" for path in countries.glob("[a-z]*")),
    )
