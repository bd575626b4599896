"""TensorRT's calibration cache: a header, then each tensor's scale as a big-endian float32."""

import math
import re
import struct
from collections.abc import Mapping

from trtguard.core.errors import UsageError

_LEVELS = 127
_DEFAULT_VERSION = "10.3.0"
_HEADER = re.compile(r"TRT-\d+-\w+")
_ENTRY = re.compile(r"(?P<name>.+): *(?P<bits>[0-9a-fA-F]{1,8})")


def write_cache(ranges: Mapping[str, float], *, version: str | None = None) -> str:
    """The cache for each tensor's range (amax), under the header of a TensorRT such as "10.3.0"."""
    lines = [_header(version or _DEFAULT_VERSION)]
    for name, amax in ranges.items():
        if not (math.isfinite(amax) and amax > 0):
            raise ValueError("a range must be positive and finite")
        if "\n" in name or "\r" in name:
            raise UsageError(
                "A tensor's name holds a line break, which a calibration cache cannot. Rename it."
            )
        lines.append(f"{name}: {struct.pack('>f', amax / _LEVELS).hex()}")
    return "\n".join(lines) + "\n"


def with_version(cache: str, version: str) -> str:
    """A cache under the header of another TensorRT, which may skip one that is not its own."""
    return _header(version) + "\n" + cache.partition("\n")[2]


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


def _header(version: str) -> str:
    major, minor, patch = map(int, [*version.split("."), "0"][:3])
    number = major * (10000 if major >= 10 else 1000) + minor * 100 + patch
    # TensorRT takes a cache only under the name of the calibrator class that offers it.
    return f"TRT-{number}-EntropyCalibration2"


def _damaged(line: int) -> UsageError:
    return UsageError(f"Line {line} of the calibration cache is damaged. Calibrate again.")
