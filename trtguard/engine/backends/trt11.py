"""TensorRT 11, which is strongly typed and builds from the same graphs as TensorRT-RTX."""

from trtguard.engine.backends.interface import GpuBoundBackend


class Trt11(GpuBoundBackend):
    """It has no precision flags and no calibrator, so the shared steps are all that it needs."""
