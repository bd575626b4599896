"""Downloading a detector model when a job first needs it. Workers themselves never download."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from trtguard.core.errors import UnavailableError
from trtguard.scan.detectors import models
from trtguard.scan.run.jobs import ScanJob
from trtguard.scan.run.results import Problem
from trtguard.scan.run.workers.interface import Finished, Tick, Workers


class DownloadingWorkers:
    """`Workers` that run a job again after downloading the model that it lacked."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._errors: dict[str, str | None] = {}  # For each download; None where it worked.

    def run(self, jobs: Iterable[ScanJob], tick: Tick = lambda: None) -> Iterator[Finished]:
        # The second try can find that another model is missing too.
        for is_last_try in (False, False, True):
            retries = []
            for job, result in self._workers.run(jobs, tick):
                if not is_last_try and any(map(self._download, result.problems)):
                    retries.append(job)
                else:
                    yield job, replace(result, problems=[*map(self._explained, result.problems)])
            jobs = retries

    def _download(self, problem: Problem) -> bool:
        """Download the model that a problem names, once, and say whether it is now here."""
        if not (file := problem.missing_model):
            return False
        if file not in self._errors:
            try:
                models.fetch_for(file)
                self._errors[file] = None
            except UnavailableError as error:
                self._errors[file] = str(error)
        return self._errors[file] is None

    def _explained(self, problem: Problem) -> Problem:
        """Say why the download failed. The worker's own reason is that downloads are off."""
        error = self._errors.get(problem.missing_model or "")
        return replace(problem, reason=error) if error else problem
