"""Real faults of a machine, confined to one process: permissions and resource limits."""

import ctypes
import os
import resource
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

_OVERRIDES = (1, 2)  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH, with which root reads everything.
_PR_CAPBSET_DROP = 24

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")


def obey_permissions():
    """For `preexec_fn`: the program that starts is bound by files' modes, even as root."""
    if os.geteuid() == 0:
        for capability in _OVERRIDES:
            assert ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) == 0


@contextmanager
def obeying_permissions():
    """Bind this thread by files' modes for a while, even as root."""
    libc, header = ctypes.CDLL(None), struct.pack("Ii", 0x20080522, 0)
    before = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, before) == 0
    during = (ctypes.c_uint32 * 6)(*before)
    during[0] &= ~sum(1 << capability for capability in _OVERRIDES)
    assert libc.capset(header, during) == 0
    try:
        yield
    finally:
        libc.capset(header, before)


@contextmanager
def mode(path, bits):
    """Give a path this mode, and then its own back, so that it can be removed."""
    before = Path(path).stat().st_mode
    Path(path).chmod(bits)
    try:
        yield
    finally:
        Path(path).chmod(before)


def limited(name, most):
    """For `preexec_fn`: what `ulimit` does, as in `limited("FSIZE", 1 << 20)`."""
    return lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))


def too_deep(folder):
    """Put a file below `folder` whose path is longer than the system takes."""
    descriptor = os.open(folder, os.O_RDONLY)
    for _ in range(18):
        os.mkdir("d" * 250, dir_fd=descriptor)
        above, descriptor = descriptor, os.open("d" * 250, os.O_RDONLY, dir_fd=descriptor)
        os.close(above)
    os.close(os.open("a.txt", os.O_CREAT, dir_fd=descriptor))
    os.close(descriptor)
