"""Hands each item to the detector for its type. The gate and the scrubber both go through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from typing_extensions import assert_never

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Column, Item, Picture, Tag, Tensor, Text, TextKind, Unreadable
from trtguard.scan.detectors.interface import Detector, Hit, Outcome
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.rules import RULES, enabled_rules

if TYPE_CHECKING:
    from trtguard.formats.text.tokenizer import Tokenizer
    from trtguard.model.inputs import ModelInput
    from trtguard.scan.detectors.tensors.detector import TensorDetector
    from trtguard.scan.detectors.text.detector import TextDetector

_Loaded = TypeVar("_Loaded", bound=Detector[Any])


class Detectors:
    """A `Detector[Item]`. Each detector is imported when its first item comes, as that is slow."""

    def __init__(
        self,
        settings: RuleSettings,
        tokenizer: Tokenizer | None = None,
        *,
        offline: bool,
        trust_cache: bool = True,
        thorough: bool = False,
    ) -> None:
        """`thorough` is for scrubbing: it also reports what scores too low to fail the gate."""
        self._thorough = thorough
        self._settings, self._offline, self._trust_cache = settings, offline, trust_cache
        self._rules = enabled_rules(settings)
        self._loaded: list[Detector[Any]] = []
        self.tokenizer = tokenizer

    def scan(self, item: Item, fed_to: Sequence[ModelInput] = ()) -> Iterator[Outcome]:
        """`fed_to` are the inputs of a model that the item could become samples for."""
        return filter(self._is_enabled, self._dispatch(item, fed_to))

    def finish(self) -> Iterator[Outcome]:
        """End the file for every detector, and only then raise the first failure."""
        failures = []
        # A detector is loaded after those that it hands work to, and must finish before them.
        for detector in reversed(self._loaded):
            try:
                yield from filter(self._is_enabled, detector.finish())
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def find(self, items: Iterable[Item]) -> list[Hit]:
        """The hits in one file's items, without its warnings and its unreadable parts."""
        try:
            outcomes = [outcome for item in items for outcome in self.scan(item)]
        finally:
            held = list(self.finish())
        return [outcome for outcome in outcomes + held if isinstance(outcome, Hit)]

    def _dispatch(self, item: Item, fed_to: Sequence[ModelInput]) -> Iterable[Outcome]:
        match item:
            case Text(kind=TextKind.LOG):
                return self._logs.scan(item)
            case Text() | Column():
                return self.text.scan(item)
            case Picture():
                return self.pictures.scan(item)
            case Tensor():
                return self._tensors.scan(item, fed_to)
            case Tag():
                return self._tags.scan(item)
            case Unreadable():
                return [item]
            case _:
                assert_never(item)

    def _is_enabled(self, outcome: Outcome) -> bool:
        """Only a built-in rule that is off is dropped, so a hit of an unknown rule still counts."""
        rule = outcome.rule if isinstance(outcome, Hit) else None
        return rule in self._rules or rule not in RULES

    def _load(self, detector: _Loaded) -> _Loaded:
        self._loaded.append(detector)
        return detector

    @cached_property
    def text(self) -> TextDetector:
        from trtguard.scan.detectors.text.detector import TextDetector

        made = TextDetector(
            self._settings,
            offline=self._offline,
            trust_cache=self._trust_cache,
            thorough=self._thorough,
        )
        return self._load(made)

    @cached_property
    def pictures(self) -> PictureDetector:
        made = PictureDetector(
            self.text, self._rules, offline=self._offline, thorough=self._thorough
        )
        return self._load(made)

    @cached_property
    def _tensors(self) -> TensorDetector:
        from trtguard.scan.detectors.tensors.detector import TensorDetector

        return self._load(TensorDetector(self.text, self.pictures, self.tokenizer))

    @cached_property
    def _tags(self) -> Detector[Tag]:
        from trtguard.scan.detectors.metadata.detector import TagDetector

        return self._load(TagDetector(self.text, self._settings))

    @cached_property
    def _logs(self) -> Detector[Text]:
        from trtguard.scan.detectors.logs.detector import LogDetector

        return self._load(LogDetector(self.text, self.pictures, self._rules))
