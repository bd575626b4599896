"""Train the small network that tells where in a picture there may be text. It needs PyTorch.

    python -m scripts.train_text_screen --data DIR --photos DIR --fonts /usr/share/fonts

It learns from invented captions drawn on photos and on plain backgrounds, and from the text that
PP-OCR finds in the photos themselves. Every fifth photo is kept back for the benchmark.
"""

import random
from pathlib import Path

import cv2
import numpy as np
import torch
from faker import Faker
from PIL import Image, ImageDraw, ImageFont
from torch import nn

from benchmarks.measure import arguments, labelled_photos
from trtguard.core.graph_builder import GraphBuilder
from trtguard.scan.detectors.pictures.ocr import extent, load_ocr
from trtguard.scan.detectors.pictures.pixels import resized
from trtguard.scan.detectors.pictures.text_screen import CELL, SCREEN

SIDE, BATCH = 96, 32
LAYERS = [(3, 8, 2), (8, 16, 2), (16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 32, 1), (32, 32, 1)]
COLOURS = [(255,) * 3, (0,) * 3] * 3 + [(255, 255, 0), (255, 0, 0), (0, 255, 0), (255, 140, 0)]
UNSURE = 128  # In a label: text that is too small or too large to count at this scale.


def captions(fonts: Path, count: int) -> list[np.ndarray]:
    """Lines of text as coverage masks."""
    files = sorted(fonts.rglob("*.tt[fc]"))
    chinese = [file for file in files if "CJK" in file.name]
    latin = [file for file in files if "CJK" not in file.name and "Emoji" not in file.name]
    english, mandarin = Faker("en_US"), Faker("zh_CN")
    kinds = ("name", "email", "phone_number", "ssn", "date", "street_address", "sentence")
    masks = []
    for _ in range(count):
        is_chinese, size = random.random() < 0.25, round(8 * 6 ** (random.random() ** 1.5))
        text = getattr(mandarin if is_chinese else english, random.choice(kinds))()[:20]
        if is_chinese or random.random() < 0.85:
            size = max(size, 11) if is_chinese else size
            font = ImageFont.truetype(random.choice(chinese if is_chinese else latin), size)
        else:
            font = random.choice([ImageFont.load_default(size), ImageFont.load_default_imagefont()])
        image = Image.new("L", (22 * max(size, 12), 3 * max(size, 12)))
        draw = ImageDraw.Draw(image)
        draw.fontmode = "1" if random.random() < 0.1 else "L"
        draw.text((2, 2), text.upper() if random.random() < 0.35 else text, 255, font)
        if not is_chinese and random.random() < 0.12:
            image = stroked(text, max(size, 10))
        image = image.crop(image.getbbox())
        width = max(1, round(image.width * random.choice([1, 1, random.uniform(0.7, 1.3)])))
        masks.append(np.array(image.resize((width, image.height))))
    return masks


