"""One job, from bytes to an answer. Values come this far and no further."""

import io
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import TrtguardError, UnavailableError, describe_bug
from trtguard.formats.items import Item, Location, TextKind, Unreadable
from trtguard.runtime.placeholders import REDACTED
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.detectors.interface import Outcome, Remark, Span
from trtguard.scan.masking.fingerprints import DigestKey, fold
from trtguard.scan.masking.paths import is_one_word, mask_spans, mask_whole, repeats
from trtguard.scan.run import contents
from trtguard.scan.run.workers.jobs import (
    Answer,
    Cause,
    FileJob,
    Note,
    Occurrence,
    Problem,
    Reading,
    Reporter,
    Setup,
    TextsJob,
)

# Numbers that readers count with. Places that differ only in these are checked once.
_COUNTER = re.compile(r"(?:(?<=\[)|(?<=\brow )|(?<=\bframe )|(?<=\bsample ))\d{1,8}\b")
_HEARTBEAT_SECONDS = 1.0


class Examiner:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._tokenizer = None
        if setup.tokenizer:
            from trtguard.formats.text.tokenizer import load_tokenizer

            self._tokenizer = load_tokenizer(setup.tokenizer, "the tokenizer")
        self._detectors = Detectors(
            setup.config.rules, self._tokenizer, offline=True, trust_cache=setup.trust_cache
        )

    def examine_file(self, job: FileJob, report: Reporter) -> Answer:
        found = _Found(self._setup.key, report)
        with found.guard("reader"), self._opened(job, found) as items:
            for item in items:
                with found.guard("detector"):
                    self._keep(self._detectors.scan(item), found)
                found.flush()
        with found.guard("detector"):
            self._keep(self._detectors.finish(), found)
        found.flush()
        answer = found.answer
        if any(problem.cause is not Cause.CONTENT for problem in answer.problems):
            # One that failed may still hold some of this file.
            self._detectors = Detectors(
                self._setup.config.rules,
                self._tokenizer,
                offline=True,
                trust_cache=self._setup.trust_cache,
            )
        if found.places:
            answer.places = self._mask_places(list(found.places), found.holds)
            answer.telling_parts = [
                index for index, part in enumerate(job.parts) if any(repeats(part, found.holds))
            ]
        return answer

    def examine_texts(self, job: TextsJob) -> Answer:
        answer = Answer()
        for index, spans in enumerate(self._spans(job.texts, job.kind)):
            text = job.texts[index]
            if isinstance(spans, Problem):
                answer.problems.append(spans._replace(place=index))
                answer.places.append(text if self._is_plain_word(text) else mask_whole(text))
                continue
            for span in spans:
                digest = self._setup.key.of_value(text[span.start : span.end])
                answer.occurrences.append(
                    Occurrence(span.rule, span.confidence, None, index, digest)
                )
            answer.places.append(mask_spans(text, ((span.start, span.end) for span in spans)))
        return answer

    def _is_plain_word(self, name: str) -> bool:
        """Such as "notes.csv", which may be shown even when the name model is missing."""
        return is_one_word(name) and self._spans((name,), TextKind.VOCABULARY) == [[]]

    def _keep(self, outcomes: Iterable[Outcome], found: "_Found") -> None:
        for outcome in outcomes:
            found.add(outcome)

    @contextmanager
    def _opened(self, job: FileJob, found: "_Found") -> Iterator[Iterator[Item]]:
        if isinstance(job.source, bytes):
            found.answer.sha256 = sha256_bytes(job.source)
            yield self._read(io.BytesIO(job.source), job)
            return
        with _local_copy(job.source) as path:
            before = contents.stamp(path)
            model = contents.is_model(path)
            found.answer.sha256 = contents.content_digest(path, model=model)
            if job.reading is Reading.MODEL and not model:
                reason = "it is no ONNX model; export it to ONNX, or use scan-calib for data"
                found.answer.problems.append(Problem(reason, Cause.FAULT))
            yield self._read(path, job)
            if contents.stamp(path) != before:
                reason = "it changed while it was being scanned; scan it again"
                found.answer.problems.append(Problem(reason, Cause.FAULT))

    def _read(self, source: Path | io.BytesIO, job: FileJob) -> Iterator[Item]:
        from trtguard.formats import read

        options = read.ReadOptions.of(self._setup.config.scan)
        if job.reading is Reading.LOG:
            return read.read_log(source, options)
        if job.reading is Reading.TOKENIZER:
            return read.read_tokenizer(source, options)
        return read.read(source, options, name=job.name)

    def _mask_places(self, places: list[Location], was_found: Callable[[str], bool]) -> list[str]:
        """Word each place. Keys and member names are the file's own text, and may be personal."""
        pieces = {piece: _plain(piece) for at in places for piece in (*at.members, at.where)}
        plain = tuple(dict.fromkeys(filter(None, pieces.values())))
        hidden = {
            text: [(0, len(text))]
            if isinstance(spans, Problem)
            else [*((span.start, span.end) for span in spans), *repeats(text, was_found)]
            for text, spans in zip(plain, self._spans(plain, TextKind.NAME), strict=True)
        }

        def shown(piece: str) -> str:
            return mask_spans(piece, hidden.get(pieces[piece], ()))

        return [
            ", ".join(filter(None, (*(f"member {shown(m)}" for m in at.members), shown(at.where))))
            or (REDACTED if at.where else "")
            for at in places
        ]

    def _spans(self, texts: tuple[str, ...], kind: TextKind) -> list[list[Span] | Problem]:
        """A failure costs only the texts that it belongs to."""
        try:
            return [*self._detectors.text.spans_many(texts, kind=kind)] if texts else []
        except Exception as error:
            if len(texts) == 1:
                return [_problem(error, "text detector")]
            return [spans for text in texts for spans in self._spans((text,), kind)]


