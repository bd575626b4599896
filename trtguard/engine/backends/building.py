"""From a measured graph to a TensorRT plan, with TensorRT kept in a process of its own."""

from __future__ import annotations

import functools
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from trtguard.core.child import Child, ChildDiedError
from trtguard.core.digests import sha256_file
from trtguard.core.errors import BuildError
from trtguard.core.evidence import BackendName, EngineRecord, FileRecord
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends import worker
from trtguard.engine.backends.job import CalibrationData, EngineJob, TensorRtOptions, Toolkit
from trtguard.engine.graph.editing import name_of
from trtguard.engine.graph.plugins import unrunnable_nodes
from trtguard.engine.passes.loading import load

if TYPE_CHECKING:
    from trtguard.engine.graphs import Graph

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


def choose_toolkit(backend: BackendName | Literal["auto"], gpus: tuple[str, ...]) -> Toolkit:
    """Load the back end once, to learn that it works and what it will build for."""
    wanted = None if backend == "auto" else backend
    with tensorrt_process("loading") as child:
        return child.call(worker.probe, wanted, gpus, timeout=_PROBE_SECONDS)


def build_engine(
    graph: Graph,
    options: TensorRtOptions,
    profile: Mapping[str, ShapeRange],
    data: CalibrationData | None,
    shape_values: Mapping[str, ShapeRange] = MappingProxyType({}),
) -> Engine:
    """Write the plan beside its graph. `data` lets TensorRT 10 run its own calibration."""
    toolkit = options.toolkit
    job = EngineJob(
        toolkit=toolkit,
        precision=graph.precision,
        graph=graph.flagged or graph.path,
        plan=graph.path.with_suffix(".engine"),
        profile=profile,
        shape_values=dict(shape_values),
        workspace_mib=options.workspace_mib,
        kept_fp32=(*graph.measurement.kept_fp32, *_unmeasured(graph)),
        kept_fp16=graph.measurement.kept_fp16,
        ranges=graph.ranges,
        data=data,
    )
    with tensorrt_process(f"building {job.plan.name}", options) as child:
        built = child.call(worker.build, job, timeout=options.timeout)
    plugins = [path.resolve() for path in options.plugins]
    loaded = [path for path in built.libraries if path.is_file() and path not in plugins]
    record = EngineRecord(
        precision=graph.precision,
        file=job.plan.name,
        graph=graph.path.name,
        backend=toolkit.backend,
        runtime=worker.BACKENDS[toolkit.backend].runtime,
        runtime_version=toolkit.version,
        gpus=toolkit.targets,
        gpu_name=toolkit.gpu.name if toolkit.gpu and toolkit.backend != "rtx" else None,
        platform=f"{sys.platform}-{platform.machine().lower()}",
        libraries=(
            *(_hashed(path, "plug-in") for path in plugins),
            *(_hashed(path, "library") for path in loaded),
        ),
    )
    return Engine(job.plan, record, built.cache)


def _unmeasured(graph: Graph) -> list[str]:
    """The nodes from a plug-in on, which TensorRT 10's flags would narrow with the rest."""
    behind = unrunnable_nodes(load(graph.flagged)) if graph.flagged else ()
    return sorted(name_of(node) for node in behind)


@functools.cache
def _hashed(path: Path, role: str) -> FileRecord:
    return FileRecord(role=role, name=path.name, sha256=sha256_file(path), size=path.stat().st_size)
