"""Finds personal data in texts and columns, and says where each occurrence stands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import filterfalse

from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Column, Labels, Location, Text, TextKind
from trtguard.scan.detectors.interface import Hit, Span
from trtguard.scan.detectors.text import columns
from trtguard.scan.detectors.text.labels import LabelFinder
from trtguard.scan.detectors.text.lists import AllowList
from trtguard.scan.detectors.text.repeats import Repeats
from trtguard.scan.detectors.text.search import Search

# What is found this near the end of a piece waits for the next piece, which may see more of it.
_HOLD_BACK = 1024


class TextDetector:
    """A `Detector[Text | Column]`. Patterns, lists and the name model load on first need.

    Without `trust_cache` the pre-filter is compiled afresh, because a saved one could be forged.
    With `thorough`, names that score too low to fail the gate are found too.
    """

    def __init__(
        self,
        settings: RuleSettings,
        *,
        offline: bool,
        trust_cache: bool = True,
        thorough: bool = False,
    ) -> None:
        self._settings, self._offline, self._trust_cache = settings, offline, trust_cache
        self._thorough = thorough
        self._last_piece = ""
        self._held_back: list[tuple[Span, Hit]] = []
        self._repeats = Repeats()

    def allows(self, value: str) -> bool:
        """Whether the allow list holds this value."""
        return value in self._allowed

    def has_fields(self, header: str) -> bool:
        """Whether this header or key can make a finding of the values under it."""
        return bool(self._search.rule_set.fields_under(header))

    def spans(self, text: str, *, context: str = "", kind: TextKind = TextKind.PROSE) -> list[Span]:
        """The matches in a text under the header or key `context`, in order, with no overlaps."""
        return self.spans_many([text], context=context, kind=kind)[0]

    def spans_many(
        self, texts: Sequence[str], *, context: str = "", kind: TextKind = TextKind.PROSE
    ) -> list[list[Span]]:
        """`spans` for each value of one column. The values are context for one another."""
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        found, failure = self._search.run([*distinct], context, kind)
        if failure:
            raise failure
        return [[*found.get(distinct[text], ())] for text in texts]

    def scan(self, item: Text | Column) -> Iterator[Hit]:
        """Yield the item's hits. If a rule could not run, raise UnavailableError after them."""
        if isinstance(item, Text):
            return self._scan_text(item)
        hits = self._scan_labels(item) if isinstance(item, Labels) else self._scan_column(item)
        if item.repeats:
            return self._repeats.new(hits)
        if item.at.line and item.lines is None and "int" in str(item.values.type):
            # The numbers of a tensor in a text file, which have been read with their own lines.
            hits = iter(list(filterfalse(self._repeats.has_value, hits)))
        return map(self._repeats.note, hits)

    def finish(self) -> Iterator[Hit]:
        self._repeats.forget()
        if "_labels" in vars(self):
            self._labels.forget()
        return self._release()

    def _release(self) -> Iterator[Hit]:
        held, self._held_back, self._last_piece = self._held_back, [], ""
        return (hit for _, hit in held)

    def _scan_text(self, item: Text) -> Iterator[Hit]:
        found, failure = self._search.run([item.text], item.context, item.kind)
        spans = [span for span in found.get(0, ()) if span.end >= item.overlap]
        if item.overlap and self._last_piece.endswith(item.text[: item.overlap]):
            self._drop_seen_again(spans, item.overlap)
        else:
            spans = [span for span in spans if span.end > item.overlap]
        yield from self._release()
        self._last_piece = item.text
        at, counted = item.at, 0
        for span in spans:
            if at.line and (passed := item.text.count("\n", counted, span.start)):
                at = replace(at, line=at.line + passed)
            counted, hit = span.start, _hit(item.text, span, at)
            self._repeats.note(hit)
            if len(item.text) - span.end < _HOLD_BACK and not failure:
                self._held_back.append((span, hit))
            else:
                yield hit
        if failure:
            raise failure

    def _drop_seen_again(self, spans: Sequence[Span], overlap: int) -> None:
        """Drop the held-back hits that were cut short, or that the next piece found again."""
        end = len(self._last_piece)
        shift = end - overlap
        self._held_back = [
            (old, hit)
            for old, hit in self._held_back
            if not (old.end == end and old.start > shift)
            and not any(
                new.start + shift < old.end and old.start < new.end + shift for new in spans
            )
        ]

    def _scan_column(self, item: Column) -> Iterator[Hit]:
        # Only a user's rule or a header can make a finding of a short number or a fraction.
        plain_numbers = self._search.has_own_rules or self.has_fields(item.context)
        are_clean = partial(self._are_clean, item.context, item.kind)
        texts = columns.searchable(item.values, plain_numbers=plain_numbers, are_clean=are_clean)
        if not texts:
            return
        found, failure = self._search.run(texts, item.context, item.kind)
        spans_of = {texts[index]: spans for index, spans in found.items()}
        for row, text in enumerate(columns.as_texts(item.values) if spans_of else ()):
            if text in spans_of:
                at = item.at if item.lines is None else replace(item.at, line=int(item.lines[row]))
                yield from (_hit(text, span, at) for span in spans_of[text])
        if failure:
            raise failure

    def _scan_labels(self, item: Labels) -> Iterator[Hit]:
        """What a label makes of the cells that it names. Other rules have seen them already."""
        for label, cells in self._labels.labelled(item).items():
            rules = {rule for rule, _ in self._search.rule_set.fields_under(label)}
            found = self.spans_many([text for text, _ in cells], context=label)
            for (text, at), spans in zip(cells, found, strict=True):
                yield from (_hit(text, span, at) for span in spans if span.rule in rules)

    def _are_clean(self, header: str, kind: TextKind, samples: list[str]) -> bool:
        """Whether these values vouch for others like them, as an allowed one would not."""
        if self._settings.allow:
            return False
        found, failure = self._search.run(samples, header, kind)
        return not (found or failure)

    @cached_property
    def _labels(self) -> LabelFinder:
        return LabelFinder(self._search.rule_set, trust_cache=self._trust_cache)

    @cached_property
    def _search(self) -> Search:
        return Search(
            self._settings,
            offline=self._offline,
            trust_cache=self._trust_cache,
            thorough=self._thorough,
        )

    @cached_property
    def _allowed(self) -> AllowList:
        return AllowList(self._settings.allow)


def _hit(text: str, span: Span, at: Location) -> Hit:
    return Hit(span.rule, span.confidence, at, text[span.start : span.end])
