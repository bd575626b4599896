"""Settings that the user left open, filled in from the model and the files beside it."""

from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.progress import notice
from trtguard.core.signature import ModelSignature
from trtguard.synth.inputs import describe_inputs


def complete_settings(model: Path, signature: ModelSignature, config: Config) -> Config:
    """`model` is the user's own path, since its companions lie beside that."""
    inputs = describe_inputs(signature, config)
    if not config.data.tokenizer and any(one.kind == "text" for one in inputs):
        folders = (
            (model.parent, model.parent / "..") if model.parent.name == "onnx" else (model.parent,)
        )
        found = next(
            (f / "tokenizer.json" for f in folders if (f / "tokenizer.json").is_file()), None
        )
        if found:
            notice("Using the tokenizer.json beside the model.")
            config = config.override(data={"tokenizer": found})
    return config
