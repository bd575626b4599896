"""One model's way to a bundle, through the commands that a user would type."""

import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import ROOT, Cost, run
from benchmarks.zoo.catalogue import ZooModel
from trtguard.attest.provenance import read_record
from trtguard.core.evidence import BuildRecord

# As a module, so that the tree that is measured is the one that holds this file.
_TRTGUARD = [sys.executable, "-m", "trtguard"]
_ENVIRONMENT = {"PYTHONPATH": str(ROOT)}
_ANY_CODE = range(256)
_RTX_REFUSED = 3


class Outcome(StrEnum):
    AT_ONCE = "at once"
    AFTER_CHECK = "after `check`"
    NO_BUNDLE = "no"


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    check: Cost
    build: Cost  # The last one.
    error: str  # Of the last build that failed.
    record: BuildRecord | None
    config: Path  # The settings of the last build.


def plain_rtx_refusal(model: ZooModel, zoo: Path, gpu: str) -> str:
    """Why TensorRT-RTX alone cannot build the model, or "". The answer is kept beside the model."""
    answer = model.path(zoo).with_name(f".plain-rtx-{version('tensorrt-rtx')}-{gpu}")
    if not answer.exists():
        command = [sys.executable, "-m", "benchmarks.zoo.plain_rtx", zoo, model.name, gpu]
        cost = run(command, cwd=ROOT, expect=(0, _RTX_REFUSED))
        answer.write_text(cost.out.strip() if cost.code else "")
    return answer.read_text()


def attempt(model: Path, folder: Path, flags: Sequence[object], gpu: str) -> Trial:
    """Build with no setting, and if that fails, again with the lines that `check` prints.

    Each command's whole output is left in `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("build-pasted.log", "record.json"):  # An earlier run's, which this may not write.
        (folder / name).unlink(missing_ok=True)
    empty, pasted = folder / "empty.toml", folder / "pasted.toml"
    empty.write_text("")  # Keeps out a trtguard.toml in any folder above.

    def trtguard(log: str, command: str, config: Path, *more: object) -> Cost:
        words = [command, model, "--synthetic", "--config", config, "--gpu", gpu, *more]
        cost = run([*_TRTGUARD, *words], env=_ENVIRONMENT, cwd=folder, expect=_ANY_CODE)
        typed = shlex.join(["trtguard", *map(str, words)])
        (folder / log).write_text(f"$ {typed}\n{cost.err}{cost.out}[exit {cost.code}]\n")
        return cost

    def build(log: str, config: Path) -> tuple[Cost, BuildRecord | None]:
        with tempfile.TemporaryDirectory() as bundle:
            cost = trtguard(log, "build", config, "--unsigned", "--out", bundle, *flags)
            record = None if cost.code else read_record(Path(bundle))
        if record:
            (folder / "record.json").write_text(record.model_dump_json(indent=1))
        return cost, record

    check = trtguard("check.log", "check", empty)
    pasted.write_text(check.out)
    cost, record = build("build.log", empty)
    if record:
        return Trial(Outcome.AT_ONCE, check, cost, "", record, empty)
    error = _error_line(cost)
    if not _has_settings(check.out):
        return Trial(Outcome.NO_BUNDLE, check, cost, error, None, empty)
    cost, record = build("build-pasted.log", pasted)
    outcome = Outcome.AFTER_CHECK if record else Outcome.NO_BUNDLE
    return Trial(outcome, check, cost, error if record else _error_line(cost), record, pasted)


def _has_settings(toml: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in toml.splitlines())


def _error_line(cost: Cost) -> str:
    lines = cost.err.splitlines()
    errors = (line[len("error: ") :] for line in lines if line.lower().startswith("error: "))
    return next(errors, lines[-1] if lines else "")
