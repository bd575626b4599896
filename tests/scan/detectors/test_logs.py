import base64
import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support import accounts, logs, pictures, prompts
from trtguard.core.config.rules import RuleSettings
from trtguard.formats.items import Location, Text, TextKind
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.logs.detector import LogDetector
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.rules import enabled_rules


@pytest.fixture(scope="module")
def scan():
    rules, text = enabled_rules(RuleSettings()), TextDetector(RuleSettings(), offline=False)
    detector = LogDetector(text, PictureDetector(text, rules, offline=False), rules)

    def outcomes(log, size=1 << 20):
        found = []
        for start in range(0, len(log), size):
            at = Location(line=1 + log.count("\n", 0, start))
            found += detector.scan(Text(log[start : start + size], at, kind=TextKind.LOG))
        return [*found, *detector.finish()]

    return outcomes


def test_the_report_gives_each_rule_its_line_and_severity_and_no_value(trtguard):
    lines = [
        logs.TENSORS["cut short"],
        logs.EMBEDDINGS["cut short"],
        f"read {logs.PATHS[0]}",
        logs.BOXES["list"],
        "mail marta@example.org",
        *logs.HARMLESS,
    ]
    log = "".join(f"{logs.LOGCAT}{line}\n" for line in lines)
    Path("logcat.txt.gz").write_bytes(gzip.compress(log.encode()))
    run = trtguard("scan-logs", "logcat.txt.gz", "--format", "json")
    findings = json.loads(run.out)["findings"]
    assert run.code == 1
    assert sorted((f["line"], f["rule"], f["severity"]) for f in findings) == [
        (1, "TENSOR_DUMP", "critical"),
        (2, "EMBEDDING_DUMP", "critical"),
        (3, "IMAGE_PATH", "high"),
        (4, "BOX_COORDINATES", "medium"),
        (5, "EMAIL_ADDRESS", "high"),
    ]
    assert not any(value in run.output for value in ("0.34", "DCIM", "marta"))


@pytest.mark.parametrize("size", [97, 1 << 20])
def test_lines_keep_their_numbers_after_dumps_of_many_lines(scan, size):
    log = "".join(f"{dump}\nINFO mail marta@example.org\n" for dump in logs.DUMPS)
    expected = [n for n, line in enumerate(log.split("\n"), 1) if "marta" in line]
    found = scan(log, size)
    assert [hit.at.line for hit in found if hit.rule == "EMAIL_ADDRESS"] == expected
    assert len(found) == 2 * len(logs.DUMPS)


def test_values_in_a_very_long_line_are_each_found_once(scan):
    log = "".join(f"read /data/{n}.jpg for user{n}@example.org and " for n in range(5000))
    values = [hit.value for hit in scan(log, 70_001)]
    assert len(values) == len(set(values)) == 10_000


def test_a_value_is_judged_by_its_key_and_reported_once(scan):
    record = {"username": "mv1980", "email": "marta@example.org", "model": "net", "phone": None}
    log = f"{json.dumps(record)}\nINFO screen_name=mv1980 host=gpu-7 addr=0x7f382d8500d0\n"
    assert sorted((hit.at.line, hit.value) for hit in scan(log)) == [
        (1, "marta@example.org"),
        (1, "mv1980"),
        (2, "mv1980"),
    ]


@pytest.mark.parametrize("size", [97, 1 << 20])
def test_each_line_with_a_prompt_is_reported_and_counts_are_not(scan, size):
    marked = "".join(f"INFO up\n{line}\n" for line in (*prompts.COUNTS, *prompts.RECORDS.values()))
    hits = [hit for hit in scan(prompts.logged(marked), size) if hit.rule == "PROMPT_LOGGING"]
    expected = {n for n, line in enumerate(marked.split("\n"), 1) if "«" in line}
    assert {hit.at.line for hit in hits} == expected


def test_what_a_prompt_holds_is_reported_beside_it(scan):
    found = scan("INFO prompt: 'write to marta@example.org'\n")
    assert sorted(hit.rule for hit in found) == ["EMAIL_ADDRESS", "PROMPT_LOGGING"]


def test_each_line_with_a_user_or_an_address_is_reported(scan):
    lines = accounts.USERS + accounts.ADDRESSES
    found = scan(prompts.logged("\n".join(lines + accounts.NOBODY)))
    assert {hit.at.line for hit in found} == set(range(1, len(lines) + 1))


