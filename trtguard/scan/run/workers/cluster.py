"""Workers on a Dask cluster. They read the files themselves, and send back only results."""

import logging
import queue
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from trtguard.core import progress
from trtguard.core.errors import TrtguardError, UsageError, missing_extra
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run.policy import installation, policy_digest
from trtguard.scan.run.results import JobResult, Problem
from trtguard.scan.run.workers.interface import FileJob, Finished, ScanJob, Tick
from trtguard.scan.run.workers.pool import Pool

# A task holds about this much work: enough to hide the scheduler, and little to lose.
_TASK_SECONDS, _MOST_JOBS = 1.0, 256
_TASKS_PER_THREAD = 3
_CONNECT_SECONDS = 15
_CHECK_SECONDS = 2.0
# How long a cluster with no workers gets to start or replace one.
PATIENCE_SECONDS = 120.0

_Batch = tuple[ScanJob, ...]


@contextmanager
def connect(address: str, plan: ScanPlan) -> Iterator["Cluster"]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # The report says what was lost.
    try:
        client = cast(Any, distributed).Client(
            address, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, RuntimeError, TypeError):
        raise UsageError(
            "No Dask scheduler answers at the address in --scheduler. Check the address, such as "
            "tcp://HOST:8786, and that `dask scheduler` is running."
        ) from None
    try:
        _require_same_installation(client)
        yield Cluster(client, plan)
    finally:
        with suppress(OSError):
            client.close(timeout=_CONNECT_SECONDS)


class Cluster:
    """`Workers` on a Dask cluster. Jobs go to it in batches."""

    def __init__(self, client: Any, plan: ScanPlan) -> None:
        self._client, self._plan = client, plan
        self._policy = policy_digest(plan.rules, plan.settings, plan.tokenizer)
        self._threads, self._checked_at, self._had_workers_at = 1, 0.0, time.monotonic()
        self._lost: str | None = None  # Why the cluster can do no more.

    def run(self, jobs: Iterable[ScanJob], tick: Tick = lambda: None) -> Iterator[Finished]:
        batches, retries = _batches(jobs), deque[_Batch]()
        running: dict[Any, _Batch] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while not self._is_lost():
            while len(running) < _TASKS_PER_THREAD * max(1, self._threads) and not self._lost:
                if not (batch := retries.popleft() if retries else next(batches, None)):
                    break
                if future := self._submit(batch):
                    running[future] = batch
                    future.add_done_callback(finished.put)
                else:
                    retries.append(batch)
            if not (running or retries):
                return
            with suppress(queue.Empty):
                future = finished.get(timeout=_CHECK_SECONDS)
                yield from self._collect(future, running.pop(future), retries)
            tick()
        for rest in (running.values(), retries, batches):
            yield from (_failure(job, str(self._lost)) for batch in rest for job in batch)

    def _submit(self, batch: _Batch) -> Any:
        try:
            return self._client.submit(_run_batch, self._plan, self._policy, batch, pure=False)
        except Exception:  # Dask has several errors for a connection that has closed.
            self._lost = "the cluster's scheduler went away; scan again"
            return None

    def _collect(self, future: Any, batch: _Batch, retries: deque[_Batch]) -> Iterator[Finished]:
        """A batch's results. If it failed after Dask's own retries, its jobs are tried singly."""
        try:
            results = future.result(timeout=PATIENCE_SECONDS)
        except TrtguardError:
            raise
        except Exception as error:
            if len(batch) > 1:  # One file may be to blame.
                retries.extend((job,) for job in batch)
            else:
                cause = type(error).__name__
                yield _failure(batch[0], f"the cluster lost its scan ({cause}); scan it again")
        else:
            yield from zip(batch, results, strict=True)

    def _is_lost(self) -> bool:
        now = time.monotonic()
        if not self._lost and now - self._checked_at > _CHECK_SECONDS:
            self._checked_at = now
            try:
                threads = sum(self._client.nthreads().values())
            except Exception:
                self._lost = "the cluster's scheduler went away; scan again"
                return True
            if threads:
                self._had_workers_at = now
            elif now - self._had_workers_at > PATIENCE_SECONDS:
                self._lost = "the cluster has no workers; start some and scan again"
            elif self._threads:
                progress.notice("Waiting for the cluster to have a worker.")
            self._threads = threads
        return bool(self._lost)


def _batches(jobs: Iterable[ScanJob]) -> Iterator[_Batch]:
    batch, seconds = list[ScanJob](), 0.0
    for job in jobs:
        batch.append(job)
        seconds += job.expected_seconds
        if seconds >= _TASK_SECONDS or len(batch) >= _MOST_JOBS:
            yield tuple(batch)
            batch, seconds = [], 0.0
    if batch:
        yield tuple(batch)


def _failure(job: ScanJob, reason: str) -> Finished:
    return job, JobResult(problems=[Problem(reason)])


def _require_same_installation(client: Any) -> None:
    ours = installation()
    try:
        replies: Mapping[str, Mapping[str, str]] = client.run(installation, on_error="return")
    except Exception as error:
        replies = {"": error}  # type: ignore[dict-item]
    for theirs in replies.values():
        if isinstance(theirs, OSError):  # It has just gone. Each task checks its worker again.
            continue
        if not isinstance(theirs, Mapping):
            raise UsageError("A Dask worker cannot import trtguard. Install it on every worker.")
        if names := sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)):
            raise UsageError(
                f"A Dask worker has another version of {', '.join(names)}, and so could find "
                "other things. Install the same trtguard and libraries on every worker."
            )


def _run_batch(plan: ScanPlan, policy: str, batch: Sequence[ScanJob]) -> list[JobResult]:
    """The task for a Dask worker, which hands the jobs to a local worker process."""
    if policy_digest(plan.rules, plan.settings, plan.tokenizer) != policy:
        raise UsageError(
            "A Dask worker has other rules, models or another tokenizer. Install the same "
            "trtguard and libraries on every worker, and share the tokenizer."
        )
    reason = "the worker sees no such file, or another; share the folder under the same path"
    results = dict(_failure(job, reason) for job in batch if not _is_shared(job))
    results.update(Pool(plan, most=1).run([job for job in batch if job not in results]))
    return [results[job] for job in batch]


def _is_shared(job: ScanJob) -> bool:
    if not (isinstance(job, FileJob) and isinstance(job.source, Path)):
        return True
    try:
        return job.source.stat().st_size == job.size
    except OSError:
        return False
