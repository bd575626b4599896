"""Every error that a user can meet, each with its exit code.

A message names the file, the cause and the next step. It never quotes scanned data, and never
the text of a library's exception that might.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trtguard.core import distribution
from trtguard.core.exit_code import ExitCode
from trtguard.core.faults import OUT_OF_MEMORY, resource_fault
from trtguard.core.faults import machine_fault as machine_fault
from trtguard.core.report import ScanReport


class TrtguardError(Exception):
    """The base of every error that trtguard raises on purpose."""

    exit_code: ExitCode = ExitCode.BUG


class UsageError(TrtguardError):
    """Wrong usage, configuration or input for the job."""

    exit_code = ExitCode.USAGE


class MachineError(UsageError):
    """The machine lacks memory, disk space or a library, or its disk failed."""


class GateError(TrtguardError):
    """The gate found personal data, or could not scan something. `report` says what and where."""

    def __init__(self, report: ScanReport) -> None:
        super().__init__(report)
        self.report = report
        self.exit_code = report.exit_code

    def __str__(self) -> str:
        cause = "found personal data" if self.report.findings else "could not scan everything"
        return f"The gate {cause}, so nothing was written. Deal with what its report lists."


class UnavailableError(TrtguardError):
    """A detector cannot look at something: its model is missing, or it ran out of time."""

    exit_code = ExitCode.NOT_SCANNED


class MissingModelError(UnavailableError):
    """A detector's model is not on this machine. `file` is the name of its pinned file."""

    def __init__(self, message: str, file: str = "") -> None:
        super().__init__(message)
        self.file = file


class AccuracyError(TrtguardError):
    """A rewritten graph or an engine is over its accuracy budget."""

    exit_code = ExitCode.ACCURACY


class VerificationError(TrtguardError):
    """A signature, a digest or the release policy does not hold."""

    exit_code = ExitCode.VERIFICATION


class BuildError(TrtguardError):
    """TensorRT could not build an engine."""

    exit_code = ExitCode.BUILD


def file_error(name: object, error: OSError, action: str = "read") -> UsageError:
    """The error to show when a system call fails on the file `name`."""
    if fault := resource_fault(error):
        return MachineError(f"Cannot {action} {name}: {fault}.")
    if isinstance(error, FileNotFoundError):
        return UsageError(f"Cannot {action} {name}: it does not exist. Check the path.")
    cause = (error.strerror or type(error).__name__).lower()
    return UsageError(f"Cannot {action} {name}: {cause}. Check the path and its permissions.")


@contextmanager
def file_errors(name: object, action: str = "read") -> Iterator[None]:
    """Raise `file_error` in place of any OSError."""
    try:
        yield
    except OSError as error:
        raise file_error(name, error, action) from None


@contextmanager
def translate_errors(translate: Callable[[Exception], TrtguardError]) -> Iterator[None]:
    """Raise `translate(error)` in place of any exception that is not already trtguard's.

    Clients of remote services raise their dependencies' exceptions too, so no list is complete.
    """
    try:
        yield
    except TrtguardError:
        raise
    except Exception as error:
        raise translate(error) from None


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(
        f'{feature} needs the "{extra}" extra. Install {distribution.name()} again with it, for '
        f"example {distribution.install_command(extra)} in its checkout."
    )


def require_extra(feature: str, extra: str) -> None:
    """Raise unless all of an extra of the slim install is here. The full install includes it.

    Call it before any work: a scan must not start with some of its detectors and not others.
    """
    if distribution.is_slim() and distribution.lacking(extra):
        raise missing_extra(feature, extra)


@contextmanager
def missing_libraries() -> Iterator[None]:
    """Raise an error that says what to install in place of any ImportError."""
    try:
        yield
    except ImportError as error:
        raise as_trtguard_error(error) from error


def as_trtguard_error(error: Exception) -> TrtguardError:
    """The error to show for any exception: our own, a fault of the machine, or a bug."""
    if isinstance(error, TrtguardError):
        # Code that blames its input for whatever a library raises may have met a lack of memory.
        cause = error.__context__ if type(error) is UsageError else None
        if not cause or resource_fault(cause) != OUT_OF_MEMORY:
            return error
        return MachineError(f"Cannot go on: {OUT_OF_MEMORY}.")
    if isinstance(error, OSError) and error.errno and not resource_fault(error):
        # Its file name may be one that the gate would have masked.
        return file_error("a working file", error, "use")
    if fault := machine_fault(error):
        return MachineError(f"Cannot go on: {fault}.")
    return TrtguardError(describe_bug(error))


def describe_bug(error: BaseException) -> str:
    """Say where an unexpected error arose. Its own message is left out: it may quote data."""
    frames = traceback.extract_tb(error.__traceback__)
    paths = ((frame.filename.replace("\\", "/"), frame.lineno) for frame in frames)
    ours = [
        f"{path.rpartition('/trtguard/')[2]}:{line}"
        for path, line in paths
        if "/trtguard/" in path and "/site-packages/" not in path.rpartition("/trtguard/")[2]
    ]
    return (
        f"This is a bug in trtguard: {type(error).__name__} at {', '.join(ours[-3:])}. Please "
        "report it. TRTGUARD_DEBUG=1 prints the traceback, which may quote your data."
    )
