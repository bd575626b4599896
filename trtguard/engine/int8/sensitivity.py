"""How much noise each group of layers adds in INT8, and which are best left out of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trtguard.core.evidence import Metric
from trtguard.core.progress import progress
from trtguard.engine.accuracy.effort import Effort
from trtguard.engine.accuracy.tuning import TuningSet
from trtguard.engine.graph.editing import Array
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser
from trtguard.engine.task import RewriteTask

Block = tuple[str, ...]  # Groups of layers, in the graph's order.

# The share of the search's allowance that a ranking may spend, and the fewest trials that it makes.
_RANKING_SHARE, _FEWEST_TRIALS = 0.55, 6
# A block with this share of all the noise hides a fragile layer.
_SUSPECT_SHARE = 0.2
# How much an output that is within its budget counts in the ranking, beside one that is not.
_PASSING_WEIGHT = 0.05
# Leaving INT8 costs a conversion on each side, however small the layer. As a share of the mean.
_CONVERSION_COST = 0.1
# To be spared within the budget, a run of groups must take this share of the noise with it. Each
# share of the work, and each group, must earn these shares of the noise on top.
_LEAST_GAIN, _PRICE_OF_WORK, _PRICE_OF_GROUP = 0.06, 1.5, 0.005
# A signal-to-noise ratio of 40 dB, past which more accuracy is not worth any speed.
_NEGLIGIBLE_NOISE = 1e-4


@dataclass(frozen=True)
class Ranking:
    noise: Mapping[str, float]  # By group, in the graph's order.
    share: Mapping[str, float]  # Of the model's multiply-accumulates.

    def ordered(self) -> list[str]:
        """The groups, those first that remove the most noise for the least speed."""
        return sorted(self.noise, key=lambda group: -self.noise[group] / self._cost(group))

    def worth_sparing(self, most_share: float) -> list[Block]:
        """The runs of neighbouring groups that buy the most accuracy, up to a share of the work.

        A run leaves INT8 once and returns once, however long it is.
        """
        groups, blocks = tuple(self.noise), list[Block]()
        noise, share = (np.array([each[g] for g in groups]) for each in (self.noise, self.share))
        is_free = np.ones(len(groups), bool)
        while (total := noise[is_free].sum()) >= _NEGLIGIBLE_NOISE:
            # What each group buys, beyond what any work of its size would, and less a trifle.
            profit = noise / total - _PRICE_OF_WORK * share - _PRICE_OF_GROUP
            run = _best_run(np.where(is_free, profit, -np.inf), share, most_share)
            has_spared_neighbour = not is_free[max(run.start - 1, 0) : run.stop + 1].all()
            least = _LEAST_GAIN / 2 if has_spared_neighbour else _LEAST_GAIN
            if profit[run].sum() < least or is_free.sum() == len(groups[run]):
                break
            blocks.append(groups[run])
            is_free[run], most_share = False, most_share - share[run].sum()
        return blocks

    def removable(self, least_share: float) -> list[str]:
        """The groups that can leave INT8, worst first, while a share of the work stays in it."""
        groups, left = [], sum(self.share.values())
        for group in self.ordered():
            if left - self.share[group] >= least_share:
                groups.append(group)
                left -= self.share[group]
        return groups

    def quietest(self, least_share: float) -> frozenset[str]:
        """The groups that make up a share of the work with about the least noise."""
        taken: list[str] = []
        noise = share = 0.0
        covers = []  # The noise, how many of `taken`, and the group that completes them.
        for group in sorted(self.noise, key=lambda g: self.noise[g] / (self.share[g] or 1e-30)):
            if share + self.share[group] >= least_share:
                covers.append((noise + self.noise[group], len(taken), group))
            else:
                taken.append(group)
                noise, share = noise + self.noise[group], share + self.share[group]
        if not covers:
            return frozenset(taken)
        _, count, last = min(covers)
        return frozenset([*taken[:count], last])

    def _cost(self, group: str) -> float:
        return self.share[group] + _CONVERSION_COST / len(self.share)


def _best_run(profit: Array, share: Array, most_share: float) -> slice:
    """The neighbours with the most profit between them, of those within a share. It may be none."""
    best, most = slice(0, 0), 0.0
    for start in np.flatnonzero(profit > 0).tolist():
        fitting = int(np.searchsorted(np.cumsum(share[start:]), most_share))
        sums = np.cumsum(profit[start : start + fitting])
        if sums.max(initial=0) > most:
            best, most = slice(start, start + int(sums.argmax()) + 1), sums.max()
    return best


def rank(
    task: RewriteTask,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    samples: TuningSet,
    effort: Effort,
    *,
    earlier: Ranking | None = None,
    failures: Sequence[Metric] = (),
) -> Ranking:
    """Rank a scheme's groups, in a number of trials that does not grow with the layers.

    A repair passes its `failures`, whose outputs then count most, and a suspect block is followed
    to its fragile layer whatever the allowance. An `earlier` ranking guides this one, and is kept
    for the groups that the scheme has left out.
    """
    guide = earlier.noise if earlier else quantiser.expected_noise()
    expected = {group: guide[group] for group in quantiser.groups if group in scheme.groups}
    share = _RANKING_SHARE / 2 if earlier else _RANKING_SHARE
    trials, batches = effort.plan(share, len(expected), least=_FEWEST_TRIALS)
    extra = 2 * len(expected).bit_length() if failures else 0
    with (
        task.prepared.reference(samples.first(batches, fewest=1).source, None) as reference,
        progress("Ranking layers", None if extra else trials) as advance,
    ):

        def measure(block: Block) -> float:
            alone = quantiser.trial(replace(scheme, groups=frozenset(block)))
            score = task.prepared.score(alone, reference, None)
            advance(1)
            return (
                score.noise_of(failures) + _PASSING_WEIGHT * score.noise
                if failures
                else score.noise
            )

        noise = noise_by_blocks(expected, measure, trials, extra)
    shares = {
        group: task.work.share(layer.name for layer in layers)
        for group, layers in quantiser.groups.items()
    }
    return Ranking({**guide, **noise} if earlier else noise, shares)


def noise_by_blocks(
    expected: Mapping[str, float], measure: Callable[[Block], float], trials: int, extra: int = 0
) -> dict[str, float]:
    """Each group's noise at the outputs, from about `trials` measurements of whole blocks.

    Rounding errors are independent, so their noises add up. The noisiest block is split until the
    trials are spent, and `extra` more go to blocks that stand out. The groups of a block then share
    its noise in the proportion `expected`.
    """
    groups = tuple(expected)
    count = len(groups) if len(groups) <= trials else max(trials // 2, 1)
    cuts = (len(groups) * index // count for index in range(count + 1))
    blocks = {groups[start:end]: measure(groups[start:end]) for start, end in pairwise(cuts)}
    left = trials - count
    while divisible := [block for block in blocks if len(block) > 1]:
        worst, total = max(divisible, key=blocks.__getitem__), sum(blocks.values())
        is_suspect = blocks[worst] > _SUSPECT_SHARE * total
        if left + extra * is_suspect <= 0 or (total < _NEGLIGIBLE_NOISE and not extra):
            break
        whole, (quiet, loud) = blocks.pop(worst), _split(worst, expected)
        blocks[quiet] = measure(quiet)
        # The rest follows by subtraction, unless it would be a small difference of large figures.
        is_known = blocks[quiet] < whole / 2
        blocks[loud] = whole - blocks[quiet] if is_known else measure(loud)
        left -= 1 if is_known else 2
    noise: dict[str, float] = {}
    for block, measured in blocks.items():
        noise |= dict(zip(block, (measured * _parts(block, expected)).tolist(), strict=True))
    return {group: noise[group] for group in groups}


def _split(block: Block, expected: Mapping[str, float]) -> Sequence[Block]:
    """Two parts of a block, the one that should be quieter first."""
    parts = _parts(block, expected)
    if parts.max() > 0.5:
        at = int(parts.argmax())
        return block[:at] + block[at + 1 :], block[at : at + 1]
    before = np.cumsum(parts)[:-1]
    cut = int(np.abs(before - 0.5).argmin())
    halves = block[: cut + 1], block[cut + 1 :]
    return halves if before[cut] <= 0.5 else halves[::-1]


def _parts(block: Block, expected: Mapping[str, float]) -> Array:
    """Each group's expected part of a block's noise. None is ruled out, as this is only a guess."""
    parts = np.array([expected[group] for group in block], float)
    parts += float(np.median(parts)) / 4 + math.ulp(1.0)
    return np.asarray(parts / parts.sum())
