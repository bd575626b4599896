"""Imports a library's modules without running its package `__init__`, which may take seconds.

Presidio's imports spaCy, and Faker's looks through every locale. The modules loaded here stay out
of `sys.modules`, so an ordinary import of either library still works afterwards.
"""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from trtguard.core.errors import UnavailableError

_lock = threading.RLock()
_loaded: dict[str, dict[str, ModuleType]] = {}


def package_folder(library: str) -> Path:
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        raise UnavailableError(f"the package {library} is missing; install trtguard again")
    return Path(spec.origin).parent


@contextmanager
def without_init(
    library: str, packages: Sequence[str] = ()
) -> Iterator[Callable[[str], ModuleType]]:
    """Yield an import function for modules of `library`. It and its `packages` start out empty."""
    with _lock:
        if library not in _loaded:
            _loaded[library] = {
                module.__name__: module
                for module in (_empty_package(library, name) for name in ("", *packages))
            }
        ordinary = _take_modules(library)
        sys.modules.update(_loaded[library])
        try:
            yield lambda name: importlib.import_module(f"{library}.{name}".rstrip("."))
        finally:
            _loaded[library] = _take_modules(library)
            sys.modules.update(ordinary)


def _empty_package(library: str, name: str) -> ModuleType:
    package = ModuleType(f"{library}.{name}".rstrip("."))
    package.__path__ = [str(package_folder(library).joinpath(*name.split(".")))]
    return package


def _take_modules(library: str) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] == library]
    return {name: sys.modules.pop(name) for name in names}
