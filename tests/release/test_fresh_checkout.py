"""A file ledger that a job does not have, or has only an old copy of."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.bundles import file_record, make_bundle
from tests.support.releases import tree


@pytest.fixture(params=["folder", "s3", "oci", "tag"])
def targets(request):
    """Where the first promotion goes, and where the second does."""
    if request.param == "tag":
        return [f"{request.getfixturevalue('oci')}:{tag}" for tag in ("spring", "summer")]
    local = request.param == "folder"
    return [Path("models/net").resolve() if local else request.getfixturevalue(request.param)] * 2


def test_a_revoked_bundle_is_not_promoted_and_no_second_ledger_starts(project, targets):
    project.promote(project.approved("first"), to=targets[0])
    revoked = project.approved("second").resolve()
    project.revoke(revoked)
    project.check_out("job")
    result = project.promote(revoked, to=targets[1])
    assert (result.code, "cut off or missing" in result.err) == (5, True)
    assert not Path("ledger.jsonl").exists()


def test_an_old_copy_of_the_ledger_or_a_fork_of_it_stops_a_promotion(project):
    target, third = Path("models/net").resolve(), make_bundle("third").resolve()
    project.promote(make_bundle("first"), env="staging")
    old = Path("ledger.jsonl").read_bytes()
    project.promote(make_bundle("second"), env="staging")
    project.check_out("job")
    Path("ledger.jsonl").write_bytes(old)
    assert "has 1 of the 2 records" in project.promote(third, env="staging", to=target).err
    project.revoke(make_bundle())
    assert "is another ledger" in project.promote(third, env="staging", to=target).err
    assert not (target / "3").exists()


def test_another_environments_target_shows_that_there_was_a_ledger(project):
    project.policy(staging=f"to = '{Path('staging/net').resolve()}'")
    bundle = project.approved().resolve()
    project.promote(env="staging", to="staging/net")
    project.revoke()
    project.check_out("job")
    for result in (project.promote(bundle), project.revoke(bundle), project.run("ledger", "init")):
        assert (result.code, "cut off or missing" in result.err) == (5, True)
    assert not Path("ledger.jsonl").exists()


def test_a_published_source_shows_that_there_was_a_ledger(project):
    project.promote(project.approved(), env="staging")
    staged = Path("models/net/1").resolve()
    project.check_out("job")
    assert (project.promote(staged).code, project.revoke(staged).code) == (5, 5)
    assert not Path("ledger.jsonl").exists()


@pytest.mark.parametrize(
    "command",
    [
        ("trace", "a.png"),
        ("status",),
        ("revoke", "--sample", "a.png", "--key", "keys/release.key", "--reason", "erasure"),
    ],
)
def test_a_missing_ledger_gives_no_answer_and_an_empty_one_does(project, command):
    Path("a.png").write_bytes(b"scan")
    result = project.run(*command)
    assert (result.code, result.out) == (2, "")
    assert "ledger.jsonl does not exist" in result.err
    assert "Started" in project.run("ledger", "init").out
    assert project.run(*command).code == 0


def test_init_leaves_a_ledger_as_it_is(project):
    project.promote(project.approved())
    before = tree(".")
    assert "already there" in project.run("ledger", "init").out
    assert tree(".") == before


def test_without_a_ledger_trace_speaks_only_of_the_named_bundles(project):
    make_bundle(files=(file_record("0.png", b"scan"),))
    Path("a.png").write_bytes(b"other")
    command = ("trace", "a.png", "--bundle", "bundle")
    assert project.run(*command).out == "a.png: in none of the named bundles\n"
    assert json.loads(project.run(*command, "--format", "json").out)["ledger"] is None


@pytest.mark.parametrize("has_settings", [True, False])
def test_verify_says_when_revocation_was_not_checked(project, has_settings):
    make_bundle()
    if not has_settings:
        Path("trtguard.toml").unlink()
    report = project.verify("bundle", "--key", "keys/ci.pub")
    assert "revocation" not in [check["name"] for check in report["checks"]]
    assert report["notes"][0].startswith("Revocation was not checked")


@pytest.mark.parametrize("kept", [True, False], ids=["beside the ledger", "only in the target"])
def test_a_rollback_from_the_build_artefact_finds_its_approvals(project, kept):
    shutil.copytree(make_bundle("artefact"), "reviewed")
    project.approve("reviewed")
    project.promote("reviewed")
    project.promote(project.approved("second"))
    shutil.rmtree("models/net/1" if kept else "ledger.jsonl.approvals")
    assert project.promote("artefact", "--again").code == 0
    assert not project.verify("models/net/3", "--env", "prod")["failed"]
    assert not Path("artefact/approvals").exists()


def test_a_kept_approval_counts_no_more_than_one_in_the_bundle(project):
    project.approved("first")
    shutil.rmtree("first/approvals")
    make_bundle("second")
    [kept] = Path("ledger.jsonl.approvals").glob("*/*")
    project.approve("second", by=["ops"])
    [other] = {*Path("ledger.jsonl.approvals").glob("*/*")} - {kept}
    shutil.copytree(kept, other, dirs_exist_ok=True)
    assert project.verify("second", "--env", "prod")["failed"]["approvals"].startswith("1 of 2")
    settings = Path("trtguard.toml")
    settings.write_text(settings.read_text().replace('"keys/ml.pub", ', ""))
    assert project.verify("first", "--env", "prod")["failed"]["approvals"].startswith("1 of 2")
