"""Finding a detector's boxes, scores and classes among its outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trtguard.engine.accuracy.boxes import BoxFormat
from trtguard.engine.accuracy.layout import OutputLayout
from trtguard.engine.graph.editing import Array

_SCORES = re.compile(r"score|conf|logit|prob", re.IGNORECASE)
_LABELS = re.compile(r"label|class|cls", re.IGNORECASE)
# How a head's numbers become probabilities. With "objectness", the first multiplies the others.
Scoring = Literal["as is", "objectness", "sigmoid", "softmax"]


@dataclass(frozen=True)
class Candidates:
    """One picture's rows. A row has a score for each class, or one score and its class."""

    boxes: Array
    scores: Array
    labels: Array | None

    def best(self) -> tuple[Array, Array]:
        """Each row's best score, and the class that has it."""
        labels = self.scores.argmax(1) if self.labels is None else self.labels
        return self.scores.max(1), labels

    def scores_for(self, labels: Array) -> Array:
        """Each row's score for each of some classes, as [classes, rows]."""
        if self.labels is None:
            return np.asarray(self.scores[:, labels].T)
        return np.where(labels[:, None] == self.labels, self.scores[:, 0], 0)

    def rows(self, kept: Array) -> "Candidates":
        labels = None if self.labels is None else self.labels[kept]
        return Candidates(self.boxes[kept], self.scores[kept], labels)


@dataclass(frozen=True)
class Head:
    boxes: str
    format: BoxFormat
    scores: str
    columns: slice  # Of the classes, without a "no object" or a background.
    scoring: Scoring
    labels: tuple[str, int] | None
    is_list: bool  # Whether a fixed number of rows is kept, so that the last is a cut-off.

    @property
    def tensors(self) -> list[str]:
        labels = self.labels[:1] if self.labels else ()
        return list(dict.fromkeys([self.boxes, self.scores, *labels]))

    def decode(self, arranged: Mapping[str, Array]) -> Iterator[Candidates]:
        """Each picture's rows, from tensors that are arranged as [samples, ..., channels]."""
        for picture, rows in enumerate(arranged[self.boxes]):
            boxes = self.format.corners(rows.reshape(-1, rows.shape[-1]).astype(np.float32))
            if not len(boxes):
                yield Candidates(boxes, np.zeros((0, 1)), np.zeros(0))
                continue
            scores, labels = arranged[self.scores][picture].reshape(len(boxes), -1), None
            if self.labels:
                labels = arranged[self.labels[0]][picture].reshape(len(boxes), -1)
                labels = labels[:, self.labels[1]]
            yield Candidates(
                boxes, self._probabilities(scores.astype(np.float32, copy=False)), labels
            )

    def _probabilities(self, scores: Array) -> Array:
        if self.scoring == "softmax":
            powers = np.exp(scores - scores.max(1, keepdims=True))
            scores = powers / powers.sum(1, keepdims=True)
        scores = scores[:, self.columns]
        if self.scoring == "sigmoid":
            return np.asarray(1 / (1 + np.exp(-scores)))
        return scores[:, :1] * scores[:, 1:] if self.scoring == "objectness" else scores


def find_heads(layouts: Sequence[OutputLayout]) -> list[Head]:
    """The heads among the outputs or, if they have none, among what a plug-in reads."""
    for inner in (False, True):
        usable = [
            layout
            for layout in layouts
            if layout.output.inner is inner and layout.output.declared != "ignore"
        ]
        free = [layout for layout in usable if layout.seen.count]
        heads = []
        for layout in list(free):
            if layout in free and layout.boxes and (head := _head(layout, layout.boxes, free)):
                heads.append(head)
                free = [other for other in free if other.output.name not in head.tensors]
        if heads:
            return heads
    return []


def _head(layout: OutputLayout, boxes: BoxFormat, others: Sequence[OutputLayout]) -> Head | None:
    name, rows = layout.output.name, [shape[:2] for shape in layout.seen.shapes]
    beside = [
        other
        for other in others
        if other is not layout
        and not other.output.is_embedding
        and other.in_any_order == layout.in_any_order
        and [shape[:2] for shape in other.seen.shapes] == rows
    ]
    labels = None
    if layout.channels > 4:
        holder = layout
        columns, scoring, column = _packed(layout, boxes)
        labels = None if column is None else (name, column)
    else:
        measured = [o for o in beside if not o.output.is_index and not o.seen.whole.all()]
        if (found := _likeliest(measured, "scores", _SCORES)) is None:
            return None
        holder, (columns, scoring) = found, _separate(found)
    if labels is None and columns.stop - columns.start == 1:
        whole = [other for other in beside if other.seen.whole.all() and _columns(other) == 1]
        if found := _likeliest(whole, "labels", _LABELS):
            labels = found.output.name, 0
    is_list = bool(layout.output.picked and layout.output.picked.counts)
    return Head(name, boxes, holder.output.name, columns, scoring, labels, is_list)


def _likeliest(
    layouts: Sequence[OutputLayout], kind: str, word: re.Pattern[str]
) -> OutputLayout | None:
    """The one that is declared to be of a kind, else named so, else has the smallest values."""
    return min(
        (layout for layout in layouts if layout.output.declared in (None, kind)),
        key=lambda o: (not o.output.declared, not word.search(o.output.name), o.seen.peaks.max()),
        default=None,
    )


def _columns(layout: OutputLayout) -> int:
    return layout.channels if len(layout.seen.shapes[0]) > 2 else 1


def _packed(layout: OutputLayout, boxes: BoxFormat) -> tuple[slice, Scoring, int | None]:
    """The scores that share a row with the box, and the column of the class if there is one."""
    seen, first, channels = layout.seen, boxes.start + 4, layout.channels
    near = [*range(first, min(first + 2, channels)), *reversed(range(boxes.start))]
    whole = [c for c in near if seen.whole[c] and (layout.in_any_order or seen.high[c] >= 1)]
    scores = [c for c in near if seen.unit[c] and not seen.whole[c]]
    if whole and scores and (len(scores) == 1 or seen.high[whole[0]] > 1):
        return slice(scores[0], scores[0] + 1), "as is", whole[0]
    if scores and max(scores) < boxes.start:
        return slice(min(scores), max(scores) + 1), "as is", None
    is_last = layout.axes.channel == len(layout.shape) - 1
    end = next((cut for cut in layout.cuts if cut > first + is_last), channels)
    if not seen.unit[first]:
        return slice(first, end), "sigmoid", None
    end = next((c for c in range(first, end) if not seen.unit[c]), end)
    # YOLOv5 scores a class given that there is an object, so those scores are high even on nothing.
    conditional = seen.mean[first + 1 : end].sum() > 0.3 or not {2, 5}.isdisjoint(layout.cuts)
    has_objectness = is_last and not layout.in_any_order and end > first + 1 and conditional
    return slice(first, end), "objectness" if has_objectness else "as is", None


def _separate(layout: OutputLayout) -> tuple[slice, Scoring]:
    seen, count = layout.seen, _columns(layout)
    commonest, is_logits = int(seen.mean.argmax()), not seen.unit.all()
    if count > 1 and (is_logits or seen.sums_to_one):
        # Most rows hold nothing, so a class that stands for that is the likeliest on average.
        # Under a sigmoid there is none, and every class is unlikely.
        stands_out = not is_logits or seen.mean[commonest] > 0
        if stands_out and commonest in (0, count - 1):
            columns = slice(0, count - 1) if commonest else slice(1, count)
            return columns, "softmax" if is_logits else "as is"
    return slice(0, count), "sigmoid" if is_logits else "as is"
