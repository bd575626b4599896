"""The gate: the only way from a snapshot to a `Cleared`."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Self

from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.config import Config
from trtguard.core.errors import GateError
from trtguard.core.evidence import ListRecord, Verdict, WaiverRecord
from trtguard.core.report import ScanReport, Status, Unscanned
from trtguard.core.seal import SEAL
from trtguard.core.snapshot import InputFile, RecipeFile, Role, Snapshot, SnapshotFile
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.scan.detectors import models
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import recorded_rules
from trtguard.scan.run import contents
from trtguard.scan.run.file_scanner import ReadMode
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.scanner import Scanner, open_scanner
from trtguard.scan.run.targets import FileLister, RecipeFinder, ScanTarget, absolute
from trtguard.scan.run.workers.worker import stop_idle_workers
from trtguard.scan.waivers import datasets
from trtguard.scan.waivers.apply_waivers import apply_waivers, mask_reasons
from trtguard.scan.waivers.file import Waiver, Waivers, load_waivers
from trtguard.synth import sets
from trtguard.synth.recipe import Recipe

_READ_MODES = {Role.MODEL: ReadMode.MODEL, Role.TOKENIZER: ReadMode.TOKENIZER}


@dataclass(frozen=True)
class GatePlan:
    """All that the gate of a build needs besides the snapshot. It names no file of the user's."""

    scan: ScanPlan
    waivers: Waivers

    @classmethod
    def of(cls, config: Config) -> Self:
        waivers = load_waivers(config.waivers_file)
        # Neither a cache entry nor a cluster's result can be authenticated.
        settings = config.scan.model_copy(
            update={"cache": False, "offline": True, "scheduler": None, "output": None}
        )
        plan = ScanPlan.of(config, waivers.key)
        return cls(replace(plan, settings=settings, tokenizer=None, trust_cache=False), waivers)


def complete_snapshot(
    snapshot: Snapshot, plan: GatePlan, named: Sequence[Path], folder: Path
) -> None:
    """Add what the gate needs from around the user's files. Call it once they are all copied.

    That is the recipe above each file, and the waived data sets that hold it. `named` are the
    data paths that the user gave, and `folder` is the project's.
    """
    copies = {absolute(file.origin.path): file for file in snapshot.files}

    def digest_of(target: ScanTarget) -> str:
        if not (copy := copies.get(absolute(target.origin.path))):
            return datasets.content_digest(target)
        is_model = contents.is_model(copy.path)
        return contents.content_digest(copy.path, model=True) if is_model else copy.sha256

    lister = FileLister(plan.scan.settings, folder)
    finder = datasets.DatasetFinder(plan.waivers, named, lister, digest_of)
    found = (finder.near(ScanTarget(file.origin, file.path)) for file in snapshot.files)
    snapshot.datasets = list({id(dataset): dataset for near in found for dataset in near}.values())

    recipes, copy_once = RecipeFinder(), cache(lambda recipe: _copy_recipe(recipe, snapshot))
    for file in snapshot.files:
        if recipe := recipes.above(file.origin.path):
            snapshot.recipes[file] = copy_once(recipe)


def clear(
    snapshot: Snapshot, plan: GatePlan, *, generate: Mapping[Role, Recipe] = MappingProxyType({})
) -> Cleared:
    """Scan the snapshot, and then generate the sets in `generate` into it. Raises GateError.

    It reads only the snapshot, and downloads nothing: call `complete_snapshot` and
    `models.fetch_all` before.
    """
    tokenizer = next((f.path for f in snapshot.files if f.role is Role.TOKENIZER), None)
    targets = dict(_targets(snapshot))
    entries: list[ScanTarget | Unscanned] = [*targets.values()]
    for role, recipe in generate.items():
        name, data = f"synthetic-{role}/{RECIPE_FILE}", recipe.dumps()
        entries.append(ScanTarget(InputFile(Path(name), name, RECIPE_FILE), data, size=len(data)))
    entries += snapshot.missed
    with open_scanner(replace(plan.scan, tokenizer=tokenizer)) as scanner:
        nothing = [Unscanned(".", "there is nothing to scan")]
        results = scanner.scan(entries or nothing, len(entries))
        report, used = apply_waivers(results, scanner, plan.waivers, lambda _: snapshot.datasets)
        if report.status is not Status.CLEAN:
            raise GateError(report)
        verdict = _verdict(report, used, scanner, plan.waivers)
    stop_idle_workers()  # The stages that follow need the memory that their models take.

    files = [
        _cleared(file, results.names.show(file.origin.relative), target in results.synthetic)
        for file, target in targets.items()
    ]
    for role, recipe in generate.items():
        files += _generate(snapshot, role, recipe)
    return Cleared(tuple(files), report, verdict, SEAL)


def _copy_recipe(recipe: RecipeFile, snapshot: Snapshot) -> RecipeFile:
    """Copy a recipe and its signature. If that fails, the set is scanned like any other data."""
    folder = snapshot.workspace(f"recipe-{len(snapshot.recipes)}")
    for name in (RECIPE_FILE, SIGNATURE_FILE):
        with suppress(OSError):
            if (original := recipe.path.with_name(name)).is_file():
                shutil.copyfile(original, folder / name)
    return replace(recipe, path=folder / RECIPE_FILE)


def _targets(snapshot: Snapshot) -> Iterator[tuple[SnapshotFile, ScanTarget]]:
    # A side file is read with the model only if the model's copy names it.
    external = {
        path.resolve()
        for file in snapshot.files
        if file.role is Role.MODEL
        for path in contents.external_data(file.path)
    }
    for file in snapshot.files:
        mode, recipe = _READ_MODES.get(file.role, ReadMode.DATA), snapshot.recipes.get(file)
        covered = file.role is Role.WEIGHTS and file.path.resolve() in external
        target = ScanTarget(file.origin, file.path, mode, file.size, file.sha256, covered, recipe)
        yield file, target


def _generate(snapshot: Snapshot, role: Role, recipe: Recipe) -> Iterator[ClearedFile]:
    folder = snapshot.folder(role)
    for path in sets.generate(recipe, folder):
        name = path.relative_to(folder).as_posix()
        yield _cleared(snapshot.adopt(role, path, name), name, synthetic=True)


def _cleared(file: SnapshotFile, name: str, synthetic: bool) -> ClearedFile:
    return ClearedFile(file.role, file.path, name, file.sha256, file.size, synthetic)


def _verdict(
    report: ScanReport, used: Mapping[Waiver, str], scanner: Scanner, waivers: Waivers
) -> Verdict:
    plan = scanner.plan
    bases = mask_reasons([w.lawful_basis for w in used if w.lawful_basis], scanner, waivers)
    return Verdict(
        status=report.status.value,
        files=report.files,
        **recorded_rules(plan.rules),
        rules_digest=policy_digest(plan.rules, plan.settings, plan.tokenizer),
        models=tuple(models.describe()),
        waivers=tuple(
            WaiverRecord(
                **waiver.model_dump(include={"kind", "digest", "rule", "expires"}),
                reason=reason,
                lawful_basis=bases.get(waiver.lawful_basis or ""),
            )
            for waiver, reason in used.items()
        ),
        exclude=ListRecord.of(plan.settings.exclude),
    )
