"""Notices and progress, on standard error. They are silent until the command line enables them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

# Without a terminal or rich, a long stage prints a line this often, so as not to look stuck.
_QUIET_SECONDS = 15.0
# A stage that ends sooner than this shows no bar, and so never pays for importing one.
_BAR_AFTER_SECONDS = 0.5

_enabled = False
_held: list[str] | None = None
_mask: Callable[[str], str] = str


def enable(on: bool = True) -> None:
    global _enabled
    _enabled = on


def is_enabled() -> bool:
    return _enabled


def notice(message: str) -> None:
    if _held is not None:
        _held.append(message)
    elif _enabled:
        print(_mask(message), file=sys.stderr, flush=True)


@contextmanager
def held(notices: list[str]) -> Iterator[None]:
    """Collect notices in a list instead of printing them."""
    global _held
    _held = notices
    try:
        yield
    finally:
        _held = None


@contextmanager
def masked(mask: Callable[[str], str]) -> Iterator[None]:
    """Pass each notice through `mask` before it is printed."""
    global _mask
    before, _mask = _mask, mask
    try:
        yield
    finally:
        _mask = before


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done."""
    meter = _Meter(label, total)
    try:
        yield meter.advance
    finally:
        meter.close()


class _Meter:
    def __init__(self, label: str, total: int | None) -> None:
        self._label, self._total, self._done = label, total, 0
        self._shown = time.monotonic()
        self._terminal = _enabled and sys.stderr.isatty() and bool(find_spec("rich"))
        self._update: Callable[[], None] | None = None
        self.close: Callable[[], None] = lambda: None

    def advance(self, amount: int) -> None:
        self._done += amount
        waited = time.monotonic() - self._shown
        if self._update:
            self._update()
        elif self._terminal and waited > _BAR_AFTER_SECONDS:
            self._show_bar()
        elif waited > _QUIET_SECONDS:
            self._shown = time.monotonic()
            notice(f"{self._label}: {self._done}" + (f" of {self._total}" if self._total else ""))

    def _show_bar(self) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        task = bar.add_task(escape(self._label), total=self._total, completed=self._done)
        self._update = lambda: bar.update(task, completed=self._done)
        self.close = bar.stop
        bar.start()
