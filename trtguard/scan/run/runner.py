"""A scan, from the paths that a user named to its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.errors import UsageError, file_error
from trtguard.core.report import ScanReport, Unscanned
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run import remote
from trtguard.scan.run.scanner import Scanner, ScanResults, open_scanner
from trtguard.scan.run.targets import FileLister, ScanKind, find_targets
from trtguard.scan.waivers.apply_waivers import apply_waivers
from trtguard.scan.waivers.datasets import DatasetFinder
from trtguard.scan.waivers.file import load_waivers

_NOTHING = "there is nothing to scan here; check the path and the exclude patterns"


def scan(
    paths: Sequence[Path | str],
    config: Config,
    *,
    subject: ScanKind = "data",
    allow_empty: bool = False,
) -> ScanReport:
    """Scan files, folders and fsspec URLs. What is found is in the report, and raises nothing."""
    waivers = load_waivers(config.waivers_file)
    lister = FileLister(config.scan.exclude, config.folder)
    with open_scanner(ScanPlan.of(config, waivers.key)) as scanner:
        results = scan_paths(paths, scanner, lister, subject)
        if allow_empty and not results.files:
            return ScanReport(files=0)
        datasets = DatasetFinder(waivers, paths, lister)
        report, _ = apply_waivers(results, scanner, waivers, datasets.near)
        return report


def scan_paths(
    paths: Sequence[Path | str], scanner: Scanner, lister: FileLister, kind: ScanKind
) -> ScanResults:
    """Scan every file under the paths. If there is none, the paths count as not scanned."""
    for path in paths:
        _require_present(path, scanner)
    results = scanner.scan(find_targets(paths, lister, kind, scanner.plan.tokenizer))
    if results.files:
        return results
    return replace(scanner.scan([Unscanned(str(p), _NOTHING) for p in paths or ["."]]), files=0)


def _require_present(path: Path | str, scanner: Scanner) -> None:
    if path == "":  # An unset variable in a CI job, which must not mean the working directory.
        raise UsageError("A path is empty. Name a file or a folder.")
    try:
        if not remote.is_url(path):
            Path(path).stat()
    except OSError as error:
        names = scanner.scan([Unscanned(str(path), "")]).names  # The path may be personal.
        raise file_error(names.show(str(path)), error) from None
