"""What every rewriter works with."""

from collections.abc import Callable
from dataclasses import dataclass

from trtguard.formats.source import ReadOptions
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scrub.replacer import Replacer


@dataclass(frozen=True)
class ScrubTools:
    detectors: Detectors
    replacer: Replacer
    options: ReadOptions
    scrub_inner: Callable[[bytes, str], bytes]  # Scrubs a file inside this one, given its name.
    is_nested: bool  # Whether this file is itself inside another.
