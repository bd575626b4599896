"""Trains the tagger's adapter or its screen, on one core. The same seed gives the same examples."""

import argparse
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from safetensors.torch import load_file
from torch import Tensor

from scripts.tagger.examples import Example, Examples
from scripts.tagger.labelled import ADDRESS, PERSON
from scripts.tagger.networks import CLASSES, SCREEN_KERNEL, Screen, Tagger
from trtguard.scan.detectors.text.tagger import models, tokenizer
from trtguard.scan.detectors.text.tagger.tokenizer import (
    FIRST,
    LAST,
    PADDING,
    LetterCase,
    PieceTokenizer,
)

_BATCH_TOKENS = 640


def padded(rows: list[np.ndarray], value: int) -> Tensor:
    table = np.full((len(rows), max(1, *map(len, rows))), value, np.int64)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(table)


def batches(examples: Examples, draw: random.Random) -> Iterator[tuple[Tensor, Tensor]]:
    """Tokens and labels, in batches of about one length. The label 0 is not trained on."""
    while True:
        drawn = sorted((examples.draw() for _ in range(600)), key=_length)
        groups: list[list[Example]] = [[]]
        for example in drawn:
            if (len(groups[-1]) + 1) * _length(example) > _BATCH_TOKENS:
                groups.append([])
            groups[-1].append(example)
        draw.shuffle(groups)
        for group in groups:
            tokens = [np.r_[FIRST, each.header, each.tokens, LAST] for each in group]
            labels = [np.r_[0, each.header * 0, each.labels, 0] for each in group]
            yield padded(tokens, PADDING), padded(labels, 0)


def _length(example: Example) -> int:
    return len(example.header) + len(example.tokens) + 2


def tagger_loss(tagger: Tagger, tokens: Tensor, labels: Tensor) -> Tensor:
    """How unlikely the tagger finds the classes that each label allows."""
    kept = labels > 0
    allowed = labels[kept, None] >> torch.arange(CLASSES) & 1
    chances = tagger(tokens)[kept].log_softmax(-1)
    return -chances.masked_fill(allowed == 0, -1e4).logsumexp(-1).sum() / _BATCH_TOKENS


def screen_loss(screen: Screen, examples: list[Example]) -> Tensor:
    gap = SCREEN_KERNEL - 1
    tokens, labels, header_of = [np.full(gap, PADDING)], [np.zeros(gap, int)], [np.zeros(gap, int)]
    for index, example in enumerate(examples):
        ends = np.append(tokenizer.line_starts(example.tokens[1:]) + 1, len(example.tokens))
        tokens.append(np.insert(example.tokens, ends.repeat(gap), PADDING))
        labels.append(np.insert(example.labels, ends.repeat(gap), 0))
        header_of.append(np.full(len(tokens[-1]), index))
    tokens, labels, header_of = map(np.concatenate, (tokens, labels, header_of))
    headers = padded([example.header for example in examples], PADDING)
    logits = screen(torch.from_numpy(tokens), headers, torch.from_numpy(header_of))
    is_word = tokenizer.cases(tokens[gap:-gap]) != LetterCase.SIGN
    labels, classes = labels[gap:-gap, None], np.array([PERSON, ADDRESS])
    is_class = labels == classes
    known = torch.from_numpy((is_class | (labels & classes == 0)) & (labels > 0) & is_word[:, None])
    targets = torch.from_numpy(is_class).float()
    return torch.nn.functional.binary_cross_entropy_with_logits(logits[known], targets[known])


def train(network: torch.nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 60, 1 - step / steps)
    )
    total = 0.0
    for step in range(1, steps + 1):
        (value := loss()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        total += value.item()
        if step % 100 == 0:
            print(f"Step {step} of {steps}: loss {total / 100:.4f}", flush=True)
            total = 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("adapter", "screen"))
    parser.add_argument("--sources", type=Path, required=True, help="the folder of clones")
    parser.add_argument("--out", type=Path, default=models.ADAPTER.parent)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    weights_file, vocabulary_file = (
        hf_hub_download(models.ENCODER, name, revision=models.REVISION)
        for name in ("model.safetensors", "tokenizer.json")
    )
    weights = load_file(weights_file)
    vocabulary = json.loads(Path(vocabulary_file).read_bytes())["model"]["vocab"]
    pieces, scores = zip(*vocabulary, strict=True)
    examples = Examples(options.sources, PieceTokenizer(pieces, scores), options.seed)
    if options.part == "adapter":
        network, stream = Tagger(weights), batches(examples, random.Random(options.seed))
        train(network, lambda: tagger_loss(network, *next(stream)), options.steps or 6400, 6e-4)
    else:
        network = Screen(weights["embeddings.word_embeddings.weight"])

        def loss() -> Tensor:
            return screen_loss(network, [examples.draw() for _ in range(128)])

        train(network, loss, options.steps or 6000, 3e-3)
    save_file(network.exported(), options.out / f"{options.part}.safetensors")


if __name__ == "__main__":
    main()
