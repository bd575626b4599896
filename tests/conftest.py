"""Fixtures for every test: a working directory of its own, and two ways to run the command."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from trtguard.cli import cli
from trtguard.core import progress

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str

    @property
    def output(self):
        return self.out + self.err


@pytest.fixture(autouse=True)
def _own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("TRTGUARD_DIGEST_KEY", "TRTGUARD_KEY_PASSWORD", "TRTGUARD_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    yield
    progress.enable(False)


@pytest.fixture(scope="session")
def trtguard():
    """Run the command in this process, so that detectors load once for the whole suite."""

    def run(*arguments, input=None, env=None):
        result = CliRunner().invoke(
            cli, [*map(str, arguments)], input=input, env=env, catch_exceptions=False
        )
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def trtguard_process():
    """Run the command as a process of its own, for what only a real process shows."""

    def run(*arguments, input=None, env=None, **options):
        result = subprocess.run(
            [sys.executable, "-m", "trtguard", *map(str, arguments)],
            input=input or "",
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )
        return Run(result.returncode, result.stdout, result.stderr)

    return run
