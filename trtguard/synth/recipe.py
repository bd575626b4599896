"""A synthetic set's recipe: all that is needed to make the same bytes again."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError, model_validator
from typing_extensions import Self

from trtguard.core.config import explain
from trtguard.core.config.data import Correlation, InputSettings, Seed, Side
from trtguard.core.config.section import Section
from trtguard.core.errors import UsageError
from trtguard.core.faults import suppress_unless_fault
from trtguard.model.generated import RECIPE_FILE, GeneratedInput, GeneratedInputs

# Raise this whenever a generator's bytes change.
GENERATORS = 1
MOST_SAMPLES = 1_000_000
# The gate regenerates whatever a recipe asks for, so no sample may exhaust its memory.
MOST_VALUES = 1 << 26

Purpose = Literal["calibration", "evaluation"]
Generator = Literal["picture", "volume", "text", "table", "numbers", "audio", "spectrogram"]
Library = Literal["faker", "numpy", "opencv"]
ElementType = Literal[
    "float16", "float32", "float64", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "bool",
]  # fmt: skip
_Release = Annotated[str, StringConstraints(pattern=r"^\d{1,4}\.\d{1,3}$")]
_PLAIN = re.compile(r"[^\W\d]\w*")
_RANKS = {"picture": 3, "volume": 4, "text": 1}
_LONG_AXES = {"audio": 1, "spectrogram": 2}
_MOST_SPECTRUM_VALUES = 1 << 22


class Part(Section):
    """The samples of one input."""

    folder: Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]
    generator: Generator
    # One sample's. Pictures and volumes have their channels last, and a text its most tokens.
    shape: Annotated[tuple[Side, ...], Field(max_length=8)] = ()
    dtype: ElementType = "float32"
    settings: InputSettings = InputSettings()
    correlations: Annotated[tuple[Correlation, ...], Field(max_length=1024)] = ()

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        if len(self.shape) != _RANKS.get(self.generator, len(self.shape)):
            raise ValueError("the shape has the wrong number of axes")
        if math.prod(self.shape) > MOST_VALUES:
            raise ValueError(f"one sample may hold {MOST_VALUES:,} values, so give a smaller size")
        if self.generator == "picture" and self.shape[-1] not in (1, 3):
            raise ValueError("a picture has 1 or 3 channels")
        if sum(side > 1 for side in self.shape) > _LONG_AXES.get(self.generator, len(self.shape)):
            raise ValueError("the shape has the wrong number of axes")
        if self.generator == "spectrogram" and math.prod(self.shape) > _MOST_SPECTRUM_VALUES:
            raise ValueError("the spectrogram is too large, so give a smaller size")
        if self.generator == "table" and not self.settings.columns:
            raise ValueError("a table needs columns")
        for correlation in self.correlations:
            pair = set(correlation.columns)
            if len(pair) != 2 or not pair <= self.settings.columns.keys():
                raise ValueError("a correlation needs two different columns of the table")
        return self

    @property
    def suffix(self) -> str:
        if self.generator == "table":
            # A CSV file does not state its separator or header, so it must leave no doubt of them.
            columns = self.settings.columns
            words = [*columns, *(word for column in columns.values() for word in column.categories)]
            return "csv" if len(columns) > 1 and all(map(_PLAIN.fullmatch, words)) else "jsonl"
        # PNG cannot hold the negative numbers of a CT slice.
        if self.generator == "picture" and self.settings.content != "ct":
            return "png"
        return "jsonl" if self.generator == "text" else "npy"


class Recipe(Section):
    version: Literal[1] = 1
    generators: Annotated[int, Field(ge=1, le=9999)] = GENERATORS
    libraries: dict[Library, _Release] = Field(default_factory=dict)
    purpose: Purpose = "calibration"
    seed: Seed = 0
    samples: Annotated[int, Field(ge=1, le=MOST_SAMPLES)]
    parts: Annotated[tuple[Part, ...], Field(min_length=1, max_length=256)]

    @model_validator(mode="after")
    def _own_folders(self) -> Self:
        if len({part.folder.lower() for part in self.parts}) < len(self.parts):
            raise ValueError("two inputs have nearly the same name, so rename one")
        return self

    def dumps(self) -> bytes:
        fields = self.model_dump(mode="json", exclude={"parts"})
        parts = [part.model_dump(mode="json", exclude_defaults=True) for part in self.parts]
        return json.dumps(fields | {"parts": parts}, indent=2, ensure_ascii=False).encode() + b"\n"


def parse_recipe(data: bytes, name: str) -> Recipe:
    try:
        fields = json.loads(data)
        if isinstance(fields["version"], int) and fields["version"] > 1:
            raise UsageError(f"{name} has a newer format. Upgrade trtguard to read it.")
        return Recipe.model_validate(fields)
    except ValidationError as error:
        # An unknown key is the file's own text, which the gate has yet to see.
        own = any(e["type"] == "extra_forbidden" or len(e["loc"]) > 4 for e in error.errors())
        cause = "" if own else f" {explain(error, Recipe)}"
    except json.JSONDecodeError as error:
        cause = f" It is not valid JSON on line {error.lineno}."
    except (ValueError, LookupError, TypeError, RecursionError):
        cause = ""
    raise UsageError(f"{name} is damaged.{cause} Restore it, or run `trtguard synth` again.")


def generated_inputs(folder: Path | None) -> GeneratedInputs:
    """What the recipe in a folder says of each input. The gate reports one that is damaged."""
    with suppress_unless_fault(OSError, UsageError):
        if folder:
            recipe = parse_recipe((folder / RECIPE_FILE).read_bytes(), RECIPE_FILE)
            return {p.folder: GeneratedInput(p.generator, p.settings) for p in recipe.parts}
    return {}
