"""What every rewriter works with. `Scrubber` implements it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from trtguard.formats.source import ReadOptions
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scrub.replacer import Replacer


@dataclass(frozen=True)
class ScrubTools(ABC):
    detectors: Detectors
    replacer: Replacer
    options: ReadOptions
    depth: int = 0  # How many files this one lies inside.

    @abstractmethod
    def scrub_inner(self, data: bytes, name: str) -> bytes:
        """Scrub a file inside this one. One that cannot be rewritten is returned as it is."""
