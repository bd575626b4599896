"""Clearing the files of a synthetic set by regeneration or by a signature, never by a marker."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import UsageError
from trtguard.core.report import Advice
from trtguard.core.snapshot import RecipeFile
from trtguard.model.generated import RECIPE_FILE
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.file_scanner import ReadMode
from trtguard.scan.run.targets import ScanTarget

_MOST_RECIPE_BYTES = 16 << 20


class SyntheticSets:
    """Holds back the files that lie under a recipe, to check each set in one go."""

    def __init__(self, trusted_keys: Sequence[str], cache: Cache) -> None:
        self._trusted_keys, self._cache = trusted_keys, cache
        self._sets: dict[RecipeFile, list[ScanTarget]] = {}
        self.synthetic: set[ScanTarget] = set()
        self.advice: list[Advice] = []  # Their paths are not masked yet.

    def hold(self, target: ScanTarget) -> bool:
        """Take a file if it may belong to a set, and say whether it was taken."""
        if not target.recipe or target.mode is not ReadMode.DATA:
            return False
        self._sets.setdefault(target.recipe, []).append(target)
        return True

    def release(self) -> Iterator[ScanTarget]:
        """What still has to be scanned: each recipe, and every file that is not proven its own."""
        for recipe, targets in self._sets.items():
            yield from self._check(recipe, targets)

    def _check(self, recipe: RecipeFile, targets: list[ScanTarget]) -> Iterator[ScanTarget]:
        top = recipe.origin.path.parent
        members = {t: Path(os.path.relpath(t.origin.path, top)).as_posix() for t in targets}
        listed = (target for target, relative in members.items() if relative == RECIPE_FILE)
        own = next(listed, ScanTarget(recipe.origin, recipe.path))
        members.pop(own, None)
        try:
            with Path(str(own.source)).open("rb") as file:
                data = file.read(_MOST_RECIPE_BYTES + 1)
            if len(data) > _MOST_RECIPE_BYTES:
                raise UsageError("The recipe is too large.")
            proven = self._proven(data, recipe.path.parent, own.origin.name, members)
        except (OSError, UsageError):
            message = "this recipe cannot be used, so its set is scanned like any other data"
            self.advice.append(Advice(own.origin.name, message))
            yield from targets
            return
        self.synthetic.update((own, *proven))
        # The very bytes that were parsed.
        yield replace(own, source=data, size=len(data), mode=ReadMode.SETTINGS)
        yield from (target for target in members if target not in proven)

    def _proven(
        self, data: bytes, folder: Path, name: str, members: Mapping[ScanTarget, str]
    ) -> set[ScanTarget]:
        """The members that the recipe in `data` generates, or that a trusted key has signed."""
        scope = "synthetic", sha256_bytes(data), self._trusted_keys
        digests = {}
        for target, relative in members.items():
            with suppress(OSError):  # Scanning it will say why it cannot be read.
                digests[target] = relative, target.sha256 or sha256_file(Path(str(target.source)))
        proven = {target for target, pair in digests.items() if self._cache.get(*scope, *pair)}
        rest = {target: pair for target, pair in digests.items() if target not in proven}
        if proven and not rest:
            return proven
        from trtguard.synth import sets
        from trtguard.synth.recipe import parse_recipe

        # A file that is named twice may change in between. Only the bytes asked about count.
        asked = dict(rest.values())
        recipe = parse_recipe(data, "the recipe")
        verdict = sets.proven_files(recipe, folder, asked, trusted_keys=self._trusted_keys)
        if verdict.hint:
            self.advice.append(Advice(name, verdict.hint))
        for target, (relative, sha256) in rest.items():
            if relative in verdict.files and asked[relative] == sha256:
                proven.add(target)
                self._cache.put(*scope, relative, sha256, value=True)
        return proven
