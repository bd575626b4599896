from datetime import UTC, datetime, timedelta

import pytest

from tests.support.bundles import accuracy, engine, make_bundle, verdict, waiver
from trtguard.core.evidence import (
    CalibrationRecord,
    EnvironmentRecord,
    ListRecord,
    Protections,
    SourceRecord,
)


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def calibration(source="real", **table):
    return {"calibration": CalibrationRecord(source=source, samples=8, method="max", **table)}


def source(**changes):
    fields = {"repository": "https://git.example/ml/net", "ref": "refs/heads/main", "dirty": False}
    return {"source": SourceRecord(**fields | changes)}


def protections(no_network, no_core_dumps):
    return {"protections": Protections(no_network=no_network, no_core_dumps=no_core_dumps)}


def environment(**changes):
    return {"environment": EnvironmentRecord(checked=True, **changes)}


WAIVED = verdict(waivers=(waiver(),))
NO_WAIVERS, SYNTHETIC = "no_waivers = true", "synthetic_only = true"
MAIN, REPOSITORY = 'branch = "main"', 'repository = "git@git.example:ml/net.git"'

REFUSED = [
    ("", {"verdict": verdict(status="incomplete")}, "gate", "incomplete"),
    ("", calibration(table_key="k"), "gate", "no verdict"),
    ("", {"accuracy": accuracy(fp16=1, int8=0.5)}, "accuracy", "0.5, below 0.9"),
    (NO_WAIVERS, {"verdict": WAIVED}, "no waivers", "1 waiver"),
    (NO_WAIVERS, calibration(table_key="k", table_verdict=WAIVED), "no waivers", "1 waiver"),
    (NO_WAIVERS, {"verdict": verdict(disabled_rules=("FACE",))}, "no waivers", "FACE disabled"),
    (NO_WAIVERS, {"verdict": verdict(allow_list=ListRecord(entries=2))}, "no waivers", "2 values"),
    (SYNTHETIC, calibration("real"), "synthetic only", "real"),
    (SYNTHETIC, calibration("mixed"), "synthetic only", "mixed"),
    ("min_accuracy = {top1_agreement = 0.96}", {}, "accuracy", "int8 top1_agreement"),
    ("min_accuracy = {top1 = 0.5}", {}, "accuracy", "has no metric top1"),
    (REPOSITORY, {}, "source", "no known repository"),
    (REPOSITORY, source(repository="https://git.example/ml/net2"), "source", "net2"),
    (REPOSITORY, source(dirty=True), "source", "uncommitted"),
    (MAIN, {}, "source", "no known branch"),
    (MAIN, source(ref="refs/heads/main-2"), "source", "main-2"),
    (MAIN, source(ref="refs/tags/main"), "source", "refs/tags/main"),
    ('branch = "*"', source(ref="refs/pull/7/merge"), "source", "refs/pull"),
    ("isolated = true", protections(False, True), "isolated", "had a network"),
    ("isolated = true", protections(True, False), "isolated", "dump core"),
    ("intact_environment = true", {}, "environment", "not checked"),
    ("intact_environment = true", environment(unowned=("x.pth",)), "environment", "1 unowned"),
    ("max_age_days = 30", {"finished": days_ago(31)}, "age", "over 30"),
    ("max_age_days = 30", {"finished": days_ago(-2)}, "age", "future"),
    ('runtime = "tensorrt"', {}, "target", "built for tensorrt-rtx"),
    ('runtime_version = "1.8"', {}, "target", "1.7.0.12"),
    ('runtime_version = "1.7.0.1"', {}, "target", "1.7.0.12"),
    ('gpus = ["sm86", "sm90"]', {}, "target", "the target has sm90"),
    ('platform = "linux-aarch64"', {}, "target", "linux-x86_64"),
]
ACCEPTED = [
    ("", {"verdict": WAIVED}),
    (NO_WAIVERS, {"verdict": verdict(exclude=ListRecord(entries=1))}),
    (SYNTHETIC, {}),
    (SYNTHETIC, {"calibration": None, "engines": (engine("fp16"),)}),
    ("min_accuracy = {top1_agreement = 0.95}", {"engines": (engine("fp32"), engine("int8"))}),
    (f"{REPOSITORY}\n{MAIN}", source()),
    ('branch = "release/*"', source(ref="refs/heads/release/2.1")),
    ('branch = "refs/tags/v*"', source(ref="refs/tags/v2")),
    ("isolated = true", protections(True, True)),
    ("intact_environment = true", environment()),
    ("max_age_days = 30", {"finished": days_ago(29)}),
    ('runtime = "tensorrt-rtx"\nruntime_version = "1.7"\ngpus = ["sm89"]', {}),
]


