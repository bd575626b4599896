import inspect
import os
import tempfile
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

from trtguard.runtime import ExpiringCache, sweep


def test_an_entry_is_freed_though_nobody_reads_it():
    cache = ExpiringCache(ttl=0.05)
    for _ in range(2):  # The second time, the reaper has to start again.
        value, freed = np.ones(3), threading.Event()
        weakref.finalize(value, freed.set)
        cache.put("anna", "result", value)
        del value
        assert freed.wait(20)
        assert len(cache) == 0


def test_entries_last_five_minutes_and_reading_does_not_prolong_them(monkeypatch):
    assert inspect.signature(ExpiringCache).parameters["ttl"].default == 300
    cache, now = ExpiringCache(), time.monotonic()
    cache.put("anna", "k", 1)
    with monkeypatch.context() as clock:
        clock.setattr(time, "monotonic", lambda: now + 299)
        assert cache.get("anna", "k") == 1
        clock.setattr(time, "monotonic", lambda: now + 360)
        assert cache.get("anna", "k") is None


def test_users_are_kept_apart_and_forgotten_apart():
    cache = ExpiringCache()
    for user, key in [("anna", 1), ("anna", 2), ("ben", 1)]:
        cache.put(user, key, f"{user} {key}")
    assert cache.get("ben", 2) is None
    assert cache.forget("anna") == 2
    assert (cache.get("anna", 1), cache.get("ben", 1)) == (None, "ben 1")
    cache.clear()
    assert len(cache) == 0


def test_a_full_cache_drops_its_oldest_entry():
    cache = ExpiringCache(max_entries=2)
    for key in (1, 2, 1, 3):
        cache.put("anna", key, key)
    assert [cache.get("anna", key) for key in (1, 2, 3)] == [1, None, 3]


def test_a_forked_worker_starts_empty():
    cache = ExpiringCache()
    cache.put("anna", "k", 1)
    if (child := os.fork()) == 0:
        os._exit(len(cache))
    assert (os.waitpid(child, 0)[1], len(cache)) == (0, 1)


def aged(path, seconds):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def test_a_sweep_deletes_only_expired_files_and_follows_no_link():
    old, new = aged(Path("tmp/a/old.jpg"), 400), aged(Path("tmp/new.jpg"), 200)
    other, outside = aged(Path("tmp/old.txt"), 400), aged(Path("kept/old.jpg"), 400)
    Path("tmp/link").symlink_to(outside.parent.resolve())
    assert sweep("tmp", pattern="*.jpg") == 1
    assert [path.exists() for path in (old, new, other, outside)] == [False, True, True, True]
    assert sweep("missing") == 0


def test_a_sweep_goes_on_past_a_failure_and_then_reports_it(monkeypatch):
    stuck, other = aged(Path("tmp/Marta.jpg"), 400), aged(Path("tmp/sub/other.jpg"), 400)

    def unlink(path, delete=Path.unlink):
        if path.name == stuck.name:
            raise PermissionError(13, "Permission denied", str(path))
        delete(path)

    monkeypatch.setattr(Path, "unlink", unlink)
    with pytest.raises(PermissionError) as raised:
        sweep("tmp")
    assert not other.exists() and "Marta" not in str(raised.value)


def test_a_sweep_refuses_to_empty_a_shared_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    theirs = aged(Path("theirs"), 400)
    for folder in (tmp_path, ""):
        with pytest.raises(ValueError):
            sweep(folder)
    assert theirs.exists()
