"""The functions that run in TensorRT's process.

Every build waits for this import, so numpy comes in only where an engine runs or is calibrated.
"""

from __future__ import annotations

import functools
import gc
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from trtguard.core.errors import UsageError
from trtguard.engine.backends import cuda
from trtguard.engine.backends.installation import driver_fault, rtx_error, standard_backend
from trtguard.engine.backends.interface import Backend
from trtguard.engine.backends.job import (
    BuiltEngine,
    EngineJob,
    ParseReport,
    TensorRtOptions,
    Toolkit,
)
from trtguard.engine.backends.rtx import Rtx
from trtguard.engine.backends.standard import StandardTensorRt
from trtguard.engine.backends.trt10 import Trt10
from trtguard.engine.backends.trt11 import Trt11

if TYPE_CHECKING:
    from trtguard.core.evidence import BackendName
    from trtguard.engine.backends.inference import Arrays, LoadedEngine

BACKENDS: dict[BackendName, type[Backend]] = {"rtx": Rtx, "trt10": Trt10, "trt11": Trt11}


def probe(wanted: BackendName | None, gpus: tuple[str, ...], portable: bool) -> Toolkit:
    """Check a back end, or with None choose one: standard TensorRT if it has a GPU, else RTX."""
    gpu, fault = None, None
    try:
        gpu = cuda.find_gpu()
    except cuda.NoGpuError as error:
        fault = error.fault
    wants_standard = wanted != "rtx" and bool(wanted or gpu or fault)
    name = (standard_backend(wanted) if wants_standard else None) or "rtx"
    try:
        backend = _backend(name)
    except (ImportError, OSError) as error:
        raise rtx_error(error) from None
    if gpu and (fault := driver_fault(backend.module, name, gpu)):
        gpu = None
    if name != "rtx":
        if fault:
            raise UsageError(f"{fault} --backend rtx builds without using the GPU.")
        if gpu:
            backend.new_builder()
    targets = backend.targets(gpus, gpu, portable)
    return Toolkit(name, backend.trt.__version__, targets, gpu, fault)


def load_plugins(options: TensorRtOptions) -> None:
    _backend(options.toolkit.backend).load_plugins(options.plugins)


def parse(name: BackendName, graph: Path) -> ParseReport:
    return _backend(name).parse(graph)


def build(job: EngineJob) -> BuiltEngine:
    return _backend(job.options.toolkit.backend).build(job)


def reads_timing_cache(name: BackendName, file: Path) -> bool:
    backend = _backend(name)
    return isinstance(backend, StandardTensorRt) and backend.reads_timing_cache(file)


def run(name: BackendName, plan: Path, feeds: Arrays) -> Arrays:
    return _engine(name, plan).run(feeds)


def latency_ms(name: BackendName, plan: Path, feeds: Arrays) -> float:
    return _engine(name, plan).latency_ms(feeds)


def release() -> int:
    """Free the engines and networks of the last task. Returns the bytes still resident."""
    _engine.cache_clear()
    gc.collect()
    return int(psutil.Process().memory_info().rss)


@functools.cache
def _backend(name: BackendName) -> Backend:
    return BACKENDS[name]()


@functools.cache
def _engine(name: BackendName, plan: Path) -> LoadedEngine:
    from trtguard.engine.backends.inference import LoadedEngine

    return LoadedEngine(_backend(name), plan)
