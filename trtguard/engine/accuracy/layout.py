"""What an output holds, decided from the graph and from FP32's values together."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from trtguard.core.config.accuracy import OutputKind
from trtguard.core.signature import Shape
from trtguard.engine.accuracy.boxes import BoxFormat
from trtguard.engine.accuracy.survey import Axes, Survey
from trtguard.engine.graph.editing import Array
from trtguard.engine.graph.outputs import OutputInfo

# "vector" is a row of numbers that may be class scores or an embedding, and is judged as both.
# "ranking" is the indices of a top-k, and "label map" a mask that holds each pixel's class.
Kind = OutputKind | Literal["vector", "ranking", "label map"]

# A score this low is no detection. Errors are weighed against it when nothing is found.
FAINT_SCORE = 0.05
FEWEST_VALUES, _FEWEST_ROWS = 8, 4
# Channels whose peaks are this many times apart are in different groups.
_GROUP_GAP = 8.0
_MOST_EXPERTS, _MOST_TARGETS = 8, 32
_CLASSES = re.compile(r"logit|prob|class|score", re.IGNORECASE)
_MASK = re.compile(r"mask|seg", re.IGNORECASE)
_SPARSE_KINDS = ("boxes", "detections", "mask", "scores", "values")


@dataclass(frozen=True)
class ChannelPart:
    """Channels that mean the same, such as the scores beside a detector's boxes."""

    channels: Array
    groups: list[Array]  # Its channels of like size.
    is_scores: bool  # Between 0 and 1, where nearly 0 means that nothing was found.
    is_faint: bool  # Probabilities that are mostly near 0, so that only their logarithms tell.


