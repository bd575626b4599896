"""Worker processes on this machine: as many as the work pays for, each under a time limit."""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from trtguard.core.child import ChildDiedError
from trtguard.core.errors import UnavailableError, UsageError
from trtguard.core.interrupts import uninterrupted
from trtguard.scan.detectors import models
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run.results import JobResult, Occurrence, Problem
from trtguard.scan.run.workers.interface import Finished, ScanJob, Tick
from trtguard.scan.run.workers.worker import Worker, keep_idle, start_worker

_MEMORY_PER_WORKER = 1 << 30  # With every model loaded and a large picture in hand.
_START_SECONDS = 1.5  # What a new worker spends before it is of use.
# The default time limit. The slowest work, finding names in prose, takes two minutes a megabyte.
_BASE_SECONDS, _SECONDS_PER_MEGABYTE = 300, 300
_STALL_SECONDS = 600.0  # No single item takes this long, however large its file is.
_JOBS_AHEAD = 256


@dataclass
class _Attempt:
    job: ScanJob
    is_retry: bool = False
    downloaded: frozenset[str] = frozenset()  # The models that earlier attempts lacked.
    started_at: float = 0.0
    reported_at: float = 0.0
    occurrences: list[Occurrence] = field(default_factory=list)

    def report(self, occurrences: list[Occurrence]) -> None:
        self.occurrences += occurrences
        self.reported_at = time.monotonic()

    def is_overdue(self, timeout: float | None) -> bool:
        now = time.monotonic()
        limit = timeout or _BASE_SECONDS + _SECONDS_PER_MEGABYTE * self.job.size / 1e6
        has_stalled = not timeout and now - self.reported_at > _STALL_SECONDS
        return has_stalled or now - self.started_at > limit

    def failed(self, problem: Problem) -> Finished:
        return self.job, JobResult(list(self.occurrences), [problem])


