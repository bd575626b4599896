import sqlite3
import zlib
from contextlib import closing

import pytest

from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, VIDEO, notes, write
from trtguard.scan.run import cache, policy

KEY = {"TRTGUARD_DIGEST_KEY": "a key for tests"}


@pytest.fixture(autouse=True)
def _data(_own_directory):
    write("calib/clean.csv", CLEAN_CSV), write("calib/notes.csv", notes(EMAIL, "fine", EMAIL))


def test_a_second_scan_reads_nothing_and_reports_the_same(scan, read_files):
    first = scan("calib", env=KEY)
    read_files.clear()
    assert scan("calib", env=KEY) == first
    assert (read_files, len(first.found)) == ([], 2)


def test_with_no_key_fingerprints_agree_within_a_run_and_not_between_runs(scan):
    def fingerprints():
        return {finding["fingerprint"] for finding in scan("calib")["findings"]}

    first, second = fingerprints(), fingerprints()
    write("calib/more.txt", EMAIL)
    third = fingerprints()
    assert [len(found) for found in (first, second, third, first | second | third)] == [1, 1, 1, 3]


def test_only_a_changed_file_is_read_again(scan, read_files):
    scan("calib", env=KEY)
    read_files.clear()
    write("calib/clean.csv", notes(EMAIL))
    assert ("EMAIL_ADDRESS", "calib/clean.csv", 2) in scan("calib", env=KEY).found
    assert read_files == ["calib/clean.csv"]


def test_a_cached_file_under_a_personal_name_is_a_finding(scan):
    assert scan("calib/clean.csv").code == 0
    assert scan(write(f"{EMAIL}.csv", CLEAN_CSV)).found == [
        ("EMAIL_ADDRESS", "[REDACTED].csv", None)
    ]


def test_a_withdrawn_waiver_fails_again_although_the_result_is_cached(scan, trtguard, tmp_path):
    trtguard("waive", "calib", "--reason", "test data", "--expires", NEXT_YEAR, env=KEY)
    assert scan("calib", env=KEY).code == 0
    (tmp_path / "trtguard-waivers.toml").unlink()
    assert scan("calib", env=KEY).code == 1


def test_other_rules_do_not_reuse_a_result(scan):
    assert scan("calib/clean.csv").code == 0
    write("trtguard.toml", '[rules]\ndeny = ["dog"]\n')
    assert scan("calib/clean.csv").found == [("DENY_LIST", "calib/clean.csv", 3)]


def test_another_model_version_does_not_reuse_a_result(scan, read_files, monkeypatch):
    scan("calib/clean.csv")
    newer = policy.installation() | {"dslim/distilbert-NER": "newer"}
    monkeypatch.setattr(policy, "installation", lambda: newer)
    scan("calib/clean.csv")
    assert read_files == ["calib/clean.csv"] * 2


def test_what_was_not_scanned_is_tried_again(scan, read_files):
    path = write("clip.mp4", VIDEO)
    assert [scan(path).code, scan(path).code, len(read_files)] == [3, 3, 2]


def test_no_cache_neither_reads_nor_writes_it(scan, results, read_files):
    scan("calib", "--no-cache")
    assert not results.exists()
    scan("calib"), scan("calib", "--no-cache")
    assert len(read_files) == 6


def test_the_cache_holds_no_value_name_or_key(scan, results):
    write(f"calib/{EMAIL}.json", f'{{"{EMAIL}": "{EMAIL}"}}')
    scan("calib", env=KEY)
    with closing(sqlite3.connect(results)) as database:
        rows = database.execute("SELECT value FROM results").fetchall()
    kept = results.read_bytes() + b"".join(zlib.decompress(value[8:]) for (value,) in rows)
    assert b"EMAIL_ADDRESS" in kept
    assert not [word for word in (b"vogel", b"notes.csv", b"key for tests") if word in kept]


def swap_rows(data, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE results SET value = (SELECT min(value) FROM results)")
    return path.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, path: b"not a database" * 500,
        lambda data, path: data[: len(data) // 2],
        lambda data, path: data[:100] + bytes(len(data) - 100),
        lambda data, path: data[:4096] + bytes(byte ^ 1 for byte in data[4096:]),
        swap_rows,
    ],
)
def test_a_damaged_cache_changes_no_result_and_heals(scan, results, read_files, damage):
    first = scan("calib", env=KEY)
    results.write_bytes(damage(results.read_bytes(), results))
    assert scan("calib", env=KEY) == scan("calib", env=KEY) == first
    read_files.clear()
    assert (scan("calib", env=KEY), read_files) == (first, [])


def test_a_cache_that_cannot_be_written_changes_no_result(scan, monkeypatch):
    first = scan("calib", env=KEY)
    blocked = write("file", "") / "results.sqlite"  # Permissions do not stop root.
    monkeypatch.setattr(cache, "cache_file", lambda: blocked)
    assert scan("calib", env=KEY) == first


def test_a_read_only_cache_still_serves_what_it_has(scan, results, read_files, monkeypatch):
    scan("calib", env=KEY)
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, timeout: connect(f"file:{path}?mode=ro", uri=True)
    )
    read_files.clear()
    write("calib/more.txt", EMAIL)
    assert (len(scan("calib", env=KEY).found), read_files) == (3, ["calib/more.txt"])


def test_a_cache_that_another_run_holds_does_not_hold_up_the_scan(scan, results):
    first = scan("calib", env=KEY)
    with closing(sqlite3.connect(results)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert scan("calib", env=KEY) == first


def test_the_oldest_entries_go_when_the_cache_is_full(results, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 50_000)
    for batch in range(20):
        with closing(cache.Cache("policy")) as kept:
            for index in range(200):
                kept.put(batch, index, value=True)
    with closing(cache.Cache("policy")) as kept:
        assert (kept.get(0, 0), kept.get(19, 199)) == (None, True)
    assert results.stat().st_size < 150_000
