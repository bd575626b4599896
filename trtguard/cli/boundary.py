"""The one place where errors become messages and exit codes."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import click

from trtguard.core.errors import GateError, TrtguardError, as_trtguard_error
from trtguard.core.exit_code import ExitCode
from trtguard.core.interrupts import Terminated, interruptible
from trtguard.scan.reports import render

_PIPE_CLOSED = 141  # As a shell reports SIGPIPE.


@contextmanager
def error_boundary() -> Iterator[None]:
    with interruptible():
        try:
            with _reporting_errors():
                yield
        except (KeyboardInterrupt, click.Abort) as interrupt:
            from trtguard.core.scratch import remove_private_directories

            number = interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT
            # Whatever is left has been named in a notice.
            rest = "" if remove_private_directories() else " Nothing half-written was left behind."
            _fail(f"Interrupted.{rest}", 128 + number)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except GateError as error:
        with suppress(BrokenPipeError, TrtguardError):  # The gate's exit code matters more.
            click.echo(render(error.report, "text"), nl=False)
        _fail(str(error), error.exit_code)
    except BrokenPipeError:
        sys.exit(_PIPE_CLOSED)
    except Exception as error:
        shown = as_trtguard_error(error)
        is_bug = shown is not error and shown.exit_code is ExitCode.BUG
        if is_bug and os.environ.get("TRTGUARD_DEBUG"):
            raise
        _fail(str(shown), shown.exit_code)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"error: {message}", err=True)
    sys.exit(int(code))
