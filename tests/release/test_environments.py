"""An environment's targets and its place in the order, and a model's own settings."""

import json
import os
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, standard, verdict, waiver
from trtguard.core.config import load_config
from trtguard.core.errors import UsageError
from trtguard.core.evidence import SourceRecord
from trtguard.release.addresses import Address, split_version

PROMOTE = ("promote", "bundle", "--key", "keys/release.key")


@pytest.mark.parametrize("setting", ['targets = ["models/prod"]', 'to = "models/prod"'])
@pytest.mark.parametrize(
    "to", ["models/prod", "./models/x/../prod/", "link", "triton:models/prod", "models/prod/sub"]
)
def test_staging_cannot_publish_to_a_target_of_prod(project, setting, to):
    project.policy(prod=setting)
    Path("link").symlink_to("models/prod")
    result = project.promote(make_bundle(**standard()), env="staging", to=to)
    assert (result.code, "a target of prod, not of staging" in result.out) == (5, True)
    assert (Path("models").exists(), project.kinds()) == (False, ["refusal"])


@pytest.mark.parametrize(
    ("to", "code"),
    [("models/a", 0), ("pool/b", 0), ("models/ab", 5), ("models/a/b", 5), ("pool", 5), ("x", 5)],
)
def test_a_tied_environment_publishes_only_to_its_targets(project, to, code):
    project.policy(staging='targets = ["models/a", "pool/*"]')
    assert project.promote(make_bundle(), env="staging", to=to).code == code
    assert Path(to).exists() == (code == 0)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("s3://b/net", "triton:s3://b//net/", True),
        ("s3://b/net", "s3://b/net:1", False),
        ("oci://Host:5000/a/net", "oci+http://host:5000/a/net:v2", True),
        ("oci://host:5000/net", "oci://host:5001/net", False),
        ("oci://host/net", "s3://host/net", False),
    ],
)
def test_a_remote_target_is_the_same_however_it_is_spelled(one, other, same):
    assert Address.parse(one).matches(Address.parse(other)) == same


@pytest.mark.parametrize(
    ("location", "parts"),
    [
        ("/srv/sm86/net/12/sm89", ("/srv/sm86/net", "12")),
        ("s3://b/7/3", ("s3://b/7", "3")),
        ("oci://host:5000/net:v1.2", ("oci://host:5000/net", "v1.2")),
        ("oci://host/2:sm86", ("oci://host/2", "sm86")),
    ],
)
def test_a_location_splits_into_its_target_and_version(location, parts):
    assert split_version(location) == parts


def test_the_only_target_is_the_default_and_among_several_one_must_be_named(project):
    make_bundle()
    project.policy(staging='targets = ["a/net", "b/net"]')
    assert "Its targets are: a/net, b/net" in project.run(*PROMOTE, "--env", "staging").err
    project.policy(staging='targets = ["a/net"]')
    assert project.run(*PROMOTE, "--env", "staging").code == 0
    assert Path("a/net/1").is_dir()


@pytest.mark.parametrize("to", ["gs://a/b", "s3:a/b", "oci:/a/b", "triton:oci://a/b", "triton:"])
def test_a_misspelt_target_does_not_become_a_folder(project, to):
    assert project.promote(make_bundle(), env="staging", to=to).code == 2
    assert not [path for path in Path().iterdir() if ":" in path.name]


def test_the_policys_digest_is_the_same_in_every_checkout(project):
    project.policy(prod='targets = ["triton:models/net"]\nafter = "staging"')
    bundle, command = make_bundle().resolve(), ("--env", "prod", "--config")
    first = project.verify(bundle, *command, "trtguard.toml")["policy"]
    project.check_out("job")
    assert project.verify(bundle, *command, Path("trtguard.toml").resolve())["policy"] == first
    project.policy(prod='targets = ["triton:models/net"]')
    assert project.verify(bundle, *command, "trtguard.toml")["policy"] != first


