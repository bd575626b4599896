"""What the files that Hugging Face and timm save beside a model say about its inputs."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from trtguard.core.progress import notice
from trtguard.core.snapshot import InputFile
from trtguard.model.inputs import ModelInputs

_NAMES = ("config.json", "tokenizer_config.json", "preprocessor_config.json")
_RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}  # Pillow's.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
# transformers crops only below this size, and stretches from it on.
_LARGEST_CROPPED = 384


@dataclass(frozen=True, repr=False)
class Companions:
    """The content of those files. One that is missing or is no JSON object counts as empty."""

    config: dict[str, Any]
    tokenizer_config: dict[str, Any]
    preprocessor_config: dict[str, Any]

    @classmethod
    def read(cls, files: Iterable[Path]) -> Self:
        by_name = {file.name: _read(file) for file in files}
        return cls(*(by_name.get(name, {}) for name in _NAMES))

    def most_tokens(self) -> int | None:
        limits = (
            self.tokenizer_config.get("model_max_length"),
            self.config.get("max_position_embeddings"),
            self.config.get("n_positions"),
        )
        return min((limit for limit in limits if isinstance(limit, int)), default=None)

    def preprocessing(self) -> dict[str, Any]:
        """Picture settings, or none if the files do not give them in full."""
        try:
            return _transformers(self.preprocessor_config) or _timm(self.config["pretrained_cfg"])
        except _MALFORMED:
            return {}


def companion_files(model: Path) -> list[Path]:
    return [path for name in _NAMES if (path := _beside(model, name))]


def with_tokenizer_beside(model: Path, inputs: ModelInputs) -> ModelInputs:
    """Use the tokenizer.json beside the model, if an input takes text and the user named none."""
    if inputs.options.tokenizer or not inputs.has("text"):
        return inputs
    if not (path := _beside(model, "tokenizer.json")):
        return inputs
    notice("Using the tokenizer.json beside the model.")
    return inputs.with_tokenizer(InputFile(path, str(path), path.name))


def _transformers(stated: dict[str, Any]) -> dict[str, Any]:
    # With no mean, the file leaves it to the defaults of a class that we do not have.
    normalises = stated.get("do_normalize", True)
    if not stated or (normalises and "image_mean" not in stated):
        return {}
    factor = stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1
    mean, std = (stated["image_mean"], stated["image_std"]) if normalises else (0, 1)
    fields: dict[str, Any] = {
        key: [number / (255 * factor) for number in (n if isinstance(n, list) else [n])]
        for key, n in (("mean", mean), ("std", std))
    }
    if factor == 1:
        fields = {key: [255 * n for n in fields[key]] for key in fields} | {"intensity": "raw"}
    if "resample" in stated:
        fields["interpolation"] = _RESAMPLING[stated["resample"]]
    size = _sides(stated.get("size"))
    if stated.get("do_center_crop") and size and (kept := _sides(stated.get("crop_size"))):
        fields |= {"resize": "crop", "crop": min(1, min(kept) / min(size)), "size": kept}
    elif size and stated.get("crop_pct") and size[0] < _LARGEST_CROPPED:
        fields |= {"resize": "crop", "crop": stated["crop_pct"], "size": size}
    elif size:
        fields["size"] = size
    return fields


def _timm(stated: dict[str, Any]) -> dict[str, Any]:
    return {
        "mean": list(stated["mean"]),
        "std": list(stated["std"]),
        "resize": "stretch" if stated.get("crop_mode") == "squash" else "crop",
        "crop": min(1, stated.get("crop_pct", 0.875)),
        "interpolation": stated.get("interpolation", "bilinear"),
        "size": stated["input_size"][1:],
    }


def _sides(size: Any) -> tuple[int, int] | None:
    if isinstance(size, dict):
        if "height" in size:
            return size["height"], size["width"]
        size = size.get("shortest_edge")
    return (size, size) if isinstance(size, int) else None


def _beside(model: Path, name: str) -> Path | None:
    # A repository on the hub keeps its exports one folder down.
    folders = [model.parent]
    if model.absolute().parent.name == "onnx":
        folders.append(Path(os.path.normpath(model.parent / "..")))
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _read(file: Path) -> dict[str, Any]:
    try:
        stated = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return stated if isinstance(stated, dict) else {}
