import pytest

from tests.support.detectors import in_file
from tests.support.scrubbers import scrubber


@pytest.fixture(autouse=True)
def _no_pseudonym_key(monkeypatch):
    monkeypatch.delenv("TRTGUARD_PSEUDONYM_KEY", raising=False)


@pytest.fixture
def scrubbed():
    """Scrub a file's bytes, having checked that the gate stops them before and not after."""

    def scrub(data, name=""):
        assert in_file(data, name)
        copy = scrubber().scrub(data, name)
        assert in_file(copy, name) == []
        return copy

    return scrub
