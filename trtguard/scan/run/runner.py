"""A scan, from the paths that a user named to its report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.errors import UsageError, file_error
from trtguard.core.report import ScanReport, Unscanned
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.run import remote
from trtguard.scan.run.scan_files import Session, Survey, open_session, survey
from trtguard.scan.run.targets import Subject, find_targets
from trtguard.scan.run.workers.jobs import Setup
from trtguard.scan.waivers.apply_waivers import judge
from trtguard.scan.waivers.file import load_waivers

_NOTHING = "there is nothing to scan here; check the path and the exclude patterns"


def scan(
    paths: Sequence[Path | str],
    config: Config,
    *,
    subject: Subject = "data",
    allow_empty: bool = False,
) -> ScanReport:
    """Scan files, folders and fsspec URLs. What is found is in the report, and raises nothing."""
    waivers = load_waivers(config.waivers_file)
    with scan_session(config, waivers.key) as session:
        surveyed = survey_paths(paths, session, subject)
        if allow_empty and not surveyed.files:
            return ScanReport(files=0)
        return judge(surveyed, session, waivers, paths).report


@contextmanager
def scan_session(config: Config, key: DigestKey) -> Iterator[Session]:
    tokenizer = config.data.tokenizer
    with open_session(Setup(config, key, tokenizer and tokenizer.absolute())) as session:
        yield session


def survey_paths(paths: Sequence[Path | str], session: Session, subject: Subject) -> Survey:
    for path in paths:
        _require_present(path, session)
    surveyed = survey(find_targets(paths, session.setup.config, subject), session)
    if surveyed.files:
        return surveyed
    return replace(survey([Unscanned(str(p), _NOTHING) for p in paths or ["."]], session), files=0)


def _require_present(path: Path | str, session: Session) -> None:
    if path == "":  # An unset variable in a CI job, which must not mean the working directory.
        raise UsageError("A path is empty. Name a file or a folder.")
    try:
        if not remote.is_url(path):
            Path(path).stat()
    except OSError as error:
        names = survey([Unscanned(str(path), "")], session).names
        raise file_error(names.show(str(path)), error) from None
