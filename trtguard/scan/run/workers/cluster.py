"""Workers on a Dask cluster. They read the files themselves, and send back only answers."""

from __future__ import annotations

import logging
import queue
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trtguard.core import progress
from trtguard.core.errors import TrtguardError, UsageError, missing_extra
from trtguard.scan.run.policy import installation, policy_digest
from trtguard.scan.run.workers.jobs import Answer, Cause, FileJob, Job, Problem, Setup, Tick
from trtguard.scan.run.workers.pool import local_workers

# A task holds about this much work: enough to hide the scheduler, and little to lose.
_TASK_SECONDS, _MOST_JOBS = 1.0, 256
_TASKS_PER_THREAD = 3
_CONNECT_SECONDS = 15
_LOOK_SECONDS = 2.0
# How long a cluster with no workers gets to start or replace one.
PATIENCE_SECONDS = 120.0

Batch = tuple[Job, ...]


@contextmanager
def connect(address: str, setup: Setup) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # The report says what was lost.
    try:
        dask: Any = distributed
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError):
        raise UsageError(
            "No Dask scheduler answers at the address in --scheduler. Check the address, such as "
            "tcp://HOST:8786, and that `dask scheduler` is running."
        ) from None
    try:
        _require_same_installation(client)
        yield Cluster(client, setup)
    finally:
        with suppress(OSError):
            client.close(timeout=_CONNECT_SECONDS)


class Cluster:
    def __init__(self, client: Any, setup: Setup) -> None:
        self._client, self._setup = client, setup
        self._policy = policy_digest(setup.config, setup.tokenizer)
        self._threads, self._looked, self._staffed = 1, 0.0, time.monotonic()
        self._lost: str | None = None  # Why the cluster can do no more.

    def run(self, jobs: Iterable[Job], tick: Tick = lambda: None) -> Iterator[tuple[Job, Answer]]:
        batches, again = _batches(jobs), deque[Batch]()
        running: dict[Any, Batch] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while not self._is_lost():
            while len(running) < _TASKS_PER_THREAD * max(1, self._threads) and not self._lost:
                if not (batch := again.popleft() if again else next(batches, None)):
                    break
                if future := self._submit(batch):
                    running[future] = batch
                    future.add_done_callback(finished.put)
                else:
                    again.append(batch)
            if not (running or again):
                return
            with suppress(queue.Empty):
                future = finished.get(timeout=_LOOK_SECONDS)
                yield from self._collect(future, running.pop(future), again)
            tick()
        for rest in (running.values(), again, batches):
            yield from (_failure(job, str(self._lost)) for batch in rest for job in batch)

    def _submit(self, batch: Batch) -> Any:
        try:
            return self._client.submit(_answer, self._setup, self._policy, batch, pure=False)
        except Exception:  # Dask has several errors for a connection that has closed.
            self._lost = "the cluster's scheduler went away; scan again"
            return None

    def _collect(
        self, future: Any, batch: Batch, again: deque[Batch]
    ) -> Iterator[tuple[Job, Answer]]:
        """Dask has already moved a lost worker's tasks to others, a few times over."""
        try:
            answers = future.result(timeout=PATIENCE_SECONDS)
        except TrtguardError:
            raise
        except Exception as error:
            if len(batch) > 1:  # One file may be to blame.
                again.extend((job,) for job in batch)
            else:
                cause = type(error).__name__
                yield _failure(batch[0], f"the cluster lost its scan ({cause}); scan it again")
        else:
            yield from zip(batch, answers, strict=True)

    def _is_lost(self) -> bool:
        now = time.monotonic()
        if not self._lost and now - self._looked > _LOOK_SECONDS:
            self._looked = now
            try:
                threads = sum(self._client.nthreads().values())
            except Exception:
                self._lost = "the cluster's scheduler went away; scan again"
                return True
            if threads:
                self._staffed = now
            elif now - self._staffed > PATIENCE_SECONDS:
                self._lost = "the cluster has no workers; start some and scan again"
            elif self._threads:
                progress.notice("Waiting for the cluster to have a worker.")
            self._threads = threads
        return bool(self._lost)


def _batches(jobs: Iterable[Job]) -> Iterator[Batch]:
    batch, seconds = list[Job](), 0.0
    for job in jobs:
        batch.append(job)
        seconds += job.expected_seconds
        if seconds >= _TASK_SECONDS or len(batch) >= _MOST_JOBS:
            yield tuple(batch)
            batch, seconds = [], 0.0
    if batch:
        yield tuple(batch)


def _failure(job: Job, reason: str) -> tuple[Job, Answer]:
    return job, Answer(problems=[Problem(reason, Cause.FAULT)])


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


def _answer(setup: Setup, policy: str, batch: Sequence[Job]) -> list[Answer]:
    """Runs on a Dask worker, whose own process never opens a file's content."""
    if policy_digest(setup.config, setup.tokenizer) != policy:
        raise UsageError(
            "A Dask worker has other rules, models or another tokenizer. Install the same "
            "trtguard and libraries on every worker, and share the tokenizer."
        )
    reason = "the worker sees no such file, or another; share the folder under the same path"
    answers = dict(_failure(job, reason) for job in batch if not _is_shared(job))
    answers.update(local_workers(setup, most=1).run([job for job in batch if job not in answers]))
    return [answers[job] for job in batch]


def _is_shared(job: Job) -> bool:
    if not (isinstance(job, FileJob) and isinstance(job.source, Path)):
        return True
    try:
        return job.source.stat().st_size == job.size
    except OSError:
        return False
