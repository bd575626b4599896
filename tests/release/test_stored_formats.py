"""Files that release 0.1 wrote must keep opening. Never write these fixtures again.

The bundle is a real INT8 build of a small perceptron, signed again after its SBOM was cut down to
a few packages. The keys' password is "fixture", and they guard nothing.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.bundles import make_key
from tests.support.releases import tree
from trtguard.attest.keys import load_public_key, load_signer
from trtguard.attest.provenance import read_record
from trtguard.core.engine_account import EngineAccounts

FIXTURES = Path(__file__).parent.parent / "fixtures"
BUNDLE = "7158f8f1f0c2bf1c20b8ac5e0326fd9818c0cbc8032baf6e372eb8903a58a901"
MODEL = "41c2e2b028b996d5202c634d0e060a3a98be3a559cacd68d076dddf00a2d5ccd"
POLICY = "aa3480ca7666d3b9e114891715f9b2e7a5815fcd06e11d3c0adf5a617f147001"


@pytest.fixture(autouse=True)
def _copies(_own_directory):
    for name in ("bundle-v1", "keys-v1", "ledger-v1"):
        shutil.copytree(FIXTURES / name, name)
    shutil.copytree(FIXTURES / "approval-v1", "bundle-v1/approvals")


@pytest.fixture
def run(trtguard):
    def under_the_stored_policy(*words):
        result = trtguard(*words, "--format", "json", "--config", "ledger-v1/trtguard.toml")
        return json.loads(result.out)

    return under_the_stored_policy


def checks(report):
    return {check["name"]: check["passed"] for check in report["checks"]}


@pytest.mark.parametrize("name", ["ci", "cosign"])
def test_a_v1_key_still_signs(monkeypatch, name):
    monkeypatch.setenv("TRTGUARD_KEY_PASSWORD", "fixture")
    signature = load_signer(f"keys-v1/{name}.key").sign(b"hello")
    assert load_public_key(f"keys-v1/{name}.pub").verifies(signature, b"hello")


def test_a_v1_bundle_still_verifies_under_the_same_digest(trtguard):
    result = trtguard("verify", "bundle-v1", "--key", "keys-v1/ci.pub", "--isolated")
    assert result.code == 0
    assert BUNDLE in result.out
    assert read_record(Path("bundle-v1")).engines[0].gpus == ("sm86",)


def test_a_v1_approval_still_counts_and_a_v1_revocation_still_holds(run):
    report = run("verify", "bundle-v1", "--env", "prod")
    assert (checks(report)["approvals"], checks(report)["revocation"]) == (True, False)
    assert report["policy"] == POLICY


def test_a_v1_ledger_still_verifies_and_traces(run):
    assert (
        run("ledger", "verify", "--checkpoint", "ledger-v1/published/checkpoint.sigstore.json")[
            "records"
        ]
        == 3
    )
    [release] = run("trace", MODEL)["samples"][0]["releases"]
    assert (release["digest"], release["revoked"]["reason"]) == (BUNDLE, "erasure request 17")


def test_a_v1_published_version_still_verifies(run):
    shutil.copytree("ledger-v1/published", "bundle-v1", dirs_exist_ok=True)
    Path("bundle-v1/net.int8.engine").rename("bundle-v1/model.plan")
    for name in ("net.int8.onnx", "model.sig"):
        Path("bundle-v1", name).unlink()
    passed = checks(run("verify", "bundle-v1", "--env", "prod"))
    assert (passed["files"], passed["promotion"]) == (True, True)


def test_a_v1_ledger_takes_new_records(run):
    make_key("new")
    settings = Path("ledger-v1/trtguard.toml")
    settings.write_text(settings.read_text() + '[release.env.lab]\npromoters = ["../new.pub"]\n')
    run("promote", "bundle-v1", "--env", "lab", "--key", "new.key", "--to", "models/net")
    kinds = [record["kind"] for record in run("ledger", "show")["records"]]
    assert kinds == ["refusal", "promotion", "revocation", "refusal"]


def test_a_v1_compile_still_follows_its_chain(trtguard):
    """The sample is a real compile of a bundle of graphs, less its engine and its SBOM."""
    sample = FIXTURES / "compiled-v1"
    keys = ("--key", sample / "ci.pub", "--compiler", sample / "gpu.pub")
    result = trtguard(
        "verify", sample / "bundle", *keys, "--min-int8-share", 0.5, "--format", "json"
    )
    report = json.loads(result.out)
    assert [name for name, passed in checks(report).items() if not passed] == ["files"]
    assert (report["missing"], report["changed"]) == (["net.int8.engine", "sbom.cdx.json"], [])
    assert checks(report)["chain"] and checks(report)["INT8 share"]
    [account] = EngineAccounts.model_validate_json(
        (sample / "bundle/engines.json").read_text()
    ).engines
    assert (account.source, len(account.layers)) == ("builder-log", 3)


def test_a_v2_ledger_in_s3_and_its_version_with_two_plans_still_open(trtguard, s3_client):
    """The sample's plans are stand-in bytes. Its third record revokes a file that both used."""
    sample = shutil.copytree(FIXTURES / "ledger-v2", Path("sample"))
    s3_client.create_bucket(Bucket="stored")
    for name, data in tree(sample / "ledger").items():
        s3_client.put_object(Bucket="stored", Key=f"ledger/{name}", Body=data)
    options = ("--config", sample / "trtguard.toml", "--format", "json")
    report = json.loads(trtguard("verify", sample / "net", "--env", "prod", *options).out)
    for each in (report, *report["other_plans"]):
        assert [name for name, passed in checks(each).items() if not passed] == ["revocation"]
        assert each["remarks"][0]["dpia"] == "DPIA-7"
    deployments = json.loads(trtguard("status", *options).out)["deployments"]
    assert [each["revoked"]["reason"] for each in deployments] == ["erasure request 18"] * 2
    shutil.rmtree(sample / "net/1/approvals")
    report = json.loads(trtguard("verify", sample / "net", "--env", "prod", *options).out)
    assert checks(report)["approvals"]
