"""A scan, from the paths that a user named to its report."""

from collections.abc import Sequence
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.report import ScanReport
from trtguard.scan.plan import ScanPlan
from trtguard.scan.run.scanner import open_scanner
from trtguard.scan.run.targets import FileLister, ScanKind
from trtguard.scan.waivers.apply_waivers import apply_waivers
from trtguard.scan.waivers.datasets import DatasetFinder
from trtguard.scan.waivers.file import load_waivers


def scan(
    paths: Sequence[Path | str],
    config: Config,
    *,
    subject: ScanKind = "data",
    allow_empty: bool = False,
    model: Path | None = None,
) -> ScanReport:
    """Scan files, folders and fsspec URLs. What is found is in the report, and raises nothing."""
    waivers = load_waivers(config.waivers_file)
    lister = FileLister(config.scan, config.folder)
    with open_scanner(ScanPlan.of(config, waivers.key).for_model(model, config)) as scanner:
        results = scanner.scan_paths(paths, lister, subject)
        if allow_empty and not results.files:
            return ScanReport(files=0)
        datasets = DatasetFinder(waivers, paths, lister)
        report, _ = apply_waivers(results, scanner, waivers, datasets.near, config.folder)
        return report
