"""Files of arrays: npy, safetensors, HDF5, NIfTI and raw numbers. An npz file is a zip of npy."""

import io
import json
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from trtguard.formats import registry
from trtguard.formats.items import TensorKind
from trtguard.formats.read import open_source
from trtguard.scrub.arrays import scrub_array, scrub_numbers
from trtguard.scrub.scrubber import Original, Scrubber

_SAFETENSORS_KINDS = {"F": "f", "I": "i", "U": "u"}
_NIFTI_STRINGS = ("descrip", "aux_file", "db_name", "intent_name", "data_type")


def rewrite_npy(original: Original) -> bytes:
    if not original.hits:
        return original.data
    array, file = np.load(io.BytesIO(original.data), allow_pickle=False), io.BytesIO()
    name = PurePosixPath(original.name).stem if original.scrubber.depth else ""
    np.save(file, scrub_array(array, name, original.scrubber))
    return file.getvalue()


def rewrite_raw(original: Original) -> bytes:
    with open_source(io.BytesIO(original.data), original.scrubber.options, original.name) as source:
        layout = registry.raw_layout(source)
    if not layout or not original.hits:
        return original.data
    array = np.frombuffer(original.data, layout.dtype).reshape(-1, *layout.shape)
    return scrub_array(array, "", original.scrubber).tobytes()


def rewrite_safetensors(original: Original) -> bytes:
    if not original.hits:
        return original.data
    scrubber, end = original.scrubber, 8 + int.from_bytes(original.data[:8], "little")
    entries, body = json.loads(original.data[8:end]), bytearray(original.data[end:])
    header: dict[str, Any] = {}
    if metadata := entries.pop("__metadata__", None):
        header["__metadata__"] = {
            scrubber.replacer.name(key): scrubber.replacer.cells([value], key)[0]
            for key, value in metadata.items()
        }
    for name, entry in entries.items():
        header[scrubber.replacer.name(name)] = entry
        data, spelled = memoryview(body)[slice(*entry["data_offsets"])], entry["dtype"]
        if spelled == "BF16":
            halves = np.frombuffer(data, "<u2").reshape(entry["shape"])
            widened = (halves.astype(np.uint32) << 16).view(np.float32)
            halves[...] = scrub_array(widened, name, scrubber).view(np.uint32) >> 16
        elif spelled[0] in _SAFETENSORS_KINDS and spelled[1:].isdigit():
            dtype = f"<{_SAFETENSORS_KINDS[spelled[0]]}{int(spelled[1:]) // 8}"
            scrub_numbers(np.frombuffer(data, dtype).reshape(entry["shape"]), name, scrubber)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + body


def rewrite_hdf5(original: Original) -> bytes:
    import h5py

    if not original.hits:
        return original.data
    # A new file: HDF5 leaves what is overwritten or deleted in the old one's free space.
    file = io.BytesIO()
    with h5py.File(io.BytesIO(original.data), "r") as source, h5py.File(file, "w") as copy:
        rename = original.scrubber.replacer.name

        def add(path: str, node: Any) -> None:
            if isinstance(node, h5py.Group):
                new = copy.require_group(rename(path))
            elif isinstance(node, h5py.Dataset) and node.shape is not None:
                values = scrub_array(np.asarray(node[()], node.dtype), path, original.scrubber)
                new = copy.create_dataset(rename(path), data=values, compression=node.compression)
            else:
                return
            _copy_attributes(node, new, original.scrubber)

        _copy_attributes(source, copy, original.scrubber)
        source.visititems(add)
    return file.getvalue()


def _copy_attributes(source: Any, copy: Any, scrubber: Scrubber) -> None:
    for key, value in source.attrs.items():
        array = np.asarray(value, source.attrs.get_id(key).dtype)
        copy.attrs[scrubber.replacer.name(key)] = scrub_array(array, key, scrubber)


def rewrite_nifti(original: Original) -> bytes:
    import nibabel

    if not original.hits:
        return original.data
    is_second = original.data[4:7] == b"n+2"
    kind: Any = nibabel.Nifti2Header if is_second else nibabel.Nifti1Header
    header: Any = kind.from_fileobj(io.BytesIO(original.data))
    start, shape = header.get_data_offset(), header.get_data_shape()
    voxels = np.frombuffer(original.data, header.get_data_dtype(), int(np.prod(shape)), start)
    slices = voxels.reshape(shape[::-1]).copy()
    if any(hit.box for hit in original.hits):
        scrub_numbers(slices, "", original.scrubber, TensorKind.VOLUME)
    for key in set(_NIFTI_STRINGS).intersection(header.keys()):
        header[key] = b""
    header.extensions.clear()
    header.set_data_offset(header.single_vox_offset)
    return bytes(header.binaryblock.ljust(header.single_vox_offset, b"\0") + slices.tobytes())
