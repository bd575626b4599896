"""The commands on a machine that lacks disk space, memory, permissions or a standard stream."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.support.containers import COLOUR, model, npy, picture, zipped
from tests.support.faults import limited, linux_only, mode, obey_permissions, too_deep
from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, Report, notes, write

pytestmark = linux_only
# Under a limit on file sizes, Python would leave cut-off bytecode files for every later process.
FULL_DISK = {"env": {"PYTHONDONTWRITEBYTECODE": "1"}, "preexec_fn": limited("FSIZE", 1 << 20)}
WAIVE = ("--rule", "NOT_SCANNED", "--reason", "Reviewed by two people", "--expires", NEXT_YEAR)


def test_a_full_temporary_folder_is_not_waived(trtguard_process):
    inner = zipped({"a.csv": notes(EMAIL), "b.npy": npy(np.zeros(17 << 17))}, method=0)
    write("set/a.zip", zipped({"inner.zip": inner}))
    run = trtguard_process("waive", "set", *WAIVE, **FULL_DISK)
    assert not Path("trtguard-waivers.toml").exists()
    assert (run.code, "set/a.zip: the disk is full" in run.output) == (3, True)


def test_a_full_disk_ends_a_scrub_and_leaves_no_copy(trtguard_process):
    write("set/b.npy", npy(np.zeros(1 << 18)))
    run = trtguard_process("scrub", "set", "--out", "copy", **FULL_DISK)
    assert (run.code, "the disk is full" in run.err, Path("copy").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("command", "megabytes"), [("scan-calib", 60), ("scan-calib", 200), ("scrub", 300)]
)
def test_a_memory_limit_is_named_and_is_no_bug(trtguard_process, command, megabytes):
    write("set/a.png", picture("PNG", COLOUR))
    options = ("--out", "copy") if command == "scrub" else ("--no-cache",)
    run = trtguard_process(command, "set", *options, preexec_fn=limited("AS", megabytes << 20))
    assert run.code in (2, 3) and "memory" in run.output
    assert not any(word in run.output for word in ("bug", "damaged", "Traceback"))


@pytest.fixture
def awkward():
    """A folder with one of each thing that cannot be read, and their names."""
    for name in ("listed/a.csv", "locked/a.csv", "secret.csv"):
        write(f"set/{name}", CLEAN_CSV)
    write("set/model.onnx", model()), write("set/z.csv", notes(EMAIL))
    Path("set/loop").symlink_to("loop")
    too_deep("set")
    with ExitStack() as stack:
        for name, bits in (("listed", 0o444), ("locked", 0), ("secret.csv", 0)):
            stack.enter_context(mode(f"set/{name}", bits))
        yield {"listed", "locked", "secret.csv", "loop", "d" * 250}


@pytest.mark.parametrize("command", ["scan-calib", "scan-model", "scrub"])
def test_what_cannot_be_read_is_listed_and_the_rest_is_done(trtguard_process, awkward, command):
    options = ("--format", "json", *(("--out", "copy") if command == "scrub" else ()))
    report = Report(trtguard_process(command, "set", *options, preexec_fn=obey_permissions))
    assert {file.split("/")[1] for file in report.reasons} == awkward
    assert "permission denied" in report.reasons["set/secret.csv"]
    if command == "scrub":
        assert (report.code, sorted(os.listdir("copy"))) == (3, ["model.onnx", "z.csv"])  # noqa: PTH208
    else:
        assert report.found == [("EMAIL_ADDRESS", "set/z.csv", 2)]


def test_what_cannot_be_read_cannot_be_waived(trtguard_process, awkward):
    run = trtguard_process("waive", "set", *WAIVE, preexec_fn=obey_permissions)
    assert run.code in (2, 3) and not Path("trtguard-waivers.toml").exists()


def redirected(redirection, *arguments, **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "trtguard"]
    return subprocess.run([*command, *arguments], stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("redirection", ["2>/dev/full", "<&- >&- 2>&-"])
def test_a_lost_standard_error_does_not_change_the_exit_code(redirection):
    write("a.csv", CLEAN_CSV)
    assert redirected(redirection, "scan-calib", "a.csv", "--output", "a.txt").returncode == 0
    assert redirected(redirection, "scan-calib", "absent.csv").returncode == 2


@pytest.mark.parametrize("arguments", [("scan-calib", "a.csv"), ("--help",)])
def test_a_report_that_cannot_be_delivered_is_an_error(arguments):
    write("a.csv", CLEAN_CSV)
    run = redirected(">/dev/full", *arguments)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert "standard output: the disk is full" in run.stderr
    reader, writer = os.pipe()
    os.close(reader)
    run = redirected("", *arguments, stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, "")
