"""The `[build]` settings: which engines to make, and how to sign them."""

import re
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
)

from trtguard.core.config.section import ConfigPath, KeyReference, OptionalPath, Section
from trtguard.core.record import Precision

_SHAPE = re.compile(r"'?(?P<name>.+?)'?:(?P<sizes>\d+(?:x\d+)*)")
_VERSION = re.compile(r"[1-9]\d?(\.\d\d?){1,2}(\.\d+)?", re.ASCII)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
# In bytes. File systems allow 255, and the files add such as ".fp16.onnx.data".
_LONGEST_NAME = 200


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


def _read_version(value: object) -> object:
    """TOML reads 10.10 without quotes as the number 10.1, so only text will do."""
    if not (isinstance(value, str) and _VERSION.fullmatch(value)):
        raise ValueError('give a version of TensorRT in quotes, such as "10.3.0" or "8.6.1"')
    return value


def _check_name(name: str) -> str:
    """Refuse what cannot start a file's name on Linux, macOS and Windows alike."""
    if not name.strip():
        raise ValueError("it is empty. Give a name such as fraud-detector, or leave it out")
    if not name.isprintable() or re.search(r'[/\\:*?"<>|]', name):
        raise ValueError(
            'it names files, so it cannot hold / \\ : * ? " < > | or a character that does not '
            "print. Put - or _ in their place"
        )
    if name[0] in ".- " or name[-1] in ". ":
        raise ValueError(
            "it names files, so it cannot start with a dot, a hyphen or a space, or end with a dot "
            "or a space. Leave that out"
        )
    if _DEVICE.fullmatch(name):
        raise ValueError("Windows keeps that name for a device. Choose another")
    if len(name.encode()) > _LONGEST_NAME:
        raise ValueError(f"it names files, so shorten it to {_LONGEST_NAME} bytes of UTF-8")
    return name


def _in_order(precisions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in get_args(Precision) if name in precisions)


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
Precisions = Annotated[tuple[Precision, ...], Field(min_length=1), AfterValidator(_in_order)]
TensorRtVersion = Annotated[str, BeforeValidator(_read_version)]


class ProfileSettings(Section):
    min_shapes: Shapes = Field(min_length=1)
    """The smallest input shapes of this profile."""
    opt_shapes: Shapes = Field(min_length=1)
    """The input shapes to tune it for."""
    max_shapes: Shapes = Field(min_length=1)
    """Its largest input shapes."""


class BuildSettings(Section):
    name: Annotated[str, AfterValidator(_check_name)] | None = None
    """The name of the model, its bundle and its engines' files. By default, that of its file."""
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
    backend: Literal["auto", "rtx", "trt10", "trt11", "none"] = "auto"
    """The TensorRT library to build with. With "none", the bundle has graphs and no engines."""
    plugins: tuple[ConfigPath, ...] = ()
    """Libraries of TensorRT plug-ins that the model needs. The SBOM has their digests."""
    min_shapes: Shapes = {}
    """The smallest input shapes, as trtexec spells them."""
    opt_shapes: Shapes = {}
    """The input shapes to tune for."""
    max_shapes: Shapes = {}
    """The largest input shapes."""
    extra_profiles: tuple[ProfileSettings, ...] = ()
    """More optimisation profiles, after the one of `min_shapes`, `opt_shapes` and `max_shapes`."""
    workspace: PositiveInt | None = None
    """The most scratch memory that a layer may use, in MiB."""
    gpus: tuple[Gpu, ...] = ()
    """Compute capabilities to build for, such as "sm86"."""
    timeout: PositiveInt = 3600
    """Seconds that TensorRT may take for one engine."""
    timing_cache: OptionalPath = None
    """A file of kernel timings, which speeds up later builds. It is made if it is missing."""
    optimization_level: Annotated[int, Field(ge=0, le=5)] | None = None
    """How long TensorRT searches for fast kernels, from 0 to 5. Its own default is 3."""
    version_compatible: bool = False
    """Build engines that later releases of the same major TensorRT version load."""
    hardware_compatible: bool = False
    """Build engines that every GPU from Ampere on loads."""
    cache_version: TensorRtVersion | None = None
    """The TensorRT version in the header of calibration.cache, such as "8.6.1"."""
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
    dpia: OptionalPath = None
    """A file of answers to the report's DPIA questions. `trtguard init --dpia` starts one."""
