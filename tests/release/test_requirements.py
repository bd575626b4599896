from datetime import UTC, datetime, timedelta

import pytest

from tests.support.bundles import (
    account,
    accuracy,
    engine,
    make_bundle,
    only_graphs,
    verdict,
    waiver,
)
from trtguard.core.engine_account import BuilderSettings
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


def accounted(precision="int8", **figures):
    return {"engines": (engine("fp16"), engine(precision, account=account(precision, **figures)))}


def standard(version="10.8.0.43", gpu="sm86", runtime="tensorrt", **settings):
    fields = {"runtime": runtime, "runtime_version": version, "gpus": (gpu,)}
    return {"engines": (engine("int8", settings=BuilderSettings(**settings), **fields),)}


SHARE, SPEED = "min_int8_share = 0.8", "min_speedup = 1.2"
ANY_VERSION, ANY_GPU = {"version_compatible": True}, {"hardware_compatible": True}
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
    (SHARE, accounted(int8_share=0.7999), "INT8 share", "79.99% of the engine's"),
    (SHARE, accounted(source="unknown", int8_share=None), "INT8 share", "does not say"),
    ("min_int8_share = 0", {}, "INT8 share", "trtguard compile"),
    (SHARE, accounted("fp8"), "INT8 share", "no INT8 engine"),
    (SPEED, accounted(speedup=1.19), "speed-up", "1.19 times as fast as FP16, below 1.2"),
    (SPEED, accounted("fp8", speedup=0.9), "speed-up", "fp8 is 0.9 times"),
    (SPEED, accounted(), "speed-up", "not timed"),
    (SPEED, {}, "speed-up", "on a GPU"),
    (SPEED, {"engines": (engine("fp16"),)}, "speed-up", "no INT8 or FP8 engine"),
    (SHARE, only_graphs(), "INT8 share", "only graphs. Make engines of it with `trtguard compile`"),
    (SPEED, only_graphs(), "speed-up", "trtguard compile"),
    ('gpus = ["sm86"]', only_graphs(), "target", "trtguard compile"),
    ("min_accuracy = {top1_agreement = 0.96}", only_graphs(), "accuracy", "int8 top1_agreement"),
    ('runtime_version = "10.16"', standard(), "target", "10.8.0.43"),
    ('runtime_version = "10.7"', standard(**ANY_VERSION), "target", "10.8.0.43"),
    ('runtime_version = "12"', standard(**ANY_VERSION), "target", "10.8.0.43"),
    ('runtime_version = "10.16"', standard("11.0.0.1", **ANY_VERSION), "target", "11.0.0.1"),
    (
        'runtime_version = "1.8"',
        standard("1.7", runtime="tensorrt-rtx", **ANY_VERSION),
        "target",
        "1.7",
    ),
    ('gpus = ["sm90"]', standard(**ANY_VERSION), "target", "the target has sm90"),
    ('gpus = ["sm75"]', standard(**ANY_GPU), "target", "the target has sm75"),
    ('gpus = ["sm87"]', standard(**ANY_GPU), "target", "the target has sm87"),
    ('gpus = ["sm90"]', standard(gpu="sm75", **ANY_GPU), "target", "the target has sm90"),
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
    (f"{SHARE}\n{SPEED}", accounted(speedup=1.2)),
    (SYNTHETIC, only_graphs()),
    ('runtime_version = "10.16"', standard(**ANY_VERSION)),
    ('runtime_version = "11.0"', standard(**ANY_VERSION)),
    ('gpus = ["sm80", "sm90", "sm120"]', standard(**ANY_GPU)),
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
        ("--min-int8-share 0.5", "INT8 share"),
        ("--min-speedup 1", "speed-up"),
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
    [
        "--min-accuracy 0.9",
        "--min-accuracy top1=nan",
        "--max-age-days -1",
        "--identity me",
        "--min-int8-share 80",
        "--min-speedup 0",
    ],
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


def test_an_environment_judges_the_engine_that_goes_to_triton(project):
    project.policy(prod=SHARE)
    project.approved(**accounted())
    refused = project.promote("bundle", "--precision", "fp16")
    assert (refused.code, "no INT8 engine is being released" in refused.out) == (5, True)
    assert project.promote("bundle", "--precision", "fp16", env="staging").code == 0
    assert project.promote().code == 0


def test_a_policy_that_cannot_be_met_is_a_configuration_error(project):
    project.policy(prod='[release.env.lab]\napprovals = 2\napprovers = ["keys/ml.pub"]')
    result = project.run("verify", make_bundle())
    assert result.code == 2
    assert "2 approvals are required" in result.err
