"""The functions that run in TensorRT's process.

Every build waits for this import, so numpy comes in only where an engine runs or is calibrated.
"""

from __future__ import annotations

import functools
import gc
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from trtguard.core.errors import UsageError, missing_extra
from trtguard.engine.backends import cuda
from trtguard.engine.backends.interface import Backend
from trtguard.engine.backends.job import (
    BuiltEngine,
    EngineJob,
    ParseReport,
    TensorRtOptions,
    Toolkit,
)
from trtguard.engine.backends.rtx import Rtx
from trtguard.engine.backends.trt10 import Trt10
from trtguard.engine.backends.trt11 import Trt11

if TYPE_CHECKING:
    from trtguard.core.evidence import BackendName
    from trtguard.engine.backends.inference import Arrays, LoadedEngine

BACKENDS: dict[BackendName, type[Backend]] = {"rtx": Rtx, "trt10": Trt10, "trt11": Trt11}


def probe(wanted: BackendName | None, gpus: tuple[str, ...]) -> Toolkit:
    """Check a back end, or with None choose one: standard TensorRT if it can build, else RTX."""
    gpu = cuda.find_gpu()
    standard = _standard_backend() if (gpu or wanted) and wanted != "rtx" else None
    name = wanted or standard or "rtx"
    if name not in ("rtx", standard):
        raise missing_extra(f"--backend {name}", name)
    try:
        backend = _backend(name)
    except (ImportError, OSError) as error:
        raise UsageError(
            f"TensorRT-RTX does not load ({error}). It is installed with trtguard on x86-64 Linux "
            "and Windows; build there. The scan commands need no TensorRT."
        ) from None
    return Toolkit(name, backend.trt.__version__, backend.targets(gpus, gpu), gpu)


def load_plugins(options: TensorRtOptions) -> None:
    _backend(options.toolkit.backend).load_plugins(options.plugins)


def parse(name: BackendName, graph: Path) -> ParseReport:
    return _backend(name).parse(graph)


def build(job: EngineJob) -> BuiltEngine:
    return _backend(job.toolkit.backend).build(job)


def run(name: BackendName, plan: Path, feeds: Arrays) -> Arrays:
    return _engine(name, plan).run(feeds)


def latency_ms(name: BackendName, plan: Path, feeds: Arrays) -> float:
    return _engine(name, plan).latency_ms(feeds)


def release() -> int:
    """Free the engines and networks of the last task. Returns the bytes still resident."""
    _engine.cache_clear()
    gc.collect()
    return int(psutil.Process().memory_info().rss)


def _standard_backend() -> BackendName | None:
    try:
        import tensorrt
    except (ImportError, OSError):
        return None
    major = int(tensorrt.__version__.partition(".")[0])
    return "trt11" if major >= 11 else "trt10" if major == 10 else None


@functools.cache
def _backend(name: BackendName) -> Backend:
    return BACKENDS[name]()


@functools.cache
def _engine(name: BackendName, plan: Path) -> LoadedEngine:
    from trtguard.engine.backends.inference import LoadedEngine

    return LoadedEngine(_backend(name), plan)
