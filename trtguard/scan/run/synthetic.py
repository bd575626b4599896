"""Synthetic sets. A file is cleared by its recipe's regeneration, never by a marker."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import UsageError
from trtguard.core.report import Advice
from trtguard.core.snapshot import InputFile
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.targets import ScanTarget
from trtguard.synth.recipe import find_recipe, parse_recipe

_MOST_RECIPE_BYTES = 16 << 20


@dataclass
class SyntheticSets:
    """Holds back the files that lie under a recipe, to check each set in one go."""

    config: Config
    cache: Cache
    synthetic: set[ScanTarget] = field(default_factory=set)
    advice: list[Advice] = field(default_factory=list)  # Their names are not yet masked.
    _sets: dict[Path, list[ScanTarget]] = field(default_factory=dict)
    _last: tuple[str, Path | None] | None = None

    def hold(self, target: ScanTarget) -> bool:
        if not isinstance(target.source, Path):
            return False
        path = os.path.abspath(target.origin.path)  # noqa: PTH100 - links stay links.
        folder = path.rpartition(os.sep)[0]
        if not self._last or self._last[0] != folder:
            self._last = folder, find_recipe(Path(path))
        if recipe := self._last[1]:
            self._sets.setdefault(recipe, []).append(target)
        return recipe is not None

    def release(self) -> Iterator[ScanTarget]:
        """What still has to be scanned: each recipe, and every file that it does not vouch for."""
        for recipe, targets in self._sets.items():
            yield from self._check(recipe, targets)

    def _check(self, recipe: Path, targets: list[ScanTarget]) -> Iterator[ScanTarget]:
        members = [(Path(os.path.relpath(t.origin.path, recipe.parent)), t) for t in targets]
        own = next((target for path, target in members if path == Path(recipe.name)), None)
        if own is None:
            name = str(recipe) if targets[0].origin.path.is_absolute() else os.path.relpath(recipe)
            own = ScanTarget(InputFile(Path(name), name, recipe.name), recipe)
        others = [(path.as_posix(), target) for path, target in members if target is not own]
        try:
            with Path(str(own.source)).open("rb") as file:
                data = file.read(_MOST_RECIPE_BYTES + 1)
            if len(data) > _MOST_RECIPE_BYTES:
                raise UsageError("The recipe is too large.")
            vouched = self._vouched(data, recipe.parent, own, others)
        except (OSError, UsageError):
            message = "this recipe cannot be used, so its set is scanned like any other data"
            self.advice.append(Advice(own.origin.name, message))
            yield from targets
            return
        self.synthetic.update((own, *vouched))
        yield replace(own, source=data, size=len(data))  # The very bytes that were parsed.
        yield from (target for _, target in others if target not in vouched)

    def _vouched(
        self, data: bytes, folder: Path, own: ScanTarget, members: Iterable[tuple[str, ScanTarget]]
    ) -> set[ScanTarget]:
        keys = self.config.data.trusted_keys
        scope = "synthetic", sha256_bytes(data), [sha256_file(k) for k in keys if k.is_file()]
        digests = {}
        for relative, target in members:
            with suppress(OSError):  # Scanning it will say why it cannot be read.
                digests[target] = relative, target.sha256 or sha256_file(Path(str(target.source)))
        vouched = {target for target, pair in digests.items() if self.cache.get(*scope, *pair)}
        rest = {target: pair for target, pair in digests.items() if target not in vouched}
        if vouched and not rest:
            return vouched
        from trtguard.synth import sets

        recipe = parse_recipe(data, "the recipe")
        # A file that is named twice may change in between. Only the bytes asked about count.
        asked = dict(rest.values())
        verdict = sets.vouched(recipe, folder, asked, trusted_keys=keys)
        if verdict.hint:
            self.advice.append(Advice(own.origin.name, verdict.hint))
        for target, (relative, sha256) in rest.items():
            if relative in verdict.files and asked[relative] == sha256:
                vouched.add(target)
                self.cache.put(*scope, relative, sha256, value=True)
        return vouched
