"""The steps that every TensorRT library shares: parse, set a profile, build, write the plan."""

import importlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import psutil

from trtguard.core.errors import BuildError, UsageError
from trtguard.engine.backends import cuda
from trtguard.engine.backends.builder_log import NO_DRIVER, BuilderLog, make_logger
from trtguard.engine.backends.job import (
    BuilderRefusalError,
    BuiltEngine,
    EngineJob,
    Gpu,
    Listing,
    ParseFault,
    ParseReport,
)
from trtguard.engine.backends.plugin_libraries import load_plugin_library

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll)$")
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
    has_precision_flags: ClassVar[bool] = False  # Whether a network may be weakly typed.
    # Operators that it has no kernel for, whatever its parser says.
    unbuildable: ClassVar[tuple[str, ...]] = ()
    # The `[build]` settings that it cannot honour, each with the reason.
    lacks: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        self.trt: Any = importlib.import_module(self.module)
        self.log = BuilderLog()
        self.logger = make_logger(self.trt, self.log)
        self.trt.init_libnvinfer_plugins(self.logger, "")
        self._plugins: set[Path] = set()

    @abstractmethod
    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None, portable: bool) -> tuple[str, ...]:
        """The GPUs that a plan will load on. Raises UsageError if `wanted` cannot be met.

        `portable` says that the plan is to be hardware compatible.
        """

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
        strong = not self.has_precision_flags
        with self._parsed(graph, strongly_typed=strong) as (_, network, faults):
            inputs = range(0 if faults else network.num_inputs)
            return ParseReport(
                faults, tuple(index for index in inputs if network.get_input(index).is_shape_tensor)
            )

    def build(self, job: EngineJob) -> BuiltEngine:
        strong = job.weak_typing is None
        with self._parsed(job.graph, strongly_typed=strong) as (builder, network, faults):
            if faults:
                causes = " ".join(f'{f.operator} node "{f.node}": {f.reason}.' for f in faults[:3])
                raise BuildError(
                    f"TensorRT cannot read the graph for {job.plan.name}. {causes} Export the "
                    "model without that construct, or try another --backend."
                )
            return self._build(builder, network, job)

    def new_builder(self) -> Any:
        try:
            return self.trt.Builder(self.logger)
        except TypeError:  # How the bindings say that the library returned a null pointer.
            raise UsageError(
                f"TensorRT cannot start: {self.log.last_errors()} Check with nvidia-smi that the "
                "driver works, and that its CUDA version is no older than TensorRT's."
            ) from None

    @contextmanager
    def loaded(self, plan: Path) -> Iterator[Any]:
        """The engine in a plan that this process's TensorRT built, on the first GPU."""
        cuda.use_first_gpu()
        runtime = self.trt.Runtime(self.logger)
        runtime.engine_host_code_allowed = True  # A version-compatible plan holds a lean runtime.
        engine = runtime.deserialize_cuda_engine(plan.read_bytes())
        if engine is None:
            raise self.run_failure(plan, "load")
        yield engine

    def run_failure(self, plan: Path, verb: str) -> BuildError:
        return BuildError(
            f"TensorRT built {plan.name} but could not {verb} it: {self.log.last_errors()} "
            "Check the driver and the GPU's free memory with nvidia-smi."
        )

    @contextmanager
    def _parsed(
        self, graph: Path, *, strongly_typed: bool
    ) -> Iterator[tuple[Any, Any, tuple[ParseFault, ...]]]:
        """A builder, its network and the parser's faults. The weights live as long as the block."""
        self.log.clear()
        builder = self.new_builder()
        flag = self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        network = builder.create_network(1 << int(flag) if strongly_typed else 0)
        parser = self.trt.OnnxParser(network, self.logger)
        faults: tuple[ParseFault, ...] = ()
        # As bytes, because the folder's name may not be UTF-8.
        if not parser.parse_from_file(os.fsencode(graph)):
            errors = (parser.get_error(index) for index in range(parser.num_errors))
            faults = tuple(_fault(error, self.log.errors) for error in errors)
            faults = faults or (ParseFault("", "", self.log.last_errors(), lacks_plugin=False),)
        yield builder, network, faults

    def _build(self, builder: Any, network: Any, job: EngineJob) -> BuiltEngine:
        build = BuilderState(builder, network, builder.create_builder_config())
        options = job.options
        # Only then does TensorRT tell each kernel's types and the ONNX nodes that it came from.
        build.config.profiling_verbosity = self.trt.ProfilingVerbosity.DETAILED
        if options.workspace_mib:
            pool = self.trt.MemoryPoolType.WORKSPACE
            build.config.set_memory_pool_limit(pool, options.workspace_mib << 20)
        if options.optimization_level is not None:
            build.config.builder_optimization_level = options.optimization_level
        self._add_profiles(build, job)
        with self.configured(build, job):
            plan = builder.build_serialized_network(network, build.config)
        if plan is None and "nvinfer_lean" in self.log.last_errors():
            raise UsageError(
                "--version-compatible puts TensorRT's lean runtime into the plan, and its library "
                f"was not found. Install tensorrt-lean {self.trt.__version__}, and put the folder "
                "of libnvinfer_lean on the library path."
            )
        if plan is None:
            raise BuilderRefusalError(
                f"TensorRT could not build {job.plan.name}: {self.log.last_errors()} "
                "Check the shapes, --gpu and --workspace against that message. If it reports an "
                "internal error, export the model another way, or try another version of TensorRT."
            )
        job.plan.write_bytes(memoryview(plan))
        libraries, warnings = _loaded_libraries(), tuple(self.log.warnings)
        return BuiltEngine(libraries, tuple(self._listings(job)), warnings, build.cache)

    def _listings(self, job: EngineJob) -> Iterator[Listing]:
        logged = self.log.layers
        if job.options.toolkit.can_run(job.precision):
            # If the plan does not load, measuring it will say so.
            with suppress(BuildError, UnicodeDecodeError), self.loaded(job.plan) as engine:
                inspector = engine.create_engine_inspector()
                text = inspector.get_engine_information(self.trt.LayerInformationFormat.JSON)
                yield Listing("inspector", text)
        if logged:
            yield Listing("builder-log", logged)

    def _add_profiles(self, build: BuilderState, job: EngineJob) -> None:
        inputs = [build.network.get_input(index) for index in range(build.network.num_inputs)]
        build.shape_inputs = [tensor.name for tensor in inputs if tensor.is_shape_tensor]
        if unranged := [name for name in build.shape_inputs if name not in job.shape_values]:
            raise UsageError(
                f'The values of the input "{unranged[0]}" set a shape inside the model, so '
                "TensorRT needs their range. Give range = [LOW, HIGH] under "
                f"[inputs.{unranged[0]}]."
            )
        for ranges in job.profiles if any(job.profiles) or build.shape_inputs else ():
            profile = build.builder.create_optimization_profile()
            for name, shapes in ranges.items():
                profile.set_shape(name, shapes.min, shapes.opt, shapes.max)
            for name in build.shape_inputs:
                values = job.shape_values[name]
                profile.set_shape_input(name, values.min, values.opt, values.max)
            build.config.add_optimization_profile(profile)


def _fault(error: Any, logged: Sequence[str]) -> ParseFault:
    text = error.desc()
    if NO_DRIVER in text and logged:  # The parser keeps the last error, and this follows others.
        text = logged[0]
    reason = " ".join(_WRAPPING.sub("", text).split()).rstrip('."')
    reason = "it has no importer for it" if reason == "false" else reason[:300]
    return ParseFault(error.node_operator(), error.node_name(), reason, "Plugin not found" in text)


def _loaded_libraries() -> tuple[Path, ...]:
    """Python's own extension modules are left out: the SBOM covers them with their packages."""
    paths = {region.path for region in psutil.Process().memory_maps()}
    return tuple(
        Path(path)
        for path in sorted(paths)
        if _SHARED_LIBRARY.search(path) and not _PYTHON_MODULE.search(path)
    )
