"""Pretrained classifiers from timm, and torchvision's SSD."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from benchmarks.zoo.exporters.common import export_dynamo, export_torchscript, settle_norms

_RESNET = "hf-hub:timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"
_MOBILENET = "hf-hub:timm/mobilenetv3_small_100.lamb_in1k@76b303ec28c466e9df37f4745dfb7aef20ab87ae"


class WithPreprocessing(nn.Module):
    """Takes a decoder's frames as they are, and returns probabilities."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(model.pretrained_cfg[name]).view(1, 3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.permute(0, 3, 1, 2).float() / 255
        return self.model((pixels - self.mean) / self.std).softmax(-1)


class RawSsd(nn.Module):
    """SSDLite without its decoding and NMS: each prior's offsets and class probabilities."""

    def __init__(self) -> None:
        super().__init__()
        detector = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=6)
        self.backbone, self.head = detector.backbone, detector.head

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        found = self.head(list(self.backbone(images).values()))
        return found["bbox_regression"], found["cls_logits"].softmax(-1)


def ssdlite(path: Path) -> None:
    torch.manual_seed(0)
    model = RawSsd()
    pictures = nn.functional.interpolate(torch.randn(16, 3, 10, 10), size=320, mode="bicubic")
    settle_norms(model, model, pictures)  # Without any statistics, the signal dies out.
    export_torchscript(model, {"images": pictures[:1]}, ["offsets", "scores"], path)


def resnet18(path: Path) -> None:
    model = timm.create_model(_RESNET, pretrained=True)
    export_torchscript(model, {"input": torch.zeros(1, 3, 224, 224)}, ["output"], path)


def resnet18_uint8(path: Path) -> None:
    model = WithPreprocessing(timm.create_model(_RESNET, pretrained=True))
    image = torch.zeros(1, 224, 224, 3, dtype=torch.uint8)
    export_torchscript(model, {"image": image}, ["probabilities"], path)


def mobilenet(path: Path) -> None:
    model = timm.create_model(_MOBILENET, pretrained=True, exportable=True)
    export_dynamo(model, {"input": torch.zeros(2, 3, 224, 224)}, ["logits"], path)
