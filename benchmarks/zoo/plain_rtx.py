"""Build a zoo model with TensorRT-RTX alone: python -m benchmarks.zoo.plain_rtx FOLDER NAME GPU.

If TensorRT refuses the model, it prints the reason and exits with 3.
"""

import sys
from fnmatch import fnmatch
from pathlib import Path

import tensorrt_rtx as trt

from benchmarks.zoo.catalogue import ZooModel, chosen


class Errors(trt.ILogger):
    def __init__(self) -> None:
        super().__init__()
        self.last = "no reason given"

    def log(self, severity: trt.ILogger.Severity, message: str) -> None:
        # With no GPU, the CUDA runtime complains during every build.
        if severity <= trt.ILogger.ERROR and "Cuda Runtime" not in message:
            self.last = message


def refusal(model: ZooModel, zoo: Path, gpu: str) -> str | None:
    logger = Errors()
    builder = trt.Builder(logger)
    network = builder.create_network()
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(model.path(zoo))):
        error = parser.get_error(0)
        return f"parser, at {error.node_operator() or 'the graph'}: {error.desc().splitlines()[0]}"
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        if -1 in tensor.shape:
            axes = next(axes for name, axes in model.shapes.items() if fnmatch(tensor.name, name))
            ranges = [axis if isinstance(axis, tuple) else (axis,) * 3 for axis in axes]
            profile.set_shape(tensor.name, *zip(*ranges, strict=True))
        elif tensor.is_shape_tensor:
            profile.set_shape_input(tensor.name, *[model.values[tensor.name]] * 3)
    config.add_optimization_profile(profile)
    config.num_compute_capabilities = 1
    config.set_compute_capability(getattr(trt.ComputeCapability, gpu.upper()), 0)
    plan = builder.build_serialized_network(network, config)
    return f"builder: {logger.last}" if plan is None else None


if __name__ == "__main__":
    folder, name, gpu = sys.argv[1:]
    if reason := refusal(chosen([name])[0], Path(folder), gpu):
        print(reason)
        sys.exit(3)
