"""What the files that Hugging Face and timm save beside a model say about its inputs."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trtguard.core.config import explain
from trtguard.core.config.data import InputSettings
from trtguard.core.decoding import decode
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.progress import notice
from trtguard.core.snapshot import InputFile
from trtguard.model.companion_formats import (
    EncoderConfig,
    FeatureExtractor,
    ImageProcessor,
    TimmConfig,
    TokenLimits,
)
from trtguard.model.inputs import ModelInputs

_CONFIG = "config.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"
_PREPROCESSOR_CONFIG = "preprocessor_config.json"


@dataclass(frozen=True)
class Companions:
    """Those files. Each is read when a setting is wanted from it, and must be sound only then."""

    files: Sequence[Path]

    def most_tokens(self) -> int | None:
        limits: list[int] = []
        for name in (_TOKENIZER_CONFIG, _CONFIG):
            with _blaming(name, "max_length"):
                limits += TokenLimits.model_validate(self._read(name)).stated()
        return min(limits, default=None)

    def encoder_states(self) -> int | None:
        with _blaming(_CONFIG, "size"):
            return EncoderConfig.model_validate(self._read(_CONFIG)).states()

    def preprocessing(self, channels: int) -> dict[str, Any]:
        """The settings for pictures of so many channels, or none if no file gives them in full."""
        formats: dict[str, type[ImageProcessor | TimmConfig]] = {
            _PREPROCESSOR_CONFIG: ImageProcessor,
            _CONFIG: TimmConfig,
        }
        for name, layout in formats.items():
            with _blaming(name, "preprocess"):
                stated = layout.model_validate(self._read(name))
                fields = stated.settings()
                InputSettings.model_validate(fields)
            if len(fields.get("mean", ())) in (1, channels):
                return fields
            if stated.model_fields_set:
                notice(
                    f"Not using the {name} beside the model: it gives no mean and deviation for "
                    f"pictures of {channels} channel(s)."
                )
        return {}

    def audio(self) -> FeatureExtractor | None:
        """The feature extractor of a speech model, if there is one."""
        with _blaming(_PREPROCESSOR_CONFIG, "range"):
            extractor = FeatureExtractor.model_validate(self._read(_PREPROCESSOR_CONFIG))
        return extractor if extractor.sampling_rate else None

    def _read(self, name: str) -> object:
        path = next((file for file in self.files if file.name == name), None)
        with file_errors(f"the {name} beside the model"):
            return json.loads(decode(path.read_bytes())) if path else {}


def companion_files(model: Path) -> list[Path]:
    names = (_CONFIG, _TOKENIZER_CONFIG, _PREPROCESSOR_CONFIG)
    return [path for name in names if (path := _beside(model, name))]


def with_tokenizer_beside(model: Path, inputs: ModelInputs) -> ModelInputs:
    """Use the tokenizer.json beside the model, if an input takes text and the user named none."""
    if inputs.options.tokenizer or not inputs.has("text"):
        return inputs
    if not (path := _beside(model, "tokenizer.json")):
        return inputs
    notice("Using the tokenizer.json beside the model.")
    return inputs.with_tokenizer(InputFile(path, str(path), path.name))


@contextmanager
def _blaming(name: str, instead: str) -> Iterator[None]:
    """Name the file that cannot be read, and the settings that would make it needless."""
    try:
        yield
    except ValidationError as error:
        is_object = all(problem["loc"] for problem in error.errors())
        cause = explain(error, InputSettings) if is_object else "It holds no JSON object."
    except json.JSONDecodeError as error:
        cause = f"It is not valid JSON on line {error.lineno}."
    except (ValueError, RecursionError):
        cause = "It is not JSON text."
    else:
        return
    raise UsageError(
        f"The {name} beside the model cannot be used. {cause} Correct it, or set {instead} under "
        "[inputs.NAME]."
    ) from None


def _beside(model: Path, name: str) -> Path | None:
    # A repository on the hub keeps its exports one folder down.
    folders = [model.parent]
    if model.absolute().parent.name == "onnx":
        folders.append(Path(os.path.normpath(model.parent / "..")))
    return next((folder / name for folder in folders if (folder / name).is_file()), None)
