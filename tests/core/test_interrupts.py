"""However often a run is interrupted, its private copies go, or it says that they did not."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.faults import linux_only, obey_permissions
from trtguard.core.child import Child
from trtguard.core.interrupts import uninterrupted
from trtguard.core.scratch import private_directory

pytestmark = linux_only
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A build in small: staged output, a snapshot of many files, and a child that goes on writing.
WORK = """
from pathlib import Path
from trtguard.core.atomic import staged_directory
from trtguard.core.child import Child
from trtguard.core.scratch import private_directory

WRITE = '''
import itertools, os, sys
for number in itertools.count():
    open(f"{folder}/{number % 5000}", "w").close()
    if number == 3000:
        print("ready", file=sys.stderr, flush=True)
'''

def work():
    with staged_directory(Path("out")), private_directory(Path()) as folder, Child() as child:
        if locked:
            (folder / "kept").mkdir(), (folder / "kept/a").touch(), (folder / "kept").chmod(0o500)
        child.call(exec, WRITE, {"folder": str(folder)})
"""
AS_A_COMMAND = """
import sys, trtguard.cli, trtguard.core.scratch
trtguard.core.scratch.purge = lambda *_: work()
sys.argv[1:] = ["purge"]
trtguard.cli.main()
"""


def _default_signals():
    obey_permissions()
    for number in SIGNALS:  # A test runner in the background ignores some.
        signal.signal(number, signal.SIG_DFL)


def interrupt(script, number, *, locked=False):
    """Signal the process group as a terminal does, again and again until the run ends."""
    with subprocess.Popen(
        [sys.executable, "-c", f"locked = {locked}\n{WORK}\n{script}"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=_default_signals,
    ) as process:
        assert process.stderr.readline() == "ready\n"
        while process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
            time.sleep(0.002)
        return process.returncode, process.stderr.read()


@pytest.mark.parametrize("number", SIGNALS)
def test_a_command_leaves_nothing_under_a_hail_of_signals(number):
    said = "error: Interrupted. Nothing half-written was left behind.\n"
    assert interrupt(AS_A_COMMAND, number) == (128 + number, said)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("number", SIGNALS)
def test_a_program_that_calls_us_cleans_up_and_then_ends_as_it_would_have(number):
    assert interrupt("work()", number)[0] in (-number, 1)
    assert not list(Path().iterdir())


def test_what_could_not_be_removed_is_named():
    _, said = interrupt(AS_A_COMMAND, signal.SIGINT, locked=True)
    (left,) = Path().iterdir()
    (left / "kept").chmod(0o700)
    assert f"{left} could not be removed" in said and "Nothing" not in said


def test_the_callers_handlers_are_called_and_stay_as_they_were():
    seen = []
    before = signal.signal(signal.SIGTERM, lambda number, _: seen.append(number))
    try:
        handlers = [signal.getsignal(number) for number in SIGNALS]
        with private_directory(Path()):
            signal.raise_signal(signal.SIGTERM)
            with uninterrupted():
                signal.raise_signal(signal.SIGTERM)
                assert len(seen) == 1
            assert len(seen) == 2
        assert [signal.getsignal(number) for number in SIGNALS] == handlers
    finally:
        signal.signal(signal.SIGTERM, before)


def test_it_all_works_off_the_main_thread():
    results = []

    def work():
        with private_directory(Path()) as folder, Child() as child:
            results.append(child.call(os.path.isdir, folder))

    thread = threading.Thread(target=work)
    thread.start(), thread.join()
    assert (results, list(Path().iterdir())) == ([True], [])
