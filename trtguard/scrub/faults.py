"""Tells a fault of one file, which is then left out, from one that ends the run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from trtguard.core.backports import ignored_warnings
from trtguard.core.errors import TrtguardError
from trtguard.core.faults import path_fault, resource_fault
from trtguard.formats.dispatch import explain
from trtguard.formats.source import UnreadableError


@contextmanager
def one_file() -> Iterator[None]:
    """Turn what concerns one file into an UnreadableError, which leaves only that file out.

    A lack of memory or disk space, a failing disk or a missing library ends the whole run.
    """
    try:
        # Libraries quote invalid values in their warnings.
        with ignored_warnings():
            yield
    except TrtguardError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename and not resource_fault(error):
            raise UnreadableError(f"it cannot be opened: {path_fault(error)}") from None
        if os.environ.get("TRTGUARD_DEBUG") and not isinstance(error, UnreadableError):
            raise
        raise UnreadableError(explain(error, "file")) from None
