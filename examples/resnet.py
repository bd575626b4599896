"""Assemble timm's pretrained ResNet-18 or ResNet-50 as an ONNX model, without PyTorch.

python -m examples.resnet resnet18 resnet18.onnx

The weights are Apache-2.0. timm advises assuming that ImageNet's non-commercial terms apply too.
"""

import sys
from pathlib import Path

import onnx
from safetensors.numpy import load_file

from examples.hub import download
from trtguard.scan.detectors.pictures.resnet import assemble


def resnet(name: str) -> onnx.ModelProto:
    weights = load_file(download(f"timm/{name}.a1_in1k", "model.safetensors"))
    return assemble(weights, name, (224, 224))


if __name__ == "__main__":
    onnx.save(resnet(sys.argv[1]), Path(sys.argv[2]))
