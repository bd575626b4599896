"""The `[quantize]` and `[accuracy]` settings: how graphs are rewritten, and what they must keep."""

from typing import Literal

from pydantic import PositiveInt

from trtguard.core.config.section import Section


class QuantizeSettings(Section):
    method: Literal["entropy", "max", "percentile", "mse"] | None = None
    """Pin the calibration method. By default the search starts from entropy."""
    search: bool = True
    """Repair an INT8 graph that is over budget."""
    exclude: tuple[str, ...] = ()
    """Patterns of node names to keep out of INT8."""


class AccuracySettings(Section):
    samples: PositiveInt = 128
    """How many fresh synthetic samples to measure on when there is no real data."""
