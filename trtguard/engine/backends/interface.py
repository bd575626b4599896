"""The steps that every TensorRT library shares: parse, set a profile, build, write the plan."""

import importlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import psutil

from trtguard.core.errors import BuildError, UsageError
from trtguard.engine.backends.job import BuiltEngine, EngineJob, Gpu

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll)$")
_PYTHON_MODULE = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$")


@dataclass
class BuilderState:
    """TensorRT's objects for one plan."""

    builder: Any
    network: Any
    config: Any
    cache: str | None = None


class Backend(ABC):
    """One TensorRT library. Making one imports it."""

    module: ClassVar[str]
    runtime: ClassVar[Literal["tensorrt-rtx", "tensorrt"]]
    strongly_typed: ClassVar[bool] = True

    def __init__(self) -> None:
        self.trt: Any = importlib.import_module(self.module)
        self.errors: list[str] = []
        self.logger = _error_collector(self.trt, self.errors)

    @abstractmethod
    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None) -> tuple[str, ...]:
        """The GPUs that a plan will load on. Raises UsageError if `wanted` cannot be met."""

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        """Set what is particular to this library, for as long as the build runs."""
        yield

    def unsupported(self, operators: Iterable[str]) -> list[str]:
        builder = self.trt.Builder(self.logger)
        network = builder.create_network(self._network_flags())
        parser = self.trt.OnnxParser(network, self.logger)
        return sorted(name for name in operators if not parser.supports_operator(name))

    def build(self, job: EngineJob) -> BuiltEngine:
        self.trt.init_libnvinfer_plugins(self.logger, "")
        builder = self.trt.Builder(self.logger)
        network = builder.create_network(self._network_flags())
        # The parser owns the weights, so it must live until the plan is built.
        parser = self.trt.OnnxParser(network, self.logger)
        # As bytes, because the folder's name may not be UTF-8.
        if not parser.parse_from_file(os.fsencode(job.graph)):
            raise self._parse_error(parser, job)
        build = BuilderState(builder, network, builder.create_builder_config())
        if job.workspace_mib:
            pool = self.trt.MemoryPoolType.WORKSPACE
            build.config.set_memory_pool_limit(pool, job.workspace_mib << 20)
        self._add_profile(build, job)
        with self.configured(build, job):
            plan = builder.build_serialized_network(network, build.config)
        if plan is None:
            raise BuildError(
                f"TensorRT could not build {job.plan.name}: {self.last_errors()} "
                "Check the shapes, --gpu and --workspace against that message."
            )
        job.plan.write_bytes(memoryview(plan))
        return BuiltEngine(_loaded_libraries(), build.cache)

    def last_errors(self) -> str:
        return " ".join(self.errors[-3:])[:900] or "it gave no reason."

    def _network_flags(self) -> int:
        flag = self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return 1 << int(flag) if self.strongly_typed else 0

    def _add_profile(self, build: BuilderState, job: EngineJob) -> None:
        for index in range(build.network.num_inputs):
            if (tensor := build.network.get_input(index)).is_shape_tensor:
                raise BuildError(
                    f'The values of the input "{tensor.name}" set a shape inside the model, and '
                    "trtguard cannot give TensorRT a range for them. Export it as a constant."
                )
        if job.profile:
            profile = build.builder.create_optimization_profile()
            for name, shapes in job.profile.items():
                profile.set_shape(name, shapes.min, shapes.opt, shapes.max)
            build.config.add_optimization_profile(profile)

    def _parse_error(self, parser: Any, job: EngineJob) -> BuildError:
        errors = [parser.get_error(index) for index in range(min(parser.num_errors, 3))]
        causes = " ".join(
            f'{error.node_operator()} node "{error.node_name()}": {error.desc().rstrip(".")}.'
            for error in errors
        )
        return BuildError(
            f"TensorRT cannot read the graph for {job.plan.name}. {causes or self.last_errors()} "
            "Export the model without that construct, or try another --backend."
        )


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


def _error_collector(trt: Any, errors: list[str]) -> Any:
    class ErrorCollector(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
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
