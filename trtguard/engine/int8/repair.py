"""Bringing an INT8 or FP8 graph within its budget: other settings first, and then fewer layers."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import accumulate

from trtguard.core.evidence import Method
from trtguard.core.progress import notice
from trtguard.engine.accuracy.candidates import CandidateGraphs
from trtguard.engine.accuracy.gate import shortfall
from trtguard.engine.accuracy.prefix_search import shortest_prefix
from trtguard.engine.int8.quantiser import QuantisationScheme, Quantiser
from trtguard.engine.int8.sensitivity import Ranking, rank
from trtguard.engine.task import RewriteTask

# A setting that is not enough must cut the noise to this share: a fragile layer drowns out less.
_CLEAR_GAIN = 0.8
# Each guess at the layers to take out aims this many times below the noise that would just pass.
_MARGINS = (1.3, 2.5, 6, 24)
# How many times the repair checks whether a layer that it took out can return to INT8.
_MOST_RETURNS = 8


class Repair:
    def __init__(
        self,
        task: RewriteTask,
        quantiser: Quantiser,
        candidates: CandidateGraphs[QuantisationScheme],
        methods: Collection[Method],
        steps: list[str],
    ) -> None:
        self._task, self._quantiser, self._candidates = task, quantiser, candidates
        self._settings, self._methods, self._steps = task.options.quantize, methods, steps

    def repaired(self, scheme: QuantisationScheme, earlier: Ranking | None) -> QuantisationScheme:
        """The scheme if it meets the budget, else the nearest one that does, else the best."""
        candidates, kind = self._candidates, self._quantiser.kind
        if not (failures := candidates.score(scheme).failures(candidates.budget)):
            return scheme
        self._steps.append(f"In {kind}, {shortfall(failures[0])}.")
        notice(f"{self._steps[-1]} Repairing it.")
        with candidates.repairing(scheme) as samples:
            best = self._best_variant(scheme)
            if candidates.passes(best):
                return best
            ranking = rank(
                self._task,
                self._quantiser,
                best,
                samples,
                candidates.effort,
                earlier=earlier,
                failures=failures,
            )
            repaired = self._with_fewer_layers(best, ranking) or self._last_resort(best, ranking)
        if repaired is None:
            self._steps.append(
                f"Keeping the most sensitive layers out of {kind} did not meet the budget while "
                f'{self._settings.min_int8_share:.0%} of the work, "quantize.min_int8_share", was '
                "left in it."
            )
            return best
        spared = self._quantiser.counted(self._quantiser.groups.keys() - repaired.groups)
        self._steps.append(f"Ranked the layers, and met the budget with {spared} out of {kind}.")
        return repaired

    def _best_variant(self, scheme: QuantisationScheme) -> QuantisationScheme:
        """Try the other methods and switches again, as the few samples tuned on can mislead."""
        for index, (name, change) in enumerate(self._changes(scheme)):
            if index and not self._candidates.has_time(_MOST_RETURNS):
                break  # Tuning has compared the rest, so the time is better spent on layers.
            variant = replace(scheme, **change)  # type: ignore[arg-type]
            if self._candidates.passes(variant):
                self._steps.append(f"{name} met the budget.")
                return variant
            better = self._candidates.noise_ratio(variant, scheme) < _CLEAR_GAIN
            self._steps.append(
                f"{name} {'helped, but not enough' if better else 'was no clear gain'}."
            )
            scheme = variant if better else scheme
        return scheme

    def _changes(self, scheme: QuantisationScheme) -> Iterator[tuple[str, dict[str, object]]]:
        # Max comes first: the usual cause is a rare large value that was clipped.
        others = set(self._methods) - {scheme.method}
        for method in sorted(others, key=lambda method: (method != "max", method)):
            yield f"The {method} method", {"method": method}
        switched = "Leaving out bias correction" if scheme.corrected else "Bias correction"
        yield switched, {"corrected": not scheme.corrected}
        if scheme.smoothed:
            yield "Leaving out smoothing", {"smoothed": False}

    def _with_fewer_layers(
        self, failed: QuantisationScheme, ranking: Ranking
    ) -> QuantisationScheme | None:
        candidates, whole = self._candidates, replace(failed, groups=frozenset(ranking.noise))
        suspects = ranking.removable(self._least_share)
        total = sum(ranking.noise.values())
        left = [total - removed for removed in accumulate(ranking.noise[g] for g in suspects)]
        passing = sum(ranking.noise[g] for g in sorted(failed.groups)) / candidates.excess(failed)
        guesses = [1 + sum(noise * margin > passing for noise in left) for margin in _MARGINS]
        count = shortest_prefix(
            len(suspects),
            lambda count: candidates.passes(whole.without(suspects[:count])),
            guesses=[*guesses, (guesses[-1] + len(suspects)) // 2],
            has_time=candidates.has_time,
        )
        if count is None:
            return None
        kept = suspects[:count]
        for group in sorted(kept[:-1], key=ranking.noise.__getitem__)[:_MOST_RETURNS]:
            fewer = [other for other in kept if other != group]
            if candidates.has_time() and candidates.passes(whole.without(fewer)):
                kept = fewer
        return whole.without(kept)

    def _last_resort(
        self, failed: QuantisationScheme, ranking: Ranking
    ) -> QuantisationScheme | None:
        """Only the quietest layers, with any setting. The screen alone does not refuse them."""
        least = replace(failed, groups=ranking.quietest(self._least_share))
        if self._candidates.score(least).meets(self._candidates.budget):
            return least
        variants = (replace(least, **change) for _, change in self._changes(least))  # type: ignore[arg-type]
        return next(filter(self._candidates.passes, variants), None)

    @property
    def _least_share(self) -> float:
        """Less a rounding error, so that a graph with exactly the least share counts."""
        return max(self._settings.min_int8_share - 1e-12, 1e-6)
