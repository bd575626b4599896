"""An ImageNet classifier, to tell an animal's face from a person's."""

import functools

import numpy as np
from safetensors.numpy import load_file

from trtguard.core import downloads
from trtguard.core.inference import InferenceSession, open_session
from trtguard.scan.detectors.pictures import models, resnet
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def classify(rgb: Bytes, *, offline: bool) -> Floats:
    """The probability of each of ImageNet's 1,000 classes."""
    batch = ((rgb - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None]
    logits = _session(offline).run(None, {"input": batch})[0][0]
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum(), np.float32)


@functools.cache
def _session(offline: bool) -> InferenceSession:
    weights = load_file(downloads.fetch(models.CLASSIFIER, offline=offline))
    model = resnet.assemble(weights, "resnet18", ("height", "width"))
    return open_session(model.SerializeToString(), threads=1)