def stroked(text: str, size: int) -> Image.Image:
    """A caption in one of OpenCV's fonts, which many programs burn into pictures."""
    mask = np.zeros((3 * size, 22 * size), np.uint8)
    font, thickness = random.randrange(5), random.randint(1, 1 + size // 16)
    cv2.putText(mask, text, (2, 2 * size), font, size / 28, 255, thickness)
    return Image.fromarray(mask)


def backgrounds(paths: list[Path]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Photos at two scales, each with a mask of its own text."""
    found = []
    for path in paths:
        photo = np.array(Image.open(path).convert("RGB"))
        photo = resized(photo, min(1, 640 / max(photo.shape)))
        lines = list(load_ocr().find_lines(photo))
        for scale in (1, 1, 1, 0.4):
            rgb = resized(photo, scale)
            label = np.zeros(rgb.shape[:2], np.uint8)
            for corners in lines:
                long, short = np.multiply(extent(corners), scale)
                if long < 1.5 * short:  # A single letter, or more often a leaf or a window.
                    continue
                value = 255 if 12 < short < 56 and long > 3 * short else UNSURE
                cv2.fillPoly(label, [np.int32(corners * scale)], value)
            if min(rgb.shape[:2]) >= SIDE:
                found.append((rgb, label))
    return found


def example(photos, masks, rng) -> tuple[np.ndarray, np.ndarray]:
    rgb, label = random.choice(photos)
    top, left = (random.randrange(side - SIDE + 1) for side in label.shape)
    rgb = rgb[top : top + SIDE, left : left + SIDE].astype(np.float32)
    label = label[top : top + SIDE, left : left + SIDE].copy()
    if random.random() < 0.15:  # Paper, a screen or a scanner's noise.
        noise = rng.normal(0, random.choice([0, 0, 3, 10, 40]), (SIDE, SIDE, random.choice([1, 3])))
        rgb[:], label[:] = noise + random.choice([0, 255, random.randrange(256)]), 0
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        draw_caption(rgb, label, random.choice(masks))
    if random.random() < 0.25:
        rgb[:] = rgb.mean(axis=2, keepdims=True)
    if random.random() < 0.15:
        rgb = cv2.GaussianBlur(rgb, (3, 3), random.uniform(0.4, 0.9))
    if random.random() < 0.2:
        rgb = rgb * random.uniform(0.35, 1) + random.uniform(0, 60)
    pixels = rgb.clip(0, 255).astype(np.uint8)
    if random.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(50, 95)]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    turn = random.choice([0, 0, 0, 0, 1, 2, 3])
    if random.random() < 0.1:
        pixels, label = pixels[:, ::-1], label[:, ::-1]
    return np.rot90(pixels, turn), np.rot90(label, turn)


def draw_caption(rgb: np.ndarray, label: np.ndarray, mask: np.ndarray) -> None:
    height, width = mask.shape
    angle = random.uniform(-30, 30) if random.random() < 0.15 else 0
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    left = random.randint(min(40 - width, 0), SIDE - 40)
    matrix[:, 2] += left, random.randint(-height // 4, SIDE - height * 3 // 4)
    cover = cv2.warpAffine(mask, matrix, (SIDE, SIDE))[..., None] / np.float32(255)
    box = cv2.warpAffine(np.full_like(mask, 255), matrix, (SIDE, SIDE)) > 127
    if not box.any() or label[box].any():
        return
    ground = rgb[box].mean(axis=0)
    colours = [*random.sample(COLOURS, 3), (random.randrange(256),) * 3, random.randbytes(3)]
    for colour in random.sample(colours, len(colours)):
        if np.abs(ground - (ink := np.float32(list(colour)))).mean() > 50:
            rgb += cover * (ink - rgb)
            label[box] = 255
            return


def train(photos, masks, steps: int) -> nn.Sequential:
    blocks = [
        (nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
        for before, after, stride in LAYERS
    ]
    model = nn.Sequential(*(layer for block in blocks for layer in block), nn.Conv2d(32, 1, 1))
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    rng, mean_loss = np.random.default_rng(0), 0.0
    for step in range(steps):
        pixels, labels = zip(*(example(photos, masks, rng) for _ in range(BATCH)), strict=True)
        batch = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 127.5 - 1
        label = torch.from_numpy(np.stack(labels))[:, None]
        share = nn.functional.avg_pool2d((label == 255).float(), CELL)
        is_clear = nn.functional.avg_pool2d((label > 0).float(), CELL) == 0
        is_text = share > 0.35
        loss = nn.functional.binary_cross_entropy_with_logits(
            model(batch), is_text.float(), (is_text | is_clear).float()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        mean_loss += loss.item() / 500
        if step % 500 == 499:
            print(f"step {step + 1}: loss {mean_loss:.4f}", flush=True)
            mean_loss = 0.0
    return model.eval()


def export(model: nn.Sequential) -> bytes:
    graph, x = GraphBuilder(), "input"
    for index, (_, _, stride) in enumerate(LAYERS):
        conv = nn.utils.fuse_conv_bn_eval(model[3 * index], model[3 * index + 1])
        weights = conv.weight.detach().numpy(), conv.bias.detach().numpy()
        x = graph.node("Relu", graph.convolve(x, *weights, stride))
    x = graph.convolve(x, model[-1].weight.detach().numpy(), model[-1].bias.detach().numpy())
    inputs, scores = {"input": ["batch", 3, "height", "width"]}, graph.node("Sigmoid", x)
    return graph.model("text_screen", inputs, {scores: None}).SerializeToString()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--fonts", type=Path, required=True, help="Latin and CJK fonts")
    parser.add_argument("--steps", type=int, default=9_000)
    options = parser.parse_args()
    random.seed(0)
    Faker.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows = labelled_photos(options.data, options.photos)
    photos = backgrounds([path for index, (path, _, _) in enumerate(rows) if index % 5])
    SCREEN.write_bytes(export(train(photos, captions(options.fonts, 8_000), options.steps)))


if __name__ == "__main__":
    main()
