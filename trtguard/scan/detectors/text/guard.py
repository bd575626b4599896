"""Keeps Presidio from failing open, and its log records out of every log.

Presidio logs a warning and goes on when a pattern times out or an entity has no recogniser. Other
records of its logger quote the text.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from trtguard.core.errors import UnavailableError

_LOGGER = logging.getLogger("presidio-analyzer")
# The levels of the records dropped so far. None outside `guarded`, where the logger is left alone.
_dropped: ContextVar[set[int] | None] = ContextVar("dropped", default=None)


def _drop_while_guarded(record: logging.LogRecord) -> bool:
    levels = _dropped.get()
    if levels is not None:
        levels.add(record.levelno)
    return levels is None


_LOGGER.addFilter(_drop_while_guarded)


@contextmanager
def guarded(rules: str) -> Iterator[None]:
    """Drop what Presidio logs. If it warned, or refused to run `rules`, raise UnavailableError."""
    if not _LOGGER.isEnabledFor(logging.WARNING):
        _LOGGER.setLevel(logging.WARNING)
        _LOGGER.disabled = False
        if not _LOGGER.isEnabledFor(logging.WARNING):
            raise UnavailableError(
                "logging.disable() hides the warnings by which Presidio reports a skipped rule; "
                "turn warnings back on"
            )
    levels: set[int] = set()
    token = _dropped.set(levels)
    try:
        yield
    except ValueError:  # Its message may quote the text.
        levels.add(logging.ERROR)
    finally:
        _dropped.reset(token)
    if max(levels, default=0) >= logging.WARNING:
        raise UnavailableError(
            f"Presidio could not run {rules}: a recogniser ran out of time, failed or is missing; "
            "simplify its patterns, or disable the rule under [rules]"
        )
