import json
import multiprocessing
import shutil
from pathlib import Path

import pytest

from trtguard.runtime import AuditLog

KEY = "a key that is long enough"
FILE = Path("audit.jsonl")
V1 = Path(__file__).parents[1] / "fixtures/audit-v1/audit.jsonl"


def opened(key=KEY):
    return AuditLog(FILE, request_types=["classify"], key=key)


def entries():
    return [json.loads(line) for line in FILE.read_text().splitlines()[1:]]


def test_an_entry_holds_five_fields_and_no_user_id(trtguard):
    audit = opened()
    audit.record("marta@example.org", "classify", 12.345, "ok")
    [entry] = entries()
    assert entry.pop("time").endswith("Z")
    user = audit.pseudonym("marta@example.org")
    assert entry == {"user": user, "request": "classify", "latency_ms": 12.3, "status": "ok"}
    assert FILE.stat().st_mode & 0o777 == 0o600
    assert trtguard("scan-logs", FILE).code == 0


@pytest.mark.parametrize(
    "fields",
    [
        ("Marta Vogel", 1, "ok"),
        ("classify", "Marta Vogel", "ok"),
        ("classify", 1, "Marta Vogel"),
        ("classify", 13800138000, "ok"),
        ("classify", 1, 13800138000),
        ("classify", float("nan"), 200),
    ],
)
def test_no_field_takes_free_text_and_no_error_repeats_it(fields):
    with pytest.raises(ValueError) as raised:
        opened().record("u", *fields)
    assert "Marta" not in str(raised.value) and entries() == []


def test_forgetting_removes_one_user_even_after_a_restart_and_a_torn_line():
    for user in ("anna", "ben", "anna"):
        opened().record(user, "classify", 1, 200)
    FILE.write_bytes(FILE.read_bytes()[:-20])
    opened().record("ben", "classify", 1, 200)
    assert opened().forget("anna") == 2
    assert [entry["user"] for entry in entries()] == [opened().pseudonym("ben")] * 2
    assert list(Path().iterdir()) == [FILE]


def test_a_version_1_log_opens_and_its_old_entries_expire():
    shutil.copy(V1, FILE)
    audit = opened()
    audit.record("ben", "classify", 1, 200)
    assert audit.forget("anna") == 1
    assert audit.expire(days=30) == 1
    assert len(entries()) == 1


def test_another_key_a_newer_format_and_another_file_are_refused():
    opened()
    with pytest.raises(ValueError, match="another key"):
        opened(KEY.upper())
    for text, cause in [(V1.read_text().replace('n": 1', 'n": 2'), "newer"), ("notes\n", "not an")]:
        FILE.write_text(text)
        with pytest.raises(ValueError, match=cause):
            opened()
        assert FILE.read_text() == text


def test_the_key_must_outlast_the_process(monkeypatch):
    monkeypatch.delenv("TRTGUARD_PSEUDONYM_KEY", raising=False)
    with pytest.raises(ValueError, match="TRTGUARD_PSEUDONYM_KEY"):
        opened(None)
    monkeypatch.setenv("TRTGUARD_PSEUDONYM_KEY", KEY)
    assert opened(None).pseudonym(7) == opened().pseudonym("7")


def test_no_entry_is_lost_while_another_process_forgets():
    def serve():
        audit = opened()
        for _ in range(300):
            audit.record("ben", "classify", 1, 200)

    audit = opened()
    worker = multiprocessing.get_context("fork").Process(target=serve)
    worker.start()
    while worker.is_alive():
        audit.record("anna", "classify", 1, 200)
        assert audit.forget("anna") == 1
    assert len(entries()) == 300
