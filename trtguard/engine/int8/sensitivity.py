"""How much noise each group of layers adds in INT8, and which are best left out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from trtguard.core.progress import progress
from trtguard.engine.accuracy.prepared_model import PreparedModel
from trtguard.engine.accuracy.tuning import TuningSet
from trtguard.engine.graph.layers import MacCounts
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser

# The multiply-accumulates that one ranking may spend: some ten seconds of one core.
_RANKING_MACS = 3e11
_FEWEST_SAMPLES = 3
# Leaving INT8 costs a conversion on each side, however small the layer. As a share of the mean.
_CONVERSION_COST = 0.1
# A signal-to-noise ratio of 40 dB, past which more accuracy is not worth any speed.
_NEGLIGIBLE_NOISE = 1e-4


@dataclass(frozen=True)
class Ranking:
    noise: Mapping[str, float]
    share: Mapping[str, float]  # Of the model's multiply-accumulates.

    def ordered(self) -> list[str]:
        """The groups, those first that remove the most noise for the least speed."""
        return sorted(self.noise, key=lambda group: -self.noise[group] / self._cost(group))

    def worth_sparing(self, most_share: float) -> list[str]:
        """The groups that add more than their part of the noise, up to a share of the work."""
        spared: list[str] = []
        noise, cost = sum(self.noise.values()), sum(map(self._cost, self.noise))
        for group in self.ordered()[:-1]:
            if noise < _NEGLIGIBLE_NOISE or self.noise[group] / self._cost(group) <= noise / cost:
                break
            if self.share[group] < most_share:
                spared.append(group)
                most_share -= self.share[group]
            noise, cost = noise - self.noise[group], cost - self._cost(group)
        return spared

    def _cost(self, group: str) -> float:
        return self.share[group] + _CONVERSION_COST / len(self.share)


def rank(
    prepared: PreparedModel,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    work: MacCounts,
    tuning: TuningSet,
) -> Ranking:
    """Quantise one group at a time. Rounding errors are independent, so their noises add up."""
    groups = quantiser.groups
    few = tuning.first(work.affords(_RANKING_MACS / len(groups)), fewest=_FEWEST_SAMPLES)
    noise = {}
    with (
        prepared.reference(few.source, None) as reference,
        progress("Ranking layers", len(groups)) as advance,
    ):
        for group in groups:
            alone = quantiser.trial(replace(scheme, int8=frozenset([group])))
            noise[group] = prepared.score(alone, reference, None).noise
            advance(1)
    shares = {group: work.share(layer.name for layer in groups[group]) for group in groups}
    return Ranking(noise, shares)
