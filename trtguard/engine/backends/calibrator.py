"""TensorRT 10's INT8 calibrator, fed with cleared samples from device memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.calib.data.samples import Batch, open_samples
from trtguard.calib.trt_cache import write_cache
from trtguard.core.errors import BuildError
from trtguard.core.signature import Shape
from trtguard.core.snapshot import Role
from trtguard.engine.backends import cuda
from trtguard.engine.backends.inference import numpy_type
from trtguard.engine.backends.interface import BuilderState
from trtguard.engine.backends.job import EngineJob, WeakTyping


class CalibrationFeed:
    """Copies batches to the GPU, one buffer for each input, and counts the samples."""

    def __init__(
        self, batches: Iterator[Batch], shapes: Mapping[str, Shape], buffers: ExitStack
    ) -> None:
        self._batches, self._shapes, self._stack = batches, shapes, buffers
        self._buffers: dict[str, cuda.DeviceBuffer] = {}
        self.samples = 0

    def next(self, types: Mapping[str, np.dtype[Any]]) -> list[int] | None:
        """Device addresses in the order of `types`, or None at the end."""
        batch = next(self._batches, None)
        if batch is None:
            return None
        for name, dtype in types.items():
            array = _fill(batch.feeds[name], self._shapes[name]).astype(dtype)
            if name not in self._buffers:
                self._buffers[name] = self._stack.enter_context(cuda.DeviceBuffer(array.nbytes))
            self._buffers[name].upload(array)
            array.fill(0)
        self.samples += batch.count
        return [self._buffers[name].address for name in types]


@contextmanager
def calibrating(trt: Any, build: BuilderState, job: EngineJob, weak: WeakTyping) -> Iterator[None]:
    """Attach a calibrator while the plan builds, then check that TensorRT really used it."""
    inputs = (build.network.get_input(index) for index in range(build.network.num_inputs))
    types = {tensor.name: numpy_type(trt, tensor.dtype) for tensor in inputs}
    with ExitStack() as buffers:
        if data := weak.data:
            samples = open_samples(data.cleared, Role.CALIBRATION, data.inputs, data.options)
            shapes = {name: span.max for name, span in samples.shapes().items()}
            _set_calibration_profile(build, job, {name: shapes[name] for name in job.profiles[0]})
            cuda.use_first_gpu()
            feed = CalibrationFeed(iter(samples.batches(1)), shapes, buffers)
            calibrator = make_calibrator(trt, types, feed=feed)
        else:
            tuned = {name: span.opt for name, span in job.profiles[0].items()}
            _set_calibration_profile(build, job, tuned)
            cache = write_cache(weak.ranges, version=trt.__version__)
            calibrator = make_calibrator(trt, types, cache=cache)
        build.config.int8_calibrator = calibrator
        yield
    if calibrator.error:
        raise calibrator.error
    # With no cache the build itself has failed, and TensorRT's own message says why.
    if weak.data and calibrator.cache and feed.samples != samples.count:
        raise BuildError(
            f"TensorRT calibrated {job.plan.name} on {feed.samples} of {samples.count} samples. "
            "Pin --method to use trtguard's own ranges, or try another --backend."
        )
    build.cache = calibrator.cache


def make_calibrator(
    trt: Any,
    types: Mapping[str, np.dtype[Any]],
    *,
    feed: CalibrationFeed | None = None,
    cache: str | None = None,
) -> Any:
    """An IInt8EntropyCalibrator2. Its class is local, as its base needs TensorRT imported."""

    class EntropyCalibrator(trt.IInt8EntropyCalibrator2):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IInt8EntropyCalibrator2.__init__(self)
            self.cache = cache
            self.error: Exception | None = None

        def get_batch_size(self) -> int:
            return 1  # An ONNX network carries its batch in the inputs' shapes.

        def get_batch(self, names: Sequence[str]) -> list[int] | None:
            try:
                if feed is None:
                    raise BuildError(
                        "TensorRT refused the calibration cache, and there is no data to "
                        "calibrate on. Build with --calib or --synthetic and no --method."
                    )
                return feed.next({name: types[name] for name in names})
            except Exception as error:
                # TensorRT swallows exceptions raised here and still builds, so keep ours for later.
                self.error = error
                return None

        def read_calibration_cache(self) -> bytes | None:
            return cache.encode() if cache else None

        def write_calibration_cache(self, cache: memoryview) -> None:
            self.cache = bytes(cache).decode()  # The view is only valid during this call.

    return EntropyCalibrator()


def _set_calibration_profile(
    build: BuilderState, job: EngineJob, shapes: Mapping[str, Shape]
) -> None:
    if shapes or build.shape_inputs:
        profile = build.builder.create_optimization_profile()
        for name, shape in shapes.items():
            profile.set_shape(name, shape, shape, shape)
        for name in build.shape_inputs:
            profile.set_shape_input(name, *[job.shape_values[name].opt] * 3)
        build.config.set_calibration_profile(profile)


def _fill(array: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """TensorRT calibrates at one shape. Token ids and masks grow by zeros, signals by repeating."""
    widths = [(0, wanted - size) for size, wanted in zip(array.shape, shape, strict=True)]
    return np.pad(
        array, widths, mode="wrap" if array.dtype.kind == "f" and array.size else "constant"
    )
