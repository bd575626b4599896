"""Implicit quantisation: taking scales from a calibrator."""

import contextlib
import struct

import numpy as np
from stand_in_machine import FAULTS, memory, note

from . import _basics
from ._basics import DataType, __version__, nptype


def calibrate(network, config, calibrator):
    """The names of the tensors that have a scale."""
    assert isinstance(calibrator, _basics.IInt8EntropyCalibrator2) and calibrator._initialised
    assert calibrator.get_batch_size() == 1, "An explicit-batch network calibrates in ones."
    header = "TRT-{}{:0>2}{:0>2}-EntropyCalibration2".format(*__version__.split("."))
    lines = bytes(calibrator.read_calibration_cache() or b"").decode().splitlines()
    if lines[:1] == [header]:  # A cache of another version is skipped without a word.
        note("read-cache")
        return {line.rpartition(": ")[0] for line in lines[1:]}
    inputs = network._inputs[::-1]  # No order is promised.
    profile = config._calibration_profile or next((p._shapes for p in config._profiles), {})
    shapes = {t.name: profile[t.name][1] if t.name in profile else t.shape for t in inputs}
    peaks, batches = dict.fromkeys(shapes, 0.0), 0
    while not ("stops-early" in FAULTS and batches == 2):
        pointers = None
        with contextlib.suppress(Exception):
            pointers = calibrator.get_batch([tensor.name for tensor in inputs])
        if not pointers:
            break
        batches += 1
        for tensor, pointer in zip(inputs, pointers, strict=True):
            assert type(pointer) is int and pointer in memory, "That is no device pointer."
            array = np.frombuffer(memory[pointer], nptype(tensor.dtype))
            assert array.size == np.prod(shapes[tensor.name]), "The batch has another shape."
            peaks[tensor.name] = max(peaks[tensor.name], float(np.abs(array).max()))
    note("calibrate", batches=batches, peaks=peaks)
    results = (layer.get_output(0) for layer in network._layers)
    peaks |= {tensor.name: 1.0 for tensor in results if tensor.dtype == DataType.FLOAT}
    if "zero-scale" in FAULTS:
        peaks = dict.fromkeys(peaks, 0.0)
    scales = (f"{name}: {struct.pack('>f', peak / 127).hex()}" for name, peak in peaks.items())
    with memoryview("\n".join([header, *scales, ""]).encode()) as view:
        calibrator.write_calibration_cache(view)
    return set(peaks)
