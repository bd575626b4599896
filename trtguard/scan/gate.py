"""The gate: the only way from a snapshot to a `Cleared`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import MappingProxyType

from typing_extensions import Self

from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.config import Config
from trtguard.core.errors import GateError
from trtguard.core.evidence import ListRecord, Verdict
from trtguard.core.path_text import is_text
from trtguard.core.renaming import Renaming
from trtguard.core.report import ScanReport, Status, Unscanned
from trtguard.core.seal import SEAL
from trtguard.core.snapshot import DATA_ROLES, InputFile, RecipeFile, Role, Snapshot, SnapshotFile
from trtguard.formats.read import choose_reading
from trtguard.formats.source import ReadOptions
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.model.inputs import ModelInput
from trtguard.scan.detectors import models
from trtguard.scan.masking.found_values import FoundValues
from trtguard.scan.masking.masker import Masker
from trtguard.scan.masking.model_names import write_renamed
from trtguard.scan.masking.verdicts import with_keyed_digests
from trtguard.scan.plan import ScanPlan
from trtguard.scan.rules import recorded_rules
from trtguard.scan.run import contents
from trtguard.scan.run.file_scanner import ReadMode
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.results import JobResult
from trtguard.scan.run.scanner import Scanner, ScanResults, open_scanner
from trtguard.scan.run.targets import FileLister, RecipeFinder, ScanTarget, absolute
from trtguard.scan.run.workers.worker import stop_idle_workers
from trtguard.scan.waivers import datasets
from trtguard.scan.waivers.apply_waivers import WaiverUse, apply_waivers
from trtguard.scan.waivers.file import Waiver, Waivers, load_waivers
from trtguard.scan.waivers.records import waiver_records
from trtguard.synth import sets
from trtguard.synth.recipe import Recipe

_READ_MODES = {
    Role.MODEL: ReadMode.MODEL,
    Role.TOKENIZER: ReadMode.TOKENIZER,
    Role.TABLE: ReadMode.SETTINGS,
    Role.COMPANION: ReadMode.SETTINGS,
    Role.DPIA: ReadMode.SETTINGS,
}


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

    def for_inputs(self, inputs: Iterable[ModelInput]) -> Self:
        """The plan with the model's inputs, which say what each array must be scanned as."""
        return replace(self, scan=replace(self.scan, inputs=tuple(inputs)))


def complete_snapshot(
    snapshot: Snapshot, plan: GatePlan, named: Sequence[Path], folder: Path
) -> None:
    """Add what the gate needs from around the user's files. Call it once they are all copied.

    That is the recipe above each file, and the waived data sets that hold it. `named` are the
    data paths that the user gave, and `folder` is the project's.
    """
    copies = {absolute(file.origin.path): file for file in snapshot.files}
    copies_of_data = [file for file in snapshot.files if file.role in DATA_ROLES]

    def digest_of(target: ScanTarget) -> str:
        if not (copy := copies.get(absolute(target.origin.path))):
            return datasets.content_digest(target)
        is_model = contents.is_model(copy.path)
        return contents.content_digest(copy.path, model=True) if is_model else copy.sha256

    snapshot.project = absolute(folder)
    lister = FileLister(plan.scan.settings, folder)
    finder = datasets.DatasetFinder(plan.waivers, named, lister, digest_of)
    found = (finder.near(ScanTarget(file.origin, file.path)) for file in snapshot.files)
    snapshot.datasets = list({id(dataset): dataset for near in found for dataset in near}.values())

    @cache
    def copy_recipe(recipe: RecipeFile) -> RecipeFile:
        if copy := copies.get(recipe.path):
            return replace(recipe, path=copy.path)
        return _copy_recipe(recipe, snapshot, signed=bool(plan.scan.trusted_keys))

    recipes = RecipeFinder()
    for file in copies_of_data:
        if recipe := recipes.above(file.origin.path):
            snapshot.recipes[file] = copy_recipe(recipe)


