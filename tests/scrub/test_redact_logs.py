import bz2
import gzip
import json
import lzma
import random
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import accounts, logs, prompts
from trtguard.cli import cli
from trtguard.runtime import AuditLog

COMMAND = [sys.executable, "-m", "trtguard", "redact-logs"]
LINE, REDACTED = "INFO mail marta@example.org\n", "INFO mail [REDACTED]\n"


def redact(data, *options):
    result = CliRunner().invoke(cli, ["redact-logs", *options], input=data, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout_bytes.decode() if isinstance(data, str) else result.stdout_bytes


def test_seeded_logs_come_out_clean_stable_and_otherwise_unchanged(trtguard):
    for seed in range(15):
        log, harmless = logs.text_log(random.Random(seed), 30)
        done = redact(log)
        assert [line for line in done.splitlines(keepends=True) if line in harmless] == harmless
        assert done.count(",589 INFO api: ") == 30
        assert redact(done) == done
        Path(f"{seed}.log").write_text(done)
    assert trtguard("scan-logs", ".", "--jobs", 1).code == 0


def test_seeded_json_lines_stay_json(trtguard):
    chance = random.Random(0)
    lines = [logs.json_line(chance) for _ in range(300)]
    done = redact("".join(lines))
    for line, redacted in zip(lines, done.splitlines(), strict=True):
        before, after = json.loads(line), json.loads(redacted)
        assert list(before) == list(after)
        assert all(before.get(key) == after.get(key) for key in ("ts", "ok"))
        assert isinstance(json.loads(after.get("inner", "{}")), dict)
    assert redact(done) == done
    Path("service.jsonl").write_text(done)
    assert trtguard("scan-logs", "service.jsonl").code == 0


def test_indented_json_stays_json():
    chance = random.Random(1)
    records = [logs.json_record(chance) for _ in range(60)]
    done = redact(json.dumps(records, indent=2))
    assert [list(record) for record in json.loads(done)] == [list(record) for record in records]
    assert "13800138000" not in done and str(logs.VECTOR[3]) not in done


@pytest.mark.parametrize(("label", "value"), logs.IDENTIFIERS)
def test_only_the_identifier_is_replaced(label, value):
    assert redact(f"INFO {label}{value}; ok\n") == f"INFO {label}[REDACTED]; ok\n"


@pytest.mark.parametrize("line", accounts.USERS + accounts.ADDRESSES + accounts.OTHERS)
def test_a_user_or_an_address_goes_in_every_spelling_on_its_line(line):
    assert redact(prompts.logged(line)) == re.sub("«.*?»", "[REDACTED]", line)


def test_daemons_private_hosts_and_a_layers_arguments_stay_and_are_no_finding(trtguard):
    log = "".join(f"2025-03-14 09:26:53 INFO {line}\n" for line in accounts.NOBODY)
    assert redact(log) == log
    Path("Zookeeper_2k.log").write_text(log)
    assert trtguard("scan-logs", "Zookeeper_2k.log").code == 0


def test_pseudonyms_are_keyed_alike_in_every_spelling_and_pass(trtguard):
    log = (
        "Accepted password for mvogel from 85.14.2.117 port 22\n"
        "dsl-085-014-002-117.example.net read /home/mvogel/x for tb42@example.org, ssn "
        "219-09-9999\n"
    )
    key = {"TRTGUARD_PSEUDONYM_KEY": "a key that is long enough"}
    done = trtguard("redact-logs", "--pseudonyms", input=log, env=key).out
    user, address, *others = re.findall(r"pseudonym-\w+|\[REDACTED\]", done)
    assert others[:2] == [address, user] and others[3] == "[REDACTED]"
    assert len({user, address, others[2]}) == 3
    audit = AuditLog("audit.jsonl", request_types=["a"], key=key["TRTGUARD_PSEUDONYM_KEY"])
    assert user == audit.pseudonym("mvogel")
    assert trtguard("scan-logs", "-", input=done).code == 0
    assert trtguard("redact-logs", "--pseudonyms", input=done, env=key).out == done
    assert "pseudonym" not in trtguard("redact-logs", input=log, env=key).out
    Path("trtguard.toml").write_text("[logs]\npseudonyms = true\n")
    assert trtguard("redact-logs", input=log, env=key).out == done
    other = trtguard("redact-logs", input=log, env={"TRTGUARD_PSEUDONYM_KEY": "x" * 16}).out
    assert "pseudonym-" in other and user not in other


def test_invalid_bytes_line_ends_and_colours_stay_byte_for_byte():
    log = b"\xef\xbb\xbfa \xff\xfe\x00 %s\r\n\x1b[32mINFO\x1b[0m \xc3 x=%s\rlast \xe4\xb8"
    assert redact(log % (b"m@example.org", b"[" + b"0.5, " * 19 + b"0.5]")) == log % (
        b"[REDACTED]",
        b"[tensor count=20 min=0.5 max=0.5 mean=0.5 std=0]",
    )


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-be", "utf-8-sig"])
def test_chinese_labels_are_read_in_the_logs_own_encoding(encoding):
    log = "2025-03-14 INFO 检测到的人脸框: {}\r\n2025-03-14 INFO 处理完成\r\n"
    assert redact(log.format([120, 80, 200, 180]).encode(encoding)) == log.format(
        "[REDACTED]"
    ).encode(encoding)


@pytest.mark.parametrize(
    "line", ["user {} logged in", "INFO Пользователь {} вошёл в систему", '{{"client": "{}"}}']
)
def test_a_name_goes_from_a_cp1251_log(line, trtguard):
    done = redact(f"INFO up\n{line}\n".format("Ольга Кузнецова").encode("cp1251"))
    assert done == f"INFO up\n{line}\n".format("[REDACTED]").encode("cp1251")
    assert trtguard("scan-logs", "-", input=done).code == 0


def test_a_latin_1_line_does_not_hide_the_utf_8_lines_after_it():
    log = "é patient_name: {}\n".encode("latin-1") + "人脸框: {}\n".encode()
    done = redact(log.replace(b"{}", b"%s") % ("Jürgen Müßig".encode("latin-1"), b"[9, 8, 70, 60]"))
    assert done == log.replace(b"{}", b"[REDACTED]")


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_a_packed_log_is_unpacked(packer, trtguard):
    Path("service.log.1").write_bytes(packer.compress(LINE.encode()))
    assert trtguard("redact-logs", "service.log.1").out == REDACTED


def test_a_cut_gzip_gives_what_it_has_and_fails(trtguard):
    Path("cut.gz").write_bytes(gzip.compress(LINE.encode() * 3)[:-6])
    run = trtguard("redact-logs", "cut.gz")
    assert (run.code, run.out) == (2, REDACTED * 3)
    assert "cut.gz" in run.err and "cut short" in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.log"], "does not exist"),
        (["."], "is a directory"),
        (["logs.zip"], "Unpack it"),
        (["--frame-size", "640"], "640x480"),
        (["--encoding", "klingon"], "text encoding"),
        (["--pseudonyms"], "TRTGUARD_PSEUDONYM_KEY"),
    ],
)
def test_wrong_usage_is_explained(arguments, cause, trtguard):
    Path("logs.zip").write_bytes(b"PK\x03\x04" + bytes(40))
    run = trtguard("redact-logs", *arguments, input=LINE)
    assert (run.code, run.out) == (2, "") and cause in run.err


