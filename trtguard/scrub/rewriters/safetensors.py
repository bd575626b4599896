"""safetensors: tensors are scrubbed in place, and names and metadata are replaced."""

import json
from typing import Any

import numpy as np

from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.values.nested import scrub_array
from trtguard.scrub.values.numbers import scrub_numbers

_KINDS = {"F": "f", "I": "i", "U": "u"}


def rewrite(original: Original) -> bytes:
    tools, end = original.tools, 8 + int.from_bytes(original.data[:8], "little")
    entries, body = json.loads(original.data[8:end]), bytearray(original.data[end:])
    header: dict[str, Any] = {}
    if metadata := entries.pop("__metadata__", None):
        header["__metadata__"] = {
            tools.replacer.name(key): tools.replacer.cells([value], key)[0]
            for key, value in metadata.items()
        }
    for name, entry in entries.items():
        header[tools.replacer.name(name)] = entry
        data, type_name = memoryview(body)[slice(*entry["data_offsets"])], entry["dtype"]
        if type_name == "BF16":
            halves = np.frombuffer(data, "<u2").reshape(entry["shape"])
            floats = (halves.astype(np.uint32) << 16).view(np.float32)
            halves[...] = scrub_array(floats, name, tools).view(np.uint32) >> 16
        elif type_name[0] in _KINDS and type_name[1:].isdigit():
            dtype = f"<{_KINDS[type_name[0]]}{int(type_name[1:]) // 8}"
            scrub_numbers(np.frombuffer(data, dtype).reshape(entry["shape"]), name, tools)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + body
