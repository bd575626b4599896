"""One model's way to a bundle, through the commands that a user would type."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import ROOT, Cost, run
from benchmarks.zoo.catalogue import ZooModel
from trtguard.attest.provenance import read_record
from trtguard.core.evidence import BuildRecord
from trtguard.core.exit_code import ExitCode

_EMPTY = "empty.toml"  # Keeps out a trtguard.toml in any folder above.
_PASTED = "pasted.toml"
_RTX_REFUSED = 3


class Outcome(StrEnum):
    AT_ONCE = "at once"
    AFTER_CHECK = "after `check`"
    AFTER_SCRUB = "after `scrub`"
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
    """Build with no setting, and if that fails, do as trtguard says and build again.

    Each command's whole output is left in `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("scrub.log", "build-pasted.log", "record.json"):  # This run may not write them.
        (folder / name).unlink(missing_ok=True)
    (folder / _EMPTY).write_text("")
    trial = _check_and_build(model, folder, flags, gpu)
    if trial.build.code != ExitCode.FINDINGS:
        return trial
    # torch's default exporter writes stack traces, which name the home folder that it runs from.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "model", model.name)
        shutil.copytree(model.parent, copy.parent, ignore=shutil.ignore_patterns(f"{model.name}*"))
        if _trtguard(folder / "scrub.log", "scrub", model, "--out", copy, "--config", _EMPTY).code:
            return trial
        scrubbed = _check_and_build(copy, folder, flags, gpu)
    outcome = Outcome.AFTER_SCRUB if scrubbed.record else Outcome.NO_BUNDLE
    return replace(scrubbed, outcome=outcome, error=scrubbed.error or trial.error)


def _check_and_build(model: Path, folder: Path, flags: Sequence[object], gpu: str) -> Trial:
    shared = [model, "--synthetic", "--gpu", gpu]

    def build(log: str, config: str) -> tuple[Cost, BuildRecord | None]:
        with tempfile.TemporaryDirectory() as bundle:
            words = [*shared, "--config", config, "--unsigned", "--out", bundle, *flags]
            cost = _trtguard(folder / log, "build", *words)
            record = None if cost.code else read_record(Path(bundle))
        if record:
            (folder / "record.json").write_text(record.model_dump_json(indent=1))
        return cost, record

    check = _trtguard(folder / "check.log", "check", *shared, "--config", _EMPTY)
    (folder / _PASTED).write_text(check.out)
    cost, record = build("build.log", _EMPTY)
    if record:
        return Trial(Outcome.AT_ONCE, check, cost, "", record, folder / _EMPTY)
    error = _error_line(cost)
    if not _has_settings(check.out):
        return Trial(Outcome.NO_BUNDLE, check, cost, error, None, folder / _EMPTY)
    cost, record = build("build-pasted.log", _PASTED)
    outcome, error = (
        (Outcome.AFTER_CHECK, error) if record else (Outcome.NO_BUNDLE, _error_line(cost))
    )
    return Trial(outcome, check, cost, error, record, folder / _PASTED)


def _trtguard(log: Path, *words: object) -> Cost:
    """Run a command in the log's folder, as a module, so that this tree is the one measured."""
    command, environment = [sys.executable, "-m", "trtguard", *words], {"PYTHONPATH": str(ROOT)}
    cost = run(command, env=environment, cwd=log.parent, expect=range(256))
    typed = shlex.join(["trtguard", *map(str, words)])
    log.write_text(f"$ {typed}\n{cost.err}{cost.out}[exit {cost.code}]\n")
    return cost


def _has_settings(toml: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in toml.splitlines())


def _error_line(cost: Cost) -> str:
    lines = cost.err.splitlines()
    errors = (line[len("error: ") :] for line in lines if line.lower().startswith("error: "))
    return next(errors, lines[-1] if lines else "")
