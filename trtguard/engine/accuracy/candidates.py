"""Measuring the candidate graphs of a search. In a repair, a few samples screen each one first."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Generic, TypeVar

import onnx_ir as ir

from trtguard.core.config.accuracy import Budget
from trtguard.core.evidence import Metric
from trtguard.engine.accuracy.effort import Effort
from trtguard.engine.accuracy.reference import Reference, Score
from trtguard.engine.accuracy.tuning import TuningSet, tuning_set
from trtguard.engine.graph.sessions import random_nodes
from trtguard.engine.task import RewriteTask

Choice = TypeVar("Choice", bound=Hashable)

# The screen has this share of the evaluation samples, and at least so many batches.
_SCREEN_SHARE, _FEWEST_IN_SCREEN = 1 / 12, 3
# Past this share of the search's allowance, a repair does only what it needs to pass.
_REPAIR_SHARE = 0.6
_UNKNOWN_EXCESS = 2.0


class CandidateGraphs(Generic[Choice]):
    """The graphs that follow from a search's choices, each measured at most once.

    Only a measurement on all of the evaluation samples can pass a graph.
    """

    def __init__(
        self, task: RewriteTask, graph: Callable[[Choice], ir.Model], budget: Budget, label: str
    ) -> None:
        self.graph: Callable[[Choice], ir.Model] = lru_cache(maxsize=1)(graph)
        self.budget, self.effort = budget, Effort.of(task)
        self._task, self._label = task, label
        self._scores: dict[Choice, Score] = {}
        self._screen: Reference | None = None
        self._screened: dict[Choice, Score] = {}
        self._passing_noise = 0.0  # On the screen, as far as the first failure tells.
        self._spent = 0.0

    def score(self, choice: Choice) -> Score:
        """A graph's score on all of the evaluation samples."""
        if choice not in self._scores:
            task = self._task
            self._scores[choice] = task.prepared.score(
                self.graph(choice), task.reference, self._label
            )
            self._spent += self.effort.finishing + self.effort.evaluation
        return self._scores[choice]

    @contextmanager
    def repairing(self, failed: Choice) -> Iterator[TuningSet]:
        """Set up the screen for graphs that are to do better, and yield evaluation samples."""
        task, excess = self._task, self.excess(failed)
        self._spent = 0.0
        with ExitStack() as stack:
            samples = task.tuning
            if samples.samples is not task.evaluation:
                samples = stack.enter_context(tuning_set(task.evaluation))
            batches = task.evaluation.count / samples.typical.count
            few = samples.first(batches * _SCREEN_SHARE, fewest=_FEWEST_IN_SCREEN)
            if self.effort.evaluation > self.effort.finishing and 2 * len(few.chosen) < batches:
                self._screen = stack.enter_context(task.prepared.reference(few.source, None))
                self._screened[failed] = task.prepared.score(self.graph(failed), self._screen, None)
                self._passing_noise = self._screened[failed].noise / excess
            yield samples
            self._screen = None

    def passes(self, choice: Choice) -> bool:
        """Whether a graph meets the budget. One that fails the screen is measured no further."""
        if self._screen is None or choice in self._scores:
            return self.score(choice).meets(self.budget)
        if choice not in self._screened:
            with self._task.prepared.simulated(self.graph(choice)) as run:
                brief = self._screened[choice] = self._screen.score(run, None)
                self._spent += self.effort.finishing + self.effort.evaluation * _SCREEN_SHARE
                # Either sign will do: a metric can be unlucky on a few samples.
                if brief.meets(self.budget) or brief.noise <= self._passing_noise:
                    if random_nodes(self.graph(choice)):  # Its noise must start afresh.
                        return self.score(choice).meets(self.budget)
                    self._scores[choice] = self._task.reference.score(run, self._label)
                    self._spent += self.effort.evaluation
        return choice in self._scores and self._scores[choice].meets(self.budget)

    def noise_ratio(self, choice: Choice, other: Choice) -> float:
        """One measured graph's noise over another's, on the most samples that both have seen."""
        scores = self._scores if {choice, other} <= self._scores.keys() else self._screened
        return scores[choice].noise / scores[other].noise if scores[other].noise else 1.0

    def excess(self, choice: Choice) -> float:
        """By about what factor a graph that failed has too much noise."""
        if choice in self._screened and choice not in self._scores and self._passing_noise:
            return self._screened[choice].noise / self._passing_noise
        return max(map(_excess, self.score(choice).failures(self.budget)), default=1.0)

    def has_time(self, graphs: int = 1) -> bool:
        """Whether the repair can afford to measure so many graphs that it could do without."""
        after = self._spent + graphs * (self.effort.finishing + self.effort.evaluation)
        return after <= _REPAIR_SHARE * self.effort.allowance


def _excess(metric: Metric) -> float:
    assert metric.minimum is not None
    if metric.name.endswith("_db"):
        return float(10 ** ((metric.minimum - metric.value) / 10))
    if -1 <= metric.value < metric.minimum < 1:  # A share or a cosine, whose loss is the noise.
        return (1 - metric.value) / (1 - metric.minimum)
    return _UNKNOWN_EXCESS
