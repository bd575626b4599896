"""The `[build]` settings: which engines to make, and how to sign them."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
)

from trtguard.core.config.section import ConfigPath, KeyReference, OptionalPath, Section

_SHAPE = re.compile(r"'?(?P<name>.+?)'?:(?P<sizes>\d+(?:x\d+)*)")


def _read_shapes(value: object) -> object:
    """Read trtexec's spelling. An input's name may itself hold a colon."""
    if not isinstance(value, str):
        return value
    shapes = {}
    for part in value.split(","):
        if not (match := _SHAPE.fullmatch(part.strip())):
            raise ValueError("spell shapes as input:1x3x224x224, with commas between inputs")
        shapes[match["name"]] = tuple(map(int, match["sizes"].split("x")))
    return shapes


def _read_gpu(value: object) -> object:
    if isinstance(value, str | int | float):
        return "sm" + re.sub(r"^sm|[_. ]", "", str(value).lower())
    return value


def _in_order(precisions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in ("fp32", "fp16", "int8") if name in precisions)


Shapes = Annotated[
    dict[str, tuple[NonNegativeInt, ...]],
    BeforeValidator(_read_shapes, json_schema_input_type=str | dict[str, list[int]]),
]
# A compute capability: "sm86", "SM_86", "8.6" and 86 all read as "sm86".
Gpu = Annotated[
    str,
    StringConstraints(pattern=r"^sm\d{2,3}$"),
    BeforeValidator(_read_gpu, json_schema_input_type=str | float),
]
Precisions = Annotated[
    tuple[Literal["fp32", "fp16", "int8"], ...], Field(min_length=1), AfterValidator(_in_order)
]


class BuildSettings(Section):
    out: OptionalPath = None
    """The folder for the bundle."""
    key: KeyReference = None
    """The key that signs it."""
    unsigned: bool = False
    """Write a bundle with no signature. It cannot be verified or promoted."""
    model_signature: bool = False
    """Also write an OpenSSF Model Signing signature."""
    precision: Precisions = ("fp16", "int8")
    """The engines to build."""
    backend: Literal["auto", "rtx", "trt10", "trt11"] = "auto"
    """The TensorRT library to build with."""
    plugins: tuple[ConfigPath, ...] = ()
    """Libraries of TensorRT plug-ins that the model needs. The SBOM has their digests."""
    min_shapes: Shapes = {}
    """The smallest input shapes, as trtexec spells them."""
    opt_shapes: Shapes = {}
    """The input shapes to tune for."""
    max_shapes: Shapes = {}
    """The largest input shapes."""
    workspace: PositiveInt | None = None
    """The most scratch memory that a layer may use, in MiB."""
    gpus: tuple[Gpu, ...] = ()
    """Compute capabilities to build for, such as "sm86"."""
    timeout: PositiveInt = 3600
    """Seconds that TensorRT may take for one engine."""
    top_k: PositiveInt | None = None
    """Return only the K best classes from the engine."""
    grades: bool = False
    """Return high, medium or low instead of scores."""
    grade_thresholds: tuple[float, float] = (0.5, 0.8)
    """The probabilities at which a grade becomes medium, and high."""
    check_environment: Literal["off", "record", "require"] = "record"
    """Check the installed packages. "require" fails the build on any problem."""
    lock: OptionalPath = None
    """A requirements file that the installed packages must match."""
    require_isolation: bool = False
    """Fail the build where the kernel does not let it run without a network."""
    previous: OptionalPath = None
    """An earlier bundle, for the report to list new inputs and outputs against."""
