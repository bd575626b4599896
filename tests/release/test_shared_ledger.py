"""Jobs that share no disk: each starts from a fresh checkout, and the ledger is in S3."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from s3fs import S3FileSystem

from tests.support.bundles import file_record, make_bundle
from tests.support.releases import Bucket, tree
from tests.support.servers import moto
from trtguard.release.ledger.stores.s3 import S3Store

PROMOTE = ["promote", "--env", "staging", "--key", "keys/release.key"]

# It dies, with no chance to tidy up, just before it writes an object whose name has this text.
KILLED = """
import os, signal, sys
from trtguard.cli import cli
from trtguard.release.s3_prefix import S3Prefix
write = S3Prefix.write
def write_or_die(self, name, *rest, **options):
    if sys.argv[1] in self.address(name):
        os.kill(os.getpid(), signal.SIGKILL)
    write(self, name, *rest, **options)
S3Prefix.write = write_or_die
cli.main(sys.argv[2:])
"""


@pytest.fixture
def bucket(project, s3, s3_client):
    bucket = Bucket(s3_client, s3)
    project.ledger = f"{bucket.address}/ledger"
    project.policy()
    return bucket


def before_append(monkeypatch, action):
    """Let another job act once, after this one has decided and before its record is written."""
    append = S3Store.append

    def overtaken(*arguments):
        monkeypatch.setattr(S3Store, "append", append)
        action()
        return append(*arguments)

    monkeypatch.setattr(S3Store, "append", overtaken)


def test_the_ledger_is_in_s3_and_no_local_file_stands_in_for_it(project, bucket):
    assert project.promote(project.approved()).code == 0
    assert "ledger/records/0000000001.json" in bucket.objects()
    assert sorted(path.name for path in Path().iterdir()) == [
        *("bundle", "keys", "models", "trtguard.toml")
    ]
    assert project.run("ledger", "verify", "--checkpoint", "models/net").code == 0
    assert project.records()[0]["location"] == "models/net/1"


def test_a_revocation_in_one_checkout_stops_a_promotion_in_the_next(project, bucket, s3):
    bundle = make_bundle(files=(file_record("0.png", b"scan"),)).resolve()
    project.promote(bundle, env="staging", to=s3)
    project.check_out("second")
    Path("scan.png").write_bytes(b"scan")
    assert f"{s3}/1" in project.run("trace", "scan.png").out
    assert project.revoke(bundle).code == 0
    project.check_out("third")
    assert project.promote(bundle, env="staging", to="elsewhere/net").code == 5
    assert project.kinds() == ["promotion", "revocation", "refusal"]


def test_approvals_reach_a_job_that_has_only_the_build_artefact(project, bucket):
    artefact = make_bundle().resolve()
    for name in ("privacy", "ml"):
        project.check_out(name)
        shutil.copytree(artefact, "bundle")
        project.approve(by=[name])
    project.check_out("promote")
    assert not project.verify(artefact, "--env", "prod")["failed"]
    assert project.promote(artefact).code == 0
    assert len(list(Path("models/net/1/approvals").iterdir())) == 2
    assert not project.verify("models/net/1", "--env", "prod")["failed"]


def test_an_approval_that_other_jobs_would_not_find_fails_its_job(project, bucket, monkeypatch):
    async def refuse(*_, **__):
        raise PermissionError("Access Denied")

    command = ("approve", make_bundle(), "--env", "prod", "--key", "keys/ml.key")
    with monkeypatch.context() as patch:
        patch.setattr(S3FileSystem, "_pipe_file", refuse)
        assert project.run(*command).code == 2
    assert project.run(*command).code == 0
    assert len(bucket.objects("ledger/approvals/")) == 1


@pytest.mark.parametrize("kind", ["folder", "s3", "oci"])
def test_concurrent_jobs_each_get_their_own_version_and_record(project, bucket, request, kind):
    target = "models/net" if kind == "folder" else request.getfixturevalue(kind)
    bundles = [make_bundle(f"bundle{number}") for number in range(3)]
    command = [sys.executable, "-m", "trtguard", *PROMOTE, "--to", target]
    runs = [subprocess.Popen([*command, bundle]) for bundle in bundles]
    assert [run.wait() for run in runs] == [0] * 3
    records = project.records()
    assert len({record["location"] for record in records}) == len(records) == 3
    for record in records:
        report = project.verify(record["location"])
        assert (report["status"], report["digest"]) == ("verified", record["bundle"])


def test_a_revocation_that_gets_in_first_stops_the_promotion(project, bucket, monkeypatch):
    make_bundle()
    before_append(monkeypatch, project.revoke)
    result = project.promote(env="staging")
    assert (result.code, "revoked on" in result.out) == (5, True)
    assert project.kinds() == ["revocation", "refusal"]
    assert not Path("models/net").exists()


def test_a_number_that_another_job_records_first_is_left_to_it(project, bucket, oci, monkeypatch):
    other = make_bundle("other")
    before_append(monkeypatch, lambda: project.promote(other, env="staging", to=oci))
    assert project.promote(make_bundle(), env="staging", to=oci).out.endswith(":2\n")
    assert project.verify(f"{oci}:1")["digest"] == project.verify(other)["digest"]
    assert project.kinds() == ["promotion", "promotion"]


def test_the_same_promotion_from_two_jobs_is_one_version(project, bucket, monkeypatch):
    make_bundle()
    before_append(monkeypatch, lambda: project.promote(env="staging"))
    assert "Already promoted" in project.promote(env="staging").out
    assert project.kinds() == ["promotion"]


def test_a_write_whose_reply_was_lost_is_recorded_once(project, bucket, monkeypatch):
    write = S3FileSystem._pipe_file

    async def twice(self, path, *arguments, **options):
        if "/records/" in path:
            await write(self, path, *arguments, **options)
        return await write(self, path, *arguments, **options)

    monkeypatch.setattr(S3FileSystem, "_pipe_file", twice)
    assert project.promote(make_bundle()).code == 5
    assert project.kinds() == ["refusal"]


@pytest.mark.parametrize(
    ("before", "recorded"), [("ledger/records", 0), ("ledger/checkpoint", 1), ("/provenance", 1)]
)
def test_after_kill_9_no_lock_is_left_and_repeating_completes(
    project, bucket, s3, monkeypatch, tmp_path, before, recorded
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", KILLED, before, *PROMOTE, "--to", s3, make_bundle()]
    assert subprocess.call(command) == -signal.SIGKILL
    assert len(project.records()) == recorded
    assert "live" not in project.run("status").out
    assert project.promote(env="staging", to=s3).code == 0
    assert [each["state"] for each in project.status()] == ["live"]
    assert project.run("ledger", "verify", "--checkpoint", s3).code == 0


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        (["records/0000000001.json"], "lacks its record 1"),
        (["records/0000000002.json"], "has 1 of the 2 records"),
        (["records/0000000002.json", "checkpoint.sigstore.json"], "has 1 of the 2 records"),
        ([""], "has 0 of the 2 records"),
    ],
)
def test_a_ledger_that_lost_records_stops_a_promotion(project, bucket, lost, words):
    for name in ("first", "second"):
        project.promote(make_bundle(name), env="staging")
    for name in lost:
        bucket.remove(f"ledger/{name}")
    before = bucket.objects()
    result = project.promote(make_bundle(), env="staging")
    assert (result.code, words in result.err) == (5, True)
    assert (bucket.objects(), Path("models/net/3").exists()) == (before, False)


def test_a_server_that_ignores_conditions_gets_no_ledger(project, bucket, monkeypatch):
    write = S3FileSystem._pipe_file

    async def unconditional(self, path, data, **_):
        return await write(self, path, data)

    monkeypatch.setattr(S3FileSystem, "_pipe_file", unconditional)
    result = project.promote(make_bundle(), env="staging")
    assert (result.code, "ignores conditional writes" in result.err) == (2, True)
    assert (bucket.objects(), Path("models/net").exists()) == ({}, False)


def test_a_ledger_that_cannot_be_reached_is_never_taken_for_an_empty_one(project, monkeypatch):
    make_bundle()
    project.ledger = "s3://absent/ledger"
    project.policy()
    with moto() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{server.address}")
        assert project.promote(env="staging").code == 2
    result = project.run("verify", "bundle")
    assert (result.code, "Revocation was not checked. Cannot use s3" in result.err) == (2, True)
    assert not Path("models").exists()


@pytest.mark.parametrize(
    "address",
    ["gs://a/b", "https://a.example/b", "oci://a/b", "s3:a/b", "s3:/a", "S3://a", "s3://"],
)
def test_an_address_that_is_not_supported_is_an_error(project, address):
    make_bundle()
    project.ledger = address
    project.policy()
    before = tree(".")
    for result in (project.promote(env="staging"), project.run("verify", "bundle")):
        assert (result.code, "s3://BUCKET/PREFIX" in result.err) == (2, True)
    assert tree(".") == before


@pytest.mark.parametrize("name", ["ledger", "ledger/ledger.jsonl"])
def test_a_file_that_was_uploaded_by_hand_does_not_pass_for_no_ledger(project, bucket, name):
    bucket.put(name, b"{}")
    assert "holds other objects" in project.promote(make_bundle(), env="staging").err


@pytest.fixture
def file_ledger(project, s3, s3_client):
    """A file ledger in a folder of its own, and settings that now name an empty S3 prefix."""
    project.ledger = "releases/ledger.jsonl"
    project.policy()
    project.promote(project.approved("first"), to="releases/net")
    project.promote(project.approved("second"), to="releases/net")
    project.revoke("second")
    records, bucket = project.records(), Bucket(s3_client, s3)
    shutil.copy("trtguard.toml", "old.toml")
    project.ledger = f"{bucket.address}/ledger"
    project.policy()
    return records, bucket


def test_a_moved_ledger_keeps_its_records_approvals_and_locations(project, file_ledger):
    for _ in range(2):
        assert "3 records" in project.run("ledger", "move", "releases/ledger.jsonl").out
    assert project.records() == file_ledger[0]
    assert project.status()[0]["location"] == str(Path("releases/net/2").resolve())
    shutil.rmtree("first/approvals")
    assert not project.verify("first", "--env", "prod")["failed"]
    assert project.promote("first", "--again", to="releases/net").code == 0
    stale = project.run("verify", "first", "--config", "old.toml", "--format", "json")
    assert project.ledger in json.loads(stale.out)["checks"][-1]["detail"]
    assert stale.code == 5


def test_half_a_move_is_no_ledger_and_repeating_completes_it(project, file_ledger):
    move = ["ledger", "move", "releases/ledger.jsonl"]
    assert subprocess.call([sys.executable, "-c", KILLED, "01.json", *move]) == -signal.SIGKILL
    assert "repeat that" in project.promote("first", to="other/net").err
    assert project.run(*move).code == 0
    assert project.records() == file_ledger[0]


def test_a_move_never_mixes_two_ledgers(project, file_ledger):
    project.revoke(make_bundle())
    before = file_ledger[1].objects()
    assert "cannot be merged" in project.run("ledger", "move", "releases/ledger.jsonl").err
    assert file_ledger[1].objects() == before


def test_no_s3_ledger_is_started_beside_a_file_ledger_that_was_not_moved(project, s3):
    project.revoke(make_bundle())
    project.ledger = f"{s3}-ledger"
    project.policy()
    result = project.promote(env="staging")
    assert (result.code, "ledger move ledger.jsonl" in result.err) == (2, True)
    assert not Path("models/net").exists()
