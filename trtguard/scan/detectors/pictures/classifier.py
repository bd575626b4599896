"""An ImageNet classifier, to tell an animal's face from a person's."""

import functools
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from trtguard.core import downloads
from trtguard.scan.detectors.pictures import models
from trtguard.scan.detectors.pictures.network import Floats, Network, open_session
from trtguard.scan.detectors.pictures.pixels import Bytes

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Classifier:
    def __init__(self, weights: Path, threads: int) -> None:
        self._session = open_session(_resnet18(load_file(weights)), threads)

    def classify(self, rgb: Bytes) -> Floats:
        """The probability of each of ImageNet's 1,000 classes."""
        batch = ((rgb - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None]
        probabilities: Floats = self._session.run(None, {"input": batch})[0][0]
        return probabilities


@functools.cache
def load_classifier(*, offline: bool, threads: int) -> Classifier:
    return Classifier(downloads.fetch(models.CLASSIFIER, offline=offline), threads)


def _resnet18(weights: dict[str, Floats]) -> bytes:
    net = Network()

    def convolve(x: str, conv: str, norm: str, stride: int = 1) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return net.convolve(x, weights[f"{conv}.weight"] * gain[:, None, None, None], bias, stride)

    x = net.step("Relu", convolve("input", "conv1", "bn1", 2))
    x = net.step("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}." for layer in (1, 2, 3, 4) for index in (0, 1)):
        stride = 2 if block + "downsample.0.weight" in weights else 1
        y = net.step("Relu", convolve(x, block + "conv1", block + "bn1", stride))
        y = convolve(y, block + "conv2", block + "bn2")
        x = convolve(x, block + "downsample.0", block + "downsample.1", 2) if stride == 2 else x
        x = net.step("Relu", net.step("Add", y, x))
    x = net.step("Flatten", net.step("GlobalAveragePool", x))
    head = net.constant(weights["fc.weight"]), net.constant(weights["fc.bias"])
    return net.serialise([net.step("Softmax", net.step("Gemm", x, *head, transB=1))])
