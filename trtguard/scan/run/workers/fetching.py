"""Downloading a detector model when a job first needs it. Workers themselves never download."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from trtguard.core.errors import UnavailableError
from trtguard.scan.detectors import models
from trtguard.scan.run.workers.jobs import Answer, Cause, Job, Problem, Tick, Workers


class Fetching:
    """Workers that do a job again once the model that it lacked has been fetched."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._failures: dict[Callable[[], None], str | None] = {}  # None where it worked.

    def run(self, jobs: Iterable[Job], tick: Tick = lambda: None) -> Iterator[tuple[Job, Answer]]:
        # A second try can come upon a second missing model, and a third is the last.
        for last in (False, False, True):
            again = []
            for job, answer in self._workers.run(jobs, tick):
                if not last and any(map(self._fetched, answer.problems)):
                    again.append(job)
                else:
                    yield job, replace(answer, problems=[*map(self._reworded, answer.problems)])
            jobs = again

    def _fetched(self, problem: Problem) -> bool:
        fetch = _fetcher(problem)
        if fetch and fetch not in self._failures:
            try:
                fetch()
                self._failures[fetch] = None
            except UnavailableError as error:
                self._failures[fetch] = str(error)
        return bool(fetch and not self._failures[fetch])

    def _reworded(self, problem: Problem) -> Problem:
        """A worker's own reason says that downloads are off, which is true only of workers."""
        fetch = _fetcher(problem)
        failure = fetch and self._failures.get(fetch)
        return problem._replace(reason=failure) if failure else problem


def _fetcher(problem: Problem) -> Callable[[], None] | None:
    return models.fetcher_for(problem.reason) if problem.cause is Cause.UNAVAILABLE else None
