"""Loading the user's plug-in libraries into TensorRT's process."""

import ctypes
import os
import re
from pathlib import Path
from typing import Any

from trtguard.core.errors import UsageError

_MISSING_LIBRARY = re.compile(r"^([\w.+-]+): cannot open shared object")
_MISSING_SYMBOL = re.compile(r"undefined symbol: (\w+)")


def load_plugin_library(registry: Any, path: Path) -> None:
    """Register a library's plug-ins, in whichever of TensorRT's two ways it offers them.

    A library either registers them as it is loaded, or exports a function that lists them.
    """
    try:
        library = ctypes.CDLL(os.fspath(path.absolute()), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise UsageError(f"The plug-in library {path.name} does not load: {_why(error)}") from None
    if hasattr(library, "getCreators") or hasattr(library, "getPluginCreators"):
        registry.load_library(os.fsencode(path.absolute()))


def _why(error: OSError) -> str:
    if match := _MISSING_LIBRARY.search(str(error)):
        return (
            f"it needs {match[1]}, which was not found. Put that on the library path, or name it "
            "with an earlier --plugin."
        )
    if match := _MISSING_SYMBOL.search(str(error)):
        return f"no library has its symbol {match[1]}. Compile it against this TensorRT."
    return "it is not a shared library for this machine. Compile it here, against this TensorRT."
