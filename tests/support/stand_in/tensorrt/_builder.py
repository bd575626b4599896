"""The builder and its settings."""

import json
import os
import pickle
import signal
import time

from stand_in_machine import CAPABILITY, DRIVER_CUDA, FAULTS, note

from ._basics import (
    TEN,
    BuilderFlag,
    HardwareCompatibilityLevel,
    ILogger,
    ProfilingVerbosity,
    Strict,
    __version__,
)
from ._calibration import calibrate
from ._kernels import choose_kernels
from ._network import INetworkDefinition

_CUDA = int(os.environ["STAND_IN_CUDA"])  # The major version that this library was built for.


class IOptimizationProfile(Strict):
    def __init__(self):
        self._shapes, self._values = {}, {}

    def set_shape_input(self, input, min, opt, max):
        self._values[input] = (tuple(min), tuple(opt), tuple(max))

    def set_shape(self, input, min, opt, max):
        if not all(a <= b <= c for a, b, c in zip(min, opt, max, strict=True)):
            raise ValueError("Shapes provided were inconsistent")
        self._shapes[input] = (tuple(min), tuple(opt), tuple(max))


class ITimingCache(Strict):
    def __init__(self, version=__version__, gpu=CAPABILITY, timed=()):
        self._version, self._gpu, self._timed = version, gpu, set(timed)

    def combine(self, input_cache, ignore_mismatch):
        self._timed |= input_cache._timed
        return True

    def serialize(self):
        fields = {"version": self._version, "gpu": self._gpu, "timed": sorted(self._timed)}
        return memoryview(json.dumps(fields).encode())


class IBuilderConfig(Strict):
    builder_optimization_level = 3
    hardware_compatibility_level = HardwareCompatibilityLevel.NONE
    profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY

    def __init__(self, logger):
        self._logger, self._flags, self._pool = logger, set(), None
        self._profiles, self._calibration_profile, self._timing = [], {}, ITimingCache()

    def set_flag(self, flag):
        self._flags.add(BuilderFlag(flag).name)

    def set_memory_pool_limit(self, pool, pool_size):
        self._pool = pool_size

    def add_optimization_profile(self, profile):
        self._profiles.append(profile)
        return len(self._profiles) - 1

    def create_timing_cache(self, serialized_timing_cache):
        if serialized_timing_cache == b"crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        try:
            return ITimingCache(**json.loads(serialized_timing_cache or "{}"))
        except ValueError:  # As the real library does, it only warns.
            self._logger.log(ILogger.Severity.WARNING, "Failed to deserialize timing cache.")
            return ITimingCache()

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache._version != __version__ or not (ignore_mismatch or cache._gpu == CAPABILITY):
            return False
        self._timing = cache
        return True

    if TEN:
        int8_calibrator = None

        def set_calibration_profile(self, profile):
            self._calibration_profile = profile._shapes
            return True


class Builder(Strict):
    def __init__(self, logger):
        assert isinstance(logger, ILogger) and logger._initialised
        self._logger = logger
        if _CUDA > DRIVER_CUDA // 1000:
            logger.log(ILogger.Severity.ERROR, "CUDA initialization failure with error: 35.")
            raise TypeError("pybind11::init(): factory function returned nullptr")

    def create_network(self, flags=0):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig(self._logger)

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        if "crash" in FAULTS:
            os.kill(os.getpid(), signal.SIGSEGV)
        if "hang" in FAULTS:
            note("hang")
            time.sleep(600)
        try:
            _check(network, config)
            scaled = _scaled_tensors(network, config)
            pinned = _pinned_layers(network, config)
        except AssertionError as error:
            self._logger.log(ILogger.Severity.ERROR, str(error))
            return None
        kernels = choose_kernels(network, config, scaled, pinned)
        timed = {kernel["TacticName"] + kernel["Name"] for kernel in kernels}
        note(
            "build",
            flags=sorted(config._flags),
            strong=network._strong,
            pool=config._pool,
            level=config.builder_optimization_level,
            hardware=config.hardware_compatibility_level.name,
            profiles=[profile._shapes for profile in config._profiles],
            values=[profile._values for profile in config._profiles],
            timed=len(timed - config._timing._timed),
            process=os.getpid(),
            pinned=pinned,
            operators=sorted({node.op_type for node in network._model.graph.node}),
        )
        config._timing._timed |= timed
        is_detailed = config.profiling_verbosity == ProfilingVerbosity.DETAILED
        plan = {
            "model": network._model.SerializeToString(),
            "profiles": [profile._shapes for profile in config._profiles] or [{}],
            "kernels": kernels if is_detailed else [kernel["Name"] for kernel in kernels],
            "is_wrong": "wrong-results" in FAULTS
            or ("poor-calibration" in FAULTS and bool(scaled)),
            "has_host_code": "VERSION_COMPATIBLE" in config._flags,
        }
        return memoryview(pickle.dumps(plan))


def _check(network, config):
    assert "no-tactic" not in FAULTS, "Could not find any implementation for node conv."
    assert TEN or network._strong, "Only strongly typed networks exist."
    needs_lean = "VERSION_COMPATIBLE" in config._flags
    assert not (needs_lean and "no-lean" in FAULTS), "Unable to load library: libnvinfer_lean.so"
    narrowing = config._flags - {"VERSION_COMPATIBLE"}
    assert not (network._strong and narrowing), "A strongly typed network takes no such flag."
    is_explicit = network._strong or "INT8" in config._flags or not _has_qdq(network)
    assert is_explicit, "The network has Q/DQ layers, but int8 is not configured in the builder."
    is_portable = config.hardware_compatibility_level == HardwareCompatibilityLevel.AMPERE_PLUS
    assert CAPABILITY >= 80 or not is_portable, "Hardware compatibility needs Ampere or later."
    for profile in config._profiles or [IOptimizationProfile()]:
        for tensor in network._inputs:
            assert -1 not in tensor.shape or tensor.name in profile._shapes, (
                "No profile is defined."
            )
            assert tensor.is_shape_tensor == (tensor.name in profile._values), "It sets no shape."


def _has_qdq(network):
    return any(node.op_type == "DequantizeLinear" for node in network._model.graph.node)


def _scaled_tensors(network, config):
    if "INT8" not in config._flags or _has_qdq(network):
        return set()
    assert config.int8_calibrator, "Calibration failure occurred with no scaling factors."
    assert "calibration-fails" not in FAULTS, "Assertion scales.size() == 1 failed."
    return calibrate(network, config, config.int8_calibrator)


def _pinned_layers(network, config):
    """A layer's precision counts only with a flag. OBEY fails where PREFER would only warn."""
    pinned = {x.name: x.precision.name for x in network._layers if getattr(x, "precision", None)}
    if pinned and "no-such-precision" in FAULTS:
        assert "OBEY_PRECISION_CONSTRAINTS" not in config._flags, "No implementation obeys them."
        config._logger.log(ILogger.Severity.WARNING, "No implementation obeys the constraints.")
        return {}
    return pinned if any(flag.endswith("_CONSTRAINTS") for flag in config._flags) else {}
