"""Finds dumps, prompts, picture paths and identifiers in a log, and warns of verbose frameworks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from trtguard.core.errors import UnavailableError
from trtguard.formats.items import Location, Text, TextKind
from trtguard.runtime.logs.interface import PROMPT_LOGGING, TENSOR_DUMP, Run, Style
from trtguard.runtime.logs.prompts import PromptPiece, PromptScanner
from trtguard.runtime.logs.scanner import Dump, DumpScanner, Piece
from trtguard.scan.detectors.interface import Hit, Outcome, Remark, Span
from trtguard.scan.detectors.logs.dumped_pictures import pictures_in_dump
from trtguard.scan.detectors.logs.spans import keyed_spans, path_spans
from trtguard.scan.detectors.logs.verbosity import verbose_frameworks
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.text.detector import TextDetector

_OVERLAP = 2048  # Repeated where a long line is cut.
# Each dump is a finding already, so rebuilding every frame of a video would only cost time.
_MOST_PICTURES = 32


class LogDetector:
    """A `Detector[Text]`. The text rules see the log with a summary in the place of each dump."""

    def __init__(
        self, text: TextDetector, pictures: PictureDetector, rules: Collection[str]
    ) -> None:
        self._text, self._pictures, self._rules = text, pictures, rules
        self._scanner: DumpScanner | None = None
        self._at = Location()  # Where the scanner's next piece starts.
        self._prompts = PromptScanner()
        self._prompts_at = Location()
        self._overlap = ""
        self._open: dict[Run, Hit] = {}  # The latest dumps, of which more parts may follow.
        self._rebuilt = 0
        self._failure: UnavailableError | None = None

    def scan(self, item: Text) -> Iterator[Outcome]:
        if self._scanner and item.at.members != self._at.members:
            yield from self._close()
        if not self._scanner:
            self._scanner = DumpScanner(Style(b""), self._rules, keep_values=True)
            self._prompts = PromptScanner()
            self._at = self._prompts_at = replace(item.at, line=item.at.line or 1)
        yield from self._scan_pieces(self._scanner.feed(item.text))
        self._raise_failure()

    def finish(self) -> Iterator[Outcome]:
        yield from self._close()
        self._rebuilt = 0
        self._raise_failure()

    def _close(self) -> Iterator[Outcome]:
        scanner, self._scanner = self._scanner, None
        if scanner:
            yield from self._scan_pieces(scanner.close())
            yield from self._prompt_hits(self._prompts.close())
        yield from self._close_dumps(keep=0)
        yield from self._text.finish()
        self._overlap = ""

    def _raise_failure(self) -> None:
        """Raise a postponed error. It comes last, so that what the other rules found counts."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _scan_pieces(self, pieces: list[Piece]) -> Iterator[Outcome]:
        start, line = self._at, self._at.line or 1
        texts = []
        for piece in pieces:
            if isinstance(piece, Dump):
                hit = Hit(piece.rule, 1.0, replace(start, line=line))
                self._open.setdefault(piece.run, hit)
                yield from self._close_dumps(keep=2)
                # With as many lines as the dump had, so that later ones keep their numbers.
                piece = piece.redacted + "\n" * (piece.line_breaks - piece.redacted.count("\n"))
            texts.append(piece)
            line += piece.count("\n")
        self._at = replace(start, line=line)
        if text := "".join(texts):
            if PROMPT_LOGGING in self._rules:
                yield from self._prompt_hits(self._prompts.feed(text))
            yield from self._scan_text(text, start)

    def _prompt_hits(self, pieces: list[PromptPiece]) -> Iterator[Hit]:
        lines = 0
        for piece in pieces:
            if isinstance(piece, str):
                lines += piece.count("\n")
            else:
                yield Hit(PROMPT_LOGGING, 0.9, _moved(self._prompts_at, lines), piece.digest)
        self._prompts_at = _moved(self._prompts_at, lines)

    def _scan_text(self, text: str, at: Location) -> Iterator[Outcome]:
        overlap, text = len(self._overlap), self._overlap + text
        self._overlap = text[-_OVERLAP:].rpartition("\n")[2]
        for place, message in verbose_frameworks(text):
            yield Remark(message, _moved(at, text.count("\n", 0, place)).line)
        yield from _hits(text, path_spans(text, self._text, self._rules), at, overlap)
        try:
            yield from self._identifiers(text, at, overlap)
        except UnavailableError as error:
            self._failure = error

    def _identifiers(self, text: str, at: Location, overlap: int) -> Iterator[Hit]:
        def in_running_text() -> Iterator[Hit]:
            yield from self._text.scan(Text(text, at, kind=TextKind.LOG, overlap=overlap))
            if not self._overlap:
                yield from self._text.finish()

        seen: dict[int | None, list[str]] = defaultdict(list)
        for hit in in_running_text():
            seen[hit.at.line].append(hit.value or "")
            yield hit
        for hit in _hits(text, keyed_spans(text, self._text, self._rules), at, overlap):
            value = hit.value or ""
            if not any(value in other or other in value for other in seen[hit.at.line]):
                yield hit

    def _close_dumps(self, *, keep: int) -> Iterator[Outcome]:
        """Yield the hit for each open dump but the last `keep`, and what its pictures show."""
        while len(self._open) > keep:
            run = next(iter(self._open))
            hit = replace(self._open.pop(run), value=run.digest().hex())
            yield hit
            if hit.rule == TENSOR_DUMP and self._rebuilt < _MOST_PICTURES:
                try:
                    yield from self._scan_dumped_pictures(run, hit)
                except UnavailableError as error:
                    self._failure = error

    def _scan_dumped_pictures(self, run: Run, dump: Hit) -> Iterator[Hit]:
        for picture in pictures_in_dump(run, dump.at):
            for hit in self._pictures.scan(picture, any_order=True):
                what = "a face" if hit.rule == "FACE" else "text"
                at = replace(dump.at, where=f"{what} can be recovered from this dump")
                yield replace(hit, at=at, value=hit.value or dump.value)
            self._rebuilt += 1
            if self._rebuilt >= _MOST_PICTURES:
                return


def _hits(text: str, spans: Iterable[Span], at: Location, overlap: int) -> Iterator[Hit]:
    counted = 0
    for span in sorted(spans, key=lambda span: span.start):
        at, counted = _moved(at, text.count("\n", counted, span.start)), span.start
        if span.end > overlap:
            yield Hit(span.rule, span.confidence, at, text[span.start : span.end])


def _moved(at: Location, lines: int) -> Location:
    return replace(at, line=(at.line or 1) + lines) if lines else at
