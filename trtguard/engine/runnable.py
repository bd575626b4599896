"""The cleared model in a form that onnxruntime can run, for calibration."""

from pathlib import Path

from trtguard.core.cleared import Cleared


def runnable_model(cleared: Cleared) -> Path:
    """A file in the folder of the cleared model, whose tensors have that model's names."""
    return cleared.model.path
