import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import tomllib

from trtguard.core.version import VERSION

CONFIG = Path(__file__).parents[1] / "fixtures/config-v1/trtguard.toml"
HEAVY = {"numpy", "onnx", "onnxruntime", "presidio_analyzer", "pydantic", "PIL", "tensorrt_rtx"}


def test_help_lists_every_command_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "trtguard", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert all(f"  {name} " in run.stdout for name in ("scan-calib", "build", "promote", "doctor"))


def test_version(trtguard):
    assert trtguard("--version").out == f"trtguard {VERSION}\n"


def test_doctor_says_what_works_and_how_to_fix_the_rest(trtguard):
    run = trtguard("doctor")
    assert run.code == 0
    assert "ok  rtx: " in run.out and "ok  dependencies" in run.out
    assert 'no  trt10: --backend trt10 needs the "trt10" extra' in run.out


def test_the_configuration_s_schema_takes_a_real_file_and_no_unknown_key(trtguard):
    schema = json.loads(trtguard("schema", "config").out)
    jsonschema.validate(tomllib.loads(CONFIG.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"build": {"presicion": ["int8"]}}, schema)


def test_the_report_s_schema_takes_a_real_report(trtguard):
    Path("notes.txt").write_text("marta.vogel@klinik-nord.de")
    report = json.loads(trtguard("scan-calib", "notes.txt", "--format", "json").out)
    assert report["findings"]
    jsonschema.validate(report, json.loads(trtguard("schema", "report").out))


def test_bash_completes_commands(trtguard):
    Path("completion.sh").write_text(trtguard("completion", "bash").out)
    script = (
        "source completion.sh; COMP_WORDS=(trtguard scan-m); COMP_CWORD=1; "
        '_trtguard_completion trtguard; echo "${COMPREPLY[@]}"'
    )
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | path) == b"scan-model\n"