def clear(
    snapshot: Snapshot,
    plan: GatePlan,
    *,
    generate: Mapping[Role, Recipe] = MappingProxyType({}),
    rename: Collection[str] = (),
) -> Cleared:
    """Scan the snapshot, and then generate the sets in `generate` into it. Raises GateError.

    It reads only the snapshot, and downloads nothing: call `complete_snapshot` and
    `models.fetch_missing` before. The cleared model has new names in place of those that hold a
    found value, and of those in `rename`.
    """
    tokenizer = next((f.path for f in snapshot.files if f.role is Role.TOKENIZER), None)
    targets = dict(_targets(snapshot))
    entries: list[ScanTarget | Unscanned] = [*targets.values()]
    for role, recipe in generate.items():
        name, data = f"synthetic-{role}/{RECIPE_FILE}", recipe.dumps()
        origin = InputFile(Path(name), name, RECIPE_FILE)
        entries.append(ScanTarget(origin, data, ReadMode.SETTINGS, len(data)))
    entries += snapshot.missed
    with open_scanner(replace(plan.scan, tokenizer=tokenizer)) as scanner:
        nothing = [Unscanned(".", "there is nothing to scan")]
        results = scanner.scan(entries or nothing, len(entries))
        report, used = apply_waivers(
            results, scanner, plan.waivers, lambda _: snapshot.datasets, snapshot.project
        )
        if report.status is not Status.CLEAN:
            raise GateError(report)
        verdict = _verdict(report, used, results.masker, scanner, plan.waivers)
    stop_idle_workers()  # The stages that follow need the memory that their models take.

    files = [_cleared(file, target, results) for file, target in targets.items()]
    renaming, masker = Renaming(), results.masker
    for index, (file, target) in enumerate(targets.items()):
        if file.role is not Role.MODEL:
            continue
        result = results.by_file.get(target, JobResult())
        if rename or masker.found or result.problems or not is_text(file.path.name):
            own = FoundValues(plan.scan.key, (each.loose_digest for each in result.occurrences))
            files[index], renaming = _renamed(files[index], own, masker.found, frozenset(rename))
    for role, recipe in generate.items():
        files += _generate(snapshot, role, recipe, masker)
    return Cleared(tuple(files), report, verdict, plan.scan.settings, SEAL, masker.text, renaming)


def _renamed(
    model: ClearedFile, own: FoundValues, anywhere: FoundValues, listed: Collection[str]
) -> tuple[ClearedFile, Renaming]:
    """The model without the values that were found in it, or `anywhere` in the snapshot."""

    def is_personal(name: str) -> bool:
        # An output named "1234" must not be renamed because some patient has that number too.
        is_found = any(own.spans(name)) or any(anywhere.spans(name, distinctive_only=True))
        return is_found or name in listed

    copy = model.path.with_name(f"renamed-{model.sha256}.onnx")
    renaming = write_renamed(model.path, copy, is_personal)
    return (replace(model, path=copy), renaming) if renaming else (model, Renaming())


def _copy_recipe(recipe: RecipeFile, snapshot: Snapshot, *, signed: bool) -> RecipeFile:
    """Add a recipe that lies above the named data, and its signature if a key could trust that."""
    below = str(len(snapshot.files))
    copied = replace(recipe, path=snapshot.folder(Role.RECIPE) / below / RECIPE_FILE)
    for name in (RECIPE_FILE, SIGNATURE_FILE)[: 1 + signed]:
        path = recipe.origin.path.with_name(name)
        origin = InputFile(path, str(path), name)
        if path.is_file() and (file := snapshot.add(Role.RECIPE, origin, below)):
            snapshot.recipes[file] = copied
    return copied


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
        source = snapshot.extracts.get(file.path, file.path)
        yield file, ScanTarget(file.origin, source, mode, file.size, file.sha256, covered, recipe)


def _generate(
    snapshot: Snapshot, role: Role, recipe: Recipe, masker: Masker
) -> Iterator[ClearedFile]:
    folder = snapshot.folder(role)
    for path in sets.generate(recipe, folder):
        name = path.relative_to(folder).as_posix()
        yield _synthetic(snapshot.adopt(role, path, name), masker.text(name))


def _cleared(file: SnapshotFile, target: ScanTarget, results: ScanResults) -> ClearedFile:
    relative = file.origin.relative
    name = results.masker.file(relative)
    if target in results.synthetic:
        return _synthetic(file, name)
    reading = results.readings[target] if file.role in DATA_ROLES else None
    # The gate has passed, so whatever could not be read has a waiver.
    waived = target in results.by_file and bool(results.by_file[target].problems)
    cleared = ClearedFile(
        file.role, file.path, name, file.sha256, file.size, False, reading, relative, waived
    )
    return replace(cleared, is_list=file.origin.is_list)


def _synthetic(file: SnapshotFile, name: str) -> ClearedFile:
    """A file that its recipe cleared. It is read as it was written, whatever the raw layouts."""
    relative = file.origin.relative
    reading = choose_reading(file.path, ReadOptions(), relative)
    return ClearedFile(file.role, file.path, name, file.sha256, file.size, True, reading, relative)


def _verdict(
    report: ScanReport,
    used: Mapping[Waiver, WaiverUse],
    masker: Masker,
    scanner: Scanner,
    waivers: Waivers,
) -> Verdict:
    plan = scanner.plan
    verdict = Verdict(
        status=report.status.value,
        files=report.files,
        **recorded_rules(plan.rules),
        rules_digest=policy_digest(plan.rules, plan.settings, plan.tokenizer),
        models=tuple(models.describe()),
        waivers=tuple(waiver_records(used, masker, scanner, waivers)),
        exclude=ListRecord.of(plan.settings.exclude),
    )
    return with_keyed_digests(verdict, plan.key)
