"""An ImageNet classifier, to tell an animal's face from a person's."""

import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from trtguard.core import downloads
from trtguard.core.inference import open_session
from trtguard.scan.detectors.pictures import models, resnet
from trtguard.scan.detectors.pictures.pixels import Bytes, Floats

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Classifier:
    def __init__(self, weights: Path) -> None:
        model = resnet.assemble(load_file(weights), "resnet18", ("height", "width"))
        self._session = open_session(model.SerializeToString(), threads=1)

    def classify(self, rgb: Bytes) -> Floats:
        """The probability of each of ImageNet's 1,000 classes."""
        batch = ((rgb - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None]
        logits = self._session.run(None, {"input": batch})[0][0]
        odds = np.exp(logits - logits.max())
        probabilities: Floats = odds / odds.sum()
        return probabilities


@functools.cache
def load_classifier(*, offline: bool) -> Classifier:
    return Classifier(downloads.fetch(models.CLASSIFIER, offline=offline))
