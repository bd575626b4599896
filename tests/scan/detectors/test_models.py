"""Downloads, from a server on this machine that speaks the hub's protocol."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.scans import EMAIL, Report, write
from trtguard.core import downloads
from trtguard.core.isolation import forbid_network
from trtguard.scan.detectors import models
from trtguard.scan.detectors.text.tagger.models import PREPARED, VOCABULARY


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{VOCABULARY.sha256}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        if not self.path.endswith(VOCABULARY.filename):
            return self.send_error(404)
        self.do_HEAD()
        content = self.server.content
        if self.server.stalls:
            self.wfile.write(content[: len(content) // 2])
            self.server.halfway.set()
            return self.rfile.read(1)  # Until the client has gone.
        return self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    """A machine that has every model's files but one, which this server has."""
    models.fetch_all()
    for pinned in models.downloaded():
        (tmp_path / "models" / pinned.name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "models" / pinned.name).symlink_to(downloads.find(pinned))
    for made in downloads.cache_directory().glob("*/*"):  # They take seconds to make.
        if made.name != PREPARED["pieces"] and made.parent.name in ("names", "prefilter"):
            link = tmp_path / "cache/trtguard" / made.parent.name / made.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(made)
    missing = tmp_path / "models" / VOCABULARY.name
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.stalls = missing.read_bytes(), False
        server.halfway = threading.Event()
        missing.unlink()
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_CACHE": str(tmp_path / "hub/files"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
            "TRTGUARD_CACHE_DIR": str(tmp_path / "cache"),
            "TRTGUARD_MODELS_DIR": str(tmp_path / "models"),
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def scan_name(trtguard_process, hub):
    path = write("a.txt", "Yesterday I met Marta Vogel at the station.\n")

    def run(*options):
        return Report(trtguard_process("scan-calib", path, "--format=json", *options, env=hub.env))

    return run


def test_offline_a_missing_model_is_not_scanned(scan_name, trtguard_process, hub):
    report = scan_name("--offline")
    assert (report.code, "trtguard models fetch" in report.reasons["a.txt"]) == (3, True)
    assert trtguard_process("models", "list", env=hub.env).out.count("  missing") == 1


def test_a_wrong_download_is_never_used_and_the_next_run_mends_it(scan_name, hub):
    right, hub.content = hub.content, b"<html>Sign in to this network</html>"
    report = scan_name()
    assert (report.code, "pinned digest" in report.reasons["a.txt"]) == (3, True)
    hub.content = right
    report = scan_name()
    assert (report.found, "Downloading" in report.output) == ([("PERSON", "a.txt", 1)], True)


def test_a_download_that_is_killed_halfway_is_made_again(scan_name, hub, monkeypatch):
    hub.stalls = True
    with monkeypatch.context() as environment:
        for name, value in hub.env.items():
            environment.setenv(name, value)
        with subprocess.Popen([sys.executable, "-m", "trtguard", "models", "fetch"]) as process:
            hub.halfway.wait(60)
            process.kill()
    assert hub.halfway.is_set()
    hub.stalls = False
    assert scan_name().found == [("PERSON", "a.txt", 1)]


def test_fetch_fills_a_folder_for_a_machine_with_no_network(trtguard):
    run = trtguard("models", "fetch", "--to", "carried")
    assert (run.code, "missing" in run.out) == (0, False)
    assert Path("carried", VOCABULARY.name).stat().st_size == VOCABULARY.size


def test_an_address_is_found_with_no_network(trtguard_process):
    models.fetch_all()
    path = write("a.txt", f"write to {EMAIL}\n")
    run = trtguard_process("scan-calib", path, "--no-cache", preexec_fn=forbid_network)
    assert (run.code, run.err) == (1, "")
