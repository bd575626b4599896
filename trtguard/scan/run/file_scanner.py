"""The work inside a worker: read one file, run the detectors, and digest what they find.

A value that is found goes no further than this module.
"""

import io
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.core.backports import StrEnum
from trtguard.core.path_text import path_text
from trtguard.formats import registry
from trtguard.formats.items import Item, Location, Tensor, TextKind, Unreadable
from trtguard.formats.source import ReadOptions
from trtguard.runtime.placeholders import mask_spans
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.detectors.interface import Hit, Outcome, Remark, Span
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.found_values import FoundValues, loose_digest
from trtguard.scan.masking.paths import is_one_word, mask_whole
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run import contents, remote
from trtguard.scan.run.results import ColumnDigests, JobResult, Occurrence, Problem, Reporter

if TYPE_CHECKING:
    from trtguard.model.inputs import ModelInput

# A number that stands alone, as a row's does. Places that differ only in these need one search.
_COUNTER = r"(?<=[ \[])\d{1,8}(?=[,\]]|$)"
_HEARTBEAT_SECONDS = 1.0


class ReadMode(StrEnum):
    DATA = "data"
    MODEL = "model"  # As data, but anything other than an ONNX model is a problem.
    SETTINGS = "settings"  # As data, but never as a raw tensor, and for no input of the model.
    LOG = "log"
    TOKENIZER = "tokenizer"


class FileScanner:
    def __init__(self, plan: ScanPlan) -> None:
        self._plan = plan
        self._tokenizer = None
        if plan.tokenizer:
            from trtguard.formats.text.tokenizer import load_tokenizer

            self._tokenizer = load_tokenizer(plan.tokenizer, "the tokenizer")
        self._detectors = self._new_detectors()

    def scan_file(
        self,
        source: Path | str | bytes,
        name: str,
        mode: ReadMode,
        report: Reporter,
        relative: str = "",
    ) -> JobResult:
        """Scan a path, an fsspec URL or a file's content. The occurrences go to `report`.

        `relative` is its path below the folder that was named, which may name a model's input.
        """
        collector = _Collector(self._plan.key, report)
        result = collector.result
        with collector.catching("reader"):
            for item in self._items(source, name, mode, result):
                with collector.catching("detector"):
                    collector.add(self._detectors.scan(item, self._fed_to(item, mode, relative)))
                collector.flush()
        with collector.catching("detector"):
            collector.add(self._detectors.finish())
        collector.flush()
        if not all(problem.waivable for problem in result.problems):
            self._detectors = self._new_detectors()  # One that failed may still hold this file.
        if collector.places:
            places = [at for at, _ in collector.places]
            result.places = self._mask_places(places, collector.found_values())
            result.columns = collector.columns(self._plan.settings.encoding)
        return result

    def scan_texts(self, texts: Sequence[str], kind: TextKind) -> JobResult:
        """Scan short texts that reports will show. The result's `places` are the texts, masked."""
        result, key = JobResult(), self._plan.key
        texts = [path_text(text, self._plan.settings.encoding) for text in texts]
        for index, (text, spans) in enumerate(zip(texts, self._spans(texts, kind), strict=True)):
            if isinstance(spans, Problem):
                result.problems.append(replace(spans, place=index))
                result.places.append(text if self._is_plain_word(text) else mask_whole(text))
                continue
            for span in spans:
                digests = _digests(text[span.start : span.end], key)
                found = Occurrence(span.rule, span.confidence, None, index, *digests)
                result.occurrences.append(found)
            result.places.append(mask_spans(text, ((span.start, span.end) for span in spans)))
        return result

    def _fed_to(self, item: Item, mode: ReadMode, relative: str) -> "Sequence[ModelInput]":
        """The model's inputs that calibration could feed an item to."""
        if not (self._plan.inputs and mode is ReadMode.DATA and isinstance(item, Tensor)):
            return ()
        from trtguard.model.feeding import possible_inputs

        return possible_inputs(self._plan.inputs, relative, item)

    def _new_detectors(self) -> Detectors:
        # A missing model is downloaded by the parent: once, and outside any time limit.
        plan = self._plan
        return Detectors(plan.rules, self._tokenizer, offline=True, trust_cache=plan.trust_cache)

    def _items(
        self, source: Path | str | bytes, name: str, mode: ReadMode, result: JobResult
    ) -> Iterator[Item]:
        """Read the file, and put its reading and the digest of its bytes into `result`."""
        if isinstance(source, bytes):
            yield from self._read(source, name, mode, result)
            return
        with nullcontext(source) if isinstance(source, Path) else remote.downloaded(source) as path:
            before = contents.stamp(path)
            yield from self._read(path, name, mode, result)
            if contents.stamp(path) != before:
                reason = "it changed while it was being scanned; scan it again"
                result.problems.append(Problem(reason))

    def _read(
        self, content: Path | bytes, name: str, mode: ReadMode, result: JobResult
    ) -> Iterator[Item]:
        from trtguard.formats import read

        file = content if isinstance(content, Path) else io.BytesIO(content)
        options = ReadOptions.of(self._plan.settings)
        if mode is not ReadMode.DATA:
            options = replace(options, raw=())
        result.reading = read.choose_reading(file, options, name)
        is_model = result.reading.format == registry.ONNX.name
        result.sha256 = contents.content_digest(content, model=is_model)
        if mode is ReadMode.MODEL and not is_model:
            reason = "it is no ONNX model; export it to ONNX, or use scan-calib for data"
            result.problems.append(Problem(reason))
        if mode is ReadMode.LOG:
            return read.read_log(file, options)
        if mode is ReadMode.TOKENIZER:
            return read.read_tokenizer(file, options)
        return read.read_as(file, result.reading, options)

    def _is_plain_word(self, name: str) -> bool:
        """Whether a name such as "notes.csv" is safe to show although the tagger is missing."""
        return is_one_word(name) and self._spans((name,), TextKind.VOCABULARY) == [[]]

    def _mask_places(self, places: list[Location], found: FoundValues) -> list[str]:
        """Each place as reports show it, masked: keys and member names come from the file."""
        searched = {
            piece: re.sub(_COUNTER, lambda match: "1" * len(match[0]), piece)
            for at in places
            for piece in (*at.members, at.where)
        }
        texts = tuple(dict.fromkeys(filter(None, searched.values())))
        hidden = {
            text: [(0, len(text))]
            if isinstance(spans, Problem)
            else [(span.start, span.end) for span in spans]
            for text, spans in zip(texts, self._spans(texts, TextKind.NAME), strict=True)
        }

        def shown(piece: str) -> str:
            return mask_spans(piece, [*hidden.get(searched[piece], ()), *found.spans(piece)])

        return [_worded(at, shown) for at in places]

    def _spans(self, texts: Sequence[str], kind: TextKind) -> list[list[Span] | Problem]:
        """Each text's spans. After a failure they are tried one by one, so only its cause fails."""
        try:
            return [*self._detectors.text.spans_many(texts, kind=kind)] if texts else []
        except Exception as error:
            if len(texts) == 1:
                return [Problem.of_error(error, "text detector")]
            return [spans for text in texts for spans in self._spans((text,), kind)]


