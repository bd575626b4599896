import pytest

from tests.support.scans import CLEAN_CSV, EMAIL, notes, scan_plan, write
from trtguard.core.errors import UnavailableError
from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.tagger.finder import Tagger
from trtguard.scan.run.file_scanner import FileScanner, ReadMode


@pytest.fixture
def scanner():
    return FileScanner(scan_plan())


def scan_file(scanner, path, report):
    return scanner.scan_file(path.absolute(), str(path), ReadMode.DATA, report)


@pytest.mark.parametrize(
    "error", [ValueError(f"cannot parse {EMAIL}"), MemoryError(), UnavailableError("out of time")]
)
def test_a_detector_that_fails_never_yields_clean(scanner, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(TextDetector, "scan", fail)
    result = scan_file(scanner, write("a.csv", CLEAN_CSV), lambda found: None)
    assert result.problems
    assert EMAIL not in repr(result)


def test_a_name_that_cannot_be_checked_is_masked(scanner, monkeypatch):
    monkeypatch.setattr(TextDetector, "spans_many", lambda *arguments, **options: 1 / 0)
    result = scanner.scan_texts([f"{EMAIL}.csv"], TextKind.NAME)
    assert (result.places, len(result.problems)) == (["[REDACTED].csv"], 1)


def test_without_the_name_model_only_names_that_could_be_a_persons_are_masked(scanner, monkeypatch):
    def missing(*arguments):
        raise UnavailableError("the model is missing")

    monkeypatch.setattr(Tagger, "find", missing)
    result = scanner.scan_texts(["notes.csv", "marta_vogel.csv", "marta.vogel"], TextKind.NAME)
    assert result.places == ["notes.csv", "[REDACTED].csv", "[REDACTED]"]
    assert len(result.problems) == 3


def test_a_file_that_changes_while_it_is_read_is_not_scanned(scanner):
    path = write("a.csv", notes(*[EMAIL] * 3))
    result = scan_file(scanner, path, lambda found: write(path, CLEAN_CSV))
    assert "changed" in result.problems[0].reason


def test_what_leaves_a_worker_holds_no_value(scanner):
    found = []
    path = write("a.json", f'{{"{EMAIL}": {{"mail": "{EMAIL}"}}}}')
    result = scan_file(scanner, path, found.extend)
    assert len(found) == 2
    assert "vogel" not in repr((found, result))
