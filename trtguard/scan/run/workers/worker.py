"""One worker: a child process that runs readers and detectors, so that they can be killed."""

import atexit
import gc
import os
import sys
import tempfile
import threading
from pathlib import Path

from trtguard.core.child import Child, working_directory
from trtguard.core.isolation import forbid_core_dumps
from trtguard.core.scratch import sweep
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run.file_scanner import FileScanner
from trtguard.scan.run.results import JobResult, Reporter
from trtguard.scan.run.workers.interface import FileJob, ScanJob

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
# An idle worker is used again only while the variables that start with these are unchanged.
_VARIABLES = ("TRTGUARD_", "HF_", "XDG_", "HOME", "TMPDIR", "PYTHONPATH", "AWS_", "FSSPEC_")
_IDLE_SECONDS = 30.0

_lock = threading.Lock()
_idle: dict["Worker", threading.Timer] = {}
_scanner: FileScanner  # Set only in a worker's own process.


class Worker:
    def __init__(self) -> None:
        self._environment = _environment()
        self._plan_id: str | None = None
        self._has_downloaded = False
        self._child = Child(quiet=True, env=dict.fromkeys(_ONE_THREAD, "1"))

    @property
    def is_reusable(self) -> bool:
        return self._child.is_running and self._environment == _environment()

    def run(self, plan: ScanPlan, job: ScanJob, report: Reporter) -> JobResult:
        """Wait for one job. Raises ChildDiedError if the process dies or is stopped meanwhile."""
        if self._plan_id is None:
            # At the default threshold, collecting garbage takes a tenth of the start-up.
            self._child.call(gc.set_threshold, 50_000)
        if self._plan_id != plan.id:
            self._child.call(_load_plan, plan, working_directory())
            self._plan_id = plan.id
        if isinstance(job, FileJob) and isinstance(job.source, str):
            self._has_downloaded = True
        return self._child.call(_run_job, job, on_report=report)

    def stop(self) -> None:
        self._child.stop()
        if self._has_downloaded:  # It may have been killed with its copy of a remote file in hand.
            sweep(Path(tempfile.gettempdir()))


def start_worker() -> Worker:
    """An idle worker if one can be used again, else a new one."""
    while True:
        with _lock:
            if not _idle:
                return Worker()
            worker, timer = _idle.popitem()
        timer.cancel()
        if worker.is_reusable:
            return worker
        worker.stop()


def keep_idle(worker: Worker) -> None:
    """Keep a worker for a short while, so that the next scan finds its models loaded."""
    timer = threading.Timer(_IDLE_SECONDS, stop_idle_workers, (worker,))
    timer.daemon = True
    with _lock:
        _idle[worker] = timer
    timer.start()


@atexit.register
def stop_idle_workers(only: Worker | None = None) -> None:
    with _lock:
        stopping = {worker: _idle.pop(worker) for worker in list(_idle) if only in (None, worker)}
    for worker, timer in stopping.items():
        timer.cancel()
        worker.stop()


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}


def _load_plan(plan: ScanPlan, folder: Path) -> None:
    global _scanner
    forbid_core_dumps()  # A core dump would hold the data.
    os.chdir(folder)
    _scanner = FileScanner(plan)


def _run_job(job: ScanJob, report: Reporter) -> JobResult:
    return job.run(_scanner, report)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)  # They belong to the parent.
