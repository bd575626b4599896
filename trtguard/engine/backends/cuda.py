"""The little of the CUDA driver that calibration and measuring need."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typing_extensions import Self

from trtguard.core.errors import BuildError
from trtguard.engine.backends.job import Gpu

if TYPE_CHECKING:
    from numpy.typing import NDArray


class NoGpuError(Exception):
    """No GPU can be used. `fault` says why and what to do, unless the machine just has none."""

    def __init__(self, fault: str | None = None) -> None:
        super().__init__(fault)
        self.fault = fault


def find_gpu() -> Gpu:
    """The first visible GPU. CUDA_VISIBLE_DEVICES chooses which one that is."""
    try:
        (status,) = _driver().cuInit(0)
    except ImportError as error:
        raise NoGpuError(
            f"trtguard finds a GPU through the cuda-bindings package, which does not load "
            f'({error}). Run pip install "cuda-bindings==N.*", where N is the major CUDA version '
            "that nvidia-smi shows."
        ) from None
    except (RuntimeError, OSError):  # There is no driver.
        raise NoGpuError from None
    if status.name in ("CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY"):
        raise NoGpuError
    if int(status) != 0:
        raise NoGpuError(
            f"The CUDA driver does not start: {status.name}. Check it with nvidia-smi."
        )
    device, version = _first_device(), _call("cuDriverGetVersion")
    attributes = _driver().CUdevice_attribute
    major, minor = (
        _call("cuDeviceGetAttribute", attribute, device)
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    name = _call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode().strip()
    return Gpu(name, f"sm{major}{minor}", (version // 1000, version % 1000 // 10))


def use_first_gpu() -> None:
    """Enter the primary context, which is the one that TensorRT uses too."""
    _call("cuCtxSetCurrent", _call("cuDevicePrimaryCtxRetain", _first_device()))


@contextmanager
def stream() -> Iterator[int]:
    handle = _call("cuStreamCreate", 0)
    try:
        yield int(handle)
    finally:
        _call("cuStreamDestroy", handle)


def synchronise() -> None:
    _call("cuCtxSynchronize")


class DeviceBuffer:
    """Device memory that is zeroed before it is freed, because the GPU may have other tenants."""

    def __init__(self, size: int) -> None:
        self._size = max(size, 1)
        self._pointer = _call("cuMemAlloc", self._size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            _call("cuMemsetD8", self._pointer, 0, self._size)
            synchronise()
        finally:
            _call("cuMemFree", self._pointer)

    @property
    def size(self) -> int:
        return self._size

    @property
    def address(self) -> int:
        return int(self._pointer)

    def upload(self, array: NDArray[Any]) -> None:
        array = array.astype(array.dtype, order="C", copy=False)
        _call("cuMemcpyHtoD", self._pointer, array.ctypes.data, array.nbytes)

    def download(self, array: NDArray[Any]) -> None:
        _call("cuMemcpyDtoH", array.ctypes.data, self._pointer, array.nbytes)


def _driver() -> Any:
    from cuda.bindings import driver

    return driver


def _first_device() -> Any:
    _call("cuInit", 0)
    return _call("cuDeviceGet", 0)


def _call(function: str, *arguments: object) -> Any:
    status, *results = getattr(_driver(), function)(*arguments)
    if int(status) != 0:
        raise BuildError(
            f"CUDA's {function} failed with {status.name}. Check the driver and the GPU's free "
            "memory with nvidia-smi."
        )
    return results[0] if results else None