def _worded(at: Location, shown: Callable[[str], str] = str) -> str:
    """A place as reports word it. `shown` masks each piece that comes from the file."""
    return ", ".join(filter(None, (*(f"member {shown(m)}" for m in at.members), shown(at.where))))


def _digests(value: str, key: DigestKey) -> tuple[str, str | None]:
    return key.of_value(value), loose_digest(value, key)


class _Collector:
    """Turns one file's outcomes into its result, and reports its occurrences as they come."""

    def __init__(self, key: DigestKey, report: Reporter) -> None:
        self._key, self._report = key, report
        self._reported_at = time.monotonic()
        self._unreported: list[Occurrence] = []
        self._digests: dict[str, tuple[str, str | None]] = {}  # By the value.
        self._problems: set[Problem] = set()
        self.places: dict[tuple[Location, str], int] = {}  # Each with its column's heading.
        self.result = JobResult()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            match outcome:
                case Hit():
                    self._unreported.append(self._occurrence(outcome))
                case Unreadable(reason, at):
                    self._fail(Problem(reason, at.line, self._place(at), waivable=True))
                case Remark(message):
                    if all(remark.message != message for remark in self.result.remarks):
                        self.result.remarks.append(outcome)

    def found_values(self) -> FoundValues:
        return FoundValues(self._key, (loose for _, loose in self._digests.values()))

    def columns(self, encoding: str | None) -> dict[int, ColumnDigests]:
        """The digests of each place that is a column, by its index."""
        key = self._key
        return {
            index: ColumnDigests(
                key.of_heading(heading), key.of_place(path_text(_worded(at), encoding))
            )
            for (at, heading), index in self.places.items()
            if heading
        }

    def flush(self) -> None:
        """Report what is new. An empty report tells the parent that the scan has not stalled."""
        if self._unreported or time.monotonic() - self._reported_at > _HEARTBEAT_SECONDS:
            self._report(self._unreported)
            self._unreported, self._reported_at = [], time.monotonic()

    @contextmanager
    def catching(self, component: str) -> Iterator[None]:
        """Record an error as a problem, so that the file fails and the scan goes on."""
        try:
            yield
        except Exception as error:
            self._fail(Problem.of_error(error, component))

    def _occurrence(self, hit: Hit) -> Occurrence:
        confidence, place = round(float(hit.confidence), 2), self._place(hit.at)
        if hit.value is None:
            return Occurrence(hit.rule, confidence, hit.at.line, place, None)
        if hit.value not in self._digests:
            self._digests[hit.value] = _digests(hit.value, self._key)
        return Occurrence(hit.rule, confidence, hit.at.line, place, *self._digests[hit.value])

    def _place(self, at: Location) -> int:
        place = Location(at.where, None, at.members), at.heading
        return self.places.setdefault(place, len(self.places))

    def _fail(self, problem: Problem) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            self.result.problems.append(problem)
