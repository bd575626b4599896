"""Whatever happens to a build, it leaves a whole bundle or none, and the next one works."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support import stand_in

pytestmark = pytest.mark.usefixtures("project")
INPUTS = ("model.onnx", "--calib", "calib.npy", "--out", "out", "--key", "ci.key")
STAGES = ("Scanning", "Calibrating", "Building the FP16", "Building the INT8")


def start(command="build"):
    return subprocess.Popen(
        [sys.executable, "-m", "trtguard", command, *INPUTS],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def reach(process, stage):
    """Wait for a stage, and return the processes that the build has started by then."""
    assert any(line.startswith(stage) for line in process.stderr)
    return psutil.Process(process.pid).children(recursive=True)


def all_end(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not any(map(running, processes))


@pytest.mark.parametrize(("command", "sign"), [("build", signal.SIGINT), ("calibrate", 15)])
def test_an_interrupt_leaves_nothing(leftovers, command, sign):
    with start(command) as process:
        children = reach(process, "Scanning")
        os.killpg(process.pid, sign)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, leftovers()) == (128 + sign, [])
    assert all_end(children)


def test_after_kill_9_at_each_stage_the_next_build_works_and_cleans_up(trtguard, leftovers):
    for stage in STAGES:
        with start() as process:
            children = reach(process, stage)
            process.kill()
        assert all_end(children)
        assert leftovers() and "out" not in leftovers()
    assert trtguard("build", *INPUTS).code == 0
    assert leftovers() == ["out"]


def test_purge_removes_the_copy_that_a_killed_build_left(trtguard, leftovers, project):
    with start() as process:
        children = reach(process, "Scanning")
        process.kill()
    assert all_end(children) and list(project.rglob("calib.npy"))
    assert trtguard("purge", env={"TRTGUARD_CACHE_DIR": "cache"}).code == 0
    assert leftovers() == []


def test_of_two_builds_into_one_folder_one_wins_whole(trtguard, leftovers):
    with start() as first, start() as second:
        errors = first.communicate()[1] + second.communicate()[1]
    assert sorted([first.returncode, second.returncode]) == [0, 2]
    assert "already holds a bundle" in errors
    assert leftovers() == ["out"]
    assert trtguard("verify", "out", "--key", "ci.pub").code == 0


@pytest.mark.parametrize("room", [1_000, 20_000, 100_000])
def test_a_full_disk_is_named_and_leaves_nothing(trtguard_process, leftovers, room):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    # Under this limit Python would leave cut-off bytecode files for every later process.
    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}
    run = trtguard_process("build", *INPUTS, env=no_bytecode, preexec_fn=fill_disk)
    assert (run.code, leftovers()) == (2, []), run.err
    assert "the disk is full" in run.err


def test_a_crash_in_tensorrt_leaves_nothing(trtguard, monkeypatch, leftovers):
    stand_in.install(monkeypatch, "trt11", "crash")
    run = trtguard("build", *INPUTS)
    assert (run.code, leftovers()) == (6, [])
    assert "TensorRT crashed" in run.err and not Path("core").exists()
