"""Running a plan on the GPU, to compare it with FP32 and to time it."""

import statistics
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.core.errors import BuildError
from trtguard.core.signature import spell_shape
from trtguard.engine.backends import cuda
from trtguard.engine.backends.interface import Backend

Arrays = dict[str, NDArray[Any]]
_WARM_UP_RUNS, _TIMED_RUNS = 3, 20


class UnmeasurableError(BuildError):
    """The engine is sound, but these samples cannot be run through it here."""


class LoadedEngine:
    def __init__(self, backend: Backend, plan: Path) -> None:
        cuda.use_first_gpu()
        self._backend, self._name = backend, plan.name
        trt = backend.trt
        self._runtime = trt.Runtime(backend.logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan.read_bytes())
        self._context = self._engine and self._engine.create_execution_context()
        if not self._context:
            raise self._failure("load")
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        self._types = {name: trt.nptype(self._engine.get_tensor_dtype(name)) for name in names}
        self._outputs = [
            name for name in names if self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT
        ]
        # TensorRT reads the values that set a shape on the host, before any kernel runs.
        self._on_host = {
            name
            for name in names
            if self._engine.get_tensor_location(name) == trt.TensorLocation.HOST
        }

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> Arrays:
        return self._execute(feeds, runs=1)[0]

    def latency_ms(self, feeds: Mapping[str, NDArray[Any]]) -> float:
        """The median time on the GPU, without the copies to and from it."""
        seconds = self._execute(feeds, runs=_WARM_UP_RUNS + _TIMED_RUNS)[1]
        return 1000 * statistics.median(seconds[_WARM_UP_RUNS:])

    def _execute(self, feeds: Mapping[str, NDArray[Any]], runs: int) -> tuple[Arrays, list[float]]:
        with ExitStack() as stack:
            stream = stack.enter_context(cuda.stream())

            buffers: dict[str, cuda.DeviceBuffer] = {}

            def bind(name: str, array: NDArray[Any]) -> None:
                if name not in self._on_host:
                    buffers[name] = stack.enter_context(cuda.DeviceBuffer(array.nbytes))
                address = buffers[name].address if name in buffers else array.ctypes.data
                self._context.set_tensor_address(name, address)

            inputs = {
                name: np.asarray(feeds[name], dtype, order="C")
                for name, dtype in self._types.items()
                if name not in self._outputs
            }
            for name, array in inputs.items():
                if not self._context.set_input_shape(name, array.shape):
                    raise UnmeasurableError(
                        f'the shape {spell_shape(array.shape)} of "{name}" is outside its profile'
                    )
                bind(name, array)
                if name in buffers:
                    buffers[name].upload(array)
            outputs = {name: self._empty_output(name) for name in self._outputs}
            for name, array in outputs.items():
                bind(name, array)
            seconds = []
            for _ in range(runs):
                started = time.perf_counter()
                if not self._context.execute_async_v3(stream):
                    raise self._failure("run")
                cuda.synchronise()
                seconds.append(time.perf_counter() - started)
            for name in outputs.keys() & buffers.keys():
                buffers[name].download(outputs[name])
        return outputs, seconds

    def _empty_output(self, name: str) -> NDArray[Any]:
        shape = tuple(self._context.get_tensor_shape(name))
        if any(size < 0 for size in shape):
            raise UnmeasurableError(f'the shape of the output "{name}" depends on the data')
        return np.empty(shape, self._types[name])

    def _failure(self, verb: str) -> BuildError:
        return BuildError(
            f"TensorRT built {self._name} but could not {verb} it: {self._backend.last_errors()} "
            "Check the driver and the GPU's free memory with nvidia-smi."
        )
