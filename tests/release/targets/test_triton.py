"""Targets that Triton serves: what they refuse, and a plan for each GPU type."""

import shutil
from pathlib import Path

import pytest

from tests.support.bundles import file_record, make_bundle, make_compiled, only_graphs, standard
from tests.support.releases import Bucket, flip, parse_triton_config, tree
from trtguard.core.engine_account import BuilderSettings
from trtguard.release import publishing
from trtguard.release.s3_prefix import S3Prefix

MODEL = Path("models/net")
TRITON = f"triton:{MODEL}"
BOTH = 'targets = ["triton:models/net"]\ngpus = ["sm86", "sm120"]'


@pytest.fixture
def compiles(project):
    """One build, compiled for two GPU types into the folders sm86 and sm120."""
    project.common = 'compilers = ["keys/gpu.pub"]'
    project.policy()
    make_bundle("graphs", **only_graphs())
    return [make_compiled("graphs", gpu, **standard(gpu)) for gpu in ("sm86", "sm120")]


def served(files, capability):
    """The plan that Triton loads on a GPU, from the newest version among a model's files."""
    config = parse_triton_config(files["config.pbtxt"])
    newest = max(int(name.partition("/")[0]) for name in files if "/" in name)
    name = config.cc_model_filenames.get(capability) or config.default_model_filename
    return files[f"{newest}/{name or 'model.plan'}"]


def plan(bundle):
    return Path(bundle, "net.int8.engine").read_bytes()


@pytest.mark.parametrize(
    ("to", "policy"),
    [(TRITON, ""), (str(MODEL), f'targets = ["{TRITON}"]')],
    ids=["flag", "policy"],
)
def test_an_rtx_plan_is_refused_before_anything_is_written(project, to, policy):
    project.policy(staging=policy)
    result = project.promote(make_bundle(), env="staging", to=to)
    assert (result.code, "--backend trt10 or trt11" in result.out) == (5, True)
    assert (MODEL.exists(), project.kinds()) == (False, ["refusal"])


