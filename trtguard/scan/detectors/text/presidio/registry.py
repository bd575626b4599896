"""The user's Presidio recognisers: loaded from their registry file, and run on every text."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache
from typing import Any

import regex
from presidio_analyzer import EntityRecognizer, PatternRecognizer, predefined_recognizers
from presidio_analyzer.predefined_recognizers import EmailRecognizer, PhoneRecognizer
from presidio_analyzer.recognizer_registry import RecognizerRegistryProvider
from pydantic import ValidationError
from tldextract import TLDExtract

from trtguard.core.config.rules import RegistryFile, as_meant
from trtguard.core.errors import UsageError
from trtguard.core.evidence import RecognizerRecord
from trtguard.scan.detectors.interface import Span
from trtguard.scan.detectors.text import headers, matching
from trtguard.scan.detectors.text.presidio.analyzer import SCORE_WITH_CONTEXT, Analyzer
from trtguard.scan.detectors.text.presidio.registry_yaml import read_document, refuse_misspelled

_DEFAULTS = {"supported_languages": ["en"], "global_regex_flags": int(regex.S | regex.M | regex.I)}
_BUNDLED_SUFFIX_LIST = TLDExtract(cache_dir=None, suffix_list_urls=())


def _rule_id(entity: str) -> str:
    """The name of the rule that an entity becomes."""
    return re.sub(r"\W+", "_", entity).upper()


def describe(file: RegistryFile) -> tuple[RecognizerRecord, ...]:
    """The file's enabled recognisers, as the provenance records them."""
    languages: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for recognizer in _load(file):
        rules = tuple(map(_rule_id, recognizer.supported_entities))
        languages[recognizer.to_dict()["name"], rules].append(recognizer.supported_language)
    return tuple(
        RecognizerRecord(name=name, rules=rules, languages=tuple(codes))
        for (name, rules), codes in languages.items()
    )


@cache
def _load(file: RegistryFile) -> tuple[EntityRecognizer, ...]:
    """The file's enabled recognisers, for each language. One that cannot run is a UsageError."""
    document = read_document(file)
    entries = document.get("recognizers") if isinstance(document, dict) else None
    if not entries or not isinstance(entries, list):
        raise UsageError(
            f'{file.name} has no top-level list of "recognizers". Name a Presidio recogniser '
            "registry file in presidio_registry under [rules]."
        )
    settings = _DEFAULTS | {key: value for key, value in document.items() if value is not None}
    recognizers = []
    for number, entry in enumerate(entries, 1):
        # Presidio's provider passes over an entry that is only a name.
        fields = entry if isinstance(entry, dict) else {"name": entry}
        try:
            recognizers += _load_entry(fields, settings)
        except (ValueError, TypeError, LookupError, regex.error) as error:
            raise UsageError(
                f'{file.name}: recogniser {number}, "{fields.get("name", "")}", cannot be loaded: '
                f'{_cause(error)}. Correct it, or give it "enabled: false".'
            ) from None
    return tuple(recognizers)


def _load_entry(entry: dict[str, Any], settings: dict[str, Any]) -> list[EntityRecognizer]:
    if entry.get("enabled") is False:
        return []
    refuse_misspelled(entry)
    checked = RecognizerRegistryProvider(registry_configuration=settings | {"recognizers": [entry]})
    (fields,) = checked.configuration["recognizers"]
    if fields["type"] == "predefined":
        # Checked before it is made, because making one of the others downloads its model.
        kind = getattr(predefined_recognizers, fields.get("class_name") or fields["name"], object)
        if not issubclass(kind, PatternRecognizer | PhoneRecognizer):
            raise ValueError("it needs an NLP model or a service, and the gate has neither")
    languages = _languages(fields, checked.configuration["supported_languages"])
    entry = {key: entry[key] for key in entry.keys() - {"supported_language", "context"}}
    configuration = {
        "supported_languages": [language["language"] for language in languages],
        "recognizers": [entry | {"supported_languages": languages}],
    }
    provider = RecognizerRegistryProvider(registry_configuration=settings | configuration)
    recognizers = list(map(_offline, provider.create_recognizer_registry().recognizers))
    for recognizer in recognizers:
        for pattern in _patterns(recognizer):  # Presidio would first compile them during a scan.
            text = pattern.pattern.strip() if pattern.flags & regex.X else pattern.pattern
            if as_meant(text) != text:
                raise ValueError(
                    "its regex holds a backspace or ends in a line break, so write it on one line, "
                    "in single quotes"
                )
        # With no context words, nothing could raise a weak pattern's score to the threshold.
        default = SCORE_WITH_CONTEXT if recognizer.context else 0
        recognizer.score_thresholds = {"default": default} | recognizer.score_thresholds
    return recognizers


