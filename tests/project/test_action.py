"""The repository's GitHub action, run as a runner would run it."""

import re
from pathlib import Path

import pytest

from tests.support.ci.github import run_action
from tests.support.ci.runner import ROOT, Machine


@pytest.fixture
def machine():
    machine = Machine()
    (machine.workspace / "tools").mkdir()
    (machine.workspace / "tools/trtguard").symlink_to(ROOT)
    return machine


def use(machine, **inputs):
    return run_action(machine, machine.workspace / "tools/trtguard", inputs, {})


def summary(machine):
    return (machine.folder / "summary.md").read_text()


def test_each_kind_of_install_happens_once_in_a_job(machine):
    slim = {"install": "slim", "extras": "s3, oci"}
    for inputs in ({}, slim, {"extras": "oci"}, {}, slim):
        assert use(machine, args="--version", **inputs) == 0, machine.log
    assert machine.installs == ["", "/packaging/slim[s3,oci]", "[oci]"]
    versions = (machine.folder / "temp/trtguard-full-/versions.txt").read_text()
    assert re.search(r"(?m)^click==[\d.]+ *$", versions) and "--hash" not in versions


@pytest.mark.parametrize(("extras", "is_pinned"), [("trt10", True), ("trt10-cu12", False)])
def test_the_lock_does_not_force_cuda_13_on_an_extra_for_cuda_12(machine, extras, is_pinned):
    assert use(machine, args="--version", extras=extras) == 0, machine.log
    versions = (machine.folder / f"temp/trtguard-full-{extras}/versions.txt").read_text()
    assert ("cuda-bindings==" in versions) == is_pinned


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"args": "--version", "install": "small"}, '"full" or "slim"'),
        ({"args": 'verify "bundle'}, "Mend their quotes"),
    ],
)
def test_a_wrong_input_is_explained(machine, inputs, words):
    assert use(machine, **inputs) == 2
    assert words in machine.log and "Traceback" not in machine.log


def test_python_finds_its_library_as_on_a_self_hosted_runner(machine):
    """There the interpreter is not where it was built to be, and starts only with this variable."""
    check = f'[ "${{LD_LIBRARY_PATH%%:*}}" = "{machine.python.parents[1]}/lib" ] || exit 127\n'
    machine.python.write_text(machine.python.read_text().replace("case", check + "case", 1))
    assert use(machine, args="--version") == 0, machine.log


def test_arguments_stay_text_in_the_command_the_log_and_the_summary(machine):
    (machine.workspace / "shlex.py").write_text("raise SystemExit(9)")
    name = "$(touch made) *\r::error::# [a](b)"
    assert use(machine, args=f"verify '{name}'") == 2
    assert not (machine.workspace / "made").exists()
    stop, *output, resume = machine.log.splitlines()
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    assert "$(touch made) *" in "".join(output)
    heading, _, *lines = summary(machine).splitlines()
    assert heading == "### trtguard verify: exit code 2"
    assert lines and all(line.startswith("    ") for line in lines)


def test_the_summary_has_the_text_report_when_another_goes_to_a_file(machine):
    Path(machine.workspace, "clip.xyz").write_bytes(bytes(range(256)) * 4)
    code = use(machine, args="scan-calib clip.xyz --format sarif --output scan.sarif")
    assert (code, "Not scanned" in summary(machine)) == (3, True), machine.log
