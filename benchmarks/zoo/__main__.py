"""Whether real exports reach a bundle with no flag about the model, and what that costs.

Models that are not in --models yet are exported first. Each command's output is left in --logs.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import ROOT, arguments, print_table
from benchmarks.zoo.catalogue import NAMES, ZooModel, chosen
from benchmarks.zoo.trial import Mutations, Outcome, Trial, TrialOptions, attempt, plain_rtx_refusal
from tests.support.mutation import DAMAGES
from trtguard.attest.report.engine_facts import percent
from trtguard.attest.report.headlines import headlines
from trtguard.core.evidence import BuildRecord
from trtguard.core.report import count

_EXPORTERS = ROOT / ".tools/exporters/bin/python"
_ERROR_LENGTH = 160
_HEADER = (
    "Model",
    "Kind",
    "Exporter",
    "Weights",
    "Plain RTX",
    "Bundle",
    "`check`, CPU s",
    "Build, CPU s",
    "Exit",
    "Engines",
    "INT8 work",
    "Gated figure",
    "Not checked",
    "Damage refused",
    "Error",
)


@dataclass(frozen=True)
class Result:
    model: ZooModel
    plain_rtx_builds: bool
    trial: Trial


def export_missing(models: Sequence[ZooModel], zoo: Path) -> list[ZooModel]:
    """Run the exporters if they are needed, and return the models that are then there."""
    if missing := [model.name for model in models if not model.path(zoo).exists()]:
        if not _EXPORTERS.exists():
            sys.exit(f"{zoo} lacks {', '.join(missing)}. Run `make exporters` first.")
        command = [_EXPORTERS, "-m", "benchmarks.zoo.exporters", zoo, "--only", *missing]
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False)
    return [model for model in models if model.path(zoo).exists()]


def headline(record: BuildRecord) -> str:
    """The figure that the summary leads with, for the least precise engine."""
    measurement = record.accuracy.measurements[-1]
    return f"{measurement.precision.upper()} {headlines(measurement)[0]}"


def int8_work(record: BuildRecord) -> str:
    """The INT8 engine's share of the multiply-accumulates, by TensorRT's account."""
    share = record.engines[-1].quantised_share
    return "" if share is None else percent(share)


def not_checked(record: BuildRecord) -> str:
    entries = (entry for each in record.accuracy.measurements for entry in each.not_checked)
    names = (f"{e.part} of {e.output}" if e.part else e.output for e in entries)
    return ", ".join(dict.fromkeys(names))


def refusals(tests: Sequence[Mutations]) -> str:
    """How many damaged models the gate refused. Anything but all of them is in bold."""
    refused = sum(len(test.refused) for test in tests)
    passed = sum(len(test.passed) for test in tests)
    text = f"{refused} of {refused + passed}"
    if no_effect := sum(len(test.no_effect) for test in tests):
        text += f", and {no_effect} with no effect"
    if not all(test.sound_passes for test in tests):
        return f"**{text}, and a sound model**"
    return f"**{text}**" if passed else text


def row(result: Result) -> list[object]:
    model, trial, record = result.model, result.trial, result.trial.record
    error = trial.error.replace("|", "\\|")
    return [
        model.name,
        model.kind,
        model.exporter,
        model.weights,
        "builds" if result.plain_rtx_builds else "refuses",
        trial.outcome,
        f"{trial.check.cpu:.1f}",
        f"{trial.build.cpu:.0f}",
        trial.build.code,
        ", ".join(engine.precision for engine in record.engines) if record else "",
        int8_work(record) if record else "",
        headline(record) if record else "",
        not_checked(record) if record else "",
        refusals([trial.mutations]) if trial.mutations else "",
        error if len(error) <= _ERROR_LENGTH else error[:_ERROR_LENGTH] + "…",
    ]


def totals(results: Sequence[Result]) -> Iterator[list[object]]:
    for label, builds in (("builds", True), ("refuses", False)):
        trials = [result.trial for result in results if result.plain_rtx_builds == builds]
        counts = [sum(trial.outcome is outcome for trial in trials) for outcome in Outcome]
        seconds = sum(trial.build.cpu for trial in trials)
        tests = [trial.mutations for trial in trials if trial.mutations]
        mutations = f"{refusals(tests)}, in {count(len(tests), 'model')}"
        yield [label, len(trials), *counts, f"{seconds:.0f}", mutations]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--models", type=Path, default=ROOT / ".tools/zoo", metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="default: logs/ in --models")
    parser.add_argument("--samples", type=int, help="default: trtguard's own")
    parser.add_argument("--gpu", default="sm89", help="the one target to build for")
    parser.add_argument("--no-search", action="store_true", help="pass that to each build")
    parser.add_argument(
        "--damages",
        nargs="*",
        choices=DAMAGES,
        default=["noise"],
        help="for the mutation test; give none to skip it",
    )
    parser.add_argument("--mutation-samples", type=int, default=16, metavar="N")
    options = parser.parse_args()
    zoo, wanted = options.models.resolve(), chosen(options.only)
    logs = (options.logs or zoo / "logs").resolve()
    flags = ["--samples", options.samples] if options.samples else []
    flags += ["--no-search"] if options.no_search else []
    settings = TrialOptions(options.gpu, flags, options.damages, options.mutation_samples)
    models, results = export_missing(wanted, zoo), []

    def rows() -> Iterator[list[object]]:
        for model in models:
            builds = not plain_rtx_refusal(model, zoo, options.gpu)
            trial = attempt(model.path(zoo), logs / model.name, settings)
            results.append(Result(model, builds, trial))
            yield row(results[-1])

    print_table(_HEADER, rows())
    print()
    outcomes = [f"Bundle: {outcome}" for outcome in Outcome]
    print_table(
        ["Plain RTX", "Models", *outcomes, "Build, CPU s", "Damage refused"], totals(results)
    )
    if absent := [model.name for model in wanted if model not in models]:
        sys.exit(f"Not exported, and so not measured: {', '.join(absent)}")


if __name__ == "__main__":
    main()