@pytest.mark.parametrize(("setting", "build", "check", "words"), REFUSED)
def test_a_build_that_misses_a_requirement_is_refused(project, setting, build, check, words):
    project.policy(setting)
    make_bundle(**build)
    failed = project.verify()["failed"]
    assert list(failed) == [check]
    assert words in failed[check]


@pytest.mark.parametrize(("setting", "build"), ACCEPTED)
def test_a_build_that_meets_a_requirement_passes(project, setting, build):
    project.policy(setting)
    make_bundle(**build)
    assert project.verify()["status"] == "verified"


@pytest.mark.parametrize(("days", "failed"), [(0, []), (1, ["waivers"])])
def test_a_waiver_holds_through_its_last_day_and_no_longer(project, days, failed):
    make_bundle(verdict=verdict(waivers=(waiver(), waiver(expires=days_ago(days).date()))))
    assert list(project.verify()["failed"]) == failed


@pytest.mark.parametrize(
    ("flags", "check"),
    [
        ("--no-waivers", "no waivers"),
        ("--synthetic-only", "synthetic only"),
        ("--min-accuracy top1_agreement=0.99", "accuracy"),
        ("--repository git.example/ml/net", "source"),
        ("--branch main", "source"),
        ("--isolated", "isolated"),
        ("--intact-environment", "environment"),
        ("--max-age-days 0", "age"),
        ("--runtime tensorrt", "target"),
        ("--runtime-version 10.16", "target"),
        ("--gpu sm90", "target"),
        ("--platform windows-amd64", "target"),
    ],
)
def test_every_requirement_has_a_flag(project, flags, check):
    make_bundle(verdict=WAIVED, **calibration())
    assert list(project.verify("bundle", *flags.split())["failed"]) == [check]


@pytest.mark.parametrize(
    "flags",
    ["--min-accuracy 0.9", "--min-accuracy top1=nan", "--max-age-days -1", "--identity me"],
)
def test_a_senseless_requirement_is_a_usage_error(project, flags):
    assert project.run("verify", make_bundle(), *flags.split()).code == 2


def test_an_environment_inherits_requirements_and_may_replace_them(project):
    project.policy("max_age_days = 1", prod="max_age_days = 10")
    project.approved(finished=days_ago(5))
    assert not project.verify("bundle", "--env", "prod")["failed"]
    assert list(project.verify("bundle", "--env", "staging")["failed"]) == ["age"]


def test_a_flag_wins_in_verify_but_cannot_relax_a_promotion(project):
    project.policy("max_age_days = 1")
    make_bundle(finished=days_ago(5))
    assert not project.verify("bundle", "--max-age-days", 10)["failed"]
    assert project.promote("bundle", "--max-age-days", 10, env="staging").code == 5


def test_a_policy_that_cannot_be_met_is_a_configuration_error(project):
    project.policy(prod='[release.env.lab]\napprovals = 2\napprovers = ["keys/ml.pub"]')
    result = project.run("verify", make_bundle())
    assert result.code == 2
    assert "2 approvals are required" in result.err
