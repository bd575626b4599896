"""Confident detections that are lost or spurious, matched by class and IoU in any order."""

from collections.abc import Iterator, Mapping

import numpy as np

from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Metric, NotChecked
from trtguard.engine.accuracy.boxes import overlap
from trtguard.engine.accuracy.heads import Candidates, Head
from trtguard.engine.graph.editing import Array

# A confident detection needs a counterpart that the usual threshold lets through. Between the two
# scores, a detection that comes or goes is a near tie.
_CONFIDENT, _SHOWN = 0.35, 0.25
_SAME_OBJECT = 0.5  # IoU.
_SCORE_TIE = 0.05
_MOST_ROWS, _MOST_OBJECTS = 300, 100  # For each picture.


class Detections:
    def __init__(self, head: Head) -> None:
        self.head = head
        self._expected = self._lost = self._actual = self._spurious = 0

    def add(
        self,
        expected: Mapping[str, Array],
        actual: Mapping[str, Array],
        at_picks: Mapping[str, Array] | None,
    ) -> None:
        """Match one batch. `at_picks` is what FP32 gives for the rows that `actual` picked."""
        same_rows = list(self.head.decode(at_picks)) if at_picks else None
        pictures = zip(self.head.decode(expected), self.head.decode(actual), strict=False)
        for picture, (ours, theirs) in enumerate(pictures):
            wanted, given = self._objects(ours), self._objects(theirs)
            lost, spurious = wanted.rows(~_found(wanted, theirs)), given.rows(~_found(given, ours))
            swapped = 0
            if same_rows and len(lost.boxes) and len(spurious.boxes):
                sound = spurious.rows(_found(spurious, same_rows[picture]))
                swapped = _ties(lost.scores[:, 0], sound.scores[:, 0])
            self._expected += len(wanted.boxes)
            self._actual += len(given.boxes)
            self._lost += self._beyond_doubt(lost, theirs, swapped)
            self._spurious += self._beyond_doubt(spurious, ours, swapped)

    def metrics(self, budget: Budget) -> Iterator[Metric]:
        """The same figures for each of the head's tensors, as all of them decide a match."""
        for name, wrong, count in (
            ("detection_recall", self._lost, self._expected),
            ("detection_precision", self._spurious, self._actual),
        ):
            if count:
                minimum = getattr(budget, name)
                if name not in budget.model_fields_set:  # One among few may be chance.
                    minimum = min(minimum, round(1 - 1 / count, 6))
                value = round(1 - wrong / count, 6)
                for output in self.head.tensors:
                    yield Metric(name=name, output=output, value=value, minimum=minimum or None)

    def not_checked(self) -> Iterator[NotChecked]:
        if self._expected < 2:
            how_many = (
                "only one confident detection" if self._expected else "no confident detections"
            )
            reason = f"the samples gave {how_many} to match; use --eval with real pictures"
            yield NotChecked(output=self.head.boxes, reason=reason, part="detections")

    def _objects(self, rows: Candidates) -> Candidates:
        """The confident detections, with one box for each object, as after NMS."""
        rows = rows.rows(rows.scores.max(1) >= _CONFIDENT)
        scores, labels = rows.best()
        order = np.argsort(-scores, kind="stable")[:_MOST_ROWS]
        best = Candidates(rows.boxes, scores[:, None], labels).rows(order)
        same = overlap(best.boxes[:, None], best.boxes) > _SAME_OBJECT
        same &= labels[order, None] == labels[order]
        kept = np.ones(len(order), bool)
        for row in range(len(order)):
            if kept[row]:
                kept[row + 1 :] &= ~same[row, row + 1 :]
        return best.rows(np.flatnonzero(kept)[:_MOST_OBJECTS])

    def _beyond_doubt(self, missing: Candidates, among: Candidates, swapped: int) -> int:
        """How many of the missing detections neither swapped places nor just missed a full list."""
        cut = among.scores.max(1).min() if self.head.is_list and len(among.boxes) else -1.0
        clear = int((np.abs(missing.scores[:, 0] - cut) > _SCORE_TIE).sum())
        return min(clear, len(missing.boxes) - swapped)


def _found(objects: Candidates, among: Candidates) -> Array:
    """For each object, whether a row has its class, its place and at least half of its score."""
    if not len(objects.boxes):
        return np.zeros(0, bool)
    among = among.rows(among.scores.max(1) >= _SHOWN)
    assert objects.labels is not None
    labels = objects.labels if among.labels is not None else objects.labels.astype(int)
    which, rows = np.nonzero(among.scores_for(labels) >= np.maximum(objects.scores / 2, _SHOWN))
    close = overlap(objects.boxes[which], among.boxes[rows]) >= _SAME_OBJECT
    return np.isin(np.arange(len(objects.boxes)), which[close])


def _ties(lost: Array, gained: Array) -> int:
    """How many lost detections can each be paired with a gained one of about the same score."""
    pairs, waiting = 0, sorted(gained.tolist())
    for score in sorted(lost.tolist()):
        while waiting and waiting[0] < score - _SCORE_TIE:
            waiting.pop(0)
        if waiting and waiting[0] <= score + _SCORE_TIE:
            waiting.pop(0)
            pairs += 1
    return pairs
