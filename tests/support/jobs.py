"""Jobs that misbehave inside a real worker process, as a native library can."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from trtguard.scan.run.results import JobResult, Occurrence
from trtguard.scan.run.workers.interface import ScanJob

FOUND = Occurrence("EMAIL_ADDRESS", 1.0, 1, 0, "ab" * 16)


@dataclass(frozen=True, eq=False)
class Nap(ScanJob):
    """Returns its process id, after a while."""

    seconds: float = 0.0

    def run(self, scanner, report):
        print("A library talks on standard output.", flush=True)
        time.sleep(self.seconds)
        return JobResult(sha256=str(os.getpid()))


@dataclass(frozen=True, eq=False)
class Hang(ScanJob):
    def run(self, scanner, report):
        report([FOUND])
        time.sleep(600)


@dataclass(frozen=True, eq=False)
class Crash(ScanJob):
    """Dies every time, or only while `marker` does not exist yet."""

    marker: Path | None = None

    def run(self, scanner, report):
        report([FOUND])
        if not (self.marker and self.marker.exists()):
            if self.marker:
                self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return JobResult()
