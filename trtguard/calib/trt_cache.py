"""TensorRT's calibration cache: a header, then each tensor's scale as a big-endian float32."""

import math
import re
import struct
from collections.abc import Mapping

from trtguard.core.errors import UsageError

_LEVELS = 127
_HEADER = re.compile(r"TRT-\d+-\w+")
_ENTRY = re.compile(r"(?P<name>.+): *(?P<bits>[0-9a-fA-F]{1,8})")


def write_cache(ranges: Mapping[str, float], *, version: int = 100300) -> str:
    """The cache for each tensor's range (amax). `version` is TensorRT's: 100300 is 10.3.0."""
    # TensorRT takes a cache only under the name of the calibrator class that offers it.
    lines = [f"TRT-{version}-EntropyCalibration2"]
    for name, amax in ranges.items():
        if not (math.isfinite(amax) and amax > 0):
            raise ValueError("a range must be positive and finite")
        if "\n" in name or "\r" in name:
            raise UsageError(
                "A tensor's name holds a line break, which a calibration cache cannot. Rename it."
            )
        lines.append(f"{name}: {struct.pack('>f', amax / _LEVELS).hex()}")
    return "\n".join(lines) + "\n"


def read_cache(text: str) -> dict[str, float]:
    """Each tensor's range (amax)."""
    header, *entries = (line.strip("\r ") for line in text.split("\n"))
    if not _HEADER.fullmatch(header):
        raise _damaged(1)
    ranges = {}
    for number, line in enumerate(entries, start=2):
        if not line:
            continue
        if not (entry := _ENTRY.fullmatch(line)):
            raise _damaged(number)
        (scale,) = struct.unpack(">f", bytes.fromhex(entry["bits"].zfill(8)))
        if not (math.isfinite(scale) and scale > 0):
            raise _damaged(number)
        ranges[entry["name"]] = scale * _LEVELS
    return ranges


def has_sound_scales(text: str) -> bool:
    """Whether every scale is positive and finite. TensorRT's calibrator can write others."""
    try:
        return bool(read_cache(text))
    except UsageError:
        return False


def _damaged(line: int) -> UsageError:
    return UsageError(f"Line {line} of the calibration cache is damaged. Calibrate again.")
