"""What the files that Hugging Face and timm save beside a model say about its inputs."""

import json
from pathlib import Path
from typing import Any

_RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}  # Pillow's.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
# transformers crops only below this size, and stretches from it on.
_LARGEST_CROPPED = 384


def tokenizer(model: Path) -> Path | None:
    return _beside(model, "tokenizer.json")


def most_tokens(model: Path) -> int | None:
    config = _read(model, "config.json")
    limits = (
        _read(model, "tokenizer_config.json").get("model_max_length"),
        config.get("max_position_embeddings"),
        config.get("n_positions"),
    )
    return min((limit for limit in limits if isinstance(limit, int)), default=None)


def preprocessing(model: Path) -> dict[str, Any]:
    """Picture settings, or none if the files do not give them in full."""
    try:
        return _transformers(_read(model, "preprocessor_config.json")) or _timm(
            _read(model, "config.json")["pretrained_cfg"]
        )
    except _MALFORMED:
        return {}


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
    folders = model.absolute().parents[: 2 if model.absolute().parent.name == "onnx" else 1]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _read(model: Path, name: str) -> dict[str, Any]:
    try:
        stated = json.loads(path.read_bytes()) if (path := _beside(model, name)) else {}
    except (OSError, ValueError, RecursionError):
        return {}
    return stated if isinstance(stated, dict) else {}
