"""Volumes that arrive in pieces: a DICOM series, a file's frames, or one file for each channel."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from trtguard.calib.data.datafile import DataFile
from trtguard.calib.data.store import Array
from trtguard.core.errors import UsageError
from trtguard.formats.items import Location, Picture

Volume = tuple[str, Array]  # The name of its first file, and its voxels with the channels last.

# How nnU-Net numbers the files that hold one case's channels.
_CHANNEL = re.compile(r"_000[0-9](?=\.[a-z.]+$)")


@dataclass
class _Stack:
    name: str = ""
    axis: int = 0  # Slices go along the first, and channels along the last.
    pieces: list[tuple[float, Array]] = field(default_factory=list)


class VolumeAssembler:
    """One input's unfinished volumes. Only one folder's are held at a time."""

    def __init__(self) -> None:
        self._folder: object = None
        self._stacks: dict[object, _Stack] = defaultdict(_Stack)

    def add_slice(self, file: DataFile, picture: Picture, pixels: Array) -> Iterator[Volume]:
        path = PurePosixPath(file.cleared.path.as_posix(), *picture.at.members)
        # The frames of one file are a volume by themselves.
        series = picture.slice.series if picture.slice else None
        yield from self._enter(path.parent if series else path)
        stack = self._stacks[series]
        stack.name = stack.name or file.name
        stack.pieces.append((picture.slice.position if picture.slice else 0, pixels))

    def add_channel(self, file: DataFile, at: Location, voxels: Array) -> Iterator[Volume]:
        path = PurePosixPath(file.cleared.path.as_posix(), *at.members)
        yield from self._enter(_CHANNEL.sub("", str(path)))
        stack = self._stacks[None]
        stack.name, stack.axis = stack.name or file.name, -1
        stack.pieces.append((0, voxels[..., 0]))

    def finish(self) -> Iterator[Volume]:
        stacks, self._stacks = self._stacks, defaultdict(_Stack)
        for stack in stacks.values():
            pieces = [piece for _, piece in sorted(stack.pieces, key=lambda pair: pair[0])]
            if stack.axis == 0 and len(pieces) == 1:
                raise UsageError(
                    f"{stack.name} is one picture, and the model takes volumes. Give each volume "
                    "as a NIfTI or npy file, a file of frames, or a folder of DICOM slices."
                )
            if len({piece.shape for piece in pieces}) > 1:
                raise UsageError(
                    f"The parts of the volume that {stack.name} belongs to differ in size. Remove "
                    "those that are no part of it, such as a scout picture."
                )
            yield stack.name, np.stack(pieces, stack.axis)

    def _enter(self, folder: object) -> Iterator[Volume]:
        if folder != self._folder:
            yield from self.finish()
        self._folder = folder
