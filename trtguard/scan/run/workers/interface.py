"""The interface of `Pool`, `Cluster` and `DownloadingWorkers`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeAlias

from trtguard.scan.run.jobs import ScanJob
from trtguard.scan.run.results import JobResult

# Called while workers are waited for, so that one long file still shows progress.
Tick: TypeAlias = Callable[[], None]
Finished: TypeAlias = tuple[ScanJob, JobResult]


class Workers(Protocol):
    def run(self, jobs: Iterable[ScanJob], tick: Tick = ...) -> Iterator[Finished]:
        """Yield every job with its result, in any order, reading only a few jobs ahead."""