def test_prod_takes_only_the_bundle_and_the_engine_that_staging_had(project):
    project.policy(prod='after = "staging"')
    project.approved()
    project.promote(make_bundle("other"), env="staging", to="staging/net")
    assert "it was not promoted to staging" in project.promote().out
    assert list(project.verify("bundle", "--env", "prod")["failed"]) == ["order"]
    project.promote(env="staging", to="staging/net")
    assert "only its int8 engine" in project.promote("bundle", "--precision", "fp16").out
    assert project.promote().code == 0


def test_a_promotion_that_failed_at_its_target_does_not_count_as_staged(project, monkeypatch):
    project.policy(prod='after = "staging"')
    project.approved()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda *_: os.rename("absent", "x"))  # noqa: PTH104
        assert project.promote(env="staging", to="staging/net").code == 2
    assert project.promote().code == 5
    assert project.kinds() == ["promotion", "failure", "refusal"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prod": 'after = "stage"'}, 'no environment "stage"'),
        ({"prod": 'after = "staging"', "staging": 'after = "prod"'}, "prod after staging after p"),
    ],
)
def test_an_order_that_no_bundle_could_meet_is_an_error(project, settings, words):
    project.policy(**settings)
    result = project.promote(make_bundle())
    assert (result.code, words in result.err) == (2, True)


@pytest.mark.parametrize(("tracked", "passes"), [(True, True), (False, False), (None, True)])
def test_a_model_that_git_does_not_track_passes_no_source_policy(project, tracked, passes):
    source = SourceRecord(repository="https://h/a", ref="refs/heads/main", model_tracked=tracked)
    make_bundle(source=source)
    assert not project.verify()["failed"]
    for flag in (("--repository", "h/a"), ("--branch", "main")):
        assert (not project.verify("bundle", *flag)["failed"]) == passes


@pytest.fixture
def model_settings(project):
    """Write the settings of the model in fraud/, and return the option that names them."""
    Path(".git").mkdir()
    Path("fraud").mkdir()

    def write(text):
        Path("fraud/trtguard.toml").write_text(text)
        return "--config", "fraud/trtguard.toml"

    return write


def test_in_a_models_folder_the_repositorys_policy_and_ledger_still_hold(
    project, model_settings, monkeypatch
):
    model_settings('[data]\npreprocess = "imagenet"')
    project.revoke(project.approved())
    make_bundle("second")
    monkeypatch.chdir("fraud")
    assert list(project.verify("../bundle", "--env", "prod")["failed"]) == ["revocation"]
    assert list(project.verify("../second", "--env", "prod")["failed"]) == ["approvals"]


@pytest.mark.parametrize(
    ("text", "bundle", "failed"),
    [
        ("[release]\nno_waivers = false", {"verdict": verdict(waivers=(waiver(),))}, "no waivers"),
        ("[release.env.prod]\napprovals = 0", {}, "approvals"),
        ('[release]\nbuilders = ["../keys/stranger.pub"]', {"key": "keys/stranger"}, "signature"),
        ("[release.env.prod]\nisolated = true", {}, "isolated"),
        ('[release.env.prod]\nafter = "staging"', {}, "order"),
    ],
)
def test_a_models_settings_add_to_the_policy_and_cannot_relax_it(
    project, model_settings, text, bundle, failed
):
    project.policy("no_waivers = true")
    make_bundle(**bundle)
    assert failed in project.verify("bundle", "--env", "prod", *model_settings(text))["failed"]


def test_a_model_can_ask_for_one_more_approver(project, model_settings):
    option = model_settings('[release.env.prod]\napprovers = ["../keys/stranger.pub"]')
    project.approved()
    assert project.promote("bundle", *option).code == 5
    approve = ("approve", "bundle", "--env", "prod", "--key", "keys/stranger.key")
    assert project.run(*approve, *option).code == 0
    assert project.promote("bundle", *option).code == 0
    assert len(project.records()[-1]["approvers"]) == 3


