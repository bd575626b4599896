import json
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import make_bundle, make_key
from tests.support.releases import flip
from trtguard.core.errors import VerificationError
from trtguard.release.ledger.chain import parse_ledger

LEDGER, OWN_CHECKPOINT = Path("ledger.jsonl"), Path("ledger.jsonl.checkpoint")
PROMOTE = ["--env", "staging", "--key", "keys/release.key", "--to", "models/net"]

# It dies, with no chance to tidy up, just before its nth rename.
KILLED = """
import os, signal, sys
from trtguard.cli import cli
left = int(sys.argv[1])
def count(event, _):
    global left
    if event == "os.rename" and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
import trtguard.release.promote, trtguard.release.results, trtguard.cli.release, filelock
sys.addaudithook(count)
cli.main(sys.argv[2:])
"""


@pytest.fixture
def lines(project):
    """A refusal, a promotion, a revocation and a second promotion."""
    project.promote(make_bundle())
    project.approve()
    project.promote()
    project.revoke()
    project.promote(project.approved("second"))
    return LEDGER.read_bytes().splitlines(keepends=True)


def test_every_decision_is_recorded_with_who_allowed_it(project, lines):
    assert project.run("ledger", "verify").out == "Verified ledger.jsonl: 4 records\n"
    assert project.kinds() == ["refusal", "promotion", "revocation", "promotion"]
    record = project.records()[1]
    assert record["location"] == "models/net/1"
    assert record["builder"] == make_key("keys/ci").public_key.id
    assert record["approvers"] == [
        make_key("keys/privacy").public_key.id,
        make_key("keys/ml").public_key.id,
    ]
    assert record["key"] == make_key("keys/release").public_key.id
    assert "keys/privacy.pub, keys/ml.pub" in project.run("ledger", "show").out


def test_a_change_of_policy_shows_but_a_change_of_spelling_does_not(project):
    for number, setting in enumerate(["", "# A remark.\nisolated = false", "no_waivers = true"]):
        project.policy(setting)
        project.promote(make_bundle(f"bundle{number}"), env="staging")
    first, second, third = (record["policy"] for record in project.records())
    assert first == second != third
    assert project.run("ledger", "show").out.count("(changed)") == 1


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda a, b, c, d: [a, b.replace(b'"prod"', b'"test"'), c, d], "line 2: the record was e"),
        (lambda a, b, c, d: [a, b, d], "line 3: it is record 4"),
        (lambda a, b, c, d: [b, c, d], "line 1: it is record 2"),
        (lambda a, b, c, d: [a, c, b, d], "line 2: it is record 3"),
        (lambda a, b, c, d: [a, b, b, c, d], "line 3: it is record 2"),
        (lambda a, b, c, d: [a, b, c, d[:40]], "line 4: the record is damaged or cut off"),
        (lambda a, b, c, d: [a, b], "it has 2 of the 4 records"),
        (lambda a, b, c, d: [], "it has 0 of the 4 records"),
        (lambda a, b, c, d: [b'{"level": "info"}\n'], "no trtguard ledger"),
        (lambda a, b, c, d: [a.replace(b"\n", b"\r\n")], "line ends are CRLF"),
        (lambda a, b, c, d: [a.replace(b'"version":1', b'"version":3')], "Upgrade trtguard"),
    ],
)
def test_a_damaged_ledger_is_found_and_nothing_is_decided_on_it(project, lines, damage, words):
    LEDGER.write_bytes(damaged := b"".join(damage(*lines)))
    result = project.run("ledger", "verify", "--format", "json")
    assert (result.code, json.loads(result.out)["status"]) == (5, "failed")
    assert words in result.err
    assert list(project.verify("bundle")["failed"]) == ["revocation"]
    assert project.promote(make_bundle("third"), env="staging").code == 5
    assert project.run("ledger", "export").code == 5
    assert LEDGER.read_bytes() == damaged
    assert not Path("models/net/3").exists()


def test_changing_any_byte_of_the_ledger_is_found(lines):
    data, keys = b"".join(lines), [make_key("keys/release").public_key]

    @given(st.integers(0, 100), st.integers(1, 255))
    def check(start, difference):
        for at in range(start, len(data), 101):
            with pytest.raises(VerificationError):
                parse_ledger(
                    "ledger", data[:at] + bytes([data[at] ^ difference]) + data[at + 1 :], keys
                )

    check()


