"""Loads a verified bundle's model for the example service: on the GPU if it can, else on the CPU.

The TensorRT path has run only against the tests' stand-in, never on a GPU.
"""

import importlib
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

import trtguard

log = logging.getLogger("service.model")
Model = Callable[[np.ndarray], np.ndarray]


def load(bundle: trtguard.Bundle, precision: str) -> Model:
    if precision not in bundle.graphs:
        raise ValueError(f"The bundle has only {', '.join(bundle.graphs)}. Set --precision.")
    folder = Path(bundle.location)
    for engine in (each for each in bundle.record.engines if each.precision == precision):
        with suppress(ImportError, RuntimeError):
            _cuda("cuInit", 0)
            trt = importlib.import_module(engine.runtime.replace("-", "_"))
            model = _Engine(trt, (folder / engine.file).read_bytes())
            log.info("TensorRT serves the engine")
            return model
    if precision == "bf16":
        raise ValueError("No GPU here runs a BF16 engine, and onnxruntime cannot. Set --precision.")
    log.info("no GPU can run an engine, so onnxruntime serves the graph")
    return _graph(folder / bundle.graphs[precision])


def _graph(file: Path) -> Model:
    import onnxruntime

    # Its optimiser rewrites Q/DQ nodes, after which the graph's signed accuracy does not hold.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda sample: session.run(None, {name: sample})[0]


class _Engine:
    """A plan with one input and one output."""

    def __init__(self, trt: Any, plan: bytes) -> None:
        _cuda("cuCtxSetCurrent", _cuda("cuDevicePrimaryCtxRetain", _cuda("cuDeviceGet", 0)))
        self._logger = _logger(trt)
        self._runtime = trt.Runtime(self._logger)
        # A version-compatible plan holds code. Allow that only for a bundle that was verified.
        self._runtime.engine_host_code_allowed = True
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if not self._engine:
            raise RuntimeError("The plan is for another GPU or another version of TensorRT.")
        self._context = self._engine.create_execution_context()
        self._stream = _cuda("cuStreamCreate", 0)
        self._input, self._output = map(self._engine.get_tensor_name, range(2))
        if self._engine.get_tensor_mode(self._input) != trt.TensorIOMode.INPUT:
            self._input, self._output = self._output, self._input
        self._output_type = trt.nptype(self._engine.get_tensor_dtype(self._output))

    def __call__(self, sample: np.ndarray) -> np.ndarray:
        self._context.set_input_shape(self._input, sample.shape)
        with ExitStack() as stack:
            source = stack.enter_context(_device_memory(sample.nbytes))
            _cuda("cuMemcpyHtoD", source, sample.ctypes.data, sample.nbytes)
            self._context.set_tensor_address(self._input, int(source))
            shape = tuple(self._context.get_tensor_shape(self._output))
            scores = np.empty(shape, self._output_type)
            target = stack.enter_context(_device_memory(scores.nbytes))
            self._context.set_tensor_address(self._output, int(target))
            if not self._context.execute_async_v3(int(self._stream)):
                raise RuntimeError("TensorRT could not run the engine.")
            _cuda("cuCtxSynchronize")
            _cuda("cuMemcpyDtoH", scores.ctypes.data, target, scores.nbytes)
        return scores


def _logger(trt: Any) -> Any:
    """TensorRT's own logger prints to standard error, past the filter."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                log.warning("TensorRT: %s", message)

    return Logger()


@contextmanager
def _device_memory(size: int) -> Iterator[Any]:
    pointer = _cuda("cuMemAlloc", size)
    try:
        yield pointer
    finally:
        _cuda("cuMemsetD8", pointer, 0, size)
        _cuda("cuCtxSynchronize")
        _cuda("cuMemFree", pointer)


def _cuda(function: str, *arguments: object) -> Any:
    from cuda.bindings import driver

    status, *results = getattr(driver, function)(*arguments)
    if int(status):
        raise RuntimeError(f"{function} failed with {status.name}.")
    return results[0] if results else None