def test_a_models_settings_follow_its_bundle_to_the_top_of_the_repository(project, model_settings):
    model_settings('[release]\nmax_age_days = 0\n[release.env.staging]\nto = "../models/fraud"')
    make_bundle(source=SourceRecord(settings_file="fraud/trtguard.toml"))
    assert list(project.verify()["failed"]) == ["age"]
    model_settings('[release.env.staging]\nto = "../models/fraud"')
    assert project.run(*PROMOTE, "--env", "staging").code == 0
    assert Path("models/fraud/1").is_dir()
    Path("fraud/trtguard.toml").unlink()
    assert "own settings are not applied" in project.run("verify", "bundle").err


@pytest.mark.parametrize(
    ("text", "env", "key"),
    [
        ('[release.env.staging]\nto = "../prod/fraud"', "staging", "release"),
        ('[release.env.prod]\ntargets = ["../mine"]', "prod", "release"),
        (
            '[release.env.lab]\nto = "../prod/a"\npromoters = ["../keys/release.pub"]',
            "lab",
            "release",
        ),
        (
            '[release.env.staging]\nto = "../mine"\npromoters = ["../keys/ops.pub"]',
            "staging",
            "ops",
        ),
    ],
)
def test_a_models_settings_claim_no_target_and_no_promoter(project, model_settings, text, env, key):
    project.policy(prod='targets = ["prod/*"]')
    command = ("promote", project.approved(), "--env", env, "--key", f"keys/{key}.key")
    assert project.run(*command, *model_settings(text)).code == 5
    assert not (Path("prod").exists() or Path("mine").exists())


def test_a_model_keeps_a_ledger_of_its_own_and_the_repositorys_revokes_too(project, model_settings):
    option = model_settings(
        '[release]\nledger = "own.jsonl"\nenv.staging.promoters = ["../keys/release.pub"]'
    )
    project.revoke(make_bundle("revoked"))
    assert project.promote(make_bundle(), *option, env="staging").code == 0
    assert project.promote("revoked", *option, env="staging").code == 5
    own = json.loads(project.run("ledger", "show", "--format", "json", *option).out)["records"]
    assert ([each["kind"] for each in own], project.kinds()) == (
        ["promotion", "refusal"],
        ["revocation"],
    )


def test_an_environment_that_trusts_nobody_is_not_opened_by_a_model(project, model_settings):
    project.policy(prod="[release.env.frozen]\n[release.env.shut]\nbuilders = []")
    option = model_settings(
        '[release]\nbuilders = ["../keys/ci.pub"]\nenv.frozen.promoters = ["../keys/release.pub"]'
    )
    assert "signature" in project.verify(make_bundle(), "--env", "shut", *option)["failed"]
    assert "not among the promoters" in project.promote("bundle", *option, env="frozen").out


def test_a_whole_policy_beside_the_repositorys_stands_alone(project, model_settings):
    Path("vendor.toml").write_text('[release]\nbuilders = ["keys/stranger.pub"]')
    make_bundle(key="keys/stranger")
    assert not project.verify("bundle", "--config", "vendor.toml")["failed"]


RULES = """[rules]
deny = ["Hollowmere"]
patterns = [{name = "BADGE", regex = 'B-\\d{6}'}]
"""


def test_the_repositorys_rules_find_in_a_models_folder_too(trtguard, model_settings, monkeypatch):
    Path("trtguard.toml").write_text(RULES)
    model_settings('[rules]\ndeny = ["quillon"]')
    monkeypatch.chdir("fraud")
    Path("a.txt").write_text("site hollowmere\nbadge B-123456\nunit quillon\n")
    findings = json.loads(trtguard("scan-calib", "a.txt", "--format", "json").out)["findings"]
    found = {(each["line"], each["rule"]) for each in findings}
    assert found >= {(1, "DENY_LIST"), (2, "BADGE"), (3, "DENY_LIST")}


@pytest.mark.parametrize("rule", ["BADGE", "DENY_LIST"])
def test_a_model_cannot_switch_off_the_repositorys_own_rules(model_settings, rule):
    Path("trtguard.toml").write_text(RULES)
    with pytest.raises(UsageError, match=f'cannot disable "{rule}"'):
        load_config(Path(model_settings(f'[rules]\ndisable = ["{rule}"]')[1]))
