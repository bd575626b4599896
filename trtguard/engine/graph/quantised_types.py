"""The 8-bit types that Q/DQ nodes round to."""

from dataclasses import dataclass
from typing import Literal

import onnx_ir as ir


@dataclass(frozen=True)
class QuantisedType:
    precision: Literal["int8", "fp8"]
    dtype: ir.DataType
    largest: int  # The value that the end of a tensor's range becomes.

    def __str__(self) -> str:
        return self.precision.upper()


INT8 = QuantisedType("int8", ir.DataType.INT8, 127)
FP8 = QuantisedType("fp8", ir.DataType.FLOAT8E4M3FN, 448)
QUANTISED_TYPES: dict[str, QuantisedType] = {each.precision: each for each in (FP8, INT8)}
