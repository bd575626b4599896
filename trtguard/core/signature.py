"""A tensor's type and shape, and the shapes that an engine is built for. Evidence stores both."""

from dataclasses import dataclass

Shape = tuple[int, ...]


@dataclass(frozen=True)
class TensorSpec:
    name: str
    dtype: str  # As numpy spells it.
    shape: tuple[int | str, ...]  # A dynamic axis is its name, or "?" if it has none.

    @property
    def is_dynamic(self) -> bool:
        return any(isinstance(size, str) for size in self.shape)

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class ShapeRange:
    """One input's part of a TensorRT optimisation profile."""

    min: Shape
    opt: Shape
    max: Shape

    def is_within(self, wider: "ShapeRange") -> bool:
        """Whether `wider` allows each of these three shapes."""
        return all(
            len(shape) == len(wider.min)
            and all(a <= b <= c for a, b, c in zip(wider.min, shape, wider.max, strict=True))
            for shape in (self.min, self.opt, self.max)
        )


def spell_shape(shape: Shape) -> str:
    """As trtexec spells it: 1x3x224x224."""
    return "x".join(map(str, shape))