class Pool:
    """`Workers` on this machine. `most` defaults to what the cores and the memory allow."""

    def __init__(self, plan: ScanPlan, most: int | None) -> None:
        self._plan, self._most = plan, most
        self._waiting: deque[_Attempt] = deque()
        self._busy: dict[Worker, _Attempt] = {}
        self._idle: list[Worker] = []
        self._slowness = 1.0  # A moving average of the seconds taken for each second expected.
        self._downloads: dict[str, str | None] = {}  # Each one's error, or None if it worked.
        # One thread for each worker takes jobs from `_started` and puts their results in `_ended`.
        self._threads = 0
        self._started: queue.SimpleQueue[tuple[Worker, _Attempt] | None] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[tuple[Worker, JobResult | Exception]] = queue.SimpleQueue()

    def run(self, jobs: Iterable[ScanJob], tick: Tick = lambda: None) -> Iterator[Finished]:
        attempts = map(_Attempt, jobs)
        try:
            while True:
                self._waiting.extend(islice(attempts, max(0, _JOBS_AHEAD - len(self._waiting))))
                if not (self._waiting or self._busy):
                    return
                self._start_jobs()
                with suppress(queue.Empty):
                    yield from self._finish(*self._ended.get(timeout=0.25))
                yield from self._stop_overdue()
                tick()
        finally:
            with uninterrupted():
                self._stop_all()

    def _start_jobs(self) -> None:
        while self._waiting and (self._idle or self._needs_another_worker()):
            worker = self._idle.pop() if self._idle else self._start_worker()
            attempt = self._busy[worker] = self._waiting.popleft()
            attempt.started_at = attempt.reported_at = time.monotonic()
            self._started.put((worker, attempt))

    def _stop_overdue(self) -> Iterator[Finished]:
        for worker, attempt in list(self._busy.items()):
            # A result that is already in the queue came in time.
            if self._ended.empty() and attempt.is_overdue(self._plan.settings.timeout):
                del self._busy[worker]
                worker.stop()
                cause = f"its scan was stopped after {time.monotonic() - attempt.started_at:.0f} s"
                yield attempt.failed(Problem(f"{cause}; split the file or raise --timeout"))

    def _stop_all(self) -> None:
        for _ in range(self._threads):
            self._started.put(None)
        for worker in (*self._busy, *self._idle[1:]):
            worker.stop()
        if self._idle:
            keep_idle(self._idle[0])
        self._waiting, self._busy, self._idle, self._threads = deque(), {}, [], 0

    def _start_worker(self) -> Worker:
        threading.Thread(target=self._wait_for_jobs, daemon=True).start()
        self._threads += 1
        # Not on that thread: Linux kills a child when the thread that started it ends.
        return start_worker()

    def _wait_for_jobs(self) -> None:
        for worker, attempt in iter(self._started.get, None):
            try:
                self._ended.put((worker, worker.run(self._plan, attempt.job, attempt.report)))
            except Exception as error:
                self._ended.put((worker, error))

    def _finish(self, worker: Worker, result: JobResult | Exception) -> Iterator[Finished]:
        if not (attempt := self._busy.pop(worker, None)):  # It was stopped at its time limit.
            return
        if isinstance(result, Exception):
            worker.stop()
            yield from self._retry_or_fail(attempt, result)
            return
        self._idle.append(worker)
        taken = min(time.monotonic() - attempt.started_at, 200 * attempt.job.expected_seconds)
        self._slowness += 0.1 * (taken / attempt.job.expected_seconds - self._slowness)
        missing = {problem.missing_model for problem in result.problems} - attempt.downloaded
        if downloaded := {file for file in missing if file and self._download(file)}:
            self._waiting.append(_Attempt(attempt.job, downloaded=attempt.downloaded | downloaded))
            return
        # A worker's own reason is that downloads are off, so say why the download failed.
        result.problems = [
            replace(problem, reason=self._downloads.get(problem.missing_model) or problem.reason)
            for problem in result.problems
        ]
        result.occurrences[:0] = attempt.occurrences
        self._start_jobs()  # The caller may take its time with the result.
        yield attempt.job, result

    def _download(self, file: str) -> bool:
        """Download a model that a worker lacks, once, and say whether it is now here."""
        if self._plan.settings.offline:
            return False
        if file not in self._downloads:
            try:
                models.fetch_for(file)
                self._downloads[file] = None
            except UnavailableError as error:
                self._downloads[file] = str(error)
        return self._downloads[file] is None

    def _retry_or_fail(self, attempt: _Attempt, error: Exception) -> Iterator[Finished]:
        """Try a job twice, as the kernel may have killed its worker for another's memory."""
        if isinstance(error, UsageError):
            raise error
        if not attempt.is_retry:
            self._waiting.appendleft(_Attempt(attempt.job, True, attempt.downloaded))
        elif isinstance(error, ChildDiedError):
            cause = f"the process that scanned it died twice: it {error}"
            yield attempt.failed(Problem(f"{cause}; if memory ran out, use fewer --jobs"))
        else:
            yield attempt.failed(Problem.of_error(error, "worker"))

    def _needs_another_worker(self) -> bool:
        if not self._busy:
            return True
        if self._most and len(self._busy) >= self._most:
            return False
        ahead = self._slowness * sum(attempt.job.expected_seconds for attempt in self._waiting)
        # A job that has run for long will probably run for as long again.
        wait = time.monotonic() - max(attempt.started_at for attempt in self._busy.values())
        if ahead / len(self._busy) < _START_SECONDS and wait < 2 * _START_SECONDS:
            return False
        self._most = self._most or capacity()
        return len(self._busy) < self._most


def capacity() -> int:
    """How many workers the cores and the free memory allow, inside a container too."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, psutil.virtual_memory().available / _MEMORY_PER_WORKER]
    with suppress(OSError, ValueError):  # No cgroup, or "max" for no limit.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(int(quota) / int(period) + 0.5)
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) / _MEMORY_PER_WORKER)
    return max(1, int(min(limits)))
