import subprocess
import sys
from pathlib import Path

import boto3
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from moto.server import ThreadedMotoServer

from tests.support.bundles import make_bundle, make_key
from tests.support.releases import Project, need, need_program
from tests.support.servers import stay_on_loopback
from trtguard.attest.keys import load_signer
from trtguard.core.errors import UsageError

PIN = "TRTGUARD_KEY_PASSWORD"
HSM_KEY = "hsm:2?label=tests"


@pytest.fixture(scope="module")
def _softhsm(tmp_path_factory):
    """A token with a key made inside it. The library reads its settings once in a process."""
    import pkcs11
    from pkcs11.util.ec import encode_named_curve_parameters

    tool, folder = need_program("softhsm2-util"), tmp_path_factory.mktemp("softhsm")
    libraries = Path(tool).resolve().parents[1].glob("lib*/softhsm/libsofthsm2.so")
    library = str(need(next(libraries, None), "SoftHSM's library"))
    (folder / "softhsm2.conf").write_text(f"directories.tokendir = {folder}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTHSM2_CONF", str(folder / "softhsm2.conf"))
        patch.setenv("PYKCS11LIB", library)
        words = "--init-token --free --label tests --pin 1234 --so-pin 5678"
        subprocess.run([tool, *words.split()], check=True, capture_output=True)
        token = pkcs11.lib(library).get_token(token_label="tests")
        with token.open(rw=True, user_pin="1234") as session:
            curve = {pkcs11.Attribute.EC_PARAMS: encode_named_curve_parameters("secp256r1")}
            parameters = session.create_domain_parameters(pkcs11.KeyType.EC, curve, local=True)
            parameters.generate_keypair(id=b"\x02", store=True)
        yield


@pytest.mark.usefixtures("_softhsm")
def test_a_key_in_an_hsm_signs_a_build(trtguard, monkeypatch):
    monkeypatch.setenv(PIN, "1234")
    assert trtguard("keygen", "hsm", "--from", HSM_KEY).code == 0
    assert not Path("hsm.key").exists()
    make_bundle(key=load_signer(HSM_KEY))
    assert trtguard("verify", "bundle", "--key", "hsm.pub").code == 0


@pytest.mark.usefixtures("_softhsm")
def test_a_key_in_an_hsm_promotes_and_signs_the_ledger(trtguard, monkeypatch):
    monkeypatch.setenv(PIN, "1234")
    project = Project(trtguard)
    Path("keys/release.pub").unlink()
    trtguard("keygen", "keys/release", "--from", HSM_KEY)
    project.approved()
    result = trtguard("promote", "bundle", "--env", "prod", "--key", HSM_KEY, "--to", "models/net")
    assert result.code == 0, result.output
    assert project.kinds() == ["promotion"]
    assert not project.verify("models/net/1")["failed"]


@pytest.mark.usefixtures("_softhsm")
@pytest.mark.parametrize(
    ("reference", "pin", "words"),
    [
        (HSM_KEY, "9999", "PinIncorrect"),
        (HSM_KEY, "", "needs a PIN"),
        ("hsm:7?label=tests", "1234", "could not find"),
        ("hsm:2?label=other", "1234", "No PKCS#11 token"),
        ("hsm:two", "1234", "the key's number"),
    ],
)
def test_a_wrong_pin_or_address_shows_when_the_key_is_opened(monkeypatch, reference, pin, words):
    monkeypatch.setenv(PIN, pin)
    with pytest.raises(UsageError, match=words):
        load_signer(reference)


@pytest.fixture
def aws_key(monkeypatch):
    stay_on_loopback(monkeypatch)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    made = boto3.client("kms").create_key(KeyUsage="SIGN_VERIFY", KeySpec="ECC_NIST_P256")
    yield f"awskms:{made['KeyMetadata']['KeyId']}"
    server.stop()


def test_a_key_in_aws_kms_signs_a_build(trtguard, monkeypatch, aws_key):
    # AWS signs a MessageType of DIGEST as it is, and moto hashes it again.
    as_digest = ec.ECDSA(Prehashed(hashes.SHA256()))
    monkeypatch.setattr(
        "moto.kms.utils.ECDSAPrivateKey.sign",
        lambda self, digest, _: self.private_key.sign(digest, as_digest),
    )
    assert trtguard("keygen", "kms", "--from", aws_key).code == 0
    make_bundle(key=load_signer(aws_key))
    assert trtguard("verify", "bundle", "--key", "kms.pub").code == 0
    with pytest.raises(UsageError, match="Check the key's id"):
        load_signer("awskms:alias/absent")


def test_a_kms_whose_signatures_do_not_verify_is_refused_at_once(monkeypatch, aws_key):
    other = make_key("other")
    monkeypatch.setattr("moto.kms.utils.ECDSAPrivateKey.sign", lambda *_: other.sign(b"else"))
    with pytest.raises(UsageError, match="not its public key"):
        load_signer(aws_key)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "securesystemslib.signer", None)
    with pytest.raises(UsageError, match='"kms" extra'):
        load_signer(HSM_KEY)
