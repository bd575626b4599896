"""What the slim install says when a command lacks a dependency. .ci/check-slim runs a real one."""

import codecs
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import trtguard as api
from tests.support.models import tabular
from trtguard.core import distribution, progress
from trtguard.core.decoding import decode
from trtguard.core.errors import MachineError, UsageError, as_trtguard_error, missing_extra

METADATA = """\
Name: trtguard-slim
Version: 0.1.0
Requires-Dist: click>=8
Requires-Dist: pillow>=11; extra == "scan"
Requires-Dist: absent-detector>=2; extra == "scan"
Requires-Dist: trtguard-slim[scan]; extra == "build"
Requires-Dist: pynacl>=99; extra == "keys"
Provides-Extra: scan
Provides-Extra: build
Provides-Extra: keys
"""


@pytest.fixture
def slim(monkeypatch, _own_directory):
    """This process as a slim install in which only part of the scan extra is installed."""
    Path("METADATA").write_text(METADATA)
    found = metadata.PathDistribution(Path.cwd())
    monkeypatch.setattr(distribution, "_installed", lambda: (distribution.SLIM, found))


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("scan-calib model.onnx", "scan"),
        ("scan-model model.onnx", "scan"),
        ("scan-logs model.onnx", "scan"),
        ("waive model.onnx --reason Reviewed --expires 2099-01-01", "scan"),
        ("scrub model.onnx --out copy.onnx", "scan"),
        ("redact-logs model.onnx", "scan"),
        ("models fetch", "scan"),
        ("init model.onnx", "build"),
        ("check model.onnx", "build"),
        ("synth model.onnx --out data", "build"),
        ("calibrate model.onnx --synthetic --out table", "build"),
        ("build model.onnx --synthetic --unsigned --out bundle", "build"),
    ],
)
def test_a_command_names_its_extra_before_any_work_and_still_has_help(
    slim, trtguard, command, extra
):
    tabular()
    run = trtguard(*command.split())
    assert (run.code, run.out) == (2, "")
    assert f'pip install "./packaging/slim[{extra}]"' in run.err and "trtguard-slim" in run.err
    assert sorted(path.name for path in Path().iterdir()) == ["METADATA", "model.onnx"]
    assert trtguard(command.split()[0], "--help").code == 0


def test_the_api_names_the_extra_too(slim):
    with pytest.raises(UsageError, match=r"slim\[scan\]"):
        api.scan_files("METADATA")
    with pytest.raises(UsageError, match=r"slim\[scan\]"):
        api.presidio_recognizers()
    with pytest.raises(UsageError, match=r"slim\[build\]"):
        api.build(tabular(), "out", unsigned=True)


def test_doctor_tells_what_is_optional_from_what_is_broken(slim, trtguard):
    run = trtguard("doctor")
    assert run.code == 0 and run.out.startswith("trtguard-slim ")
    assert "ok  dependencies" in run.out and 'no  detectors: Scanning needs the "scan"' in run.out
    assert 'no  extra build: optional; pip install "./packaging/slim[build]"' in run.out


def test_a_cosign_key_names_its_extra(slim, trtguard):
    label = "ENCRYPTED SIGSTORE PRIVATE KEY"
    Path("cosign.key").write_text(f"-----BEGIN {label}-----\ne30=\n-----END {label}-----\n")
    run = trtguard("keygen", "ci", "--from", "cosign.key")
    assert (run.code, "slim[keys]" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("module", "step"),
    [
        ("absent_detector.part", 'run pip install "absent-detector>=2"'),
        ("nacl", 'run pip install "pynacl>=99"'),
        ("PIL", "install trtguard-slim again"),  # It is installed, so it is damaged.
        ("unheard_of", "install trtguard-slim again"),
    ],
)
def test_a_library_that_does_not_import_says_what_to_install(slim, module, step):
    error = as_trtguard_error(ModuleNotFoundError(name=module))
    assert (error.exit_code, str(error).endswith(f"; {step}.")) == (2, True)


def test_the_api_raises_its_own_error_for_a_missing_library(monkeypatch):
    Path("trtguard.toml").write_bytes("# 校准数据的设置".encode("gb18030"))
    monkeypatch.setitem(sys.modules, "chardet", None)
    with pytest.raises(MachineError, match="library chardet cannot be loaded"):
        api.verify("bundle")


def test_the_full_install_has_its_own_words():
    assert 'pip install ".[s3]"' in str(missing_extra("An s3:// address", "s3"))


@pytest.mark.parametrize(
    ("installed", "name"),
    [(["trtguard_slim"], "trtguard-slim"), (["trtguard_slim", "trtguard"], "trtguard")],
)
def test_the_distribution_is_the_one_whose_metadata_lies_beside_the_code(installed, name):
    Path("trtguard/core").mkdir(parents=True)
    shutil.copy(distribution.__file__, "trtguard/core")
    for each in installed:
        Path(f"{each}-0.1.0.dist-info").mkdir()
    code = "import sys; sys.path += ['trtguard/core']; import distribution as d; print(d.name())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{name}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_settings_are_read_without_chardet(monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert decode("# 发布 é".encode(encoding)) == "# 发布 é"
    assert decode(codecs.BOM_UTF16_BE + "é".encode("utf-16-be")) == "é"


def test_progress_on_a_terminal_is_plain_lines_without_rich(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rich", None)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(progress, "_BAR_AFTER_SECONDS", -1)
    progress.enable()
    with progress.progress("Copying", 2) as advance:
        advance(1)
    assert capsys.readouterr().err == "Copying: 1 of 2\n"
