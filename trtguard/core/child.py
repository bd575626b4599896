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
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

from typing_extensions import Self

from trtguard.core import progress
from trtguard.core.errors import as_trtguard_error
from trtguard.core.exit_code import ExitCode
from trtguard.core.faults import memory_limit
from trtguard.core.interrupts import uninterrupted
from trtguard.core.streams import prepare_streams

_Result = TypeVar("_Result")
_START = """
import sys
sys.path[:] = filter(None, sys.path)  # No module may come from the working directory.
import json, os
if not os.environ.get("TRTGUARD_DEBUG"):
    sys.excepthook = lambda *_: None  # The parent says why a child died.
sys.path[:] = json.loads(sys.argv[1])
from trtguard.core.child import serve
serve(int(sys.argv[2]), sys.argv[3] == "True")
"""


class ChildDiedError(Exception):
    """The child crashed or ran out of time. The message completes the sentence "The process …"."""


class Child:
    """A Python process that runs one call at a time, and dies with its parent.

    As a context manager, it ends with the block, and so does every process that it started.
    """

    def __init__(self, *, quiet: bool = False, env: Mapping[str, str] | None = None) -> None:
        """`quiet` discards its standard error, where a library's warning may quote the data."""
        paths = [str(working_directory() / entry) for entry in sys.path]
        arguments = (json.dumps(paths), str(os.getpid()), str(progress.is_enabled()))
        self._timed_out = False
        is_quiet = quiet and not os.environ.get("TRTGUARD_DEBUG")
        with _ctrl_c_blocked():
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if is_quiet else None,
                env={**os.environ, **(env or {})},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with uninterrupted():
            try:
                self._kill_tree()
            finally:
                self.stop()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def call(
        self,
        function: Callable[..., _Result],
        *arguments: object,
        timeout: float | None = None,
        on_report: Callable[[Any], None] | None = None,
    ) -> _Result:
        """Run a module-level function in the child, and return or raise what it does.

        With `on_report`, the function gets one more argument: a function that sends a value to
        `on_report` at once. What was reported survives a later crash.
        """
        assert self._process.stdin and self._process.stdout
        timer = threading.Timer(timeout, self._time_out) if timeout else None
        try:
            if timer:
                timer.daemon = True
                timer.start()
            _send(self._process.stdin, (function, arguments, on_report is not None))
            kind, value = pickle.load(self._process.stdout)
            while on_report and kind == "report":
                on_report(value)
                kind, value = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise ChildDiedError(self._cause_of_death(timeout)) from None
        finally:
            if timer:
                timer.cancel()
        if kind == "raise":
            raise value
        result: _Result = value
        return result

    def stop(self) -> None:
        """Kill the process and wait for it. A call that runs on another thread then raises."""
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)

    def _cause_of_death(self, timeout: float | None) -> str:
        code = self._process.wait()
        if self._timed_out:
            return f"did not finish in {timeout:g} seconds"
        if code == -9:
            return "was killed, most likely for lack of memory"
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        limit = memory_limit()
        return f"crashed ({how})" + (f" under a memory limit of {limit >> 20} MB" if limit else "")

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill_tree()

    def _kill_tree(self) -> None:
        import psutil

        descendants = []
        if self.is_running:
            with suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
        for process in (self._process, *descendants):
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """A child inherits the block, so Ctrl-C cannot reach it before it has started to ignore it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def working_directory() -> Path:
    """The working directory, or the root if it was removed, as a Dask worker's can be."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.sep)


def serve(parent: int, notices: bool) -> None:
    """The child's main loop: run each call that comes, and send back its result."""
    # Ctrl-C reaches the whole process group. The parent handles it, and then ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _die_with(parent)
    prepare_streams()
    progress.enable(notices)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a native library prints must not land among the replies.

    def reply(kind: Literal["report", "return", "raise"], value: object) -> None:
        _send(replies, (kind, value))

    while requests.peek(1):
        try:
            function, arguments, reports = pickle.load(requests)
            result = function(*arguments, *([partial(reply, "report")] if reports else []))
        except Exception as error:
            reply("raise", _without_data(error))
        else:
            reply("return", result)
            del result  # It may be large, and the next call may need the memory.


def _die_with(parent: int) -> None:
    """End this process when `parent` dies, even by `kill -9`."""
    if sys.platform == "linux":
        import ctypes

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)


def _without_data(error: Exception) -> Exception:
    """The error to send to the parent. A library's own message may quote the data."""
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror)
    sent = as_trtguard_error(error)
    if sent is not error and sent.exit_code is ExitCode.BUG and os.environ.get("TRTGUARD_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return sent


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
