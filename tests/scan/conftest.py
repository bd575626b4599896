import pytest

from tests.support.scans import Report
from trtguard.scan.run import cache
from trtguard.scan.run.workers.interface import FileJob
from trtguard.scan.run.workers.worker import Worker


@pytest.fixture
def results(tmp_path_factory, monkeypatch):
    """A result cache of this test's own. The models stay where they are."""
    path = tmp_path_factory.mktemp("cache") / "results.sqlite"
    monkeypatch.setattr(cache, "cache_file", lambda: path)
    return path


@pytest.fixture
def scan(trtguard, results):
    def run(*arguments, command="scan-calib", env=None):
        return Report(trtguard(command, *arguments, "--format", "json", env=env))

    return run


@pytest.fixture
def read_files(monkeypatch):
    """The name of each file that is handed to a worker."""
    names, run = [], Worker.run

    def watched(worker, plan, job, report):
        if isinstance(job, FileJob):
            names.append(job.name)
        return run(worker, plan, job, report)

    monkeypatch.setattr(Worker, "run", watched)
    return names
