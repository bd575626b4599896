"""Jobs that misbehave inside a real worker process, as a native library can."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from trtguard.scan.run.workers.jobs import Answer, Job, Occurrence

FOUND = Occurrence("EMAIL_ADDRESS", 1.0, 1, 0, "ab" * 16)


@dataclass(frozen=True, eq=False)
class Nap(Job):
    """Answers with its process id, after a while."""

    seconds: float = 0.0

    def run(self, examiner, report):
        print("A library talks on standard output.", flush=True)
        time.sleep(self.seconds)
        return Answer(sha256=str(os.getpid()))


@dataclass(frozen=True, eq=False)
class Hang(Job):
    def run(self, examiner, report):
        report([FOUND])
        time.sleep(600)


@dataclass(frozen=True, eq=False)
class Crash(Job):
    """Dies every time, or only while `marker` does not exist yet."""

    marker: Path | None = None

    def run(self, examiner, report):
        report([FOUND])
        if not (self.marker and self.marker.exists()):
            if self.marker:
                self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return Answer()
