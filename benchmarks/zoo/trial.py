"""One model's way to a bundle, through the commands that a user would type."""

import json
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
    AFTER_SCRUB = "after `scrub`"  # And after `check` too, if the scrubbed copy needs it.
    NO_BUNDLE = "no"


@dataclass(frozen=True)
class TrialOptions:
    gpu: str
    build_flags: Sequence[object]
    damages: Sequence[str]  # With none, there is no mutation test.
    mutation_samples: int


@dataclass(frozen=True)
class Mutations:
    """The accuracy gate's verdicts on damaged copies of a model. Each entry names one copy."""

    sound_passes: bool
    refused: Sequence[str]
    passed: Sequence[str]  # Each is a fault of the gate.
    no_effect: Sequence[str]  # No output changed on these samples, so there was nothing to see.


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    check: Cost
    build: Cost  # The last one.
    error: str  # Of the last command that failed.
    record: BuildRecord | None
    mutations: Mutations | None = None


def plain_rtx_refusal(model: ZooModel, zoo: Path, gpu: str) -> str:
    """Why TensorRT-RTX alone cannot build the model, or "". The answer is kept beside the model."""
    answer = model.path(zoo).with_name(f".plain-rtx-{version('tensorrt-rtx')}-{gpu}")
    if not answer.exists():
        command = [sys.executable, "-m", "benchmarks.zoo.plain_rtx", zoo, model.name, gpu]
        cost = run(command, cwd=ROOT, expect=(0, _RTX_REFUSED))
        answer.write_text(cost.out.strip() if cost.code else "")
    return answer.read_text()


def attempt(model: Path, folder: Path, options: TrialOptions) -> Trial:
    """Build with no setting, and if that fails, do as trtguard says and build again.

    Each command's whole output is left in `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("scrub.log", "build-pasted.log", "mutation.log", "record.json"):
        (folder / name).unlink(missing_ok=True)  # An earlier run's, which this may not replace.
    (folder / _EMPTY).write_text("")
    trial = _check_and_build(model, folder, options)
    if trial.build.code != ExitCode.FINDINGS:
        return trial
    # torch's default exporter writes stack traces, which name the home folder that it runs from.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "model", model.name)
        shutil.copytree(model.parent, copy.parent, ignore=shutil.ignore_patterns(f"{model.name}*"))
        words = ["scrub", model, "--out", copy, "--config", _EMPTY]
        if _run(folder / "scrub.log", "trtguard", *words).code:
            return trial
        scrubbed = _check_and_build(copy, folder, options)
    outcome = Outcome.AFTER_SCRUB if scrubbed.record else Outcome.NO_BUNDLE
    return replace(scrubbed, outcome=outcome, error=scrubbed.error or trial.error)


def _check_and_build(model: Path, folder: Path, options: TrialOptions) -> Trial:
    shared = [model, "--synthetic", "--gpu", options.gpu]

    def build(log: str, config: str) -> tuple[Cost, BuildRecord | None]:
        with tempfile.TemporaryDirectory() as bundle:
            words = [
                *shared,
                "--config",
                config,
                "--unsigned",
                "--out",
                bundle,
                *options.build_flags,
            ]
            cost = _run(folder / log, "trtguard", "build", *words)
            record = None if cost.code else read_record(Path(bundle))
        if record:
            (folder / "record.json").write_text(record.model_dump_json(indent=1))
        return cost, record

    check = _run(folder / "check.log", "trtguard", "check", *shared, "--config", _EMPTY)
    (folder / _PASTED).write_text(check.out)
    outcome, config = Outcome.AT_ONCE, _EMPTY
    cost, record = build("build.log", config)
    error = _error_line(cost)
    if not record and _has_settings(check.out):
        outcome, config = Outcome.AFTER_CHECK, _PASTED
        cost, record = build("build-pasted.log", config)
        error = _error_line(cost) or error
    if not record:
        return Trial(Outcome.NO_BUNDLE, check, cost, error, None)
    trial = Trial(outcome, check, cost, error, record)
    return _with_mutations(trial, model, folder / config, options) if options.damages else trial


def _with_mutations(trial: Trial, model: Path, config: Path, options: TrialOptions) -> Trial:
    words = [model, "--config", config, "--samples", options.mutation_samples]
    words += ["--gpu", options.gpu, "--damages", *options.damages]
    cost = _run(config.with_name("mutation.log"), "benchmarks.zoo.mutation", *words)
    if cost.code:
        return replace(trial, error=f"Mutation test: {_error_line(cost)}")
    return replace(trial, mutations=Mutations(**json.loads(cost.out)))


def _run(log: Path, module: str, *words: object) -> Cost:
    """Run one of this tree's modules in the log's folder."""
    command = ["-m", module, *map(str, words)]
    environment = {"PYTHONPATH": str(ROOT)}
    cost = run([sys.executable, *command], env=environment, cwd=log.parent, expect=range(256))
    ending = f"[exit {cost.code}, {cost.cpu:.1f} CPU s, {cost.peak_mb:.0f} MB]"
    log.write_text(f"$ python {shlex.join(command)}\n{cost.err}{cost.out}{ending}\n")
    return cost


def _has_settings(toml: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in toml.splitlines())


def _error_line(cost: Cost) -> str:
    lines = cost.err.splitlines() if cost.code else []
    errors = (line[len("error: ") :] for line in lines if line.lower().startswith("error: "))
    return next(errors, lines[-1] if lines else "")
