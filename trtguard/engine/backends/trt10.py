"""TensorRT 10, where builder flags and a calibrator can set the precision of an FP32 graph."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from trtguard.engine.backends.interface import BuilderState
from trtguard.engine.backends.job import EngineJob, WeakTyping
from trtguard.engine.backends.kernels import source_nodes
from trtguard.engine.backends.standard import StandardTensorRt


class Trt10(StandardTensorRt):
    has_precision_flags = True

    @contextmanager
    def configured(self, build: BuilderState, job: EngineJob) -> Iterator[None]:
        with super().configured(build, job), ExitStack() as stack:
            if weak := job.weak_typing:
                self._set_flags(build, job, weak)
                if weak.ranges:  # A model that came with Q/DQ nodes has none, and needs none.
                    from trtguard.engine.backends.calibrator import calibrating

                    stack.enter_context(calibrating(self.trt, build, job, weak))
            yield

    def _set_flags(self, build: BuilderState, job: EngineJob, weak: WeakTyping) -> None:
        trt, network = self.trt, build.network
        if job.precision != "fp32":
            # In an INT8 engine, this lets the layers that are not INT8 run in FP16.
            build.config.set_flag(trt.BuilderFlag.FP16)
            self._pin_layers(build, weak)
        # Weakly typed Q/DQ layers need the flag too, whatever the rest of the engine is in.
        kinds = {network.get_layer(index).type for index in range(network.num_layers)}
        if job.precision == "int8" or trt.LayerType.DEQUANTIZE in kinds:
            build.config.set_flag(trt.BuilderFlag.INT8)

    def _pin_layers(self, build: BuilderState, weak: WeakTyping) -> None:
        """Keep out of FP16 and INT8 the nodes that the measured graph keeps out of them."""
        trt = self.trt
        pinned = dict.fromkeys(weak.kept_fp16, trt.DataType.HALF)
        pinned |= dict.fromkeys(weak.kept_fp32, trt.DataType.FLOAT)
        for index in range(build.network.num_layers if pinned else 0):
            layer = build.network.get_layer(index)
            # The parser makes several layers of some nodes, and names the node in each.
            nodes = [n for n in (layer.name, *source_nodes(layer.metadata)) if n in pinned]
            outputs = [layer.get_output(slot) for slot in range(layer.num_outputs)]
            if not nodes or any(output.dtype != trt.DataType.FLOAT for output in outputs):
                continue
            if layer.type == trt.LayerType.CONSTANT:
                continue
            layer.precision = pinned[nodes[0]]
            if layer.precision == trt.DataType.FLOAT:
                for slot in range(layer.num_outputs):
                    layer.set_output_type(slot, trt.DataType.FLOAT)
            # OBEY fails the build if a layer has no such kernel. The engine is measured anyway.
            build.config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
