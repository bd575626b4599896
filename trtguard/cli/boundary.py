"""The one place where errors become messages and exit codes."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from trtguard.core.errors import GateError, TrtguardError, describe_bug, file_error
from trtguard.core.exit_code import ExitCode
from trtguard.scan.reports import render

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Terminated(KeyboardInterrupt):
    """`kill` unwinds the stack as Ctrl-C does, so that every private directory is removed."""


@contextmanager
def error_boundary() -> Iterator[None]:
    try:
        with _signals_unwind():
            yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except GateError as error:
        click.echo(render(error.report, "text"), nl=False)
        _fail(str(error), error.exit_code)
    except TrtguardError as error:
        _fail(str(error), error.exit_code)
    except (KeyboardInterrupt, click.Abort) as interrupt:
        number = interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT
        _fail("Interrupted. Nothing half-written was left behind.", 128 + number)
    except BrokenPipeError:
        # Python flushes standard output again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except MemoryError:
        _fail(
            "Out of memory. Use fewer --jobs, smaller shapes or a larger machine.", ExitCode.USAGE
        )
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            # Its file name may be one that the gate would have masked.
            _fail(str(file_error("a working file", error, "use")), ExitCode.USAGE)
        if os.environ.get("TRTGUARD_DEBUG"):
            raise
        _fail(describe_bug(error), ExitCode.BUG)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    sys.exit(int(code))


@contextmanager
def _signals_unwind() -> Iterator[None]:
    def terminate(number: int, _frame: object) -> None:
        raise _Terminated(number)

    main = threading.current_thread() is threading.main_thread()
    # A signal that the caller ignores, as nohup does, stays ignored.
    numbers = [n for n in _ENDING_SIGNALS if main and signal.getsignal(n) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, terminate)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
