"""Turning a client library's exceptions into errors for the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trtguard.core.errors import TrtguardError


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
