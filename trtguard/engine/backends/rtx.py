"""TensorRT-RTX, which builds with no GPU and takes its precision from the graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from trtguard.core.errors import BuildError, UsageError
from trtguard.engine.backends.interface import Backend, BuilderState
from trtguard.engine.backends.job import EngineJob, Gpu

# NVIDIA leaves Turing out of portable plans unless asked. It refuses FP32 matrix products.
_ONLY_ON_REQUEST = "sm75"


class Rtx(Backend):
    module = "tensorrt_rtx"
    runtime = "tensorrt-rtx"
    unbuildable = ("NonMaxSuppression", "NonZero")  # The shapes of their results depend on data.
    lacks: ClassVar[dict[str, str]] = {
        "timing_cache": "it times no kernel while it builds",
        "version_compatible": "it has no lean runtime to put into a plan",
        "hardware_compatible": "its plans load on every --gpu that they were built for",
    }

    def targets(self, wanted: tuple[str, ...], gpu: Gpu | None, portable: bool) -> tuple[str, ...]:
        names = (name.lower() for name in self.trt.ComputeCapability.__members__)
        known = sorted((n for n in names if n.startswith("sm")), key=lambda name: int(name[2:]))
        if unknown := [name for name in wanted if name not in known]:
            raise UsageError(
                f"TensorRT-RTX has no target {', '.join(unknown)}; it has {', '.join(known)}. "
                "Choose among those, or build on that GPU with --backend trt10 or trt11."
            )
        return tuple(n for n in known if (n in wanted if wanted else n != _ONLY_ON_REQUEST))

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        targets = job.options.toolkit.targets_for(job.precision)
        build.config.num_compute_capabilities = len(targets)
        for index, target in enumerate(targets):
            capability = getattr(self.trt.ComputeCapability, target.upper())
            if not build.config.set_compute_capability(capability, index):
                raise BuildError(f"TensorRT-RTX refused the target {target}. Choose another --gpu.")
        yield
