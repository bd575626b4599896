"""The INT8 graph: tuned on a few calibration samples, then repaired until it meets its budget."""

import math
from dataclasses import replace

from trtguard.calib.ranges.statistics import METHODS
from trtguard.core.progress import notice, progress
from trtguard.engine.accuracy.gate import shortfall
from trtguard.engine.accuracy.prefix_search import shortest_prefix
from trtguard.engine.accuracy.reference import Score
from trtguard.engine.accuracy.tuning import TuningSet, tuning_set
from trtguard.engine.graph.layers import Layer, find_layers
from trtguard.engine.int8.channels import measure_channels
from trtguard.engine.int8.eligibility import allowed_layers
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser
from trtguard.engine.int8.sensitivity import Ranking, rank
from trtguard.engine.task import RewriteTask, RewrittenGraph

# The multiply-accumulates that one trial may spend, and the pass that measures channels.
_TRIAL_MACS, _CHANNEL_MACS = 3e10, 1e11
_FEWEST_IN_TRIAL, _FEWEST_FOR_CHANNELS = 4, 16
# Of the methods that clip, MSE spares rare large values most, so it wins a near tie.
_FAVOUR = {"mse": 0.8}
_NO_GAIN = 1.02  # A tenth of a decibel.
# How many times the repair checks whether a layer that it took out can return to INT8.
_MOST_RETURNS = 8


def search_int8(task: RewriteTask, kept_fp32: set[str], excluded: set[str]) -> RewrittenGraph:
    """The best graph found. Whether it is good enough is for the gate to say."""
    layers = find_layers(task.prepared.model)
    allowed = allowed_layers(task.prepared.model, excluded)
    search = _Search(task, allowed, frozenset(kept_fp32))
    settings = task.options.quantize
    every = frozenset(search.quantiser.groups)
    if settings.search:
        usual = QuantisationScheme(settings.method or "mse", every, True, task.has_calibration_data)
        # Sparing comes first, because one fragile layer would drown out every other choice.
        scheme = search.repaired(search.tuned(search.spared(usual)))
    else:
        scheme = QuantisationScheme(settings.method or "entropy", every)
    spared = set(layers) - set(search.quantiser.layers(scheme.int8))
    graph = search.quantiser.graph(scheme)
    measurement = task.measurement(
        "int8",
        graph,
        search.score(scheme),
        method=scheme.method,
        kept_fp32=task.in_graph_order(kept_fp32),
        kept_fp16=task.in_graph_order({layer.name for layer in spared} - kept_fp32),
        steps=search.steps,
    )
    return RewrittenGraph(graph, measurement, task.ranges.calibrated(scheme.method))


