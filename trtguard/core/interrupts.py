"""Ctrl-C and `kill` unwind the stack, and never cut short the clean-up that follows.

Python runs signal handlers on the main thread only, so on any other there is nothing to do.
"""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
# After an interrupt, further signals wait this long for the stack to unwind. They do not wait for
# ever, because a library may have swallowed the first.
_UNWIND_SECONDS = 5.0


class Terminated(KeyboardInterrupt):
    """Raised for a signal that would have ended the process at once. `args` holds its number."""


class _Handler:
    """Stands in for the process's own handlers, and calls them when it is safe to."""

    def __init__(self) -> None:
        self.replaced: dict[int, Any] = {}
        self.waiting: list[int] = []
        self.holds = 0
        self._raised_at = -math.inf

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.holds or time.monotonic() - self._raised_at < _UNWIND_SECONDS:
            if number not in self.waiting:
                self.waiting.append(number)
            return
        self._raised_at = time.monotonic()
        if self.replaced[number] is signal.SIG_DFL:
            raise Terminated(number)
        self.replaced[number](number, frame)
        self._raised_at = -math.inf  # The caller's handler chose to go on.

    def install(self) -> None:
        self._raised_at = -math.inf
        for number in _SIGNALS:
            # A signal that is ignored, as under nohup, or that C code handles stays as it is.
            if (own := signal.getsignal(number)) not in (signal.SIG_IGN, None, self):
                self.replaced[number] = own
                signal.signal(number, self)

    def uninstall(self) -> None:
        for number, own in self.replaced.items():
            if signal.getsignal(number) is self:
                signal.signal(number, own)
        self.replaced = {}

    def deliver_waiting(self) -> None:
        waiting, self.waiting = self.waiting, []
        for number in sorted(waiting, reverse=True):  # SIGTERM before SIGINT, which raises.
            signal.raise_signal(number)


_handler = _Handler()


@contextmanager
def interruptible() -> Iterator[None]:
    """Turn the first signal into an exception, and keep later ones until the block has ended.

    Then the caller's handlers are back, and each signal has the effect that it would have had.
    """
    if _handler.replaced or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        _handler.install()
        yield
    except Terminated as terminated:
        _handler.waiting.append(terminated.args[0])
        raise
    finally:
        _handler.uninstall()
        _handler.deliver_waiting()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Keep every signal waiting until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with interruptible():
        _handler.holds += 1
        try:
            yield
        finally:
            _handler.holds -= 1
            if not _handler.holds:
                _handler.deliver_waiting()


def ignore_interrupts() -> None:
    """For a command that has its exit code, and has only to end."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    _handler.waiting.clear()


if sys.platform != "win32":
    # A process that the caller forks, as a data loader does, has none of our folders to remove.
    os.register_at_fork(after_in_child=_handler.uninstall)
