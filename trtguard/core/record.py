"""The base of every stored record, and the names that records share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

# In the order in which a build makes them.
Precision = Literal["fp32", "fp16", "bf16", "fp8", "int8"]
QUANTISED: tuple[Precision, ...] = ("fp8", "int8")


class Record(BaseModel):
    # Schemas are built on first use. An instance as a default would build one at every start-up.
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())
