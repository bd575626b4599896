"""Privacy helpers for a serving process. They need only the standard library and numpy."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trtguard.runtime.audit import AuditLog as AuditLog
    from trtguard.runtime.buffers import zeroed_buffer as zeroed_buffer
    from trtguard.runtime.expiry import ExpiringCache as ExpiringCache
    from trtguard.runtime.expiry import sweep as sweep
    from trtguard.runtime.log_filter import RedactingFilter as RedactingFilter
    from trtguard.runtime.outputs import grade as grade
    from trtguard.runtime.outputs import top_k as top_k

# Loaded on first use, because every command imports this package and most need no numpy.
_MODULES = {
    "AuditLog": "audit",
    "ExpiringCache": "expiry",
    "RedactingFilter": "log_filter",
    "grade": "outputs",
    "sweep": "expiry",
    "top_k": "outputs",
    "zeroed_buffer": "buffers",
}

if not TYPE_CHECKING:  # A type checker would take any name for one of ours.
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
