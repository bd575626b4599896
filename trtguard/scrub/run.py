"""Takes the user's files through a run: first all are searched, and then each is written."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from trtguard.core import progress
from trtguard.core.report import count
from trtguard.core.snapshot import InputFile
from trtguard.formats.onnx.model import external_files
from trtguard.formats.read import read
from trtguard.formats.source import MB, UnreadableError, over_limit
from trtguard.scan.run.contents import is_model
from trtguard.scrub.dicom import dicomdir
from trtguard.scrub.draft import Copied, Draft
from trtguard.scrub.drop.interface import Remainder
from trtguard.scrub.faults import one_file
from trtguard.scrub.rewriters.onnx import copy_with_weights
from trtguard.scrub.scrubber import Scrubber

_LOST_TEXT = (
    "{} of running text went whole. To keep the other words, scrub with --keep-text; to keep "
    "only untouched rows, with --drop."
)


class ScrubRun:
    """`files` have their paths below the folder that is copied as `relative`."""

    def __init__(self, files: Sequence[InputFile], scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._weights = {file.relative: _weight_files(file) for file in files}
        # A model's weights are written with the model.
        claimed = {path for paths in self._weights.values() for path in paths}
        self.files = {file.relative: file for file in files if file.path.resolve() not in claimed}

    def search(self) -> None:
        for name in self._each("Searching"):
            with suppress(UnreadableError), one_file():  # Writing it will say why.
                self._scrubber.survey_file(self._load(name), name)
        self._scrubber.end_survey(list(self.files))

    def replace(self, draft: Draft, *, rename: bool) -> dict[str, Copied]:
        """Write each file with stand-ins for what was found."""
        results = {}
        for name in self._each("Scrubbing"):
            new_name = self._scrubber.replacer.path(name) if rename else name
            try:
                results[name] = self._replace_in(name, new_name, draft)
            except UnreadableError as error:
                results[name] = Copied(False, unreadable=[str(error)])
        return results

    def drop(self, draft: Draft, *, rename: bool) -> dict[str, Copied]:
        """Write what is left without the files, rows and records that have a finding."""
        from trtguard.scrub.drop.dropper import Dropper

        dropper = Dropper(self._scrubber, judges_names=rename)
        names = (name for name in self._each("Dropping") if not self._weights[name])
        results = dropper.drop_among(names, self._load, draft)
        for name in (name for name in self.files if self._weights[name]):
            try:
                results[name] = dropper.by_name(name) or self._keep_model(name, draft)
            except UnreadableError as error:
                results[name] = Remainder(None, unreadable=[str(error)])
        return {name: _as_copied(result) for name, result in results.items()}

    def _each(self, title: str) -> Iterator[str]:
        with progress.progress(title, len(self.files)) as advance:
            for name in self.files:
                advance(1)
                yield name

    def _load(self, name: str) -> bytes:
        path, limit = self.files[name].path, self._scrubber.options.limits.memory_mb * MB
        if path.stat().st_size > limit and not self._weights[name]:
            raise over_limit("it is larger than scrub may hold in memory", "memory_mb")
        for weights in self._weights[name]:  # Before any of the copy is written.
            weights.open("rb").close()
        return path.read_bytes()

    def _replace_in(self, name: str, new_name: str, draft: Draft) -> Copied:
        scrubber = self._scrubber
        scrubber.notices.clear()
        scrubber.replacer.lost_texts.clear()
        with one_file():
            data = self._load(name)
            if dicomdir.is_index(data):
                return Copied(False, notices=[dicomdir.NOTICE])
            scrubbed = b"" if self._weights[name] else scrubber.scrub(data, name)
        draft[new_name] = scrubbed
        if self._weights[name]:
            copy_with_weights(self.files[name].path, draft.path(new_name), scrubber)
        if lost := len(scrubber.replacer.lost_texts):
            scrubber.notices.append(_LOST_TEXT.format(count(lost, "cell")))
        is_changed = scrubbed != data or new_name != name
        return Copied(True, is_changed, list(dict.fromkeys(scrubber.notices)))

    def _keep_model(self, name: str, draft: Draft) -> Remainder:
        """Keep or drop a model with external weights, which can only be read from disk."""
        path, scrubber = self.files[name].path, self._scrubber
        with one_file():
            self._load(name)
            found = scrubber.detectors.search(read(path, scrubber.options))
        if found.hits:
            return Remainder(None, {hit.rule for hit in found.hits})
        if found.unreadable:
            raise UnreadableError(found.unreadable[0].reason)
        draft[name] = b""
        copy_with_weights(path, draft.path(name), scrubber)
        return Remainder(b"")


def _as_copied(left: Remainder) -> Copied:
    is_written = left.data is not None
    amounts = [count(number, unit) for unit, number in left.dropped.items() if number]
    what = " and ".join(amounts) or "its metadata" if is_written else "the whole file"
    what += ", as no sample would be left" * left.is_emptied
    notices = [f"dropped {what}: {', '.join(sorted(left.reasons))}"] if left.reasons else []
    reasons = [f"a member: {reason}" if is_written else reason for reason in left.unreadable]
    return Copied(is_written, bool(notices or reasons), notices, list(dict.fromkeys(reasons)))


def _weight_files(file: InputFile) -> list[Path]:
    if not is_model(file.path):
        return []
    return [weights.path.resolve() for weights in external_files(file)]
