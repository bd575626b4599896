"""Cutting a process off from the network and from core dumps. Neither can be undone."""

import ctypes
import errno
import platform
import socket
import struct
import sys

_CLONE_NEWNET = 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
# Each machine's audit architecture, and its number for socket(2).
_SOCKET_CALL = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP = 425  # A ring can open sockets without that call.
_X32_CALLS = 0x40000000


def forbid_core_dumps() -> bool:
    """Turn core dumps off, and return whether the platform allows that."""
    if sys.platform == "win32":
        return False
    import resource

    # Linux ignores a limit of 0 when dumps are piped to a program, but stops at a limit of 1.
    limit = int(sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_CORE)[1] != 0)
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
    return True


def forbid_network() -> tuple[str, ...]:
    """Cut off the network, and return the mechanisms that worked. Call it before any thread."""
    if sys.platform != "linux":
        return ()
    libc = ctypes.CDLL(None, use_errno=True)
    # A namespace needs privilege. The filter needs none, and so also works in a default container.
    applied = {"namespace": libc.unshare(_CLONE_NEWNET) == 0, "seccomp": _filter_sockets(libc)}
    return tuple(name for name, worked in applied.items() if worked)


def _filter_sockets(libc: ctypes.CDLL) -> bool:
    """Refuse every socket but the local ones, which worker pools and the GPU driver use."""
    if platform.machine() not in _SOCKET_CALL:
        return False
    architecture, socket_call = _SOCKET_CALL[platform.machine()]
    load, if_equal, if_at_least, ret = 0x20, 0x15, 0x35, 0x06
    # Classic BPF: an operation, how many steps to skip if true and if false, and an operand.
    steps = [
        (load, 0, 0, 4),
        (if_equal, 0, 7, architecture),
        (load, 0, 0, 0),
        (if_at_least, 5, 0, _X32_CALLS),
        (if_equal, 4, 0, _IO_URING_SETUP),
        (if_equal, 0, 2, socket_call),
        (load, 0, 0, 16),
        (if_equal, 0, 1, socket.AF_UNIX),
        (ret, 0, 0, 0x7FFF0000),
        (ret, 0, 0, 0x00050000 | errno.EACCES),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program, 0, 0) != 0:
        return False
    try:
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM).close()
    except PermissionError:
        return True
    return False
