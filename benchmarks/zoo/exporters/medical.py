"""MONAI's U-Nets, trained to find the bright and the dark blobs in a noisy scan."""

from pathlib import Path

import torch
from monai.losses import DiceCELoss
from monai.networks.nets import UNet
from monai.networks.utils import convert_to_onnx
from torch import Tensor
from torch.nn.functional import interpolate

from benchmarks.zoo.exporters.common import export_dynamo, train


def _trained(dimensions: int, size: int, count: int, norm: str) -> UNet:
    torch.manual_seed(0)
    model = UNet(dimensions, 1, 3, (8, 16, 32, 64), (2, 2, 2), num_res_units=2, norm=norm)
    criterion = DiceCELoss(to_onehot_y=True, softmax=True)
    mode = "bilinear" if dimensions == 2 else "trilinear"

    def loss() -> Tensor:
        field = interpolate(torch.randn(count, 1, *[5] * dimensions), size, mode=mode)
        scan = 0.5 + 0.25 * field + 0.05 * torch.randn_like(field)
        return criterion(model(scan), (field > 0.5) + 2 * (field < -0.5))

    train(model, loss, steps=120, rate=1e-2)
    return model


def unet_2d(path: Path) -> None:
    model = _trained(dimensions=2, size=64, count=8, norm="batch")
    export_dynamo(model, {"image": torch.zeros(2, 1, 128, 128)}, ["pred"], path)


def unet_3d(path: Path) -> None:
    convert_to_onnx(
        _trained(dimensions=3, size=32, count=1, norm="instance"),
        [torch.zeros(1, 1, 48, 48, 48)],
        input_names=["image"],
        output_names=["pred"],
        dynamic_axes={name: {0: "batch"} for name in ("image", "pred")},
        filename=path,
        dynamo=False,
    )