class _Search:
    def __init__(self, task: RewriteTask, layers: list[Layer], kept_fp32: frozenset[str]) -> None:
        self._task, self._settings = task, task.options.quantize
        self._methods = (self._settings.method,) if self._settings.method else METHODS
        self._scores: dict[QuantisationScheme, Score] = {}
        self.steps: list[str] = []
        some = task.tuning.first(task.work.affords(_CHANNEL_MACS), fewest=_FEWEST_FOR_CHANNELS)
        channels = measure_channels(task.prepared, layers, some) if self._settings.search else {}
        self.quantiser = Quantiser(task.prepared, layers, kept_fp32, task.ranges, channels)

    def score(self, scheme: QuantisationScheme) -> Score:
        if scheme not in self._scores:
            graph, task = self.quantiser.graph(scheme), self._task
            self._scores[scheme] = task.prepared.score(graph, task.reference, "Measuring INT8")
        return self._scores[scheme]

    def tuned(self, scheme: QuantisationScheme) -> QuantisationScheme:
        """Choose the method, and whether to smooth and to correct biases."""
        task, noises = self._task, dict[QuantisationScheme, float]()
        few = task.tuning.first(task.work.affords(_TRIAL_MACS), fewest=_FEWEST_IN_TRIAL)
        smoothable = self.quantiser.smoothable(scheme.int8) if scheme.smoothed else []
        with (
            task.prepared.reference(few.source, None) as reference,
            progress("Tuning INT8", len(self._methods) + 1 + bool(smoothable)) as advance,
        ):

            def noise(candidate: QuantisationScheme) -> float:
                if candidate not in noises:
                    trial = self.quantiser.trial(candidate)
                    noises[candidate] = task.prepared.score(trial, reference, None).noise
                    advance(1)
                return noises[candidate]

            full = replace(scheme, smoothed=bool(smoothable))
            candidates = [replace(full, method=method) for method in self._methods]
            best = min(candidates, key=lambda c: noise(c) * _FAVOUR.get(c.method, 1))
            if len(candidates) > 1:
                ratios = ", ".join(f"{c.method} {_decibels(noise(c))}" for c in candidates)
                self.steps.append(f"Chose {best.method} from {ratios}, on {few.count} samples.")
            for switch, change in (
                ("smoothed", f"Smoothed the inputs of {_layers(len(smoothable))}"),
                ("corrected", "Corrected the biases for the rounding of the weights"),
            ):
                without = replace(best, **{switch: False})  # type: ignore[arg-type]
                if noise(without) <= noise(best) * _NO_GAIN:
                    best = without
                else:
                    gain = f"{_decibels(noise(without))} to {_decibels(noise(best))}"
                    self.steps.append(f"{change}: from {gain}.")
        return best

    def spared(self, scheme: QuantisationScheme) -> QuantisationScheme:
        """Keep the most sensitive layers out of INT8, as a margin for data unlike the samples."""
        least = max(1 - self._settings.spare_share, self._settings.min_int8_share)
        room = self._share(scheme) - least
        if room <= 1e-9 or len(scheme.int8) < 2:
            return scheme
        spared = self._rank(scheme, self._task.tuning).worth_sparing(room)
        if spared:
            count = _layers(len(self.quantiser.layers(spared)))
            self.steps.append(f"Ranked the layers by sensitivity, and kept {count} out of INT8.")
        return scheme.without(spared)

    def repaired(self, scheme: QuantisationScheme) -> QuantisationScheme:
        """The scheme if it meets the budget, else the nearest one that does, else the best."""
        if self._passes(scheme):
            return scheme
        failures = self.score(scheme).failures(self._task.options.accuracy.int8)
        self.steps.append(f"In INT8, {shortfall(failures[0])}.")
        notice(f"{self.steps[-1]} Repairing it.")
        best = self._best_variant(scheme)
        return best if self._passes(best) else self._with_fewer_layers(best)

    def _best_variant(self, scheme: QuantisationScheme) -> QuantisationScheme:
        """Try the other methods and switches on all samples, as the few tuned on can mislead."""
        # Max comes first: the usual cause is a rare large value that was clipped.
        methods = sorted(set(self._methods) - {scheme.method})
        methods.sort(key=lambda method: method != "max")
        changes: list[tuple[str, dict[str, object]]] = [
            (f"The {method} method", {"method": method}) for method in methods
        ]
        switched = "Leaving out bias correction" if scheme.corrected else "Bias correction"
        changes.append((switched, {"corrected": not scheme.corrected}))
        if scheme.smoothed:
            changes.append(("Leaving out smoothing", {"smoothed": False}))
        for name, change in changes:
            variant = replace(scheme, **change)  # type: ignore[arg-type]
            if self._passes(variant):
                self.steps.append(f"{name} met the budget.")
                return variant
            better = self.score(variant).noise < self.score(scheme).noise
            self.steps.append(f"{name} {'helped, but not enough' if better else 'did not help'}.")
            scheme = variant if better else scheme
        return scheme

    def _with_fewer_layers(self, failed: QuantisationScheme) -> QuantisationScheme:
        whole = replace(failed, int8=frozenset(self.quantiser.groups))
        with tuning_set(self._task.evaluation) as judged:
            ranking = self._rank(whole, judged)
        suspects: list[str] = []
        for group in ranking.ordered():
            rest = whole.without([*suspects, group])
            if rest.int8 and self._share(rest) >= self._settings.min_int8_share:
                suspects.append(group)
        count = shortest_prefix(len(suspects), lambda n: self._passes(whole.without(suspects[:n])))
        if count is None:
            least = f"{self._settings.min_int8_share:.0%}"
            self.steps.append(
                f"Keeping the most sensitive layers out of INT8 did not meet the budget while "
                f'{least} of the work, "quantize.min_int8_share", was left in it.'
            )
            return failed
        kept = suspects[:count]
        for group in sorted(kept[:-1], key=ranking.noise.__getitem__)[:_MOST_RETURNS]:
            if self._passes(whole.without(fewer := [g for g in kept if g != group])):
                kept = fewer
        number = _layers(len(self.quantiser.layers(kept)))
        self.steps.append(f"Ranked the layers again, and met the budget with {number} out of INT8.")
        return whole.without(kept)

    def _rank(self, scheme: QuantisationScheme, tuning: TuningSet) -> Ranking:
        return rank(self._task.prepared, self.quantiser, scheme, self._task.work, tuning)

    def _passes(self, scheme: QuantisationScheme) -> bool:
        return self.score(scheme).meets(self._task.options.accuracy.int8)

    def _share(self, scheme: QuantisationScheme) -> float:
        return self._task.work.share(layer.name for layer in self.quantiser.layers(scheme.int8))


def _decibels(noise: float) -> str:
    return f"{-10 * math.log10(max(noise, 1e-12)):.1f} dB"


def _layers(count: int) -> str:
    return f"{count} layer{'s' * (count != 1)}"