def test_a_plain_folder_warns_of_an_rtx_plan_before_it_publishes(project, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(publishing, "sign_summary", stop)
    assert "does not load" in project.promote(make_bundle(), env="staging").err
    assert not MODEL.exists()


@pytest.mark.parametrize("order", [1, -1])
def test_a_plain_folder_does_not_mix_runtimes(project, order):
    first, second = [make_bundle("rtx"), make_bundle("standard", **standard())][::order]
    project.promote(first, env="staging")
    result = project.promote(second, env="staging")
    assert (result.code, "the folder holds plans for" in result.out) == (5, True)
    assert not (MODEL / "2").exists()


def test_a_triton_target_replaces_an_rtx_plan_that_keeps_it_from_starting(project):
    project.promote(make_bundle("rtx"), env="staging")
    assert project.promote(make_bundle(**standard()), env="staging", to=TRITON).code == 0
    assert served(tree(MODEL), "8.6") == plan("bundle")


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("where", ["folder", "s3"])
def test_each_gpu_type_is_served_its_own_plan(project, compiles, request, where, together):
    place = request.getfixturevalue("s3") if where == "s3" else MODEL
    for bundles in [compiles[::-1]] if together else [[each] for each in compiles[::-1]]:
        assert project.promote(*bundles, env="staging", to=f"triton:{place}").code == 0
    files = tree(MODEL)
    if where == "s3":
        files = Bucket(request.getfixturevalue("s3_client"), place).objects("net/")
    assert (served(files, "8.6"), served(files, "12.0")) == (plan("sm86"), plan("sm120"))
    assert parse_triton_config(files["config.pbtxt"]).name == "net"
    report = project.verify(place, "--env", "staging", "--gpu", "sm86", "--gpu", "sm120")
    assert (report["failed"], len(report["other_plans"])) == ({}, 1)
    assert "Already" in project.promote("sm120", env="staging", to=f"triton:{place}").out
    assert [each["state"] for each in project.status()] == ["live", "live"]


def test_in_s3_triton_never_sees_a_version_before_its_record_or_without_its_plan(
    project, s3, monkeypatch
):
    write, written = S3Prefix.write, []

    def watched(self, name, *arguments, **options):
        written.append((name, Path("ledger.jsonl").exists()))
        write(self, name, *arguments, **options)

    monkeypatch.setattr(S3Prefix, "write", watched)
    project.promote(make_bundle(**standard()), env="staging", to=f"triton:{s3}")
    assert written[0] == ("1/model.plan", True)
    assert [name for name, _ in written[-2:]] == ["1/provenance.sigstore.json", "config.pbtxt"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_s3_prefix_holds_either_plans_or_whole_bundles(project, s3, order):
    first, second = [s3, f"triton:{s3}"][::order]
    project.promote(make_bundle("first", **standard()), env="staging", to=first)
    result = project.promote(make_bundle(**standard()), env="staging", to=second)
    assert (result.code, "holds one kind" in result.err) == (2, True)


def test_every_gpu_of_the_policy_needs_a_plan_and_every_plan_its_approvals(project, compiles):
    project.policy(prod=BOTH)
    project.approve("sm86")
    assert "no plan loads on sm120" in project.promote("sm86").out
    assert "0 of 2 for prod" in project.promote(*compiles).out
    assert not MODEL.exists()
    project.approve("sm120")
    assert project.promote(*compiles).code == 0


def test_a_staged_version_is_approved_promoted_and_revoked_as_one(project, compiles):
    project.policy(prod=BOTH + '\nafter = "staging"')
    project.promote(*compiles, env="staging", to="triton:staging/net")
    project.approve("staging/net")
    assert project.promote("staging/net").code == 0
    assert served(tree(MODEL), "12.0") == plan("sm120")
    assert "models/net/1/sm120" in project.revoke(MODEL).out
    assert [list(project.verify(each)["failed"]) for each in compiles] == [["revocation"]] * 2


def test_no_file_of_a_second_plan_can_be_changed_removed_or_added(project, compiles):
    project.promote(*compiles, env="staging", to=TRITON)
    second = MODEL / "1/sm120"
    for file in list(second.iterdir()):
        flip(file, 200)
        assert project.run("verify", MODEL).code == 5
        flip(file, 200)
    (second / "plugin.so").touch()
    assert project.run("verify", MODEL).code == 5
    (second / "plugin.so").unlink()
    second.rename("aside")
    assert project.run("verify", MODEL).code == 5
    second.symlink_to(Path("aside").resolve())
    assert project.run("verify", MODEL).code == 5
    second.unlink()
    shutil.move("aside", second)
    assert project.run("verify", MODEL).code == 0


def test_a_revoked_plan_fails_its_version_and_is_not_kept_in_the_next(project, compiles):
    project.promote(*compiles, env="staging", to=TRITON)
    project.revoke("sm120")
    assert project.run("verify", MODEL).code == 5
    result = project.promote("sm86", "--again", env="staging", to=TRITON)
    assert (result.code, "has a plan for sm120, and this one has none" in result.err) == (0, True)
    assert plan("sm120") not in tree(MODEL / "2").values()
    assert served(tree(MODEL), "12.0") == plan("sm86")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (standard("sm86"), "two plans are for sm86"),
        (standard("sm90") | {"files": (file_record("a", b"other", "model"),)}, "different models"),
        (standard("sm90") | {"profile": {}}, "different inputs, outputs or shapes"),
    ],
)
def test_plans_that_do_not_belong_together_are_no_version(project, compiles, record, words):
    result = project.promote("sm86", make_bundle(**record), env="staging", to=TRITON)
    assert (result.code, words in result.out, MODEL.exists()) == (5, True, False)


def test_only_a_triton_target_takes_several_bundles(project, compiles):
    result = project.promote(*compiles, env="staging")
    assert (result.code, "triton:FOLDER" in result.err) == (2, True)


def test_an_edited_config_must_name_a_new_gpus_plan(project, compiles):
    project.promote("sm86", env="staging", to=TRITON)
    config = MODEL / "config.pbtxt"
    config.write_text(config.read_text() + "dynamic_batching {}\n")
    line = 'cc_model_filenames { key: "12.0" value: "sm120/model.plan" }'
    assert line in project.promote("sm120", env="staging", to=TRITON).err
    config.write_text(config.read_text() + line)
    assert project.promote("sm120", env="staging", to=TRITON).code == 0
    assert served(tree(MODEL), "12.0") == plan("sm120")
    other = make_bundle(**standard(), files=(file_record("a", b"other", "model"),))
    assert '"12.0", which has no plan' in project.promote(other, env="staging", to=TRITON).err


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (standard(settings=BuilderSettings(version_compatible=True)), "version-compatible=true"),
        (standard(libraries=(file_record("nms.so", b"", "plug-in"),)), "needs nms.so"),
        (standard(runtime_version="11.4.0"), "TensorRT 10.16.1 and 11.4.0"),
        (standard() | {"name": "bert"}, "is of the model net"),
    ],
)
def test_what_depends_on_the_server_is_said(project, record, words):
    project.promote(make_bundle("first", **standard()), env="staging", to=TRITON)
    assert words in project.promote(make_bundle(**record), env="staging", to=TRITON).err
