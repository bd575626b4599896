"""An INT8 or FP8 graph: tuned on a few samples, then repaired until it meets its budget."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from trtguard.core.evidence import Method
from trtguard.core.progress import progress
from trtguard.core.report import count
from trtguard.engine.accuracy.candidates import CandidateGraphs
from trtguard.engine.accuracy.effort import Effort
from trtguard.engine.fp16.overflow import size_arithmetic
from trtguard.engine.graph.layers import Layer, find_layers
from trtguard.engine.graph.quantised_types import FP8, INT8, QuantisedType
from trtguard.engine.int8.channels import Channels, measure_channels
from trtguard.engine.int8.eligibility import allowed_layers
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser
from trtguard.engine.int8.repair import Repair
from trtguard.engine.int8.sensitivity import Ranking, rank
from trtguard.engine.int8.slow_layers import slow_layers
from trtguard.engine.task import RewriteTask, RewrittenGraph

# The shares of the search's allowance for measuring channels and for tuning. Ranking has the rest.
_CHANNEL_SHARE, _TUNING_SHARE = 0.12, 0.33
# Equalisation and smoothing are sized by the channels' peaks, which a few samples would miss.
_FEWEST_FOR_CHANNELS = 24
# The share of the work that may stay in FP16 for accuracy's sake, if the settings give none.
_SPARE_SHARE = 0.05
# The methods that most often win come first, for a model that cannot afford to try them all.
_METHODS: tuple[Method, ...] = ("mse", "max", "percentile", "entropy")
# Of the methods that clip, MSE spares rare large values most, so it wins a near tie. Ranges
# with headroom spare them anyway.
_FAVOUR = {"mse": 0.8}
# Within a tenth of a decibel, smoothing goes, as it costs time, and bias correction stays.
_LEAST_GAIN = {"smoothed": 1.02, "corrected": 1 / 1.02}


def search_quantised(
    task: RewriteTask, kind: QuantisedType, kept_fp32: set[str], excluded: set[str]
) -> RewrittenGraph:
    """The best graph found. Whether it is good enough is for the gate to say."""
    settings, effort, steps = task.options.quantize, Effort.of(task), list[str]()
    layers = _layers_to_quantise(task, kind, excluded, steps)
    quantiser = Quantiser(
        task.prepared,
        kind,
        layers,
        frozenset(kept_fp32),
        task.ranges,
        _channels(task, layers, effort) if settings.search else {},
        may_rescale=task.has_calibration_data or bool(task.stored_channels),
    )
    if evened := len(quantiser.equalisation.factors):
        steps.append(f"Equalised the channels of {count(evened, 'tensor')}.")
    budget, every = task.budget(kind.precision), frozenset(quantiser.groups)
    candidates = CandidateGraphs(task, quantiser.graph, budget, f"Measuring {kind}")
    methods = (settings.method,) if settings.method else _METHODS
    if kind is FP8:  # Its steps shrink with the values, so clipping would gain it nothing.
        methods = ("max",)
    if settings.search:
        scheme = QuantisationScheme(methods[0], every, corrected=True, smoothed=True)
        # Sparing comes first, because one fragile layer would drown out every other choice.
        scheme, ranking = _spared(task, quantiser, scheme, effort, steps)
        scheme = _tuned(task, quantiser, scheme, methods, effort, steps)
        scheme = Repair(task, quantiser, candidates, methods, steps).repaired(scheme, ranking)
    else:
        scheme = QuantisationScheme("entropy" if len(methods) > 1 else methods[0], every)
    spared = {layer.name for layer in find_layers(task.prepared.model)}
    spared -= {layer.name for layer in quantiser.layers(scheme.groups)}
    graph, wide = candidates.graph(scheme), {*kept_fp32, *size_arithmetic(task.prepared.model)}
    measurement = task.measurement(
        kind.precision,
        graph,
        candidates.score(scheme),
        method=scheme.method,
        kept_fp32=task.in_graph_order(kept_fp32),
        kept_fp16=task.in_graph_order(spared - wide),
        steps=steps,
    )
    # A calibration cache is for INT8, and for the model as it was before any equalisation.
    ranges = task.ranges.calibrated(scheme.method) if kind is INT8 else {}
    return RewrittenGraph(graph, measurement, ranges)


def _layers_to_quantise(
    task: RewriteTask, kind: QuantisedType, excluded: set[str], steps: list[str]
) -> list[Layer]:
    model = task.prepared.model
    layers = allowed_layers(model, excluded)
    for slow in slow_layers(model, layers, task.work, kind, task.options.quantize):
        layers = [layer for layer in layers if layer.name not in slow.names]
        kept = count(len(slow.names), "layer")
        steps.append(f"Kept {kept} out of {kind}, which is no faster for {slow.reason}.")
    if kind is FP8:  # Three bits of mantissa are too few for a shortcut, which no sum averages.
        return [
            replace(layer, sites=tuple(site for site in layer.sites if site.node == layer.name))
            for layer in layers
        ]
    return layers


def _channels(task: RewriteTask, layers: Sequence[Layer], effort: Effort) -> Channels:
    if task.stored_channels:
        return task.stored_channels
    _, batches = effort.plan(_CHANNEL_SHARE, 1, least=1)
    fewest = min(_FEWEST_FOR_CHANNELS, max(len(task.tuning.chosen) // 2, 1))
    few = task.tuning.first(batches, fewest=fewest)
    return measure_channels(task.prepared.model, task.prepared.weight_store, layers, few)


def _spared(
    task: RewriteTask,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    effort: Effort,
    steps: list[str],
) -> tuple[QuantisationScheme, Ranking | None]:
    """Keep the most sensitive blocks in FP16, as a margin for data unlike the samples."""
    settings = task.options.quantize
    share = task.work.share(layer.name for layer in quantiser.layers(scheme.groups))
    if settings.spare_share is None:
        # The layers that are out already count, but cannot take up all of the room.
        room = max(share - (1 - _SPARE_SHARE), _SPARE_SHARE / 2)
    else:
        room = share - (1 - settings.spare_share)
    room = min(room, share - settings.min_int8_share)
    if room <= 1e-9 or len(scheme.groups) < 2:
        return scheme, None
    ranking = rank(task, quantiser, scheme, task.tuning, effort)
    blocks = ranking.worth_sparing(room)
    if spared := [group for block in blocks for group in block]:
        kept = f"{quantiser.counted(spared)} in {count(len(blocks), 'block')}"
        steps.append(f"Ranked the layers by sensitivity, and kept {kept} out of {quantiser.kind}.")
    return scheme.without(spared), ranking


def _tuned(
    task: RewriteTask,
    quantiser: Quantiser,
    scheme: QuantisationScheme,
    methods: Sequence[Method],
    effort: Effort,
    steps: list[str],
) -> QuantisationScheme:
    """Choose the method, and whether to smooth and to correct biases.

    A switch that there is no time to try stays on: each seldom does harm.
    """
    smoothable = quantiser.smoothable(scheme.groups)
    best = replace(scheme, smoothed=bool(smoothable))
    switches = {"smoothed": f"Smoothed the inputs of {quantiser.counted(smoothable)}"}
    switches = switches if smoothable else {}
    switches["corrected"] = "Corrected the biases for the rounding of the weights"
    trials, batches = effort.plan(_TUNING_SHARE, len(methods) + len(switches), least=2)
    methods, few = methods[:trials], task.tuning.first(batches, fewest=1)
    with (
        task.prepared.reference(few.source, None) as reference,
        progress(f"Tuning {quantiser.kind}", trials) as advance,
    ):

        @cache
        def noise(candidate: QuantisationScheme) -> float:
            score = task.prepared.score(quantiser.trial(candidate), reference, None)
            advance(1)
            return score.noise

        by_method = [replace(best, method=method) for method in methods]
        favour = {} if task.ranges.headroom else _FAVOUR
        best = min(by_method, key=lambda each: noise(each) * favour.get(each.method, 1))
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
