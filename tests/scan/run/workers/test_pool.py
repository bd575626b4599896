import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import FOUND, Crash, Hang, Nap
from tests.support.scans import EMAIL, notes, scan_plan, write
from trtguard.scan.run.workers import pool


def run(jobs, most=1, **settings):
    return pool.Pool(scan_plan(**settings), most).run(jobs)


def test_little_work_gets_one_worker():
    results = dict(run([Nap(10) for _ in range(20)], most=4))
    assert (len(results), len({result.sha256 for result in results.values()})) == (20, 1)


def test_much_work_gets_as_many_workers_as_allowed():
    results = dict(run([Nap(10**9, 0.05) for _ in range(6)], most=2))
    assert (len(results), len({result.sha256 for result in results.values()})) == (6, 2)


def test_only_a_few_jobs_are_taken_ahead():
    jobs = (Nap(1) for _ in range(10_000))
    results = run(jobs)
    next(results), results.close()
    assert len(list(jobs)) > 9000


def test_one_long_job_still_shows_progress():
    ticks = []
    dict(pool.Pool(scan_plan(), 1).run([Nap(1, 0.8)], lambda: ticks.append(1)))
    assert len(ticks) > 1


def test_memory_limits_the_number_of_workers(monkeypatch):
    memory = psutil.virtual_memory()._replace(available=1 << 20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert pool.capacity() == 1


def test_a_killed_workers_job_is_done_again_and_counted_once(tmp_path):
    ((_, result),) = run([Crash(1, tmp_path / "died")])
    assert (result.problems, result.occurrences) == ([], [FOUND])


def test_a_job_that_always_kills_its_worker_fails_alone_and_keeps_its_findings():
    crash, other = Crash(1), Nap(1)
    results = dict(run([crash, other]))
    (problem,) = results[crash].problems
    assert (problem.waivable, "died twice" in problem.reason) == (False, True)
    assert (results[crash].occurrences, results[other].problems) == ([FOUND], [])


def test_a_job_that_hangs_is_stopped_and_keeps_its_findings():
    dict(run([Nap(1)]))  # A started worker, so that the limit is spent on the job.
    ((_, result),) = run([Hang(1)], timeout=1.5)
    assert ("--timeout" in result.problems[0].reason, result.occurrences) == (True, [FOUND])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_scan_that_is_ended_leaves_no_report_and_no_worker(scan, number):
    write("a.csv", notes(EMAIL))
    command = [sys.executable, "-m", "trtguard", "scan-calib", "a.csv", "--no-cache"]
    with subprocess.Popen([*command, "--output", "report.txt"], stderr=subprocess.PIPE) as process:
        while not (workers := psutil.Process(process.pid).children()):
            time.sleep(0.01)
        while "--no-cache" in workers[0].cmdline():  # Until it has left its parent's memory.
            time.sleep(0.01)
        workers[0].suspend()  # So that the scan cannot finish first.
        time.sleep(0.1)
        process.send_signal(number)
        if number == signal.SIGKILL:
            workers[0].resume()
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (128 + number, -signal.SIGKILL)
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert (os.listdir(), Path("report.txt").exists()) == (["a.csv"], False)  # noqa: PTH208
    assert scan("a.csv").code == 1
