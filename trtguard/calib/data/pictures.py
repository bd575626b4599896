"""Pictures and volumes, and volumes that arrive in parts: slices, frames or channels."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from trtguard.calib.data.checks import require_finite
from trtguard.calib.data.places import ANSWERS, DataItem, DataPlace, Parts
from trtguard.calib.data.preprocess import Preprocessor
from trtguard.calib.data.store import SampleStore
from trtguard.calib.data.tally import NO_SAMPLE, Piece, Tally
from trtguard.core.errors import UsageError
from trtguard.formats.items import Picture, Tensor
from trtguard.model.described import PICTURE_KINDS, ModelInput, quoted
from trtguard.model.feeding import Array

# How nnU-Net numbers the files that hold one case's channels.
_CHANNEL = re.compile(r"_000[0-9](?=\.[a-z.]+$)")
_MASK = re.compile(
    r"(?i)[ _-]?(?<![a-z])(?:(?:mask|label|annotation)s?|seg(?:mentation[a-z]*)?|gt|ground.?truth)"
    r"(?![a-z])"
)


@dataclass
class _Stack:
    """The parts of one volume. They wait on disk, as an archive may hold them in any order."""

    input: ModelInput
    group: Parts
    axis: int  # Slices go along the first, and channels along the last.
    parts: SampleStore
    # Each part's position, and its file.
    places: list[tuple[float, DataPlace]] = field(default_factory=list)


class PictureBinder:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._takers = [inp for inp in tally.primary if inp.kind in PICTURE_KINDS]
        self._preprocessors: dict[str, Preprocessor] = {}
        self._pieces: dict[tuple[str, DataPlace, str], Piece] = {}
        self._stacks: dict[object, _Stack] = {}

    def add(self, entry: DataItem, item: Picture | Tensor) -> None:
        """Take a picture, or a tensor that is one medical volume."""
        kind = "picture" if isinstance(item, Picture) else "volume"
        if not (inp := self._input_for(entry, kind)):
            return
        pixels = item.pixels if isinstance(item, Picture) else item.array
        if pixels.ndim == (2 if kind == "picture" else 3):
            pixels = pixels[..., None]
        *folder, name = entry.place.parts
        if inp.kind == "volume" and isinstance(item, Picture):
            # The frames of one file are a volume by themselves.
            volume = (*folder, item.slice.series) if item.slice else entry.place
            self._stack(inp, volume, entry, 0, pixels, item.slice.position if item.slice else 0)
        elif inp.kind == "volume" and pixels.shape[-1] == 1 < inp.channels:
            self._stack(inp, (*folder, _CHANNEL.sub("", name)), entry, -1, pixels[..., 0], 0)
        else:  # A model of slices takes each of a volume's.
            piece = self._piece(inp, entry.place, entry.group, item.name)
            self.prepare(piece, pixels[None] if kind == inp.kind else pixels)

    def prepare(self, piece: Piece, pictures: Array) -> None:
        """Preprocess pictures or volumes that lie along the first axis, with channels last."""
        inp, name = piece.input, str(piece.place)
        if inp.name not in self._preprocessors:
            self._preprocessors[inp.name] = Preprocessor(inp, inp.preparation())
        for pixels in pictures:
            if pixels.dtype.kind == "f":
                require_finite(pixels[None], inp, name, piece.store.count)
            prepared, finish = self._preprocessors[inp.name].prepare(pixels, name)
            piece.store.add(prepared[None], finish)

    def finish(self) -> None:
        for stack in self._stacks.values():
            order = sorted(
                range(len(stack.places)),
                key=lambda index: (stack.places[index][0], stack.places[index][1].order),
            )
            first = min((place for _, place in stack.places), key=lambda place: place.order)
            if stack.axis == 0 and len(order) == 1:
                raise UsageError(
                    f"{first} is one picture, and the model takes volumes. Give each volume as a "
                    "NIfTI or npy file, a file of frames, or a folder of DICOM slices."
                )
            if len(set(map(stack.parts.shape, order))) > 1:
                raise UsageError(
                    f"The parts of the volume that {first} belongs to differ in size. Remove "
                    "those that are no part of it, such as a scout picture."
                )
            voxels = np.stack([stack.parts.take(index) for index in order], stack.axis)
            self.prepare(self._piece(stack.input, first, stack.group), voxels[None])
            self._tally.also_used.update(place for _, place in stack.places)
        self._leave_out_masks()

    def _leave_out_masks(self) -> None:
        """Of pictures whose files differ in name only by a word such as "mask", keep the others."""
        twins: dict[tuple[str, str], dict[Piece, int]] = defaultdict(dict)
        for piece in self._pieces.values():
            stem = _MASK.sub("", piece.place.parts[-1].partition(".")[0])
            words = _MASK.findall("/".join((*piece.place.parts, piece.key)))
            twins[piece.input.name, stem][piece] = len(words)
        masks = set[Piece]()
        for counts in twins.values():
            fewest = min(counts.values())
            masks.update(piece for piece, words in counts.items() if words > fewest)
        self._tally.pieces = [piece for piece in self._tally.pieces if piece not in masks]
        for piece in filter(masks.__contains__, self._pieces.values()):
            self._tally.leave_out(piece.place, "array", ANSWERS, piece.key or "with no name")

    def _input_for(self, entry: DataItem, kind: str) -> ModelInput | None:
        if entry.input in self._takers:
            return entry.input
        if len(self._takers) > 1:
            raise UsageError(
                f"{entry.place} could be for {quoted([inp.name for inp in self._takers])}. Put "
                "each input's pictures in a folder with its name."
            )
        if self._takers:
            return self._takers[0]
        first = self._tally.primary[0]
        self._tally.missing.setdefault(
            first.name,
            f"{entry.place} is a {kind}, and {first.spec} does not look like one. If it is, set "
            f'kind = "{kind}" in [inputs.{first.name}].',
        )
        self._tally.leave_out(entry.place, "array", NO_SAMPLE)
        return None

    def _piece(self, inp: ModelInput, place: DataPlace, group: Parts, name: str = "") -> Piece:
        if (inp.name, place, name) not in self._pieces:
            self._tally.pieces.append(self._tally.piece(inp, place, group, name))
            self._pieces[inp.name, place, name] = self._tally.pieces[-1]
        return self._pieces[inp.name, place, name]

    def _stack(
        self,
        inp: ModelInput,
        volume: object,
        entry: DataItem,
        axis: int,
        part: Array,
        position: float,
    ) -> None:
        new = _Stack(inp, entry.group, axis, SampleStore(self._tally.spool))
        stack = self._stacks.setdefault((inp.name, volume), new)
        stack.parts.add(part[None])
        stack.places.append((position, entry.place))
