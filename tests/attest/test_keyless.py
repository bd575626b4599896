"""The real sigstore client, against a stand-in on loopback. Nothing here contacts the service."""

import base64
import json
import sys
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, make_compiled
from tests.support.releases import Project
from tests.support.sigstore_instance import ISSUER, Instance, identity_token, running_instance
from trtguard.attest.keys import load_signer
from trtguard.attest.signers.keyless import Identity
from trtguard.core import progress
from trtguard.core.digests import canonical_json
from trtguard.core.errors import UsageError
from trtguard.core.evidence import PROVENANCE_FILE

WORKFLOW = "https://ci.example/ml/net/build.yml@refs/heads/main"
KEYLESS = "sigstore:trust.json"
TRUST = 'sigstore_trust = "trust.json"\n'
IDENTITIES = f'identities = [{{identity = "{WORKFLOW}", issuer = "{ISSUER}"}}]\n'


@pytest.fixture(autouse=True)
def instance(monkeypatch, _own_directory):
    # The first would ask the CI system or the cloud for a token, the second Sigstore for its root.
    monkeypatch.setattr("sigstore.oidc.detect_credential", lambda: None)
    monkeypatch.setattr("sigstore.models.ClientTrustConfig.from_tuf", None)
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", identity_token(WORKFLOW))
    with running_instance() as running:
        Path("trust.json").write_text(json.dumps(running.trust_config()))
        yield running


@pytest.fixture
def project(trtguard, instance):
    project = Project(trtguard)
    project.policy(TRUST + IDENTITIES)
    make_bundle(key=load_signer(KEYLESS))
    return project


def test_a_keyless_build_is_verified_approved_and_promoted(project, instance):
    assert project.verify()["builder"] == WORKFLOW
    project.approve()
    assert project.promote().code == 0
    assert not project.verify("models/net/1")["failed"]
    assert instance.logged == 1


def test_the_user_is_told_of_the_public_log_before_anything_is_signed(instance, capsys):
    progress.enable()
    load_signer(KEYLESS)
    assert f"writes the identity {WORKFLOW} to a public log" in capsys.readouterr().err
    assert instance.logged == 0


@pytest.mark.parametrize(
    ("identity", "issuer", "passes"),
    [
        (WORKFLOW, ISSUER, True),
        (WORKFLOW.replace("main", "fork"), ISSUER, False),
        (WORKFLOW, "https://other.example", False),
    ],
)
def test_both_the_identity_and_its_issuer_must_match(project, identity, issuer, passes):
    failed = project.verify("bundle", "--identity", identity, "--issuer", issuer)["failed"]
    assert list(failed) == ([] if passes else ["signature"])


def test_a_chain_may_have_keyless_links_and_an_identity_may_only_compile(project, monkeypatch):
    runner = WORKFLOW.replace("build.yml", "compile.yml")
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", identity_token(runner))
    make_compiled(key=load_signer(KEYLESS), by=Identity(WORKFLOW, ISSUER))
    make_bundle("forged", load_signer(KEYLESS))
    assert list(project.verify("compiled")["failed"]) == ["signature"]
    flags = ("--issuer", ISSUER, "--identity", runner)
    assert list(project.verify("compiled", *flags)["failed"]) == ["chain"]
    assert not project.verify("compiled", *flags, "--identity", WORKFLOW)["failed"]
    compiler = f', {{identity = "{runner}", issuer = "{ISSUER}", compiles_only = true}}]'
    project.policy(TRUST + IDENTITIES.replace("]", compiler))
    assert not project.verify("compiled")["failed"]
    assert "only to compile" in project.verify("forged")["failed"]["signature"]


def test_a_policy_of_keys_alone_trusts_no_keyless_signature(project):
    project.policy(TRUST)
    assert "no identity is trusted" in project.verify()["failed"]["signature"]


def test_another_instances_certificate_is_not_trusted(project, instance):
    other = Instance()
    other.url = instance.url
    Path("trust.json").write_text(json.dumps(other.trust_config()))
    assert "no valid keyless signature" in project.verify()["failed"]["signature"]


def test_a_changed_statement_fails(project):
    file = Path("bundle", PROVENANCE_FILE)
    fields = json.loads(file.read_bytes())
    payload = base64.b64decode(fields["dsseEnvelope"]["payload"]).replace(b"sm86", b"sm80")
    fields["dsseEnvelope"]["payload"] = base64.b64encode(payload).decode()
    file.write_bytes(canonical_json(fields) + b"\n")
    assert "no valid keyless signature" in project.verify()["failed"]["signature"]


def test_a_model_signature_can_be_keyless_too(project):
    make_bundle("both", load_signer(KEYLESS), model_signature=True)
    assert "certificate" in json.loads(Path("both/model.sig").read_text())["verificationMaterial"]
    assert not project.verify("both")["failed"]


def test_an_approval_needs_a_key(project):
    result = project.run("approve", "bundle", "--env", "prod", "--key", KEYLESS)
    assert result.code == 2
    assert "provenance only" in result.err


@pytest.mark.parametrize(("token", "words"), [("", "found no OIDC"), ("s3cret", "cannot be used")])
def test_a_missing_or_bad_token_is_explained_and_not_echoed(monkeypatch, token, words):
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", token)
    with pytest.raises(UsageError, match=words) as caught:
        load_signer(KEYLESS)
    assert "s3cret" not in str(caught.value)


def test_a_service_that_misbehaves_leaves_no_provenance(instance, monkeypatch):
    monkeypatch.setattr(instance, "log", lambda request: {})
    with pytest.raises(UsageError, match="Sigstore did not sign"):
        make_bundle(key=load_signer(KEYLESS))
    assert not Path("bundle", PROVENANCE_FILE).exists()


def test_a_foreign_trust_file_is_explained():
    Path("trust.json").write_text("{}")
    with pytest.raises(UsageError, match="not a Sigstore client trust configuration"):
        load_signer(KEYLESS)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sigstore", None)
    with pytest.raises(UsageError, match='"keyless" extra'):
        load_signer(KEYLESS)
