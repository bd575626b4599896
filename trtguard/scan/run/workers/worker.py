"""A worker process, from the outside. Readers and detectors run there, so they can be killed."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from trtguard.scan.run.workers.jobs import Job, Setup

# A new interpreter that imports nothing of the caller's, whose script may have no __main__ guard.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from trtguard.scan.run.workers.child import serve; serve()"
)
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
_SETTINGS = ("TRTGUARD_", "HF_", "XDG_", "HOME", "TMPDIR", "PYTHONPATH", "AWS_", "FSSPEC_")
# A program that scans again soon finds the models still loaded.
_LINGER_SECONDS = 30.0


class Worker:
    def __init__(self) -> None:
        self.surroundings = _surroundings()
        # Gets this worker and each of its messages, on another thread. None says that it ended.
        self.listener: Callable[[Worker, object], None] = lambda worker, message: None
        self._run: str | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *(str(_here() / entry) for entry in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A library's warning may quote the data.
            stderr=None if os.environ.get("TRTGUARD_DEBUG") else subprocess.DEVNULL,
            env=os.environ | dict.fromkeys((*_ONE_THREAD, "ORT_DISABLE_TELEMETRY"), "1"),
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, setup: Setup, job: Job) -> None:
        start = None if setup.run == self._run else (_here(), setup)
        self._run = setup.run
        with suppress(OSError):  # It has died, and the listener hears of that.
            pickle.dump((start, job), self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self._requests.close()

    def _listen(self) -> None:
        with suppress(Exception), cast(IO[bytes], self.process.stdout) as replies:
            while True:
                message = pickle.load(replies)
                self.listener(self, message)
        self.listener(self, None)


_lock = threading.Lock()
_resting: dict[Worker, threading.Timer] = {}


def hire() -> Worker:
    """A resting worker that was started under today's environment, else a new one."""
    while True:
        with _lock:
            if not _resting:
                return Worker()
            worker, timer = _resting.popitem()
        timer.cancel()
        if worker.surroundings == _surroundings() and worker.process.poll() is None:
            return worker
        worker.kill()


def rest(worker: Worker) -> None:
    """Keep an idle worker for a short while."""
    worker.listener = lambda worker, message: None
    timer = threading.Timer(_LINGER_SECONDS, dismiss, (worker,))
    timer.daemon = True
    with _lock:
        _resting[worker] = timer
    timer.start()


@atexit.register
def dismiss(only: Worker | None = None) -> None:
    """End the resting workers, and so free their memory."""
    with _lock:
        leaving = {w: _resting.pop(w) for w in list(_resting) if only in (None, w)}
    for worker, timer in leaving.items():
        timer.cancel()
        worker.kill()


def _here() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # A long-lived Dask worker's folder may have been removed.
        return Path(os.sep)


def _surroundings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_resting.clear)  # They answer to the parent.
