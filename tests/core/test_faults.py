"""Which errors are the machine's fault, however a library dresses them."""

import errno
import os
import resource
from pathlib import Path

import cv2
import numpy as np
import psutil
import pyarrow as pa
import pytest

from tests.support.faults import linux_only
from trtguard.core.child import Child
from trtguard.core.errors import MachineError, UsageError, as_trtguard_error
from trtguard.core.faults import machine_fault
from trtguard.core.graph_builder import GraphBuilder
from trtguard.core.inference import open_session
from trtguard.core.snapshot import InputFile, Role, open_snapshot

CAUSES = {
    errno.ENOSPC: "disk is full",
    errno.EDQUOT: "disk is full",
    errno.EFBIG: "disk is full",
    errno.EIO: "I/O error",
    errno.ESTALE: "I/O error",
    errno.EMFILE: "too many files",
    errno.ENOMEM: "out of memory",
}


def raised(work):
    with pytest.raises(Exception) as caught:
        work()
    return caught.value


def wrapped(cause, error):
    try:
        try:
            raise cause
        except Exception:
            raise error from None
    except Exception as outer:
        return outer


@pytest.mark.parametrize("number", CAUSES)
def test_a_fault_is_named_even_beneath_a_librarys_own_error(number):
    error = OSError(number, os.strerror(number))
    assert CAUSES[number] in machine_fault(error)
    assert CAUSES[number] in machine_fault(wrapped(error, ValueError("not a zip file")))


def _onnxruntime():
    graph = GraphBuilder()
    graph.node("Expand", "x", graph.constant([1 << 30, 1 << 28], np.int64), output="y")
    session = open_session(graph.model("big", {"x": [1]}, {"y": None}).SerializeToString())
    session.run(None, {"x": np.zeros(1, np.float32)})


@pytest.mark.parametrize(
    "work",
    [
        lambda: np.empty(1 << 60, np.uint8),
        lambda: pa.allocate_buffer(1 << 60),
        lambda: cv2.resize(np.zeros((2, 2)), (1 << 28, 1 << 28)),
        _onnxruntime,
    ],
    ids=["numpy", "pyarrow", "OpenCV", "onnxruntime"],
)
def test_each_librarys_lack_of_memory_is_recognised(work):
    shown = as_trtguard_error(raised(work))
    assert (type(shown), shown.exit_code) == (MachineError, 2)
    assert "out of memory" in str(shown)


def test_damage_is_no_fault_of_the_machine():
    with Path(__file__).open("rb") as file:
        assert machine_fault(raised(lambda: file.seek(-1))) is None
    assert machine_fault(raised(lambda: int("out of memory"))) is None
    assert machine_fault(OSError("broken data stream")) is None
    assert machine_fault(wrapped(ModuleNotFoundError(), ValueError())) is None


def test_a_file_is_not_blamed_for_a_lack_of_memory():
    blamed = wrapped(MemoryError(), UsageError("tokenizer.json is damaged."))
    assert "out of memory" in str(as_trtguard_error(blamed))


def test_a_library_that_cannot_be_loaded_is_named_and_is_no_bug():
    with Child() as child, pytest.raises(MachineError, match="library absent cannot be loaded"):
        child.call(__import__, "absent.part")


@linux_only
def test_any_error_at_the_memory_limit_is_put_down_to_it():
    with Child() as child, pytest.raises(MachineError, match="out of memory"):
        most = psutil.Process(child.call(os.getpid)).memory_info().vms + (32 << 20)
        child.call(resource.setrlimit, resource.RLIMIT_AS, (most, most))
        child.call(int, "not a number")


@linux_only
def test_a_read_error_in_the_snapshot_names_the_file_and_not_the_temporary_folder():
    failing = Path("/proc/self/mem")  # This process's own first page, which reads as EIO.
    with open_snapshot() as snapshot:
        assert snapshot.add(Role.CALIBRATION, InputFile(failing, "a.npy", "a.npy")) is None
        assert not [path for path in snapshot.root.rglob("*") if path.is_file()]
    (missed,) = snapshot.missed
    assert (missed.file, "I/O error" in missed.reason) == ("a.npy", True)
