"""On a real Dask cluster of this machine's own, with each worker a process."""

import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from tests.support import pictures
from tests.support.jobs import Crash, Nap
from tests.support.scans import CLEAN_CSV, EMAIL, OTHER_EMAIL, VIDEO, notes, scan_plan, write
from trtguard.core.errors import UsageError
from trtguard.scan.run import policy
from trtguard.scan.run.workers import cluster
from trtguard.scan.run.workers.interface import FileJob

KEY = {"TRTGUARD_DIGEST_KEY": "a key for tests"}
PLAN = scan_plan()
SLOW = 10**7  # A job of this size gets a task to itself.


def start(workers):
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", **quiet)


@pytest.fixture(scope="module")
def address():
    with start(2) as local:
        yield local.scheduler_address


def test_a_cluster_finds_what_a_local_run_finds(scan, address, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_MOST_JOBS", 2)
    write("trtguard.toml", f'[rules]\nallow = ["{OTHER_EMAIL}"]\ndeny = ["dog"]\n')
    for number in range(6):
        write(f"calib/{number}.csv", notes(EMAIL, OTHER_EMAIL))
    write(f"calib/{EMAIL}.csv", CLEAN_CSV), write("calib/clip.mp4", VIDEO)
    write("calib/a.png", pictures.encoded(pictures.portrait()))
    for path in ("calib", f"file://{tmp_path}/calib"):
        local = scan(path, env=KEY)
        assert scan(path, "--scheduler", address, env=KEY) == local
        assert (len(local.found), len(local.reasons)) == (9, 1)


def test_a_worker_killed_halfway_loses_no_job(address):
    jobs, answers = [Nap(SLOW, 0.1) for _ in range(20)], []
    with Client(address) as client, cluster.connect(address, PLAN) as workers:
        victim = min(client.run(os.getpid).values())
        for answered in workers.run(jobs):
            answers.append(answered)
            if len(answers) == 8:
                os.kill(victim, signal.SIGKILL)
        client.wait_for_workers(2)
    assert (len(answers), set(dict(answers))) == (20, set(jobs))
    assert not any(answer.problems for _, answer in answers)


def test_a_file_that_crashes_its_reader_fails_alone(address):
    crash, other = Crash(1), Nap(1)
    with cluster.connect(address, PLAN) as workers:
        answers = dict(workers.run([crash, other]))
    assert (len(answers[crash].problems), answers[other].problems) == (1, [])


def test_a_file_that_the_workers_do_not_share_is_not_scanned(address):
    path = write("a.csv", CLEAN_CSV).absolute()
    jobs = [FileJob(1, path, "a.csv"), FileJob(1, Path("/nowhere/b.csv"), "b.csv")]
    with cluster.connect(address, PLAN) as workers:
        assert all("share the folder" in a.problems[0].reason for _, a in workers.run(jobs))


def test_workers_with_other_rules_or_models_are_refused(address):
    with cluster.connect(address, PLAN) as workers:
        ours = policy.installation()
        try:
            ours["onnxruntime"] = "0.1"
            with pytest.raises(UsageError, match="another version of onnxruntime"):
                cluster.connect(address, PLAN).__enter__()
            with pytest.raises(UsageError, match="other rules"):  # As one that joins later is.
                dict(cluster.Cluster(workers._client, PLAN).run([Nap(1)]))
        finally:
            policy.installation.cache_clear()


def test_with_no_workers_every_file_is_reported_as_not_scanned(scan, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(cluster, "_CHECK_SECONDS", 0.1)
    write("calib/a.csv", CLEAN_CSV), write("calib/b.csv", CLEAN_CSV)
    with start(0) as local:
        report = scan("calib", "--scheduler", local.scheduler_address)
    assert (report.code, len(report["unscanned"])) == (3, 2)
    assert "no workers" in report["unscanned"][0]["reason"]


def test_when_the_scheduler_goes_away_no_job_is_dropped(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 2)
    jobs, answers = [Nap(SLOW, 0.1) for _ in range(30)], {}
    with start(1) as local, cluster.connect(local.scheduler_address, PLAN) as workers:
        for job, answer in workers.run(jobs):
            answers[job] = answer
            if len(answers) == 2:
                local.close()
    assert set(answers) == set(jobs)
    assert "scheduler went away" in answers[jobs[-1]].problems[0].reason


def test_an_address_where_no_scheduler_answers_is_a_usage_error(trtguard, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://"):
            run = trtguard("scan-calib", write("a.csv", CLEAN_CSV), "--scheduler", address)
            assert (run.code, "No Dask scheduler answers" in run.err) == (2, True)
