"""Which standard TensorRT is installed, and whether a library fits the driver."""

from __future__ import annotations

import importlib
from importlib import metadata
from typing import TYPE_CHECKING

from trtguard.core import distribution
from trtguard.core.errors import UsageError, missing_extra
from trtguard.engine.backends.job import Gpu

if TYPE_CHECKING:
    from trtguard.core.evidence import BackendName

_OTHERWISE = "or choose --backend rtx or none."


def standard_backend(wanted: BackendName | None) -> BackendName | None:
    """The back end of the `tensorrt` package. None only if there is none and none is `wanted`."""
    try:
        version = importlib.import_module("tensorrt").__version__
    except (ImportError, OSError) as error:
        if not (isinstance(error, ModuleNotFoundError) and error.name == "tensorrt"):
            raise UsageError(
                f"TensorRT is installed, but does not load ({error}). Install it again for this "
                f"machine's CUDA version, {_OTHERWISE}"
            ) from None
        if wanted:
            raise missing_extra(f"--backend {wanted}", wanted) from None
        return None
    major = int(version.partition(".")[0])
    if major < 10:
        raise UsageError(
            f"TensorRT {version} is installed, and trtguard builds with TensorRT 10 or 11. Upgrade "
            f"it, {_OTHERWISE} For TensorRT {major} itself, `trtguard calibrate --cache-version "
            f"{'.'.join(version.split('.')[:3])}` writes a cache that trtexec --calib reads."
        )
    name: BackendName = "trt10" if major == 10 else "trt11"
    if wanted not in (None, name):
        raise UsageError(
            f"--backend {wanted} was asked for, but TensorRT {version} is installed. Use --backend "
            f'{name}, or install the "{wanted}" extra in its place.'
        )
    return name


def rtx_error(error: ImportError | OSError) -> UsageError:
    """The error to show when TensorRT-RTX cannot be imported."""
    if distribution.is_slim():
        return UsageError(
            f'TensorRT-RTX does not load ({error}). On x86-64 Linux and Windows, the "rtx" extra '
            f"installs it, for example {distribution.install_command('rtx')} in trtguard's "
            'checkout. For TensorRT 10 or 11 and a GPU, choose "trt10" or "trt11", or "cu12" or '
            '"cu13" where the system has TensorRT already, as a Jetson does.'
        )
    return UsageError(
        f"TensorRT-RTX does not load ({error}). It is installed with trtguard on x86-64 Linux "
        "and Windows. Elsewhere, install TensorRT 10 or 11, or make a bundle of graphs with "
        "--backend none. The scan commands need no TensorRT."
    )


def driver_fault(module: str, backend: BackendName, gpu: Gpu) -> str | None:
    """Why the driver cannot run a library's wheels, and the cure. A system package passes."""
    needed = next((major for major in (12, 13) if _has_wheel(f"{module}_cu{major}_libs")), None)
    if needed is None or gpu.cuda[0] >= needed:
        return None
    package = module.replace("_", "-")
    cure = "Upgrade the driver"
    if gpu.cuda[0] == 12:
        wheels = " ".join(package + part for part in ("", "-cu13", "-cu13-libs", "-cu13-bindings"))
        install = distribution.install_command(f"{backend}-cu12")
        if backend == "rtx" and not distribution.is_slim():
            install = f'pip install {package}-cu12 "cuda-bindings<13"'
        cure += f", or change to the -cu12 wheels: pip uninstall {wheels} && {install}"
    return (
        f"The driver of the {gpu.name} runs CUDA {gpu.cuda[0]}.{gpu.cuda[1]}, and the installed "
        f"{package} needs CUDA {needed}. {cure}."
    )


def _has_wheel(name: str) -> bool:
    return any(metadata.distributions(name=name))