def _languages(fields: dict[str, Any], declared: list[str]) -> list[dict[str, Any]]:
    """An entry's languages, each with its context words.

    Presidio's provider drops a recogniser whose language the top of the file does not list, and
    the context words of one that lists its languages by their codes alone.
    """
    single = fields.get("supported_language")
    languages = fields.get("supported_languages") or ([single] if single else declared or ["en"])
    spelled_out = [{"language": each} if isinstance(each, str) else each for each in languages]
    shared = fields.get("context")
    return [each | {"context": each.get("context") or shared} for each in spelled_out]


def _cause(error: Exception) -> str:
    """Presidio's reason, without the parts of the file that it quotes."""
    if isinstance(error.__cause__, ValidationError):
        problem = error.__cause__.errors(include_input=False)[0]
        keys = [key for key in problem["loc"] if isinstance(key, str) and key != "recognizers"]
        message = problem["msg"].removeprefix("Value error, ")
        return ": ".join([*keys[:1], message.partition(": {")[0].rstrip(". ")])
    return str(error).rstrip(".")


class _OfflineEmailRecognizer(EmailRecognizer):
    """Presidio's own downloads the public-suffix list when it first sees an address."""

    def validate_result(self, pattern_text: str) -> bool:
        return bool(_BUNDLED_SUFFIX_LIST(pattern_text).fqdn)


def _offline(recognizer: EntityRecognizer) -> EntityRecognizer:
    if not isinstance(recognizer, EmailRecognizer):
        return recognizer
    offline = _OfflineEmailRecognizer(
        context=recognizer.context,
        supported_language=recognizer.supported_language,
        supported_entity=recognizer.supported_entities[0],
        name=recognizer.to_dict()["name"],
    )
    offline.score_thresholds = recognizer.score_thresholds
    return offline


def _patterns(recognizer: EntityRecognizer) -> list[regex.Pattern[str]]:
    """Patterns of which one matches in any text in which the recogniser can find something."""
    if type(recognizer).analyze is not PatternRecognizer.analyze:
        return [regex.compile("")]
    assert isinstance(recognizer, PatternRecognizer)
    flags = recognizer.global_regex_flags or 0
    return [regex.compile(pattern["regex"], flags) for pattern in recognizer.to_dict()["patterns"]]


class RegistryAnalyzer:
    """The analyser for the recognisers of a registry file."""

    def __init__(self, file: RegistryFile) -> None:
        recognizers = list(_load(file))
        self._analyzer = Analyzer(recognizers) if recognizers else None
        self._entities = [
            (entity, recognizer.supported_language, _patterns(recognizer))
            for recognizer in recognizers
            for entity in recognizer.supported_entities
        ]

    def find(self, text: str, header: str, rules: Container[str]) -> Iterator[Span]:
        """Search each cell by itself, because a user's pattern may match across any separator."""
        if not self._analyzer:
            return
        wanted = [each for each in self._entities if _rule_id(each[0]) in rules]
        context = [header, headers.words_of(header)]
        for start, end in matching.cells(text):
            cell = text[start:end]
            # A search costs a small part of a call to the engine, and most cells match nothing.
            candidates: dict[str, list[str]] = defaultdict(list)
            for entity, language, patterns in wanted:
                try:
                    for pattern in patterns:
                        if pattern.search(cell, timeout=matching.TIME_LIMIT_SECONDS):
                            candidates[language].append(entity)
                            break
                except TimeoutError:
                    raise matching.out_of_time(_rule_id(entity)) from None
            for language, entities in candidates.items():
                for r in self._analyzer.analyze(cell, entities, language=language, context=context):
                    yield Span(_rule_id(r.entity_type), start + r.start, start + r.end, r.score)
