"""From a measured graph to a TensorRT plan, with TensorRT kept in a process of its own."""

import functools
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from trtguard.core.child import Child, ChildDiedError
from trtguard.core.cleared import Cleared
from trtguard.core.digests import sha256_file
from trtguard.core.errors import BuildError
from trtguard.core.evidence import BackendName, EngineRecord, FileRecord
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends import worker
from trtguard.engine.backends.job import CalibrationData, EngineJob, TensorRtOptions, Toolkit
from trtguard.engine.graphs import Graph
from trtguard.engine.passes.prepare import load

_PROBE_SECONDS = 120


@dataclass(frozen=True)
class Engine:
    path: Path
    record: EngineRecord
    cache: str | None  # The calibration cache, where TensorRT 10 made or used one.


@contextmanager
def tensorrt_process(task: str) -> Iterator[Child]:
    try:
        with Child(quiet=True) as child:
            yield child
    except ChildDiedError as death:
        raise BuildError(
            f"TensorRT {death} while {task}. Try a smaller --workspace or --max-shapes, a longer "
            "--timeout, or another --backend. TRTGUARD_DEBUG=1 shows its own output."
        ) from None


def choose_toolkit(backend: BackendName | Literal["auto"], gpus: tuple[str, ...]) -> Toolkit:
    """Load the back end once, to learn that it works and what it will build for."""
    wanted = None if backend == "auto" else backend
    with tensorrt_process("loading") as child:
        return child.call(worker.probe, wanted, gpus, timeout=_PROBE_SECONDS)


def check_operators(cleared: Cleared, toolkit: Toolkit) -> None:
    """Name what TensorRT cannot build before any time goes into calibration."""
    operators = {node.op_type for node in load(cleared.model.path).graph.all_nodes()}
    with tensorrt_process("listing its operators") as child:
        missing = child.call(worker.unsupported, toolkit.backend, operators, timeout=_PROBE_SECONDS)
    if missing:
        raise BuildError(
            f"{cleared.model.name} uses {', '.join(missing)}, which the {toolkit.backend} back end "
            f"(TensorRT {toolkit.version}) does not support. Export the model without "
            f"{'them' if len(missing) > 1 else 'it'}, or move that step out of the model."
        )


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
        kept_fp32=graph.measurement.kept_fp32,
        kept_fp16=graph.measurement.kept_fp16,
        ranges=graph.ranges,
        data=data,
    )
    with tensorrt_process(f"building {job.plan.name}") as child:
        built = child.call(worker.build, job, timeout=options.timeout)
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
        libraries=tuple(_library(path) for path in built.libraries if path.is_file()),
    )
    return Engine(job.plan, record, built.cache)


@functools.cache
def _library(path: Path) -> FileRecord:
    return FileRecord(
        role="library", name=path.name, sha256=sha256_file(path), size=path.stat().st_size
    )
