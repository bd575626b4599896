"""Assemble timm's pretrained ResNet-18 or ResNet-50 as an ONNX model, without PyTorch.

python -m examples.resnet resnet18 resnet18.onnx
"""

import sys
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from trtguard.scan.detectors.pictures.resnet import assemble


def resnet(name: str) -> onnx.ModelProto:
    weights = load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
    return assemble(weights, name, (224, 224))


if __name__ == "__main__":
    onnx.save(resnet(sys.argv[1]), Path(sys.argv[2]))
