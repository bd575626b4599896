"""Runs the rewriter of a file's format until nothing more is found."""

import io
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from trtguard.core.backports import ignored_warnings
from trtguard.core.faults import raise_if_machine_fault
from trtguard.formats.items import Location, TextKind
from trtguard.formats.read import read
from trtguard.formats.registry import Rewrite
from trtguard.formats.source import UnreadableError
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.rewriters.interface import Original, load_rewriter
from trtguard.scrub.tools import ScrubTools

# Removing one name, or compressing a picture again, can lift a doubtful finding over its threshold.
_MOST_PASSES = 3


class Scrubber(ScrubTools):
    def survey_file(self, data: bytes, name: str) -> None:
        """Search one file, so that what it gives away is known when the others are rewritten."""
        items = read(io.BytesIO(data), self.options, name=name)
        self.survey.add(data, name, self.detectors.detect(items, self.survey.sample))

    def end_survey(self, paths: Collection[str]) -> None:
        """Search the names of the run's files too, and from now on look for all that was found."""
        finder = self.detectors
        self.replacer.file_names.update(PurePosixPath(path).name for path in paths)
        names = dict.fromkeys(part for path in paths for part in PurePosixPath(path).parts)
        found = finder.text.spans_many([*names], kind=TextKind.NAME) if names else []
        in_names = [
            Hit(span.rule, span.confidence, Location(), name[span.start : span.end])
            for name, spans in zip(names, found, strict=True)
            for span in spans
        ]
        finder.known = self.survey.known(in_names)

    def scrub(self, data: bytes, name: str = "") -> bytes:
        """The file without its personal data. What cannot be rewritten is an UnreadableError."""
        known = Original.of(data, name, self).format
        if not known.rewriter:
            return data
        for passes in range(1 if known.rewrite is Rewrite.ONCE else _MOST_PASSES):
            original = Original(data, name, known, self)
            if (passes or known.rewrite is Rewrite.WHILE_FOUND) and not original.hits:
                break
            # Libraries quote invalid values in their warnings.
            with ignored_warnings():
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