@pytest.mark.parametrize("name", ["", "/2", "/2/checkpoint.sigstore.json"])
def test_a_published_checkpoint_shows_a_cut_off_tail(project, lines, name):
    command = ("ledger", "verify", "--checkpoint", f"models/net{name}")
    assert project.run(*command).code == 0
    OWN_CHECKPOINT.unlink()
    LEDGER.write_bytes(b"".join(lines[:2]))
    assert project.run("ledger", "verify", "--checkpoint", "models/net/1").code == 0
    result = project.run(*command)
    assert result.code == 5
    assert "is cut off" in result.err
    assert "is cut off" in project.verify("models/net/2")["failed"]["revocation"]


def test_a_published_checkpoint_shows_a_ledger_that_a_promoter_rewrote(project, lines):
    OWN_CHECKPOINT.unlink()
    LEDGER.write_bytes(b"".join(lines[:2]))
    for name in ("third", "fourth"):
        project.promote(make_bundle(name), env="staging", to="other/net")
    assert "was rewritten" in project.run("ledger", "verify", "--checkpoint", "models/net/2").err


@pytest.mark.parametrize(
    ("address", "code"), [("absent", 2), ("bundle", 2), ("bundle/provenance.sigstore.json", 5)]
)
def test_what_is_no_checkpoint_is_refused(project, lines, address, code):
    assert project.run("ledger", "verify", "--checkpoint", address).code == code


def test_a_changed_checkpoint_is_refused(project, lines):
    flip(OWN_CHECKPOINT, 200)
    assert project.run("ledger", "verify").code == 5


def test_a_retired_promoters_records_stay_valid_and_the_key_can_do_no_more(project, lines):
    settings = Path("trtguard.toml")
    rotated = settings.read_text().replace("keys/release.pub", "keys/ops.pub")
    settings.write_text(rotated)
    assert "list it in former_promoters" in project.run("ledger", "verify").err
    settings.write_text(
        rotated.replace("ledger =", 'former_promoters = ["keys/release.pub"]\nledger =')
    )
    assert not project.verify("models/net/2")["failed"]
    assert project.revoke("second").code == 5
    assert project.revoke("second", key="ops").code == 0


def test_a_ledger_that_is_not_there_is_not_called_verified(project):
    assert project.run("ledger", "verify").code == 2
    Path("trtguard.toml").rename("other.toml")
    assert "no trtguard.toml here" in project.run("ledger", "show").err
    assert "no records yet" in project.run("ledger", "--config", "other.toml", "show").out


def test_a_shared_ledger_keeps_its_link_and_its_mode(project, lines):
    Path("shared").mkdir()
    for file in (LEDGER, OWN_CHECKPOINT):
        shutil.move(file, "shared")
    LEDGER.symlink_to("shared/ledger.jsonl")
    LEDGER.chmod(0o660)
    project.revoke("second")
    assert LEDGER.is_symlink()
    assert stat.S_IMODE(LEDGER.stat().st_mode) == 0o660
    assert len(project.records()) == 5


def test_concurrent_promotions_each_get_one_version_and_one_record(project):
    bundles = [make_bundle(f"bundle{number}") for number in range(4)]
    command = [sys.executable, "-m", "trtguard", "promote", *PROMOTE]
    runs = [subprocess.Popen([*command, bundle]) for bundle in [*bundles, *bundles[:2]]]
    assert [run.wait() for run in runs] == [0] * 6
    records = project.records()
    assert [record["location"] for record in records] == [f"models/net/{n}" for n in range(1, 5)]
    for record in records:
        report = project.verify(record["location"])
        assert (report["status"], report["digest"]) == ("verified", record["bundle"])


@pytest.mark.parametrize(
    ("renames", "recorded", "published"),
    [(1, 0, False), (2, 1, False), (3, 1, False), (4, 1, True)],
    ids=["ledger", "checkpoint", "version", "config"],
)
def test_after_kill_9_the_ledger_holds_and_repeating_completes(
    project, monkeypatch, tmp_path, renames, recorded, published
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", KILLED, str(renames), "promote", make_bundle(), *PROMOTE]
    assert subprocess.call(command) == -signal.SIGKILL
    assert (len(project.records()), Path("models/net/1").exists()) == (recorded, published)
    assert project.promote(env="staging").code == 0
    assert project.kinds() == ["promotion"]
    assert sorted(path.name for path in Path("models/net").iterdir()) == ["1", "config.pbtxt"]
    assert project.run("ledger", "verify", "--checkpoint", "models/net/1").code == 0


def test_a_refusal_records_each_cause_whole_and_no_path(project):
    project.promote(make_bundle(), env="staging")
    project.revoke(reason="Withdrawn. See request 17")
    Path("bundle/marta.txt").touch()
    project.promote()
    revocation, refusal = project.records()[-2:]
    assert refusal["reason"] == (
        "files: changed, missing or extra; approvals: 0 of 2 for prod; "
        f"revocation: revoked on {revocation['time'][:10]} (Withdrawn. See request 17)"
    )
