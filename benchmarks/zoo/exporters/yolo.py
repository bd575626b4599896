"""Ultralytics detectors, written by Ultralytics' own exporter.

A random detector finds nothing, which tests nothing, and Ultralytics' weights are not used. So each
network keeps its 80 classes and learns to find reddish, greenish and bluish shapes.
"""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from ultralytics import RTDETR, YOLO
from ultralytics.cfg import get_cfg

from benchmarks.zoo.exporters.common import export_torchscript, settle_norms, train

_SIZE = 256  # A sixth of the work of the usual 640.
_TRAINING_SIZE = 128
_CLASSES = (0, 41, 79)  # One for each colour channel. They span the whole head.


def _clouds(random: np.random.Generator, size: int) -> np.ndarray:
    """A mottled, nearly grey surface."""
    cells = random.integers(2, 32)
    light = random.normal(random.uniform(0.15, 0.75), random.uniform(0, 0.2), (cells, cells, 1))
    coarse = light + random.normal(0, 0.02, (cells, cells, 3))
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _scenes(random: np.random.Generator, count: int, size: int) -> dict[str, Tensor]:
    """Polygons on mottled backgrounds, as a batch for Ultralytics' losses."""
    pictures, masks, labels = [], [], []
    for index in range(count):
        picture, mask = _clouds(random, size), np.zeros((size, size), np.uint8)
        for instance in range(1, random.integers(3, 5)):
            channel, corners = random.integers(3), random.choice([4, 6, 24])
            angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
            circle = np.stack([np.sin(angles), np.cos(angles)], 1)
            points = circle * random.uniform(0.12, 0.28, 2) + random.uniform(0.15, 0.85, 2)
            cv2.fillPoly(mask, [(points * size).astype(np.int32)], instance)
            tint = (np.eye(3)[channel] - 0.3) * random.uniform(0.15, 0.5)
            picture[mask == instance] = (_clouds(random, size) + tint)[mask == instance]
            low, high = points.min(0).clip(0, 1), points.max(0).clip(0, 1)
            labels.append([index, _CLASSES[channel], *(low + high) / 2, *high - low])
        pictures.append((picture + random.normal(0, 0.02, picture.shape)).clip(0, 1))
        masks.append(mask[::4, ::4])
    rows = torch.tensor(labels, dtype=torch.float32)
    return {
        "img": torch.tensor(np.stack(pictures), dtype=torch.float32).permute(0, 3, 1, 2),
        "masks": torch.tensor(np.stack(masks)),
        "batch_idx": rows[:, 0],
        "cls": rows[:, 1:2],
        "bboxes": rows[:, 2:],
    }


def _untrained(architecture: str) -> YOLO:
    torch.manual_seed(0)
    return (RTDETR if "rtdetr" in architecture else YOLO)(architecture)


@torch.no_grad()
def _raise_scores(
    layers: Sequence[nn.Module], network: nn.Module, pictures: Tensor, share: float
) -> None:
    """Shift the class logits until `share` of the rows score over a half.

    A briefly trained detector ranks its boxes well, and is confident of none.
    """
    best: list[Tensor] = []

    def record(layer: nn.Module, _: object, logits: Tensor) -> None:
        best.append(logits.amax(1 if isinstance(layer, nn.Conv2d) else -1).flatten())

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(record))
        network(pictures)
    for layer in layers:
        layer.bias -= torch.cat(best).quantile(1 - share)


@cache
def _trained(architecture: str) -> YOLO:
    yolo, random = _untrained(architecture), np.random.default_rng(0)
    network = copy.deepcopy(yolo.model)  # Training leaves its settings and its loss on the module.
    network.args = get_cfg()
    train(network, lambda: network(_scenes(random, 6, _TRAINING_SIZE))[0].sum(), 300)
    head, pictures = network.model[-1], _scenes(random, 16, _TRAINING_SIZE)["img"]
    settle_norms(network, network, pictures)
    for branch, share in (("cv3", 0.04), ("one2one_cv3", 0.01)):
        if levels := getattr(head, branch, None):
            _raise_scores([level[-1] for level in levels], network, pictures, share)
    yolo.model.load_state_dict(network.state_dict())
    return yolo


def _with_trained_layers(architecture: str) -> YOLO:
    """A network that starts from the layers that it shares with the trained segmenter."""
    yolo = _untrained(architecture)
    yolo.model.load(_trained("yolov8n-seg.yaml").model, verbose=False)
    return yolo


def _export(yolo: YOLO, path: Path, **options: bool) -> None:
    yolo.model.pt_path = str(path.with_suffix(".pt"))  # The export is named after it.
    yolo.export(format="onnx", imgsz=_SIZE, **options)


def segmenter(path: Path) -> None:
    _export(_trained("yolov8n-seg.yaml"), path)


def raw(path: Path) -> None:
    _export(_with_trained_layers("yolov8n.yaml"), path)


def dynamic(path: Path) -> None:
    _export(_with_trained_layers("yolov8n.yaml"), path, dynamic=True)


def with_nms(path: Path) -> None:
    _export(_with_trained_layers("yolov8n.yaml"), path, nms=True)


def end_to_end(path: Path) -> None:
    _export(_trained("yolo26n.yaml"), path, nms=False)


class TopKHead(nn.Module):
    """RT-DETR's deployed post-processing: the best pairs of box and class, in picture pixels."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = self.detector(images)[0].transpose(1, 2)
        centre, extent, scores = rows[..., :2], rows[..., 2:4], rows[..., 4:]
        boxes = torch.cat([centre - extent / 2, centre + extent / 2], -1) / _SIZE
        boxes = boxes * sizes.repeat(1, 2).unsqueeze(1)
        classes = len(self.detector.names)
        best, index = scores.flatten(1).topk(300)
        picked = (index // classes).unsqueeze(-1).repeat(1, 1, 4)
        return index % classes, boxes.gather(1, picked), best


def top_k_head(path: Path) -> None:
    model = TopKHead(_with_trained_layers("yolov8n.yaml").model)
    inputs = {"images": torch.zeros(1, 3, _SIZE, _SIZE)}
    inputs["orig_target_sizes"] = torch.tensor([[_SIZE, _SIZE]])
    export_torchscript(model, inputs, ["labels", "boxes", "scores"], path)


def rtdetr(path: Path) -> None:
    """RT-DETR's decoder on the trained backbone. It would take hours to train, so it is not."""
    yolo = _with_trained_layers("yolov8n-rtdetr.yaml")
    network, pictures = yolo.model, _scenes(np.random.default_rng(1), 4, _SIZE)["img"]
    decoder = network.eval().model[-1]
    for head in [decoder.enc_bbox_head, *decoder.dec_bbox_head]:
        nn.init.normal_(head.layers[-1].weight, std=0.03)  # At zero, no box leaves its anchor.
    nn.init.normal_(decoder.dec_score_head[-1].weight, std=0.15)
    settle_norms(decoder, network, pictures)
    _raise_scores(decoder.dec_score_head[-1:], network, pictures, share=0.05)
    _export(yolo, path)
