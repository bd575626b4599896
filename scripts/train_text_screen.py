"""Train the small network that tells where in a picture there may be text. It needs PyTorch.

    python -m scripts.train_text_screen --fonts /usr/share/fonts

It learns from invented captions, signs and number plates on generated backgrounds, and sees no
photo. The shipped file was trained with Debian's fonts-{arphic-ukai, comic-neue,
crosextra-carlito, dejavu, freefont-ttf, inconsolata, lato, liberation, noto-cjk, ocr-b, open-sans,
opendin, roadgeek, roboto-unhinted, urw-base35, wqy-microhei, wqy-zenhei}.
"""

import argparse
import random
from pathlib import Path

import cv2
import numpy as np
import torch
from faker import Faker
from torch import nn

from scripts.drawn.backgrounds import background, radiograph, rng
from scripts.drawn.lettering import Lettering, letterings, paint, paragraphs
from trtguard.core.graph_builder import GraphBuilder
from trtguard.scan.detectors.pictures.text_screen import CELL, SCREEN

SIDE, BATCH = 96, 32
LAYERS = [(3, 8, 2), (8, 16, 2), (16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 32, 1), (32, 32, 1)]


def example(ground: np.ndarray, lines: list[Lettering]) -> tuple[np.ndarray, np.ndarray]:
    """A part of the background with up to three lines on it, and the mask of their boxes."""
    top, left = (random.randrange(side - SIDE + 1) for side in ground.shape[:2])
    rgb = ground[top : top + SIDE, left : left + SIDE, random.sample(range(3), 3)]
    rgb = np.ascontiguousarray(np.rot90(rgb, random.randrange(4)), np.float32)
    label = np.zeros((SIDE, SIDE), np.uint8)
    if random.random() < 0.4:  # Most of a photo is calmer than the backgrounds are.
        rgb += (rgb[::8, ::8].mean(axis=(0, 1)) - rgb) * random.uniform(0, 0.8)
    if random.random() < 0.08:  # Paper, a screen or a scanner's noise.
        noise = rng.normal(0, random.choice([0, 0, 3, 10, 40]), (SIDE, SIDE, random.choice([1, 3])))
        rgb[:] = noise + random.choice([0, 255, random.randrange(256)])
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        paint(rgb, label, random.choice(lines))
    pixels, turn = photographed(rgb), random.choice([0, 0, 0, 0, 0, 1, 2, 3])
    if random.random() < 0.1:
        pixels, label = pixels[:, ::-1], label[:, ::-1]
    return np.rot90(pixels, turn), np.rot90(label, turn)


def photographed(rgb: np.ndarray) -> np.ndarray:
    """The picture with some of a camera's faults: no colour, blur, haze, halos and compression."""
    if random.random() < 0.2:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if random.random() < 0.3:
        rgb = cv2.GaussianBlur(rgb, (5, 5), random.uniform(0.4, 1.1))
    if random.random() < 0.15:
        rgb += (rgb - cv2.GaussianBlur(rgb, (5, 5), 1)) * random.uniform(0.3, 1.5)
    if random.random() < 0.2:
        rgb = rgb * random.uniform(0.35, 1) + random.uniform(0, 60)
    pixels = rgb.clip(0, 255).astype(np.uint8)
    if random.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(40, 95)]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return pixels


def untrained() -> nn.Sequential:
    blocks = [
        (nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
        for before, after, stride in LAYERS
    ]
    return nn.Sequential(*(layer for block in blocks for layer in block), nn.Conv2d(32, 1, 1))


def folded(model: nn.Sequential) -> nn.Sequential:
    """The network with each batch normalisation folded into its convolution."""
    convs = (nn.utils.fuse_conv_bn_eval(*model[3 * i : 3 * i + 2]) for i in range(len(LAYERS)))
    layers = (layer for conv in convs for layer in (conv, nn.ReLU()))
    return nn.Sequential(*layers, model[-1]).requires_grad_()


def refine(model: nn.Sequential, fonts: Path, steps: int) -> nn.Sequential:
    """A short second stage with paragraphs, which the network would take for a pattern."""
    random.seed(1)
    Faker.seed(1)
    rng.bit_generator.state = np.random.default_rng(1).bit_generator.state
    grounds = [background() if index % 5 else radiograph() for index in range(2_500)]
    lines = letterings(fonts, 4_000)
    return train(model, grounds, lines + paragraphs(lines, 1_500), steps, rate=0.0006)


def train(
    model: nn.Sequential, grounds: list[np.ndarray], lines: list[Lettering], steps: int, rate: float
) -> nn.Sequential:
    """Backgrounds that the network has taken for text are shown to it more often."""
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.15)
    difficulty, mean_loss = np.ones(len(grounds)), 0.0
    for step in range(steps):
        chosen = rng.choice(len(grounds), BATCH, p=difficulty / difficulty.sum())
        pixels, labels = zip(*(example(grounds[index], lines) for index in chosen), strict=True)
        batch = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 127.5 - 1
        label = torch.from_numpy(np.stack(labels))[:, None]
        share = nn.functional.avg_pool2d(label / 255, CELL)
        is_text, is_clear, logits = share > 0.35, share == 0, model(batch)
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits, is_text.float(), (is_text | is_clear).float()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        false_alarm = (logits.detach().sigmoid() * is_clear).amax(dim=(1, 2, 3)).numpy()
        difficulty[chosen] = 0.5 * difficulty[chosen] + 0.5 * (false_alarm + 0.15)
        mean_loss += loss.item() / 500
        if step % 500 == 499:
            print(f"step {step + 1}: loss {mean_loss:.4f}", flush=True)
            mean_loss = 0.0
    return model.eval()


def export(model: nn.Sequential) -> bytes:
    graph, x = GraphBuilder(), "input"
    for index, (_, _, stride) in enumerate(LAYERS):
        conv = model[2 * index]
        weights = conv.weight.detach().numpy(), conv.bias.detach().numpy()
        x = graph.node("Relu", graph.convolve(x, *weights, stride))
    x = graph.convolve(x, model[-1].weight.detach().numpy(), model[-1].bias.detach().numpy())
    inputs, scores = {"input": ["batch", 3, "height", "width"]}, graph.node("Sigmoid", x)
    return graph.model("text_screen", inputs, {scores: None}).SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fonts", type=Path, required=True, help="Latin and Chinese fonts")
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--out", type=Path, default=SCREEN)
    options = parser.parse_args()
    random.seed(0)
    Faker.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    grounds = [background() if index % 16 else radiograph() for index in range(8_000)]
    lines = letterings(options.fonts, 12_000)
    model = folded(train(untrained(), grounds, lines, options.steps, rate=0.01))
    options.out.write_bytes(export(refine(model, options.fonts, options.steps // 8)))


if __name__ == "__main__":
    main()
