"""The child process, and what isolating it takes away."""

import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.jobs import FOUND, Crash
from trtguard.core.child import Child, ChildDiedError, _exit_after
from trtguard.core.config import load_config
from trtguard.core.errors import TrtguardError, UsageError
from trtguard.core.isolation import forbid_core_dumps, forbid_network


def test_results_and_our_errors_come_back_and_printing_does_not_disturb_them():
    with Child(quiet=True) as child:
        assert child.call(os.write, 1, b"noise") == 5
        with pytest.raises(UsageError, match="does not exist"):
            child.call(load_config, Path("absent.toml"))


def test_what_was_reported_before_a_crash_is_kept():
    reported = []
    with Child(quiet=True) as child, pytest.raises(ChildDiedError, match="was killed"):
        child.call(Crash(1).run, None, on_report=reported.append)
    assert reported == [[FOUND]]


def test_an_unexpected_error_comes_back_without_its_text():
    with Child() as child, pytest.raises(TrtguardError, match=r"bug.*ValueError") as raised:
        child.call(int, "marta@example.org")
    assert "marta" not in str(raised.value)


def test_a_crash_and_a_hang_are_told_apart():
    with Child(quiet=True) as child, pytest.raises(ChildDiedError, match="Segmentation fault"):
        child.call(forbid_core_dumps)
        child.call(signal.raise_signal, signal.SIGSEGV)
    with Child() as child, pytest.raises(ChildDiedError, match=r"did not finish in 0\.5 seconds"):
        child.call(time.sleep, 600, timeout=0.5)


def test_without_linuxs_death_signal_a_child_still_ends_with_its_parent():
    parent = subprocess.Popen([sys.executable, "-c", ""])
    threading.Thread(target=parent.wait).start()
    with Child() as child, pytest.raises(ChildDiedError, match="exit status 1"):
        child.call(_exit_after, parent.pid)


@pytest.mark.skipif(sys.platform != "linux", reason="isolation needs Linux")
def test_an_isolated_process_and_its_children_cannot_reach_our_own_server():
    with socket.create_server(("127.0.0.1", 0)) as server, Child(quiet=True) as child:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        assert child.call(subprocess.call, [sys.executable, "-c", connect]) == 0
        assert "seccomp" in child.call(forbid_network)
        assert child.call(subprocess.call, [sys.executable, "-c", connect]) == 1
        with pytest.raises(PermissionError):
            child.call(socket.socket, socket.AF_INET6, socket.SOCK_DGRAM)
        local = "import socket; socket.socket(socket.AF_UNIX)"
        assert child.call(subprocess.call, [sys.executable, "-c", local]) == 0
        assert child.call(forbid_core_dumps)
        assert max(child.call(resource.getrlimit, resource.RLIMIT_CORE)) <= 1


def test_a_child_imports_nothing_from_the_working_directory():
    Path("json.py").write_text("open('ran', 'w')")
    with Child() as child:
        assert child.call(os.getpid) != os.getpid()
    assert not Path("ran").exists()
