import shutil
import sys
from pathlib import Path

from tests.support.bundles import make_bundle


def states(project, *more):
    return [(e["env"], Path(e["location"]).name, e["state"]) for e in project.status(*more)]


def test_it_names_the_last_version_at_each_target_and_its_time(project, oci):
    for name in ("first", "second"):
        project.promote(project.approved(name), env="staging", to=oci)
        project.promote(name)
    project.promote("first", "--again")
    project.promote(make_bundle("refused"))
    [staged, live] = sorted(project.status(), key=lambda each: each["env"], reverse=True)
    assert (staged["location"], staged["state"], staged["precision"]) == (f"{oci}:2", "live", None)
    assert (live["digest"], live["name"]) == (project.verify("first")["digest"], "net")
    assert live["since"][:19] == project.records()[-2]["time"][:19]
    assert states(project, "--env", "prod") == [("prod", "3", "live")]


def test_a_live_version_that_is_revoked_stands_out(project):
    project.promote(project.approved())
    project.revoke()
    out = project.run("status").out
    assert "REVOKED" in out and "erasure request 17" in out
    assert out.endswith("staging\n  nothing was promoted\n")


def test_it_says_where_a_target_disagrees_with_the_ledger(project):
    for name in ("first", "second"):
        project.promote(project.approved(name))
    shutil.rmtree("models/net/2")
    assert states(project) == [("prod", "1", "live")]
    assert "Version 2 was recorded later" in project.run("status").out
    Path("models/net/7").mkdir()
    assert states(project) == [("prod", "1", "superseded")]
    shutil.rmtree("models")
    assert states(project) == [("prod", "2", "missing")]


def test_a_version_under_another_environments_is_not_called_live(project):
    project.promote(project.approved())
    project.promote(make_bundle("newer"), env="staging")
    assert states(project) == [("prod", "1", "superseded"), ("staging", "2", "live")]


def test_a_target_that_cannot_be_read_is_not_called_live(project, s3, monkeypatch):
    project.promote(project.approved(), to=s3)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert states(project) == [("prod", "1", "unchecked")]


def test_an_unknown_environment_is_an_error(project):
    project.promote(project.approved())
    assert "Choose one of: prod, staging" in project.run("status", "--env", "prd").err
