"""The gate: the only way from a snapshot to a `Cleared`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.config import Config
from trtguard.core.errors import GateError
from trtguard.core.evidence import ListRecord, Verdict, WaiverRecord
from trtguard.core.report import Status, Unscanned
from trtguard.core.seal import SEAL
from trtguard.core.snapshot import InputFile, Role, Snapshot, SnapshotFile
from trtguard.scan.detectors import models
from trtguard.scan.rules import recorded_rules
from trtguard.scan.run import contents
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.scan_files import Session, open_session, survey
from trtguard.scan.run.targets import ScanTarget
from trtguard.scan.run.workers.jobs import Reading, Setup
from trtguard.scan.waivers.apply_waivers import Judgement, judge, mask_reasons
from trtguard.scan.waivers.file import Waivers, load_waivers
from trtguard.synth.recipe import RECIPE_FILE

if TYPE_CHECKING:
    from trtguard.synth.recipe import Recipe

_READINGS = {Role.MODEL: Reading.MODEL, Role.TOKENIZER: Reading.TOKENIZER}


@dataclass(frozen=True)
class GatePlan:
    """The settings that the gate of a build scans by."""

    config: Config

    @classmethod
    def of(cls, config: Config) -> GatePlan:
        return cls(config)


def clear(
    snapshot: Snapshot, plan: GatePlan, *, generate: Mapping[Role, Recipe] = MappingProxyType({})
) -> Cleared:
    """Scan the snapshot, and then generate the sets in `generate` into it. Raises GateError.

    It downloads nothing, as it runs with no network: call `models.fetch_all` before.
    """
    # Neither a cache entry nor another machine's word can be authenticated.
    config = plan.config.override(scan={"cache": False, "offline": True})
    config = config.model_copy(update={"scan": config.scan.model_copy(update={"scheduler": None})})
    waivers = load_waivers(config.waivers_file)
    tokenizer = next((f.path for f in snapshot.files if f.role is Role.TOKENIZER), None)
    targets = dict(_targets(snapshot))
    entries: list[ScanTarget | Unscanned] = [
        *targets.values(),
        *_recipes(generate),
        *snapshot.missed,
    ]
    named = [path for path in (config.data.calib, config.data.eval) if path]

    with open_session(Setup(config, waivers.key, tokenizer, trust_cache=False)) as session:
        nothing = [Unscanned(".", "there is nothing to scan")]
        surveyed = survey(entries or nothing, session, len(entries))
        judgement = judge(surveyed, session, waivers, named)
        if judgement.report.status is not Status.CLEAN:
            raise GateError(judgement.report)
        verdict = _verdict(judgement, session, waivers)

    files = [
        _cleared(file, surveyed.names.show(file.origin.relative), target in surveyed.synthetic)
        for file, target in targets.items()
    ]
    for role, recipe in generate.items():
        files += _generate(snapshot, role, recipe)
    return Cleared(tuple(files), judgement.report, verdict, SEAL)


def _targets(snapshot: Snapshot) -> Iterator[tuple[SnapshotFile, ScanTarget]]:
    # Asked of the copy: a side file that the copy does not name is not read with it.
    claimed = {
        path.resolve()
        for file in snapshot.files
        if file.role is Role.MODEL
        for path in contents.external_data(file.path)
    }
    for file in snapshot.files:
        reading = _READINGS.get(file.role, Reading.DATA)
        covered = file.role is Role.WEIGHTS and file.path.resolve() in claimed
        yield file, ScanTarget(file.origin, file.path, reading, file.size, file.sha256, covered)


def _recipes(generate: Mapping[Role, Recipe]) -> Iterator[ScanTarget]:
    for role, recipe in generate.items():
        name, data = f"synthetic-{role}/{RECIPE_FILE}", recipe.dumps()
        yield ScanTarget(InputFile(Path(name), name, RECIPE_FILE), data, size=len(data))


def _generate(snapshot: Snapshot, role: Role, recipe: Recipe) -> Iterator[ClearedFile]:
    from trtguard.synth import sets

    folder = snapshot.folder(role)
    for path in sets.generate(recipe, folder):
        name = path.relative_to(folder).as_posix()
        yield _cleared(snapshot.adopt(role, path, name), name, synthetic=True)


def _cleared(file: SnapshotFile, name: str, synthetic: bool) -> ClearedFile:
    return ClearedFile(file.role, file.path, name, file.sha256, file.size, synthetic)


def _verdict(judgement: Judgement, session: Session, waivers: Waivers) -> Verdict:
    config, report = session.setup.config, judgement.report
    bases = mask_reasons(
        [w.lawful_basis for w in judgement.used if w.lawful_basis], session, waivers
    )
    return Verdict(
        status=report.status.value,
        files=report.files,
        **recorded_rules(config.rules),
        rules_digest=policy_digest(config, session.setup.tokenizer),
        models=tuple(models.describe()),
        waivers=tuple(
            WaiverRecord(
                kind=waiver.kind,
                digest=waiver.digest,
                rule=waiver.rule,
                reason=reason,
                expires=waiver.expires,
                lawful_basis=bases.get(waiver.lawful_basis or ""),
            )
            for waiver, reason in judgement.used.items()
        ),
        exclude=ListRecord.of(config.scan.exclude),
    )


def complete_snapshot(
    snapshot: Snapshot, plan: GatePlan, named: Sequence[Path], folder: Path
) -> None:
    """Add what the gate needs from around the user's files. Call it once they are all copied."""
