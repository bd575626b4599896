"""What a calibration table keeps of each channel of a tensor, for a build that has no samples."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, model_validator
from typing_extensions import Self

from trtguard.core.record import Record

_LARGEST = 1e39  # Past float32, and with a square that float64 holds.
_Size = Annotated[float, Field(ge=0, le=_LARGEST)]


class ChannelSummary(Record):
    model_config = ConfigDict(extra="forbid")  # The gate does not scan these records.

    axis: Literal[1, -1]
    mean: tuple[Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)], ...]
    std: tuple[_Size, ...]
    peak: tuple[_Size, ...]
    usual_peak: tuple[_Size, ...]

    @classmethod
    def rounded(cls, axis: int, *figures: Sequence[float]) -> Self:
        """With three digits of each figure: enough for INT8, and less of any one sample's value."""
        short = ([float(f"{number:.3g}") for number in each] for each in figures)
        names = "mean", "std", "peak", "usual_peak"
        return cls.model_validate({"axis": axis, **dict(zip(names, short, strict=True))})

    @model_validator(mode="after")
    def _has_all_channels(self) -> Self:
        if not 0 < len(self.mean) == len(self.std) == len(self.peak) == len(self.usual_peak):
            raise ValueError("each list must have a number for every channel")
        return self
