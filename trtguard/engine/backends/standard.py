"""What TensorRT 10 and 11 share: they time their kernels on a GPU, and build for that GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trtguard.core.errors import UsageError
from trtguard.engine.backends.interface import Backend, BuilderState
from trtguard.engine.backends.job import EngineJob, Gpu, TimingCache

_AMPERE = 80


class StandardTensorRt(Backend):
    module = "tensorrt"
    runtime = "tensorrt"

    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None, portable: bool) -> tuple[str, ...]:
        if gpu is None:
            raise UsageError(
                "Standard TensorRT needs an NVIDIA GPU to build, and none is visible. Build on a "
                "GPU machine, or use --backend rtx or none, which need none."
            )
        targets = sorted({*wanted, gpu.capability}, key=lambda name: int(name[2:]))
        if portable and int(targets[0][2:]) < _AMPERE:
            raise UsageError(
                f"--hardware-compatible builds on and for GPUs from Ampere (sm{_AMPERE}) on, and "
                f"{targets[0]} is older. Drop the option, and build on each target."
            )
        if not portable and len(targets) > 1:
            raise UsageError(
                f"Standard TensorRT builds only for the GPU that is present, {gpu.name} "
                f"({gpu.capability}), and not for {', '.join(wanted)}. Build on each target, or "
                "use --hardware-compatible or --backend rtx."
            )
        return tuple(targets)

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        trt, options = self.trt, job.options
        if options.version_compatible:
            build.config.set_flag(trt.BuilderFlag.VERSION_COMPATIBLE)
        if options.hardware_compatible:
            build.config.hardware_compatibility_level = trt.HardwareCompatibilityLevel.AMPERE_PLUS
        if options.timing_cache:
            with self._timing(build.config, options.timing_cache):
                yield
        else:
            yield

    def reads_timing_cache(self, file: Path) -> bool:
        """Whether a file is a timing cache of this TensorRT and this GPU."""
        builder = self.new_builder()
        config = builder.create_builder_config()
        self.log.clear()
        # For a damaged file TensorRT may complain, and then return an empty cache.
        cache = config.create_timing_cache(file.read_bytes())
        is_set = cache is not None and config.set_timing_cache(cache, ignore_mismatch=False)
        return is_set and not (self.log.errors or self.log.warnings)

    @contextmanager
    def _timing(self, config: Any, files: TimingCache) -> Iterator[None]:
        cache = config.create_timing_cache(files.given.read_bytes() if files.given else b"")
        config.set_timing_cache(cache, ignore_mismatch=False)
        yield
        if files.updated.exists():  # It has the timings of this build's earlier engines.
            earlier = config.create_timing_cache(files.updated.read_bytes())
            cache.combine(earlier, ignore_mismatch=False)
        draft = files.updated.with_suffix(".draft")  # This process may be killed at any moment.
        draft.write_bytes(memoryview(cache.serialize()))
        draft.replace(files.updated)
