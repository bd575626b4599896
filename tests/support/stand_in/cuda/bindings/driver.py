"""A stand-in for the CUDA driver: one GPU, whose memory no host pointer can reach."""

import ctypes
import enum
import itertools

from stand_in_machine import CAPABILITY, DRIVER_CUDA, FAULTS, memory, note

if "no-bindings" in FAULTS:
    raise ModuleNotFoundError("No module named 'cuda'", name="cuda")

CUresult = enum.IntEnum(
    "CUresult",
    {
        "CUDA_SUCCESS": 0,
        "CUDA_ERROR_INVALID_VALUE": 1,
        "CUDA_ERROR_OUT_OF_MEMORY": 2,
        "CUDA_ERROR_NOT_INITIALIZED": 3,
        "CUDA_ERROR_NO_DEVICE": 100,
        "CUDA_ERROR_INVALID_CONTEXT": 201,
        "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": 803,
    },
)
CUdevice_attribute = enum.IntEnum(
    "CUdevice_attribute",
    {
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": 75,
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": 76,
    },
)
_OK = CUresult.CUDA_SUCCESS
_addresses = itertools.count(1 << 60, 1 << 40)
_state = set()


def cuInit(flags):
    if "no-gpu" in FAULTS:
        return (CUresult.CUDA_ERROR_NO_DEVICE,)
    if "broken-driver" in FAULTS:
        return (CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,)
    _state.add("initialised")
    return (_OK,)


def cuDriverGetVersion():
    return _OK, DRIVER_CUDA


def cuDeviceGet(ordinal):
    return (_OK if "initialised" in _state else CUresult.CUDA_ERROR_NOT_INITIALIZED), ordinal


def cuDeviceGetAttribute(attrib, dev):
    return _OK, {75: CAPABILITY // 10, 76: CAPABILITY % 10}[attrib]


def cuDeviceGetName(length, dev):
    return _OK, b"Stand-in GPU\0".ljust(length)


def cuDevicePrimaryCtxRetain(dev):
    return _OK, "primary"


def cuCtxSetCurrent(ctx):
    _state.add(ctx)
    return (_OK,)


def cuCtxSynchronize():
    return (_OK,)


def cuStreamCreate(flags):
    return _OK, 7


def cuStreamDestroy(stream):
    return (_OK,)


def cuMemAlloc(bytesize):
    if "primary" not in _state:
        return CUresult.CUDA_ERROR_INVALID_CONTEXT, None
    if "gpu-full" in FAULTS:
        return CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
    address = next(_addresses)
    memory[address] = bytearray(b"\xaa" * bytesize)
    note("allocate")
    return _OK, address


def cuMemcpyHtoD(device, host, count):
    return _write(device, ctypes.string_at(host, count))


def cuMemcpyDtoH(host, device, count):
    if count > len(memory[device]):
        return (CUresult.CUDA_ERROR_INVALID_VALUE,)
    ctypes.memmove(host, bytes(memory[device]), count)
    return (_OK,)


def cuMemsetD8(device, value, count):
    return _write(device, bytes([value]) * count)


def cuMemFree(device):
    note("free", zeroed=not any(memory.pop(device)))
    return (_OK,)


def _write(device, data):
    if len(data) > len(memory[device]):
        return (CUresult.CUDA_ERROR_INVALID_VALUE,)
    memory[device][: len(data)] = data
    return (_OK,)
