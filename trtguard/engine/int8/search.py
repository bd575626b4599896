"""The INT8 graph: tuned on a few calibration samples, then repaired until it meets its budget."""

import math
from dataclasses import replace
from functools import cache

from trtguard.core.evidence import Method
from trtguard.core.progress import progress
from trtguard.engine.accuracy.candidates import CandidateGraphs
from trtguard.engine.accuracy.effort import Effort
from trtguard.engine.fp16.overflow import size_arithmetic
from trtguard.engine.graph.layers import find_layers
from trtguard.engine.int8.channels import measure_channels
from trtguard.engine.int8.eligibility import allowed_layers
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser
from trtguard.engine.int8.repair import Int8Repair
from trtguard.engine.int8.sensitivity import Ranking, rank
from trtguard.engine.task import RewriteTask, RewrittenGraph

# The shares of the search's allowance for measuring channels and for tuning. Ranking has the rest.
_CHANNEL_SHARE, _TUNING_SHARE = 0.12, 0.33
# Smoothing is sized by the channels' peaks, which a few samples would miss.
_FEWEST_FOR_CHANNELS = 16
# The methods that most often win come first, for a model that cannot afford to try them all.
_METHODS: tuple[Method, ...] = ("mse", "max", "percentile", "entropy")
# Of the methods that clip, MSE spares rare large values most, so it wins a near tie.
_FAVOUR = {"mse": 0.8}
# Within a tenth of a decibel, smoothing goes, as it costs time, and bias correction stays.
_LEAST_GAIN = {"smoothed": 1.02, "corrected": 1 / 1.02}


def search_int8(task: RewriteTask, kept_fp32: set[str], excluded: set[str]) -> RewrittenGraph:
    """The best graph found. Whether it is good enough is for the gate to say."""
    settings, effort, steps = task.options.quantize, Effort.of(task), list[str]()
    layers, channels = allowed_layers(task.prepared.model, excluded), {}
    if settings.search:
        _, batches = effort.plan(_CHANNEL_SHARE, 1, least=1)
        fewest = min(_FEWEST_FOR_CHANNELS, len(task.tuning.chosen) // 4)
        channels = measure_channels(
            task.prepared, layers, task.tuning.first(batches, fewest=fewest)
        )
    quantiser = Quantiser(task.prepared, layers, frozenset(kept_fp32), task.ranges, channels)
    candidates = CandidateGraphs(task, quantiser.graph, task.budget("int8"), "Measuring INT8")
    every = frozenset(quantiser.groups)
    if settings.search:
        scheme = QuantisationScheme(
            settings.method or "mse", every, True, task.has_calibration_data
        )
        # Sparing comes first, because one fragile layer would drown out every other choice.
        scheme, ranking = _spared(task, quantiser, scheme, effort, steps)
        scheme = _tuned(task, quantiser, scheme, effort, steps)
        scheme = Int8Repair(task, quantiser, candidates, steps).repaired(scheme, ranking)
    else:
        scheme = QuantisationScheme(settings.method or "entropy", every)
    spared = set(find_layers(task.prepared.model)) - set(quantiser.layers(scheme.int8))
    graph, wide = candidates.graph(scheme), {*kept_fp32, *size_arithmetic(task.prepared.model)}
    measurement = task.measurement(
        "int8",
        graph,
        candidates.score(scheme),
        method=scheme.method,
        kept_fp32=task.in_graph_order(kept_fp32),
        kept_fp16=task.in_graph_order({layer.name for layer in spared} - wide),
        steps=steps,
    )
    return RewrittenGraph(graph, measurement, task.ranges.calibrated(scheme.method))


def _spared(
    task: RewriteTask,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    effort: Effort,
    steps: list[str],
) -> tuple[QuantisationScheme, Ranking | None]:
    """Keep the most sensitive layers out of INT8, as a margin for data unlike the samples."""
    settings = task.options.quantize
    share = task.work.share(layer.name for layer in quantiser.layers(scheme.int8))
    room = share - max(1 - settings.spare_share, settings.min_int8_share)
    if room <= 1e-9 or len(scheme.int8) < 2:
        return scheme, None
    ranking = rank(task, quantiser, scheme, task.tuning, effort)
    if spared := ranking.worth_sparing(room):
        count = quantiser.counted(spared)
        steps.append(f"Ranked the layers by sensitivity, and kept {count} out of INT8.")
    return scheme.without(spared), ranking


def _tuned(
    task: RewriteTask,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    effort: Effort,
    steps: list[str],
) -> QuantisationScheme:
    """Choose the method, and whether to smooth and to correct biases.

    A switch that there is no time to try stays on: each seldom does harm.
    """
    smoothable = quantiser.smoothable(scheme.int8) if scheme.smoothed else []
    best = replace(scheme, smoothed=bool(smoothable))
    switches = {"smoothed": f"Smoothed the inputs of {quantiser.counted(smoothable)}"}
    switches = switches if smoothable else {}
    switches["corrected"] = "Corrected the biases for the rounding of the weights"
    methods = (scheme.method,) if task.options.quantize.method else _METHODS
    trials, batches = effort.plan(_TUNING_SHARE, len(methods) + len(switches), least=2)
    methods, few = methods[:trials], task.tuning.first(batches, fewest=1)
    with (
        task.prepared.reference(few.source, None) as reference,
        progress("Tuning INT8", trials) as advance,
    ):

        @cache
        def noise(candidate: QuantisationScheme) -> float:
            score = task.prepared.score(quantiser.trial(candidate), reference, None)
            advance(1)
            return score.noise

        by_method = [replace(best, method=method) for method in methods]
        best = min(by_method, key=lambda each: noise(each) * _FAVOUR.get(each.method, 1))
        if len(by_method) > 1:
            ratios = ", ".join(f"{each.method} {_decibels(noise(each))}" for each in by_method)
            steps.append(f"Chose {best.method} from {ratios}, on {few.count} samples.")
        for index, (switch, change) in enumerate(switches.items(), len(methods)):
            without = replace(best, **{switch: False})  # type: ignore[arg-type]
            if index >= trials:
                steps.append(f"{change}.")
            elif noise(without) <= noise(best) * _LEAST_GAIN[switch]:
                best = without
            else:
                gain = f"{_decibels(noise(without))} to {_decibels(noise(best))}"
                steps.append(f"{change}: from {gain}.")
    return best


def _decibels(noise: float) -> str:
    return f"{-10 * math.log10(max(noise, 1e-12)):.1f} dB"
