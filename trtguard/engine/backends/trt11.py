"""TensorRT 11, which is strongly typed and builds from the same graphs as TensorRT-RTX."""

from trtguard.engine.backends.standard import StandardTensorRt


class Trt11(StandardTensorRt):
    """It has no precision flags and no calibrator, so the shared steps are all that it needs."""
