"""Worker processes on this machine: as many as the work pays for, each under a time limit."""

import os
import queue
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from trtguard.core.errors import UsageError
from trtguard.scan.run.workers import worker as workers
from trtguard.scan.run.workers.fetching import Fetching
from trtguard.scan.run.workers.jobs import (
    Answer,
    Cause,
    Job,
    Occurrence,
    Problem,
    Setup,
    Tick,
    Workers,
)
from trtguard.scan.run.workers.worker import Worker

_MEMORY_PER_WORKER = 1 << 30  # With every model loaded and a large picture in hand.
_START_SECONDS = 1.5  # What a new worker spends before it is of use.
_STALL_SECONDS = 600.0  # No single item takes this long, however large its file is.
_AHEAD = 256


@dataclass
class _Attempt:
    job: Job
    again: bool = False
    started: float = 0.0
    heard: float = 0.0
    occurrences: list[Occurrence] = field(default_factory=list)

    def failure(self, reason: str) -> tuple[Job, Answer]:
        return self.job, Answer(self.occurrences, [Problem(reason, Cause.FAULT)])


def local_workers(setup: Setup, most: int | None) -> Workers:
    pool = Pool(setup, most)
    return pool if setup.config.scan.offline else Fetching(pool)


class Pool:
    def __init__(self, setup: Setup, most: int | None) -> None:
        self._setup, self._most = setup, most

    def run(self, jobs: Iterable[Job], tick: Tick = lambda: None) -> Iterator[tuple[Job, Answer]]:
        shift = _Shift(self._setup, self._most)
        coming = iter(jobs)
        try:
            while True:
                shift.waiting.extend(map(_Attempt, islice(coming, _AHEAD - len(shift.waiting))))
                if not (shift.waiting or shift.busy):
                    return
                shift.hand_out()
                yield from shift.collect()
                tick()
        finally:
            shift.end()


class _Shift:
    """The workers of one run, and what each of them is doing."""

    def __init__(self, setup: Setup, most: int | None) -> None:
        self._setup, self._most = setup, most
        self._inbox: queue.SimpleQueue[tuple[Worker, object]] = queue.SimpleQueue()
        self._idle: list[Worker] = []
        self._slowness = 1.0  # Seconds taken for each second expected, of late.
        self.waiting: deque[_Attempt] = deque()
        self.busy: dict[Worker, _Attempt] = {}

    def hand_out(self) -> None:
        while self.waiting and (self._idle or self._another_pays()):
            worker = self._idle.pop() if self._idle else workers.hire()
            worker.listener = lambda worker, message: self._inbox.put((worker, message))
            attempt = self.busy[worker] = self.waiting.popleft()
            attempt.started = attempt.heard = time.monotonic()
            worker.send(self._setup, attempt.job)

    def collect(self) -> Iterator[tuple[Job, Answer]]:
        with suppress(queue.Empty):
            yield from self._hear(*self._inbox.get(timeout=0.25))
        if not self._inbox.empty():
            return  # An answer that is already here was in time.
        now = time.monotonic()
        config = self._setup.config
        for worker, attempt in list(self.busy.items()):
            stalled = not config.scan.timeout and now - attempt.heard > _STALL_SECONDS
            if stalled or now - attempt.started > attempt.job.time_limit(config):
                del self.busy[worker]
                worker.kill()
                yield attempt.failure(
                    f"its scan was stopped after {now - attempt.started:.0f} s; "
                    "split the file or raise --timeout"
                )

    def end(self) -> None:
        for worker in (*self.busy, *self._idle[1:]):
            worker.kill()
        if self._idle:
            workers.rest(self._idle[0])

    def _hear(self, worker: Worker, message: object) -> Iterator[tuple[Job, Answer]]:
        attempt = self.busy.get(worker)
        if isinstance(message, UsageError):
            raise message
        if message is None:
            yield from self._bury(worker)
        elif attempt and isinstance(message, list):
            attempt.occurrences += message
            attempt.heard = time.monotonic()
        elif attempt and isinstance(message, Answer):
            del self.busy[worker]
            self._idle.append(worker)
            taken = min(time.monotonic() - attempt.started, 200 * attempt.job.expected_seconds)
            self._slowness += 0.1 * (taken / attempt.job.expected_seconds - self._slowness)
            message.occurrences[:0] = attempt.occurrences
            self.hand_out()  # The caller may take its time with the answer.
            yield attempt.job, message

    def _bury(self, worker: Worker) -> Iterator[tuple[Job, Answer]]:
        """The kernel may have killed it for another's memory, so its job gets one more try."""
        worker.kill()
        if worker in self._idle:
            self._idle.remove(worker)
        if not (attempt := self.busy.pop(worker, None)):
            return
        if not attempt.again:
            self.waiting.appendleft(_Attempt(attempt.job, again=True))
            return
        code = worker.process.returncode
        how = (signal.strsignal(-code) or "").lower() if code < 0 else f"exit code {code}"
        yield attempt.failure(
            f"the process that scanned it died twice ({how}); if memory ran out, use fewer --jobs"
        )

    def _another_pays(self) -> bool:
        if not self.busy:
            return True
        if self._most and len(self.busy) >= self._most:
            return False
        ahead = self._slowness * sum(attempt.job.expected_seconds for attempt in self.waiting)
        # A job that has run for long will probably run for as long again.
        wait = time.monotonic() - max(attempt.started for attempt in self.busy.values())
        if ahead / len(self.busy) < _START_SECONDS and wait < 2 * _START_SECONDS:
            return False
        self._most = self._most or capacity()
        return len(self.busy) < self._most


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
