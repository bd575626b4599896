"""trtguard builds TensorRT engines behind a personal-data gate.

The names in `__all__`, and those of `trtguard.runtime`, are the public API. Nothing else is.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trtguard.core.errors import (
        AccuracyError,
        BuildError,
        GateError,
        TrtguardError,
        UsageError,
        VerificationError,
    )
    from trtguard.core.evidence import Bundle
    from trtguard.core.report import Finding, ScanReport, Unscanned
    from trtguard.pipeline.api import build, compile, presidio_recognizers, scan_files, verify

__all__ = [
    "AccuracyError",
    "BuildError",
    "Bundle",
    "Finding",
    "GateError",
    "ScanReport",
    "TrtguardError",
    "Unscanned",
    "UsageError",
    "VerificationError",
    "build",
    "compile",
    "presidio_recognizers",
    "scan_files",
    "verify",
]

_HOMES = (
    "trtguard.core.errors",
    "trtguard.core.report",
    "trtguard.core.evidence",
    "trtguard.pipeline.api",
)

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        """Import on first use, so that `trtguard.runtime` and `--help` load none of this."""
        if name in __all__:
            modules = map(importlib.import_module, _HOMES)
            return next(getattr(module, name) for module in modules if hasattr(module, name))
        raise AttributeError(f"module 'trtguard' has no attribute {name!r}")
