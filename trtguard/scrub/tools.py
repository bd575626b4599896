"""What every rewriter works with. `Scrubber` implements it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from trtguard.formats.source import ReadOptions
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.search.finder import Finder
from trtguard.scrub.search.survey import RunSurvey


@dataclass(frozen=True)
class ScrubTools(ABC):
    detectors: Finder
    replacer: Replacer
    options: ReadOptions
    lines: bool | None = None  # The user's word on whether a text file's lines are samples.
    survey: RunSurvey = field(default_factory=RunSurvey, repr=False)
    notices: list[str] = field(default_factory=list)  # What to tell the user about this file.
    depth: int = 0  # How many files this one lies inside.

    @abstractmethod
    def scrub_inner(self, data: bytes, name: str) -> bytes:
        """Scrub a file inside this one. One that cannot be rewritten is returned as it is."""
