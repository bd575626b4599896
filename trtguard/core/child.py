"""Calling functions in another process, so that a native crash or a hang becomes an error.

multiprocessing would import the caller's `__main__` again, which breaks a script with no guard.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Self, TypeVar

from trtguard.core import progress
from trtguard.core.errors import TrtguardError, describe_bug

_Result = TypeVar("_Result")
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from trtguard.core.child import serve; serve(int(sys.argv[2]), sys.argv[3] == 'True')"
)


class ChildDiedError(Exception):
    """Its message completes the sentence "The process …"."""


class Child:
    """A process that lives for one `with` block. Nothing that it started outlives the block."""

    def __init__(self, *, quiet: bool = False) -> None:
        arguments = (json.dumps(sys.path), str(os.getpid()), str(progress.is_enabled()))
        self._timed_out = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet and not os.environ.get("TRTGUARD_DEBUG") else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        with suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)

    def call(
        self, function: Callable[..., _Result], *arguments: object, timeout: float | None = None
    ) -> _Result:
        """Run a module-level function there, and return or raise what it does."""
        assert self._process.stdin and self._process.stdout
        timer = threading.Timer(timeout or 0, self._time_out)
        timer.daemon = True
        try:
            if timeout:
                timer.start()
            _send(self._process.stdin, (function, arguments))
            result: _Result
            result, error = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise ChildDiedError(self._fate(timeout)) from None
        finally:
            timer.cancel()
        if error:
            raise error
        return result

    def _fate(self, timeout: float | None) -> str:
        code = self._process.wait()
        if self._timed_out:
            return f"did not finish in {timeout:g} seconds"
        if code == -9:
            return "was killed, most likely for lack of memory"
        return f"crashed ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})"

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        import psutil

        descendants = []
        if self._process.poll() is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
        for process in (self._process, *descendants):
            with suppress(psutil.Error):
                process.kill()


def serve(parent: int, notices: bool) -> None:
    """The child's side."""
    # Ctrl-C reaches the whole process group. The parent answers it, and then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with(parent)
    progress.enable(notices)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a native library prints must not land among the replies.
    while requests.peek(1):
        reply: tuple[object, Exception | None]
        try:
            function, arguments = pickle.load(requests)
            reply = (function(*arguments), None)
        except Exception as error:
            reply = (None, _portable(error))
        _send(replies, reply)


def die_with(parent: int) -> None:
    """Have Linux kill this process when `parent` dies, even by `kill -9`."""
    if sys.platform == "linux":
        import ctypes

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)


def _portable(error: Exception) -> Exception:
    if isinstance(error, TrtguardError):
        return error
    if isinstance(error, MemoryError):
        return MemoryError()
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror)
    if os.environ.get("TRTGUARD_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return TrtguardError(describe_bug(error))


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
