"""Running a plan on the GPU, to compare it with FP32 and to time it."""

import statistics
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.core.signature import spell_shape
from trtguard.engine.backends import cuda
from trtguard.engine.backends.interface import Backend
from trtguard.engine.backends.job import UnmeasurableError

Arrays = dict[str, NDArray[Any]]
_WARM_UP_RUNS, _TIMED_RUNS = 3, 20


def numpy_type(trt: Any, dtype: Any) -> np.dtype[Any]:
    """The array type for a tensor's. TensorRT's own `nptype` raises for those that numpy lacks."""
    if name := {"BF16": "bfloat16", "FP8": "float8_e4m3fn"}.get(dtype.name):
        import ml_dtypes

        kind = getattr(ml_dtypes, name)
    else:
        try:
            kind = trt.nptype(dtype)
        except TypeError:
            raise UnmeasurableError(f"an input or output has the type {dtype.name}") from None
    found: np.dtype[Any] = np.dtype(kind)
    return found


class LoadedEngine:
    def __init__(self, backend: Backend, plan: Path) -> None:
        self._backend, self._plan, self._runtime = backend, plan, ExitStack()
        trt = backend.trt
        self._engine = self._runtime.enter_context(backend.loaded(plan))
        self._context = self._engine.create_execution_context()
        if not self._context:
            raise backend.run_failure(plan, "load")
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self._types = {name: numpy_type(trt, self._engine.get_tensor_dtype(name)) for name in names}
        self._outputs = [
            name for name in names if self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT
        ]
        # TensorRT reads the values that set a shape on the host, before any kernel runs.
        self._on_host = {
            name
            for name in names
            if self._engine.get_tensor_location(name) == trt.TensorLocation.HOST
        }
        self._profile = 0
        self._allocator: Any = None  # The context holds only a pointer to it.

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> Arrays:
        return self._execute(feeds, runs=1)[0]

    def latency_ms(self, feeds: Mapping[str, NDArray[Any]]) -> float:
        """The median time on the GPU, without the copies to and from it."""
        seconds = self._execute(feeds, runs=_WARM_UP_RUNS + _TIMED_RUNS)[1]
        return 1000 * statistics.median(seconds[_WARM_UP_RUNS:])

    def _execute(self, feeds: Mapping[str, NDArray[Any]], runs: int) -> tuple[Arrays, list[float]]:
        inputs = {
            name: np.asarray(feeds[name], dtype, order="C")
            for name, dtype in self._types.items()
            if name not in self._outputs
        }
        with ExitStack() as stack:
            stream = stack.enter_context(cuda.stream())
            self._choose_profile(inputs, stream)
            self._allocator = memory = _output_allocator(self._backend.trt, stack)
            for name, array in inputs.items():
                if not self._context.set_input_shape(name, array.shape):
                    raise UnmeasurableError(
                        f'the shape {spell_shape(array.shape)} of "{name}" is outside its profile'
                    )
                if buffer := self._bind(name, array, stack):
                    buffer.upload(array)
            outputs = {}
            for name in self._outputs:
                shape = tuple(self._context.get_tensor_shape(name))
                if any(size < 0 for size in shape):  # Only the run will tell, as after NonZero.
                    self._context.set_tensor_address(name, 0)
                    self._context.set_output_allocator(name, memory)
                    continue
                outputs[name] = np.empty(shape, self._types[name])
                if buffer := self._bind(name, outputs[name], stack):
                    memory.buffers[name] = buffer
            seconds = [self._run_once(stream) for _ in range(runs)]
            for name in self._outputs:
                if name not in outputs:
                    outputs[name] = np.empty(memory.shapes[name], self._types[name])
                if name in memory.buffers:
                    memory.buffers[name].download(outputs[name])
        return outputs, seconds

    def _run_once(self, stream: int) -> float:
        started = time.perf_counter()
        if not self._context.execute_async_v3(stream):
            raise self._allocator.error or self._backend.run_failure(self._plan, "run")
        cuda.synchronise()
        return time.perf_counter() - started

    def _bind(self, name: str, array: NDArray[Any], stack: ExitStack) -> cuda.DeviceBuffer | None:
        """Give a tensor its memory: the array's own on the host, or else a new buffer."""
        on_host = name in self._on_host
        buffer = None if on_host else stack.enter_context(cuda.DeviceBuffer(array.nbytes))
        self._context.set_tensor_address(name, buffer.address if buffer else array.ctypes.data)
        return buffer

    def _choose_profile(self, inputs: Arrays, stream: int) -> None:
        """Change to the first profile that takes these shapes, if there are several."""
        count = self._engine.num_optimization_profiles
        fitting = (index for index in range(count) if count == 1 or self._fits(inputs, index))
        if (profile := next(fitting, 0)) != self._profile:
            if not self._context.set_optimization_profile_async(profile, stream):
                raise self._backend.run_failure(self._plan, "run")
            cuda.synchronise()
            self._profile = profile

    def _fits(self, inputs: Arrays, profile: int) -> bool:
        for name in inputs.keys() - self._on_host:
            low, _, high = self._engine.get_tensor_profile_shape(name, profile)
            if not all(a <= b <= c for a, b, c in zip(low, inputs[name].shape, high, strict=False)):
                return False
        return True


def _output_allocator(trt: Any, stack: ExitStack) -> Any:
    """An IOutputAllocator. Its class is local, as its base needs TensorRT imported."""

    class OutputAllocator(trt.IOutputAllocator):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IOutputAllocator.__init__(self)
            self.buffers: dict[str, cuda.DeviceBuffer] = {}
            self.shapes: dict[str, tuple[int, ...]] = {}
            self.error: Exception | None = None

        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            try:
                if name not in self.buffers or self.buffers[name].size < size:
                    self.buffers[name] = stack.enter_context(cuda.DeviceBuffer(size))
            except Exception as error:  # TensorRT swallows it, and only fails the run.
                self.error = error
                return 0
            return self.buffers[name].address

        def reallocate_output_async(
            self, name: str, memory: int, size: int, alignment: int, stream: int
        ) -> int:
            return self.reallocate_output(name, memory, size, alignment)

        def notify_shape(self, name: str, shape: Any) -> None:
            self.shapes[name] = tuple(shape)

    return OutputAllocator()
