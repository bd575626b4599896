"""The real sigstore client, against a stand-in on loopback. Nothing here contacts the service."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from model_signing import verifying
from sigstore.models import ClientTrustConfig

from tests.support.bundles import make_bundle, make_compiled, provenance
from tests.support.releases import Project, flip, need_program
from tests.support.servers import stay_on_loopback
from tests.support.sigstore_instance import ISSUER, Instance, identity_token, running_instance
from trtguard.attest.keys import load_signer
from trtguard.attest.signers import keyless
from trtguard.attest.signers.keyless import Identity
from trtguard.core import progress
from trtguard.core.digests import canonical_json
from trtguard.core.errors import UsageError
from trtguard.core.evidence import PROVENANCE_FILE

ROOT = Path(__file__).parents[2]
WORKFLOW = "https://ci.example/ml/net/build.yml@refs/heads/main"
KEYLESS = "sigstore:trust.json"
TRUST = 'sigstore_trust = "trust.json"\n'
IDENTITIES = f'identities = [{{identity = "{WORKFLOW}", issuer = "{ISSUER}"}}]\n'


@pytest.fixture(autouse=True)
def instance(monkeypatch, _own_directory):
    stay_on_loopback(monkeypatch)
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", keyless.OFFLINE_VARIABLE):
        monkeypatch.delenv(name, raising=False)
    # It would ask the CI system or the cloud for a token.
    monkeypatch.setattr("sigstore.oidc.detect_credential", lambda: None)
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", identity_token(WORKFLOW))
    with running_instance() as running:
        monkeypatch.setattr("sigstore.models.DEFAULT_TUF_URL", running.url)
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


def readable(data):
    """The bytes, and all that is nested in them as base64, at any depth."""
    runs = re.findall(rb"[A-Za-z0-9+/]{24,}", data)
    return data + b"".join(readable(base64.b64decode(run[: len(run) // 4 * 4])) for run in runs)


@pytest.mark.parametrize("rekor_version", [1, 2])
def test_sigstore_is_sent_no_file_s_name_and_no_file_s_digest(instance, rekor_version):
    instance.rekor_version = rekor_version
    Path("trust.json").write_text(json.dumps(instance.trust_config()))
    signed = provenance(make_bundle(key=load_signer(KEYLESS), model_signature=True))
    files = signed.statement.subjects | {file.name: file.sha256 for file in signed.record.files}
    assert "000.npy" in files
    sent = readable(
        b"".join(f"{path} {head}".encode() + body for path, head, body in instance.requests)
    )
    kept = readable(Path("bundle", PROVENANCE_FILE).read_bytes())
    for name, digest in files.items():
        assert name.encode() in kept and digest.encode() in kept  # So `readable` would find them.
        assert [
            s for s in (name.encode(), digest.encode(), bytes.fromhex(digest)) if s in sent
        ] == []
    assert instance.logged == 2


@pytest.mark.parametrize("sample", ["keyless-v1", "keyless-v2"])
def test_a_stored_keyless_bundle_still_verifies(trtguard, sample):
    """In the first the log holds the envelope, and in the second its digest."""
    shutil.copytree(ROOT / "tests/fixtures" / sample, ".", dirs_exist_ok=True)
    project = Project(trtguard)
    project.policy(TRUST + IDENTITIES)
    assert not project.verify()["failed"]
    change_statement()
    assert list(project.verify()["failed"]) == ["signature"]


def test_the_manual_s_cosign_command_verifies_a_keyless_bundle(project, instance):
    page = (ROOT / "docs/signing.md").read_text().replace("\\\n", "")
    (line,) = re.findall(r"(?m)^cosign .*--certificate-identity.*", page)
    Path("root.json").write_text(json.dumps(instance.trust_config()["trustedRoot"]))

    def accepts(identity):
        filled = line.replace("IDENTITY", identity).replace("ISSUER", ISSUER)
        words = shlex.split(filled.replace("resnet18", "net"))[1:]
        command = [need_program("cosign"), *words, "--trusted-root", "root.json"]
        return subprocess.run(command, env={"HOME": os.environ["HOME"]}).returncode == 0

    assert accepts(WORKFLOW)
    assert not accepts(WORKFLOW.replace("main", "fork"))
    flip("bundle/net.int8.engine")
    assert not accepts(WORKFLOW)


@pytest.fixture
def verify_publicly(project, instance):
    """Verify as a new process would, with the stand-in in the place of the public instance."""
    Path("root.json").write_bytes(instance.publish(instance.trust_config()))
    ClientTrustConfig.from_tuf(instance.url, bootstrap_root=Path("root.json"))
    project.policy(IDENTITIES)

    def verify():
        keyless._freshest_public_trust.cache_clear()
        instance.requests.clear()
        return project.run("verify", "bundle")

    yield verify
    keyless._freshest_public_trust.cache_clear()


def test_verifying_learns_of_a_withdrawn_key_and_of_a_new_one(verify_publicly, instance):
    other = Instance()
    other.url = instance.url
    for config, code in [(other.trust_config(), 5), (instance.trust_config(), 0)]:
        instance.publish(config)
        run = verify_publicly()
        assert (run.code, "trust root was refreshed" in run.err) == (code, True)


def test_verifying_falls_back_to_this_machine_s_trust_root_and_says_so(verify_publicly, instance):
    instance.published.clear()
    run = verify_publicly()
    assert run.code == 0
    assert "not refreshed, because fetching it failed" in run.err


def test_verifying_can_be_told_to_contact_nothing(verify_publicly, instance, monkeypatch):
    monkeypatch.setenv("TRTGUARD_SIGSTORE_OFFLINE", "1")
    run = verify_publicly()
    assert (run.code, instance.requests) == (0, [])
    assert "not refreshed, because TRTGUARD_SIGSTORE_OFFLINE is set" in run.err


def test_a_trust_file_is_used_as_it_is(project, instance):
    instance.requests.clear()
    assert (project.verify()["failed"], instance.requests) == ({}, [])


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


def change_bundle(change):
    file = Path("bundle", PROVENANCE_FILE)
    fields = json.loads(file.read_bytes())
    change(fields)
    file.write_bytes(canonical_json(fields) + b"\n")


def change_statement():
    payload = provenance("bundle").statement.dumps().replace(b"sm86", b"sm80")
    change_bundle(lambda b: b["dsseEnvelope"].update(payload=base64.b64encode(payload).decode()))


def test_a_changed_statement_fails(project):
    change_statement()
    assert "no valid keyless signature" in project.verify()["failed"]["signature"]


@pytest.mark.parametrize(
    "change",
    [
        lambda b: b["dsseEnvelope"].update(payloadType="text/plain"),
        lambda b: b["dsseEnvelope"]["signatures"].append({"sig": "AAAA"}),
        lambda b: b.update(messageSignature={}),
        lambda b: b["verificationMaterial"].update(tlogEntries=[]),
        lambda b: b["verificationMaterial"]["tlogEntries"][0]["kindVersion"].update(kind="dsse"),
    ],
)
def test_a_change_around_the_statement_fails(project, change):
    change_bundle(change)
    assert list(project.verify()["failed"]) == ["signature"]


def test_a_model_signature_can_be_keyless_too(project):
    make_bundle("both", load_signer(KEYLESS), model_signature=True)
    assert "certificate" in json.loads(Path("both/model.sig").read_text())["verificationMaterial"]
    assert not project.verify("both")["failed"]


@pytest.mark.parametrize("rekor_version", [1, 2])
def test_model_signing_needs_rekor_v2_and_the_user_is_told(
    project, instance, capsys, rekor_version
):
    instance.rekor_version = rekor_version
    Path("trust.json").write_text(json.dumps(instance.trust_config()))
    progress.enable()
    bundle = make_bundle("both", load_signer(KEYLESS), model_signature=True)
    assert ("model_signing will refuse" in capsys.readouterr().err) == (rekor_version == 1)
    assert not project.verify("both")["failed"]
    config = verifying.Config().use_sigstore_verifier(
        identity=WORKFLOW, oidc_issuer=ISSUER, trust_config=Path("trust.json")
    )
    with pytest.raises(Exception, match="entry type") if rekor_version == 1 else nullcontext():
        config.verify(bundle, bundle / "model.sig")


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
