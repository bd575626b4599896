"""TensorRT 10, where builder flags and a calibrator set the precision of an FP32 graph."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trtguard.engine.backends.interface import BuilderState, GpuBoundBackend
from trtguard.engine.backends.job import EngineJob

_SOURCE_NODE = re.compile(r"\[ONNX Layer: (.*?)\]")


class Trt10(GpuBoundBackend):
    strongly_typed = False

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        if job.precision != "fp32":
            # In an INT8 engine, this lets the layers that are not INT8 run in FP16.
            build.config.set_flag(self.trt.BuilderFlag.FP16)
            self._pin_layers(build, job)
        if job.precision == "int8":
            build.config.set_flag(self.trt.BuilderFlag.INT8)
        if job.precision != "int8" or not job.ranges:  # A graph with Q/DQ needs no calibrator.
            yield
            return
        from trtguard.engine.backends.calibrator import calibrating

        with calibrating(self.trt, build, job):
            yield

    def _pin_layers(self, build: BuilderState, job: EngineJob) -> None:
        """Keep out of FP16 and INT8 the nodes that the measured graph keeps out of them."""
        trt = self.trt
        pinned = dict.fromkeys(job.kept_fp16, trt.DataType.HALF)
        pinned |= dict.fromkeys(job.kept_fp32, trt.DataType.FLOAT)
        for index in range(build.network.num_layers if pinned else 0):
            layer = build.network.get_layer(index)
            # The parser makes several layers of some nodes, and names the node in each.
            nodes = [n for n in (layer.name, *_SOURCE_NODE.findall(layer.metadata)) if n in pinned]
            outputs = [layer.get_output(slot) for slot in range(layer.num_outputs)]
            if not nodes or any(output.dtype != trt.DataType.FLOAT for output in outputs):
                continue
            if layer.type == trt.LayerType.CONSTANT:
                continue
            layer.precision = pinned[nodes[0]]
            if layer.precision == trt.DataType.FLOAT:
                for slot in range(layer.num_outputs):
                    layer.set_output_type(slot, trt.DataType.FLOAT)
            build.config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
