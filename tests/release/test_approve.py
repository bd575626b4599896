import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, make_key, verdict, waiver
from tests.support.releases import flip
from trtguard.attest.provenance import read_record, write_provenance


def approve(project, key, *more):
    return project.run("approve", "bundle", "--env", "prod", "--key", f"keys/{key}.key", *more)


def for_prod(project, bundle="bundle"):
    return project.verify(bundle, "--env", "prod")


def edit_policy(old, new):
    Path("trtguard.toml").write_text(Path("trtguard.toml").read_text().replace(old, new))


def test_approving_shows_what_is_approved_and_adds_one_file(project):
    make_bundle(verdict=verdict(waivers=(waiver(),), disabled_rules=("FACE",)))
    result = approve(project, "privacy")
    [file] = Path("bundle/approvals").iterdir()
    assert result.code == 0
    for shown in (
        project.verify()["digest"],
        "32 synthetic samples",
        "top1_agreement of scores: 0.9500",
        "the support desk's address",
        "FACE",
        f"Approved for prod: approvals/{file.name}",
    ):
        assert shown in result.out


@pytest.mark.parametrize(("answer", "is_approved"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_nothing_is_signed_without_a_yes(project, answer, is_approved):
    command = [sys.executable, "-m", "trtguard", "approve", make_bundle(), "--env", "prod"]
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    code = subprocess.call([*command, "--key", "keys/ml.key"], stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (code == 0, Path("bundle/approvals").exists()) == (is_approved, is_approved)


def test_promotion_needs_as_many_approvals_as_the_policy_says(project):
    make_bundle()
    project.approve(by=["privacy"])
    assert project.promote().code == 5
    assert not Path("models").exists()
    project.approve(by=["ops"])
    assert project.promote().code == 0


def test_the_same_key_twice_counts_once(project):
    make_bundle()
    approve(project, "privacy")
    assert json.loads(approve(project, "privacy", "--format", "json").out)["repeated"]
    [file] = Path("bundle/approvals").iterdir()
    shutil.copy(file, file.with_name(f"prod.{'0' * 16}.sigstore.json"))
    report = for_prod(project)
    assert report["failed"]["approvals"].startswith("1 of 2")
    assert "already counted" in report["notes"][0]


def test_one_key_listed_under_two_names_counts_once(project):
    for suffix in ("key", "pub"):
        shutil.copy(f"keys/privacy.{suffix}", f"keys/ml.{suffix}")
    project.approved()
    assert for_prod(project)["failed"]["approvals"].startswith("1 of 2")


def test_approving_the_first_build_does_not_approve_the_second(project):
    project.approved("first")
    make_bundle("second")
    shutil.copytree("first/approvals", "second/approvals")
    result = project.promote("second")
    assert result.code == 5
    assert "it is for another bundle" in result.out


def test_the_same_files_under_a_new_provenance_are_not_approved(project):
    bundle = project.approved()
    retold = read_record(bundle).model_copy(update={"verdict": verdict(files=99)})
    write_provenance(bundle, retold, make_key("keys/ci"))
    assert for_prod(project)["failed"]["approvals"].startswith("0 of 2")


def test_an_approval_for_another_environment_does_not_count_even_renamed(project):
    project.policy(prod='[release.env.lab]\napprovers = ["keys/privacy.pub", "keys/ml.pub"]')
    make_bundle()
    project.approve(env="lab")
    for file in list(Path("bundle/approvals").iterdir()):
        file.rename(file.with_name(file.name.replace("lab", "prod")))
    report = for_prod(project)
    assert report["failed"]["approvals"].startswith("0 of 2")
    assert "it is for lab" in report["notes"][0]


def test_an_approver_who_was_taken_off_the_list_no_longer_counts(project):
    project.approved()
    edit_policy('"keys/ml.pub", ', "")
    report = for_prod(project)
    assert report["failed"]["approvals"].startswith("1 of 2")
    assert "not among the approvers" in report["notes"][0]


@pytest.mark.parametrize(("key", "words"), [("stranger", "not among"), ("ci", "builder's key")])
def test_a_key_that_would_not_count_cannot_approve(project, key, words):
    edit_policy("keys/ops.pub", "keys/ci.pub")
    make_bundle()
    result = approve(project, key)
    assert result.code == 5
    assert words in result.err
    assert not Path("bundle/approvals").exists()


def test_an_approver_who_then_signs_as_the_builder_no_longer_counts(project):
    bundle = project.approved()
    edit_policy("keys/ci.pub", "keys/ml.pub")
    write_provenance(bundle, read_record(bundle), make_key("keys/ml"))
    report = for_prod(project)
    assert report["failed"]["approvals"].startswith("1 of 2")
    assert "builder's key" in report["notes"][0]


@pytest.mark.parametrize("fault", ["changed", "policy", "revoked"])
def test_what_does_not_verify_cannot_be_approved(project, fault):
    make_bundle()
    {
        "changed": lambda: flip("bundle/net.int8.engine"),
        "policy": lambda: project.policy(prod="isolated = true"),
        "revoked": project.revoke,
    }[fault]()
    assert approve(project, "privacy").code == 5
    assert not Path("bundle/approvals").exists()


def test_a_stray_file_cannot_hide_among_the_approvals(project):
    (project.approved() / "approvals/notes.txt").write_text("")
    assert project.verify()["extra"] == ["approvals/notes.txt"]


def test_listing_approvers_requires_one_of_them_by_default(project):
    edit_policy("approvals = 2", "")
    make_bundle()
    assert for_prod(project)["failed"]["approvals"].startswith("0 of 1")


def test_the_key_may_stand_in_the_settings(project):
    make_bundle()
    assert "Missing option '--key'" in project.run("approve", "bundle", "--env", "prod").err
    project.policy('key = "keys/ml.key"')
    assert project.run("approve", "bundle", "--env", "prod").code == 0


def test_a_comment_and_a_dpia_reference_are_signed_shown_and_recorded(project):
    make_bundle()
    remarks = ("--comment", "=仅限分诊; ask marta@vogel.example", "--dpia", "DPIA-2027-014")
    assert approve(project, "privacy", *remarks).code == 0
    assert "Already approved" in approve(project, "privacy", *remarks).out
    assert "reference is not recorded" in approve(project, "privacy", "--dpia", "other").err
    project.approve(by=["ml"])
    shown = "DPIA: DPIA-2027-014; =仅限分诊; ask [REDACTED]"
    assert f"Approved by keys/privacy.pub: {shown}" in project.promote().out
    assert shown in project.run("ledger", "show").out
    assert '"\'=仅限分诊; ask [REDACTED]","DPIA-2027-014"' in project.run("ledger", "export").out
    assert for_prod(project, "models/net")["remarks"][0]["dpia"] == "DPIA-2027-014"
