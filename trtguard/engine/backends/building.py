"""From a measured graph to a TensorRT plan, with TensorRT kept in a process of its own.

Nothing here loads onnx or onnxruntime, so a machine that only compiles graphs needs neither.
"""

import functools
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from trtguard.core.child import Child, ChildDiedError
from trtguard.core.digests import sha256_file
from trtguard.core.engine_account import BuilderSettings
from trtguard.core.errors import BuildError
from trtguard.core.evidence import BackendName, EngineRecord, FileRecord, Precision
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends import worker
from trtguard.engine.backends.account import make_account
from trtguard.engine.backends.builder_warnings import publishable_warnings
from trtguard.engine.backends.job import EngineJob, Profiles, TensorRtOptions, Toolkit

_PROBE_SECONDS = 120
_MOST_IDLE_BYTES = 1 << 30  # A process that keeps more after a task makes way for a new one.


@dataclass(frozen=True)
class Engine:
    path: Path
    record: EngineRecord
    cache: str | None  # The calibration cache, where TensorRT 10 made or used one.


class _SharedChild(ExitStack):
    """TensorRT's process, started when it is first needed and again after it has ended."""

    _child: Child | None = None

    def running(self) -> Child:
        if self._child is None or not self._child.is_running:
            self.close()
            self._child = self.enter_context(Child(quiet=True))
        return self._child


_shared: ContextVar[_SharedChild | None] = ContextVar("TensorRT's process", default=None)


@contextmanager
def shared_tensorrt() -> Iterator[_SharedChild]:
    """Let one process serve every task in the block, so that TensorRT is loaded once."""
    if (shared := _shared.get()) is not None:
        yield shared
        return
    with _SharedChild() as shared:
        token = _shared.set(shared)
        try:
            yield shared
        finally:
            _shared.reset(token)


@contextmanager
def tensorrt_process(task: str, options: TensorRtOptions | None = None) -> Iterator[Child]:
    """TensorRT's process for one task, with the plug-ins of `options`. A crash is a BuildError."""
    with shared_tensorrt() as shared:
        child, is_reusable = shared.running(), False
        try:
            if options and options.plugins:
                child.call(worker.load_plugins, options, timeout=options.timeout)
            yield child
            is_reusable = child.call(worker.release, timeout=_PROBE_SECONDS) < _MOST_IDLE_BYTES
        except ChildDiedError as death:
            step = "a smaller --workspace or --max-shapes, a longer --timeout"
            if options and options.plugins:
                step = f"plug-ins that were compiled for this TensorRT, {step}"
            raise BuildError(
                f"TensorRT {death} while {task}. Try {step}, or another --backend. "
                "TRTGUARD_DEBUG=1 shows its own output."
            ) from None
        finally:
            if not is_reusable:
                shared.close()


def choose_toolkit(
    backend: BackendName | Literal["auto"], gpus: tuple[str, ...], *, portable: bool = False
) -> Toolkit:
    """Load the back end once, to learn that it works and what it will build for.

    `portable` says that the engines are to be hardware compatible.
    """
    wanted = None if backend == "auto" else backend
    with tensorrt_process("loading") as child:
        return child.call(worker.probe, wanted, gpus, portable, timeout=_PROBE_SECONDS)


def build_from_graph(
    precision: Precision,
    graph: Path,
    macs: Mapping[str, float],
    options: TensorRtOptions,
    profiles: Profiles,
    shape_values: Mapping[str, ShapeRange] = MappingProxyType({}),
    *,
    mask: Callable[[str], str] = str,
) -> EngineRecord:
    """Build a bundled graph with the types that it has, and write the plan beside it.

    The network is strongly typed on every back end. The record has the builder's settings and
    TensorRT's account, whose shares weigh each layer by `macs` and are None if that is empty.
    `mask` takes waived values out of TensorRT's warnings. `comparison` judges the records.
    """
    job = EngineJob(
        options, precision, graph, graph.with_suffix(".engine"), profiles, dict(shape_values)
    )
    return build_engine(job, macs, mask).record


def build_engine(
    job: EngineJob, macs: Mapping[str, float], mask: Callable[[str], str] = str
) -> Engine:
    """Run any job, a weakly typed one too. The bundle's graph has the name of the job's plan."""
    options, toolkit = job.options, job.options.toolkit
    with tensorrt_process(f"building {job.plan.name}", options) as child:
        built = child.call(worker.build, job, timeout=options.timeout)
    plugins = [path.resolve() for path in options.plugins]
    loaded = [path for path in built.libraries if path.is_file() and path not in plugins]
    folders = (job.graph.parent, job.plan.parent, *(path.parent for path in plugins))
    warnings = publishable_warnings(built.warnings, folders, mask)
    record = EngineRecord(
        precision=job.precision,
        file=job.plan.name,
        graph=job.plan.with_suffix(".onnx").name,
        backend=toolkit.backend,
        runtime=worker.BACKENDS[toolkit.backend].runtime,
        runtime_version=toolkit.version,
        gpus=toolkit.targets_for(job.precision),
        gpu_name=toolkit.gpu.name if toolkit.gpu and toolkit.backend != "rtx" else None,
        platform=f"{sys.platform}-{platform.machine().lower()}",
        libraries=(
            *(_hashed(path, "plug-in") for path in plugins),
            *(_hashed(path, "library") for path in loaded),
        ),
        settings=_settings(job),
        account=make_account(job.precision, built.listings, macs, job.profiles, warnings),
    )
    return Engine(job.plan, record, built.cache)


def _settings(job: EngineJob) -> BuilderSettings:
    options, weak = job.options, job.weak_typing
    built_from: Literal["graph", "flags", "calibrator", "cache"] = "flags" if weak else "graph"
    if weak and weak.ranges:
        built_from = "calibrator" if weak.data else "cache"
    return BuilderSettings(
        built_from=built_from,
        optimization_level=options.optimization_level,
        version_compatible=options.version_compatible,
        hardware_compatible=options.hardware_compatible,
        timing_cache_sha256=options.timing_cache.sha256 if options.timing_cache else None,
    )


@functools.cache
def _hashed(path: Path, role: str) -> FileRecord:
    return FileRecord(role=role, name=path.name, sha256=sha256_file(path), size=path.stat().st_size)
