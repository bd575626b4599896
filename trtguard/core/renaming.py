"""The new names that parts of a model get when their own hold personal data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from trtguard.core.signature import TensorSpec

_Value = TypeVar("_Value")


def neutral_name(kind: str, position: int) -> str:
    return f"renamed_{kind}_{position}"


@dataclass(frozen=True)
class Renaming:
    names: Mapping[str, str] = field(default_factory=dict, repr=False)  # New, by the original.

    def __call__(self, name: str) -> str:
        return self.names.get(name, name)

    def keys(self, by_name: Mapping[str, _Value]) -> dict[str, _Value]:
        return {self(name): value for name, value in by_name.items()}

    def spec(self, spec: TensorSpec) -> TensorSpec:
        shape = tuple(self(size) if isinstance(size, str) else size for size in spec.shape)
        return TensorSpec(self(spec.name), spec.dtype, shape)

    @cached_property
    def inverse(self) -> "Renaming":
        return Renaming({new: original for original, new in self.names.items()})

    def original(self, name: str) -> str:
        """What a name would be without the renaming, even one that was derived from a new name."""
        return re.sub(r"renamed_[a-z]+_\d+", lambda new: self.inverse(new[0]), name)
