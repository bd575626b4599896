"""What the settings say about a model's inputs, before anything is inferred from the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from typing_extensions import Self

from trtguard.core.config import Config
from trtguard.core.config.build import BuildSettings
from trtguard.core.config.data import InputSettings, PresetName
from trtguard.core.signature import Shape
from trtguard.core.snapshot import InputFile


@dataclass(frozen=True)
class ShapeFlags:
    """--min-shapes, --opt-shapes and --max-shapes, each by input."""

    min: Mapping[str, Shape]
    opt: Mapping[str, Shape]
    max: Mapping[str, Shape]

    @classmethod
    def of(cls, settings: BuildSettings) -> Self:
        return cls(settings.min_shapes, settings.opt_shapes, settings.max_shapes)

    def by_bound(self) -> list[tuple[str, Mapping[str, Shape]]]:
        return [("min", self.min), ("opt", self.opt), ("max", self.max)]


@dataclass(frozen=True)
class InputOptions:
    settings: Mapping[str, InputSettings] = field(repr=False)  # [inputs.NAME], by name.
    preset: PresetName | None
    tokenizer: InputFile | None
    shapes: ShapeFlags

    @classmethod
    def of(cls, config: Config) -> Self:
        path = config.data.tokenizer
        tokenizer = InputFile(path, str(path), path.name) if path else None
        return cls(config.inputs, config.data.preprocess, tokenizer, ShapeFlags.of(config.build))

    def for_input(self, name: str) -> InputSettings:
        return self.settings.get(name) or InputSettings()
