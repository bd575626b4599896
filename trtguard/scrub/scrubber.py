"""Runs the rewriter of a file's format until the gate finds nothing more."""

import io
import warnings
from dataclasses import replace

from trtguard.core.faults import raise_if_machine_fault
from trtguard.formats.recognition import recognise
from trtguard.formats.registry import Rewrite
from trtguard.formats.source import UnreadableError, open_source
from trtguard.scrub.rewriters.interface import Original, load_rewriter
from trtguard.scrub.tools import ScrubTools

# Removing one name, or compressing a picture again, can lift a doubtful finding over its threshold.
_MOST_PASSES = 3


class Scrubber(ScrubTools):
    def scrub(self, data: bytes, name: str = "") -> bytes:
        """The file without its personal data. What cannot be rewritten is an UnreadableError."""
        with open_source(io.BytesIO(data), self.options, name) as source:
            known = recognise(source)
        if known.refusal:
            raise UnreadableError(known.refusal)
        if not known.rewriter:
            return data
        for passes in range(1 if known.rewrite is Rewrite.ONCE else _MOST_PASSES):
            original = Original(data, name, known, self)
            if (passes or known.rewrite is Rewrite.WHILE_FOUND) and not original.hits:
                break
            # Libraries quote invalid values in their warnings.
            with warnings.catch_warnings(action="ignore"):
                data = load_rewriter(known.rewriter).rewrite(original)
            if data == original.data:
                break
        return data

    def scrub_inner(self, data: bytes, name: str) -> bytes:
        if self.depth >= self.options.limits.nesting:
            return data
        try:
            return replace(self, depth=self.depth + 1).scrub(data, name)
        except UnreadableError as error:  # The scan of the copy reports it.
            raise_if_machine_fault(error)
            return data
