"""Which detector looks at which item. Each is imported and made when it is first needed."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from trtguard.formats.items import Item, Picture, Tag, Tensor, Text, TextKind
from trtguard.scan.detectors.interface import Detector
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.workers.jobs import Setup

if TYPE_CHECKING:
    from trtguard.formats.text.tokenizer import Tokenizer
    from trtguard.scan.detectors.pictures.detector import PictureDetector
    from trtguard.scan.detectors.text.detector import TextDetector

# A detector that hands work to another comes before it, and so is finished before it.
KINDS = ("tensor", "log", "tag", "picture", "text")


def kind_of(item: Item) -> str:
    if isinstance(item, Text) and item.kind is TextKind.LOG:
        return "log"
    return {Tensor: "tensor", Tag: "tag", Picture: "picture"}.get(type(item), "text")


class Detectors:
    """They never download: the parent process does, once, and outside any time limit."""

    def __init__(self, setup: Setup, tokenizer: Tokenizer | None) -> None:
        self._setup, self._tokenizer = setup, tokenizer
        self.rules = enabled_rules(setup.config.rules)

    def get(self, kind: str) -> Detector[Any]:
        detector: Detector[Any] = getattr(self, kind)
        return detector

    def made(self) -> list[str]:
        return [kind for kind in KINDS if kind in vars(self)]

    @cached_property
    def text(self) -> TextDetector:
        from trtguard.scan.detectors.text.detector import TextDetector

        setup = self._setup
        return TextDetector(setup.config.rules, offline=True, trust_cache=setup.trust_cache)

    @cached_property
    def picture(self) -> PictureDetector:
        from trtguard.scan.detectors.pictures.detector import PictureDetector

        return PictureDetector(self.text, self.rules, offline=True)

    @cached_property
    def tensor(self) -> Detector[Tensor]:
        from trtguard.scan.detectors.tensors.detector import TensorDetector

        return TensorDetector(self.text, self.picture, self._tokenizer)

    @cached_property
    def tag(self) -> Detector[Tag]:
        from trtguard.scan.detectors.metadata.detector import TagDetector

        return TagDetector(self.text, self._setup.config.rules)

    @cached_property
    def log(self) -> Detector[Text]:
        from trtguard.scan.detectors.logs.detector import LogDetector

        return LogDetector(self.text, self.picture, self.rules)
