"""The steps that every TensorRT library shares: parse, set a profile, build, write the plan."""

import importlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import psutil

from trtguard.core.errors import BuildError, UsageError
from trtguard.engine.backends.job import (
    BuilderRefusalError,
    BuiltEngine,
    EngineJob,
    Gpu,
    ParseFault,
    ParseReport,
)
from trtguard.engine.backends.plugin_libraries import load_plugin_library

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll)$")
_NO_DRIVER = "cudaError 35"  # TensorRT-RTX reports it in passing on a machine with no GPU.
_PYTHON_MODULE = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$")
# What the parser wraps a reason in: the C++ condition, the API call and the place in its source.
_WRAPPING = re.compile(
    r'^.*Error Code \d+: [\w ]+\(|^.*?&& "|^Assertion failed: .*?: (?=[A-Z])| In \w+ at /.*$',
    re.DOTALL,
)


@dataclass
class BuilderState:
    """TensorRT's objects for one plan."""

    builder: Any
    network: Any
    config: Any
    cache: str | None = None
    shape_inputs: Sequence[str] = ()  # The inputs whose values set a shape.


class Backend(ABC):
    """One TensorRT library. Making one imports it."""

    module: ClassVar[str]
    runtime: ClassVar[Literal["tensorrt-rtx", "tensorrt"]]
    strongly_typed: ClassVar[bool] = True
    # Operators that it has no kernel for, whatever its parser says.
    unbuildable: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        self.trt: Any = importlib.import_module(self.module)
        self.errors: list[str] = []
        self.logger = _error_collector(self.trt, self.errors)
        self.trt.init_libnvinfer_plugins(self.logger, "")
        self._plugins: set[Path] = set()

    @abstractmethod
    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None) -> tuple[str, ...]:
        """The GPUs that a plan will load on. Raises UsageError if `wanted` cannot be met."""

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        """Set what is particular to this library, for as long as the build runs."""
        yield

    def load_plugins(self, libraries: Iterable[Path]) -> None:
        for path in libraries:
            if path not in self._plugins:
                load_plugin_library(self.trt.get_plugin_registry(), path)
                self._plugins.add(path)

    def parse(self, graph: Path) -> ParseReport:
        with self._parsed(graph) as (_, network, faults):
            inputs = range(0 if faults else network.num_inputs)
            return ParseReport(
                faults, tuple(index for index in inputs if network.get_input(index).is_shape_tensor)
            )

    def build(self, job: EngineJob) -> BuiltEngine:
        with self._parsed(job.graph) as (builder, network, faults):
            if faults:
                causes = " ".join(f'{f.operator} node "{f.node}": {f.reason}.' for f in faults[:3])
                raise BuildError(
                    f"TensorRT cannot read the graph for {job.plan.name}. {causes} Export the "
                    "model without that construct, or try another --backend."
                )
            return self._build(builder, network, job)

    @contextmanager
    def _parsed(self, graph: Path) -> Iterator[tuple[Any, Any, tuple[ParseFault, ...]]]:
        """A builder, its network and the parser's faults. The weights live as long as the block."""
        self.errors.clear()
        builder = self.trt.Builder(self.logger)
        network = builder.create_network(self._network_flags())
        parser = self.trt.OnnxParser(network, self.logger)
        faults: tuple[ParseFault, ...] = ()
        # As bytes, because the folder's name may not be UTF-8.
        if not parser.parse_from_file(os.fsencode(graph)):
            faults = tuple(
                _fault(parser.get_error(index), self.errors) for index in range(parser.num_errors)
            )
            faults = faults or (ParseFault("", "", self.last_errors(), lacks_plugin=False),)
        yield builder, network, faults

    def _build(self, builder: Any, network: Any, job: EngineJob) -> BuiltEngine:
        build = BuilderState(builder, network, builder.create_builder_config())
        if job.workspace_mib:
            pool = self.trt.MemoryPoolType.WORKSPACE
            build.config.set_memory_pool_limit(pool, job.workspace_mib << 20)
        self._add_profile(build, job)
        with self.configured(build, job):
            plan = builder.build_serialized_network(network, build.config)
        if plan is None:
            raise BuilderRefusalError(
                f"TensorRT could not build {job.plan.name}: {self.last_errors()} "
                "Check the shapes, --gpu and --workspace against that message. If it reports an "
                "internal error, export the model another way, or try another version of TensorRT."
            )
        job.plan.write_bytes(memoryview(plan))
        return BuiltEngine(_loaded_libraries(), build.cache)

    def last_errors(self) -> str:
        return " ".join(self.errors[-3:])[:900] or "it gave no reason."

    def _network_flags(self) -> int:
        flag = self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return 1 << int(flag) if self.strongly_typed else 0

    def _add_profile(self, build: BuilderState, job: EngineJob) -> None:
        inputs = [build.network.get_input(index) for index in range(build.network.num_inputs)]
        build.shape_inputs = [tensor.name for tensor in inputs if tensor.is_shape_tensor]
        if unranged := [name for name in build.shape_inputs if name not in job.shape_values]:
            raise UsageError(
                f'The values of the input "{unranged[0]}" set a shape inside the model, so '
                "TensorRT needs their range. Give range = [LOW, HIGH] under "
                f"[inputs.{unranged[0]}]."
            )
        if job.profile or build.shape_inputs:
            profile = build.builder.create_optimization_profile()
            for name, shapes in job.profile.items():
                profile.set_shape(name, shapes.min, shapes.opt, shapes.max)
            for name in build.shape_inputs:
                values = job.shape_values[name]
                profile.set_shape_input(name, values.min, values.opt, values.max)
            build.config.add_optimization_profile(profile)


class GpuBoundBackend(Backend):
    """Standard TensorRT, which times its kernels on a GPU and builds for that GPU alone."""

    module = "tensorrt"
    runtime = "tensorrt"

    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None) -> tuple[str, ...]:
        if gpu is None:
            raise UsageError(
                "Standard TensorRT needs an NVIDIA GPU to build, and none is visible. Build on a "
                "GPU machine, or use --backend rtx, which needs none."
            )
        if set(wanted) - {gpu.capability}:
            raise UsageError(
                f"Standard TensorRT builds only for the GPU that is present, {gpu.name} "
                f"({gpu.capability}), and not for {', '.join(wanted)}. Build on each target, or "
                "use --backend rtx."
            )
        return (gpu.capability,)


def _fault(error: Any, logged: Sequence[str]) -> ParseFault:
    text = error.desc()
    if _NO_DRIVER in text and logged:  # The parser keeps the last error, and this follows others.
        text = logged[0]
    reason = " ".join(_WRAPPING.sub("", text).split()).rstrip('."')
    reason = "it has no importer for it" if reason == "false" else reason[:300]
    return ParseFault(error.node_operator(), error.node_name(), reason, "Plugin not found" in text)


def _error_collector(trt: Any, errors: list[str]) -> Any:
    class ErrorCollector(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR) and _NO_DRIVER not in message:
                errors.append(message.strip())

    return ErrorCollector()


def _loaded_libraries() -> tuple[Path, ...]:
    """Python's own extension modules are left out: the SBOM covers them with their packages."""
    paths = {region.path for region in psutil.Process().memory_maps()}
    return tuple(
        Path(path)
        for path in sorted(paths)
        if _SHARED_LIBRARY.search(path) and not _PYTHON_MODULE.search(path)
    )