@dataclass(eq=False)
class OutputLayout:
    output: OutputInfo
    axes: Axes
    first_shapes: Mapping[str, Shape]  # Of the tensors in the first run, as the model gives them.
    seen: Survey
    is_head: bool = False  # Whether it is a detection head's scores.

    @property
    def shape(self) -> Shape:
        return self.first_shapes[self.output.name]

    @cached_property
    def in_any_order(self) -> bool:
        """Whether a near tie can move or replace its rows, so that they have no fixed place."""
        picked = self.output.picked
        if picked is None:
            return False
        if picked.through_layers and picked.counts is not None and not self.output.inner:
            # Picked queries stay rows, perhaps flattened. A few routed experts leave no trace.
            sizes = self.seen.shapes[0][1:]
            counts = picked.counts
            return any(n == k or (k > _MOST_EXPERTS and n % k == 0) for k in counts for n in sizes)
        return picked.reordered or not self._is_whole

    @cached_property
    def kind(self) -> Kind:
        declared = self.output.declared
        if declared == "mask" and self._is_whole and self.channels == 1:
            return "label map"
        if declared == "tokens" and self.output.is_index:
            return "labels"
        if declared and declared != "ignore":
            return declared
        if self._is_whole and not self.in_any_order:
            if self.output.last_step == "TopK":
                return "ranking"
            return "label map" if self._spatial_axes > 1 else "labels"
        if self.is_head or self.boxes or self.output.is_index:
            return "values"
        if self._spatial_axes > 1:
            return "mask" if self._is_mask else "values"
        return "values" if self.in_any_order or self.axes.channel is None else self._kind_of_rows

    @property
    def chooses_a_step(self) -> bool:
        """Whether it scores each step of a sequence for one choice, such as an answer's start."""
        output, axes = self.output, self.axes
        if output.inner or output.declared or self.in_any_order or self.is_head:
            return False
        is_row = len(self.shape) == 2 and axes.batch is not None and axes.channel is None
        is_scores = _CLASSES.search(output.name) or output.last_step in ("LogSoftmax", "Softmax")
        return is_row and self.kind == "values" and bool(is_scores)

    @property
    def channels(self) -> int:
        return self.seen.shapes[0][-1]

    @cached_property
    def cuts(self) -> list[int]:
        """The channels at which a concatenated part starts."""
        return _starts(widths for widths, _ in self._channel_joins)

    @cached_property
    def index_channels(self) -> Array:
        """The channels that hold indices, which must come out exact."""
        marked = np.full(self.channels, self.output.is_index)
        for widths, is_index in self._channel_joins:
            marked |= np.repeat(is_index, widths) & self.seen.whole
        return np.flatnonzero(marked)

    @cached_property
    def boxes(self) -> BoxFormat | None:
        """Where and how each row holds a box, if it does."""
        declared, seen = self.output.declared, self.seen
        stated = declared in ("boxes", "detections")
        if self.channels < 4 or not seen.count or (declared and not stated):
            return None
        if not stated and (self._spatial_axes > 1 or len(seen.shapes[0]) < 3 or seen.sums_to_one):
            return None
        starts = [0]
        if self.channels > 4:
            # A list of detections may have a picture's number, or a class and a score, in front.
            starts = [0, 1, 2, 3] if self.in_any_order and self.channels <= 7 else [0]
            starts = [s for s in starts if self._has_scores_beside(s)] or [0] * stated
        formats = (BoxFormat.of(seen.rows, start, stated=stated) for start in starts)
        return next(filter(None, formats), None)

    @cached_property
    def parts(self) -> list[ChannelPart]:
        seen, cuts = self.seen, set(self.cuts)
        if self.boxes:
            cuts |= {self.boxes.start, self.boxes.start + 4}
        sparse, parts = self.kind in _SPARSE_KINDS, list[ChannelPart]()
        for run in filter(len, np.split(np.arange(self.channels), sorted(cuts))):
            unit = seen.unit[run]
            is_box = self.boxes is not None and 0 <= run[0] - self.boxes.start < 4
            # Small numbers of any other kind are judged against their own size.
            peak = seen.peaks[run].max()
            scored = (
                self.output.has_probabilities or self.kind != "values" or self.boxes or not peak
            )
            apart = sparse and not is_box and ((unit.all() and scored) or peak > _GROUP_GAP)
            if apart:  # A background that is nearly always 1 would hide the classes beside it.
                is_usual = seen.mean[run] > 1 - FAINT_SCORE
                scores = run[unit & is_usual], run[unit & ~is_usual]
                parts += map(self._part_of_scores, filter(len, scores))
            if len(rest := run[~unit] if apart else run):
                parts.append(ChannelPart(rest, _of_like_size(rest, seen.peaks), False, False))
        return parts

    @cached_property
    def targets(self) -> list[Array]:
        """Each of a last layer's few channels, which may have a unit and a scale of its own."""
        is_narrow = self.output.width == self.channels <= _MOST_TARGETS
        if not is_narrow or self.output.has_probabilities or self.seen.count < 2 * FEWEST_VALUES:
            return []
        return list(np.arange(self.channels)[:, None])

    def stretches(self, shape: Shape, shapes: Mapping[str, Shape]) -> tuple[int, list[int]]:
        """An arranged axis along which rows were concatenated, and where each stretch starts."""
        picked = self.output.picked
        if not self.axes.is_ragged and not (self.in_any_order and picked and picked.reordered):
            for place, axis in enumerate(self.axes.order(len(shape)), 1):
                widths = (join.widths_along(axis, shape, shapes) for join in self.output.joins)
                if starts := _starts(widths):
                    return place, starts
        return 0, []

    @property
    def lack_of_evidence(self) -> str | None:
        """Why agreeing with FP32 on these samples proves nothing about the output."""
        seen, output = self.seen, self.output
        if output.declared == "ignore":
            return '"accuracy.outputs" says to ignore it'
        if not seen.count:
            return "it is empty on every sample"
        if not seen.finite:
            return "FP32 gives only NaN or infinity for it"
        if not output.varies:
            return None
        samples = sum(shape[0] for shape in seen.shapes)
        if seen.finite < FEWEST_VALUES or seen.count < _FEWEST_ROWS:
            return "too few samples give it a value"
        if seen.low.min() == seen.high.max() or (samples > 1 and not seen.differs):
            return "it is the same on every sample"
        return None

    @cached_property
    def _channel_joins(self) -> list[tuple[list[int], tuple[bool, ...]]]:
        axis, shapes = self.axes.channel, self.first_shapes
        if axis is None:
            return []
        found = ((j.widths_along(axis, self.shape, shapes), j.is_index) for j in self.output.joins)
        return [join for join in found if join[0]]

    @cached_property
    def _is_whole(self) -> bool:
        """Whether it holds decisions: integers, or whole floats that a comparison made."""
        decided = self.output.is_index or self.output.picked or self.output.declared == "mask"
        is_binary = self.seen.unit.all() and self.seen.high.max(initial=0) == 1
        return bool((decided or is_binary) and self.seen.whole.all())

    @cached_property
    def _spatial_axes(self) -> int:
        return max(sum(size > 1 for size in shape[1:-1]) for shape in self.seen.shapes)

    def _part_of_scores(self, channels: Array) -> ChannelPart:
        is_faint = self.output.has_probabilities and self.seen.mean[channels].mean() < FAINT_SCORE
        return ChannelPart(channels, [channels], True, bool(is_faint))

    def _has_scores_beside(self, start: int) -> bool:
        seen, end = self.seen, start + 4
        if end > self.channels or seen.whole[start:end].any():
            return False
        beside = [*range(start), *range(end, min(end + 2, self.channels))]
        if not all(seen.unit[beside] | seen.whole[beside]) and not (start == 0 and seen.unit[4]):
            return False
        apart = end in self.cuts or start in self.cuts or seen.peaks[start:end].min() > 2
        return bool(apart and (seen.unit[beside] & ~seen.whole[beside]).any())

    @property
    def _is_mask(self) -> bool:
        output, seen = self.output, self.seen
        if _MASK.search(output.name) or output.last_step in ("LogSoftmax", "Sigmoid", "Softmax"):
            return True
        if output.is_embedding or not seen.count:
            return False
        if seen.unit.all():
            return output.has_probabilities
        # Logits come straight from a convolution, and unlike a picture or a depth, go below 0.
        is_signed = seen.low.min() < -0.1 * seen.high.max()
        return (output.layer or "").startswith("Conv") and bool(is_signed)

    @property
    def _kind_of_rows(self) -> Kind:
        output = self.output
        if output.is_embedding:
            return "embedding"
        exclusive = output.last_step in ("LogSoftmax", "Softmax") or self.seen.sums_to_one
        named = bool(_CLASSES.search(output.name))
        if len(self.seen.shapes[0]) == 2:
            return "classes" if exclusive or named else "values" if output.inner else "vector"
        linear = (named or output.width == self.channels) and not self.seen.unit.all()
        return "tokens" if self.channels > 1 and (exclusive or linear) else "values"


def _starts(joins: Iterable[list[int]]) -> list[int]:
    """Where a part follows another, given the widths of each Concat along one axis."""
    return sorted({int(start) for widths in joins for start in np.cumsum(widths[:-1])})


def _of_like_size(channels: Array, peaks: Array) -> list[Array]:
    """Groups of channels. Those too small to mean anything beside the others are in none."""
    order = channels[np.argsort(-peaks[channels])]
    order = order[peaks[order] >= FAINT_SCORE * min(1.0, peaks[order[0]])]
    sizes = peaks[order]
    return np.split(order, np.flatnonzero(sizes[:-1] > _GROUP_GAP * sizes[1:]) + 1)
