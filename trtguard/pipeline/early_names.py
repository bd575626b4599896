"""Clearing a model's names, so that a message can quote them before the gate has run."""

from collections.abc import Iterable
from pathlib import Path

from trtguard.core.cleared import Cleared
from trtguard.core.snapshot import Role, Snapshot
from trtguard.formats.items import TextKind
from trtguard.scan import gate
from trtguard.scan.gate import GatePlan
from trtguard.scan.run.file_scanner import FileScanner

_MODEL_ROLES = (Role.MODEL, Role.WEIGHTS, Role.COMPANION, Role.TOKENIZER, Role.METRIC, Role.DPIA)


def are_clean(names: Iterable[str], plan: GatePlan) -> bool:
    """Whether the gate's detector finds nothing in these names, which is quick to learn.

    A waiver shows that some value is known to be there, and only the gate can mask that.
    """
    if plan.waivers.entries:
        return False
    result = FileScanner(plan.scan).scan_texts(sorted(set(names)), TextKind.NAME)
    return not (result.occurrences or result.problems)


def scan_model(snapshot: Snapshot, plan: GatePlan, folder: Path) -> Cleared:
    """Run the gate on the model and the files that come with it, and on no data."""
    files = [file for file in snapshot.files if file.role in _MODEL_ROLES]
    model_only = Snapshot(snapshot.root, files)
    gate.complete_snapshot(model_only, plan, named=[], folder=folder)
    return gate.clear(model_only, plan)