def test_the_configuration_applies_as_it_does_to_scan_logs():
    Path("trtguard.toml").write_text(
        '[logs]\nframe_size = "640x480"\n'
        '[rules]\nallow = ["*@example.org", "/demo/*"]\ndisable = ["EMBEDDING_DUMP"]\n'
        '[[rules.patterns]]\nname = "BADGE"\nregex = "EMP-[0-9]{5}"\n'
    )
    kept = f"{LINE}/demo/cat.jpg\n{logs.EMBEDDINGS['cut short']}\n"
    assert redact(f"{kept}EMP-12345 box: [64, 48, 640, 480]") == (
        f"{kept}[REDACTED] box: [0.10, 0.10, 1.00, 1.00]"
    )


def test_nothing_is_written_when_a_rule_cannot_run(trtguard_process, tmp_path):
    empty = {
        name: str(tmp_path)
        for name in ("TRTGUARD_CACHE_DIR", "TRTGUARD_MODELS_DIR", "HF_HOME", "HF_HUB_CACHE")
    }
    run = trtguard_process("redact-logs", "--offline", input="I met Marta Vogel today\n", env=empty)
    assert (run.code, run.out) == (3, "")


def test_a_live_pipe_gets_each_line_at_once_and_may_close():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, bufsize=0, **pipes) as process:

        def answer(line):
            process.stdin.write(line.encode())
            assert select.select([process.stdout], [], [], 120)[0]
            return process.stdout.readline().decode()

        assert answer(LINE) == REDACTED
        assert answer(logs.TENSORS["unclosed"] + ",\n").startswith("tensor: [tensor count=51 ")
        assert "0.25" not in answer("0.25, 0.25]\n")
        process.stdout.close()
        process.stdin.write(LINE.encode())
        assert (process.wait(120), process.stderr.read()) == (141, b"")


def test_a_log_is_not_appended_to_itself():
    Path("service.log").write_text(LINE)
    with Path("service.log").open("ab") as out:
        run = subprocess.run([*COMMAND, "service.log"], stdout=out, stderr=subprocess.PIPE)
    assert (run.returncode, Path("service.log").read_text()) == (2, LINE)


@pytest.mark.parametrize("stated", [[], ["--encoding", "koi8-r"]])
def test_no_mix_of_encodings_and_stray_bytes_loses_a_byte(stated):
    chance = random.Random(0)
    # Read in a wrong encoding, these bytes spell made-up words, and some look like names.
    Path("trtguard.toml").write_text('[rules]\ndisable = ["PERSON"]\n')
    words = [
        "处理完成".encode("gb18030"),
        "处理完成".encode(),
        "größer".encode("cp1252"),
        b"\x81\xff",
        b" ok ",
        b"\n",
        b"\r\n",
        b"\r",
    ]
    for _ in range(30):
        log = b"".join(chance.choices(words, k=40))
        assert redact(log + b" m@example.org", *stated) == log + b" [REDACTED]"


def test_a_lack_of_memory_is_not_taken_for_the_end_of_the_log(trtguard, monkeypatch):
    monkeypatch.setattr("trtguard.scrub.log_stream.LogStream._unpacked", lambda _: bytes(1 << 60))
    Path("a.log").write_text("ready\n")
    run = trtguard("redact-logs", "a.log")
    assert (run.code, "out of memory" in run.err) == (2, True)


def test_a_daemons_name_passes_in_a_log_and_not_in_a_table_of_users(trtguard):
    Path("a.log").write_text("session opened for user kafka by (uid=0) in /home/kafka\n")
    Path("a.csv").write_text("username,score\nkafka,1\n")
    assert (trtguard("scan-logs", "a.log").code, trtguard("scan-calib", "a.csv").code) == (0, 1)
