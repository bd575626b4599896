from pathlib import Path

import pytest

from tests.support.scans import CLEAN_CSV, EMAIL, notes, write
from trtguard.core.config import Config
from trtguard.core.errors import UnavailableError
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.names.finder import NameFinder
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.run.workers.examiner import Examiner
from trtguard.scan.run.workers.jobs import FileJob, Setup, TextsJob


@pytest.fixture
def examiner():
    return Examiner(Setup(Config(), DigestKey("key")))


def job(path):
    return FileJob(1, Path(path).absolute(), str(path))


@pytest.mark.parametrize(
    "error", [ValueError(f"cannot parse {EMAIL}"), MemoryError(), UnavailableError("out of time")]
)
def test_a_detector_that_fails_never_yields_clean(examiner, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(TextDetector, "scan", fail)
    answer = examiner.examine_file(job(write("a.csv", CLEAN_CSV)), lambda found: None)
    assert answer.problems
    assert EMAIL not in repr(answer)


def test_a_name_that_cannot_be_checked_is_masked(examiner, monkeypatch):
    monkeypatch.setattr(TextDetector, "spans_many", lambda *arguments, **options: 1 / 0)
    answer = examiner.examine_texts(TextsJob(1, (f"{EMAIL}.csv",)))
    assert (answer.places, len(answer.problems)) == (["[REDACTED].csv"], 1)


def test_without_the_name_model_only_names_that_could_be_a_persons_are_masked(
    examiner, monkeypatch
):
    def missing(*arguments):
        raise UnavailableError("the model is missing")

    monkeypatch.setattr(NameFinder, "find", missing)
    answer = examiner.examine_texts(TextsJob(1, ("notes.csv", "marta_vogel.csv", "marta.vogel")))
    assert answer.places == ["notes.csv", "[REDACTED].csv", "[REDACTED]"]
    assert len(answer.problems) == 3


def test_a_file_that_changes_while_it_is_read_is_not_scanned(examiner):
    path = write("a.csv", notes(*[EMAIL] * 3))
    answer = examiner.examine_file(job(path), lambda found: write(path, CLEAN_CSV))
    assert "changed" in answer.problems[0].reason


def test_what_leaves_a_worker_holds_no_value(examiner):
    found = []
    path = write("a.json", f'{{"{EMAIL}": {{"mail": "{EMAIL}"}}}}')
    answer = examiner.examine_file(job(path), found.extend)
    assert len(found) == 2
    assert "vogel" not in repr((found, answer))