def test_prompts_can_be_disabled_and_an_account_allowed(trtguard):
    log = "prompt: 'my knee'\nsession closed for user tb42\n"
    Path("trtguard.toml").write_text('[rules]\ndisable = ["PROMPT_LOGGING"]\nallow = ["tb42"]\n')
    assert trtguard("scan-logs", "-", input=log).code == 0
    assert trtguard("redact-logs", input=log).out == log


@pytest.mark.parametrize("report", ["text", "json", "sarif", "junit"])
def test_standard_input_is_scanned_under_its_own_name_and_no_copy_stays(
    trtguard, report, tmp_path, monkeypatch
):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    log = gzip.compress(b"INFO up\nINFO mail marta@example.org\n")
    run = trtguard("scan-logs", "-", "--format", report, input=log)
    assert run.code == 1 and "stdin" in run.out and "EMAIL_ADDRESS" in run.out
    assert "marta" not in run.output and "temporary" not in run.output
    assert list(temporary.iterdir()) == []


def test_standard_input_is_scanned_once_beside_files_and_can_be_waived(trtguard):
    log = "INFO mail marta@example.org\n"
    Path("stdin").write_text("INFO up\n")
    run = trtguard("scan-logs", "-", "stdin", "-", "--format", "json", input=log)
    assert [(f["file"], f["line"]) for f in json.loads(run.out)["findings"]] == [("stdin", 1)]
    waive = ("waive", "-", "--logs", "--reason", "our own mailbox", "--expires", expiry())
    assert trtguard(*waive, input=log).code == 0
    assert trtguard("scan-logs", "-", input=log).code == 0


FACE = pictures.tight_face(128)
SPELLINGS = {
    "flat": lambda: str((FACE / 255).round(3).ravel().tolist()),
    "nested": lambda: json.dumps(pictures.normalised(FACE)[None].round(3).tolist()),
    "numpy": lambda: np.array2string(FACE[..., ::-1], threshold=FACE.size),
    "JPEG": lambda: base64.b64encode(pictures.encoded(FACE, "JPEG")).decode(),
    "floats": lambda: base64.b64encode(pictures.normalised(FACE).tobytes()).decode(),
    "hex": lambda: FACE.tobytes().hex(),
    "bytes": lambda: repr(pictures.encoded(FACE)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_report_says_that_a_face_can_be_recovered(scan, spelling):
    dump, face = scan(f"INFO start\nDEBUG input: {SPELLINGS[spelling]()}\n")
    assert (dump.rule, face.rule, face.at.line) == ("TENSOR_DUMP", "FACE", 2)
    assert face.at.where == "a face can be recovered from this dump"


def test_a_picture_of_nobody_and_a_damaged_one_are_only_dumps(scan):
    damaged = base64.b64encode(pictures.encoded(FACE)[:3000]).decode()
    log = f"input: {pictures.still_life(96, 64).tolist()}\ninput: {damaged}\n"
    assert [hit.rule for hit in scan(log)] == ["TENSOR_DUMP"] * 2


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        (
            "2025-03-14 09:26:53.5 [V:onnxruntime:, session_state.cc:1146] Node",
            "log_severity_level",
        ),
        ("[03/14/2025-09:26:53] [TRT] [V] Parsing node", "trt.Logger.WARNING"),
        ("03-14 09:26:53.589  4821  4853 V tflite  : Replacing 3 nodes", "SetMinimumLogSeverity"),
        ("I0314 09:26:53.5 1 http_server.cc:3448] HTTP request: 2 /v2/models", "--log-verbose=0"),
    ],
)
def test_verbose_logging_is_a_warning_that_names_its_setting(scan, line, setting):
    [remark] = scan(f"start\n{line}\n{line}\n")
    assert not isinstance(remark, Hit) and setting in remark.message and remark.line == 2


def test_a_warning_fails_nothing(trtguard):
    Path("build.log").write_text("[03/14/2025-09:26:53] [V] [TRT] Parsing node\n")
    run = trtguard("scan-logs", "build.log")
    assert run.code == 0 and "trt.Logger.WARNING" in run.output


def test_a_waiver_covers_one_dump_wherever_it_moves(trtguard):
    log = Path("service.log")
    log.write_text(f"{logs.TENSORS['list']}\n")
    assert trtguard("waive", log, "--reason", "a test pattern", "--expires", expiry()).code == 0
    log.write_text(f"start\n{logs.TENSORS['list']}\n")
    assert trtguard("scan-logs", log).code == 0
    log.write_text(f"{logs.TENSORS['pixels']}\n")
    assert trtguard("scan-logs", log).code == 1


def expiry():
    return np.datetime64("today") + 30
