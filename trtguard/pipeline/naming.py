"""What a build calls its model, its files and its settings file. Each text passes the gate."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trtguard.attest.checkout import checkout_top
from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.config import CONFIG_FILE, Config
from trtguard.core.errors import GateError, UsageError
from trtguard.core.report import Advice, Finding, ScanReport, Unscanned
from trtguard.scan.gate import GatePlan
from trtguard.scan.rules import enabled_rules
from trtguard.scan.run.scanner import ScanResults, open_scanner

_PLAIN = "model"  # What most exporters call any model.
_NAME_OPTION = "--name"


@dataclass(frozen=True, repr=False)
class NamePlan:
    """Texts in which the detectors found nothing. They may still repeat what the gate finds."""

    given: str | None = None
    folder: str | None = None  # Of a model with the plain name, from the project's top.
    settings_file: str | None = None


@dataclass(frozen=True)
class BundleNames:
    model: str  # For the record.
    stem: str  # For the files.
    settings_file: str | None


def require_clean_name(name: str | None, gate: GatePlan) -> None:
    """Raise GateError unless the name passes as a file's name would.

    No waiver admits it, because a waived value may not be written anywhere.
    """
    if name is None:
        return
    checked = _scan([name], gate).names
    if problem := checked.problems.get(name):
        raise GateError(ScanReport(1, unscanned=(Unscanned(_NAME_OPTION, problem.reason),)))
    if found := checked.occurrences.get(name):
        rules = enabled_rules(gate.scan.rules)
        findings = tuple(
            Finding(rule, rules[rule].severity, confidence, _NAME_OPTION, None, "", digest or "")
            for rule, confidence, _, _, digest, _ in found
        )
        step = (
            "the bundle and its files would be named so, which no waiver admits. Choose another "
            "name or, if it is not personal, add it to allow under [rules]"
        )
        raise GateError(ScanReport(1, findings, warnings=(Advice(_NAME_OPTION, step),)))


def plan_names(model: Path, config: Config, gate: GatePlan) -> NamePlan:
    """The given name, and the paths that tell this model from the project's others."""
    top, given = checkout_top(), config.build.name
    folder = settings_file = None
    if not given and model.stem == _PLAIN:
        project = top or Path.cwd().resolve()
        # A folder that is a link out of the project still tells two models apart.
        spelled = Path(os.path.abspath(model.parent))  # noqa: PTH100 - resolve() follows links.
        folder = _below(project, model.parent.resolve()) or _below(project, spelled)
    if top and config.file:
        path = config.file.parent.resolve() / config.file.name
        settings_file = None if path == top / CONFIG_FILE else _below(top, path)
    if not (texts := [text for text in (folder, settings_file) if text]):
        return NamePlan(given)
    results = _scan(texts, gate)
    refused = {text for text in texts if results.masker.path(text) != text}
    refused |= {text for text in texts if results.names.problems.keys() & text.split("/")}
    return NamePlan(given, *_admitted(folder, settings_file, refused))


def choose_names(plan: NamePlan, cleared: Cleared) -> BundleNames:
    """The names to record, none of which repeats a value that a waiver admitted."""
    texts = filter(None, (plan.given, plan.folder, plan.settings_file))
    refused = {text for text in texts if cleared.mask(text) != text}
    if plan.given in refused:
        raise UsageError(
            f"{_NAME_OPTION} repeats a value that the gate found and a waiver admitted, which no "
            "output may hold. Choose another name."
        )
    folder, settings_file = _admitted(plan.folder, plan.settings_file, refused)
    # A masked name would put brackets, which shells expand, into the engines' names, and a
    # decoded one may be a wrong guess.
    is_unchanged = cleared.model.name == cleared.model.relative
    stem = plan.given or (Path(cleared.model.name).stem if is_unchanged else _PLAIN)
    return BundleNames(f"{folder}/{stem}" if folder else stem, stem, settings_file)


def _below(top: Path, path: Path) -> str | None:
    """The path from `top`, unless it lies elsewhere or leads through the user's home folder."""
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - Path.home() may raise.
    if top not in path.parents or (top in home.parents and path.is_relative_to(home)):
        return None
    return path.relative_to(top).as_posix()


def _scan(paths: Iterable[str], gate: GatePlan) -> ScanResults:
    """Check each part of these paths as the gate does a file's, and open no file."""
    with open_scanner(gate.scan) as scanner:
        return scanner.scan([Unscanned(path, "") for path in paths])


def _admitted(
    folder: str | None, settings_file: str | None, refused: set[str]
) -> tuple[str | None, str | None]:
    """The two paths, with None and a warning in the place of one that was refused."""
    if folder in refused:
        folder = None
        progress.notice(
            "warning: the path of the model's folder does not pass the gate, so the bundle is "
            f'just called "{_PLAIN}". Give {_NAME_OPTION} NAME to tell it from other models.'
        )
    if settings_file in refused:
        settings_file = None
        progress.notice(
            "warning: the path of the settings file does not pass the gate, so the bundle does "
            "not name it, and a release will not find its requirements. Rename the file or its "
            "folder or, if the path is not personal, add it to allow under [rules]."
        )
    return folder, settings_file