class _Found:
    """What one file has given so far."""

    def __init__(self, key: DigestKey, report: Reporter) -> None:
        self._key, self._report = key, report
        self._reported = time.monotonic()
        self._fresh: list[Occurrence] = []
        self._digests: dict[str, str] = {}
        self._problems: set[Problem] = set()
        self.places: dict[Location, int] = {}
        self.answer = Answer()

    def add(self, outcome: Outcome) -> None:
        at = outcome.at
        if isinstance(outcome, Remark):
            if all(note.message != outcome.message for note in self.answer.notes):
                self.answer.notes.append(Note(outcome.message, at.line))
            return
        place = self.places.setdefault(Location(at.where, None, at.members), len(self.places))
        if isinstance(outcome, Unreadable):
            self._fail(Problem(outcome.reason, Cause.CONTENT, at.line, place))
            return
        digest = None
        if outcome.value is not None:
            value = fold(outcome.value)
            digest = self._digests.get(value)
            if digest is None:
                digest = self._digests[value] = self._key.of_value(value)
        confidence = round(float(outcome.confidence), 2)
        self._fresh.append(Occurrence(outcome.rule, confidence, at.line, place, digest))

    def holds(self, text: str) -> bool:
        return fold(text) in self._digests

    def flush(self) -> None:
        if self._fresh or time.monotonic() - self._reported > _HEARTBEAT_SECONDS:
            self._report(self._fresh)
            self._fresh, self._reported = [], time.monotonic()

    @contextmanager
    def guard(self, part: str) -> Iterator[None]:
        """A failure makes the file not scanned, and the other detectors go on."""
        try:
            yield
        except Exception as error:
            self._fail(_problem(error, part))

    def _fail(self, problem: Problem) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            self.answer.problems.append(problem)


def _plain(piece: str) -> str:
    return _COUNTER.sub(lambda match: "1" * len(match[0]), piece)


def _problem(error: Exception, part: str) -> Problem:
    if isinstance(error, UnavailableError):
        return Problem(str(error), Cause.UNAVAILABLE)
    if isinstance(error, MemoryError):
        return Problem(f"the {part} ran out of memory; use fewer --jobs", Cause.FAULT)
    if isinstance(error, OSError) and error.errno:
        return Problem(f"it cannot be read: {os.strerror(error.errno).lower()}", Cause.FAULT)
    if os.environ.get("TRTGUARD_DEBUG"):
        import traceback

        traceback.print_exception(error)
    cause = str(error) if isinstance(error, TrtguardError) else describe_bug(error)
    return Problem(f"the {part} failed. {cause}", Cause.FAULT)


@contextmanager
def _local_copy(source: Path | str) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    from trtguard.scan.run.remote import downloaded

    with downloaded(source) as path:
        yield path
