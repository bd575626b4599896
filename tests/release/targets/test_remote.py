"""What an OCI registry and S3 both promise."""

import json
import sys
from pathlib import Path

import pytest
from model_signing import verifying

from tests.support.bundles import make_bundle, make_compiled, only_graphs
from tests.support.releases import tree
from trtguard.core.config import load_config
from trtguard.pipeline.compiling.earlier import Trust, open_earlier
from trtguard.release.targets import open_bundle


@pytest.fixture(params=["oci", "s3"])
def target(request):
    return request.getfixturevalue(request.param)


def published(project, bundle, target, env="prod"):
    result = project.promote(bundle, "--format", "json", env=env, to=target)
    assert result.code == 0, result.output
    return json.loads(result.out)["location"]


def test_the_whole_bundle_is_published_and_verifies_where_it_lies(project, target):
    location = published(project, project.approved(model_signature=True), target)
    assert not project.verify(location, "--env", "prod")["failed"]
    assert project.run("ledger", "verify", "--checkpoint", location).code == 0
    with open_bundle(location) as opened:
        assert tree(opened.folder).items() > tree("bundle").items()
        config = verifying.Config().use_elliptic_key_verifier(public_key="keys/ci.pub")
        config.verify(opened.folder, opened.folder / "model.sig")


def test_graphs_are_published_for_compiling_and_a_compile_with_its_chain(project, target):
    project.policy('compilers = ["keys/gpu.pub"]')
    graphs = published(project, make_bundle(**only_graphs()), target, "staging")
    with open_earlier(graphs, load_config(), Trust()) as earlier:
        assert (earlier.folder / "net.int8.onnx").read_bytes() == tree("bundle")["net.int8.onnx"]
    report = project.verify(published(project, make_compiled(), target, "staging"))
    assert (report["failed"], len(report["compiled_from"])) == ({}, 1)


def test_versions_are_numbered_and_repeating_adds_none(project, target):
    first, second = make_bundle("first"), make_bundle("second")
    places = [published(project, bundle, target, "staging") for bundle in (first, second, first)]
    assert [place.removeprefix(target)[1:] for place in places] == ["1", "2", "1"]
    assert project.verify(target)["digest"] == project.verify(second)["digest"]
    assert project.kinds() == ["promotion"] * 2


def test_a_remote_bundle_is_approved_promoted_and_revoked_by_its_address(project, target):
    staged = published(project, make_bundle(), target, "staging")
    assert project.promote(staged).code == 5
    project.approve(staged)
    assert project.promote(staged).code == 0
    plan = Path("models/net/1/model.plan")
    assert plan.read_bytes() == Path("bundle/net.int8.engine").read_bytes()
    assert staged in project.revoke(staged).out
    assert list(project.verify(plan.parent)["failed"]) == ["revocation"]


def test_a_refused_bundle_leaves_the_target_empty(project, target):
    assert project.promote(make_bundle(), to=target).code == 5
    result = project.run("verify", target)
    assert result.code == 2
    assert "There is nothing at" in result.err


@pytest.mark.parametrize(
    ("address", "module", "extra"),
    [
        ("oci://127.0.0.1:1/net", "trtguard.release.targets.oci_client", "oci"),
        ("s3://models/net", "s3fs", "s3"),
    ],
)
def test_a_missing_extra_is_named(project, monkeypatch, address, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'"{extra}" extra' in project.run("verify", address).err
