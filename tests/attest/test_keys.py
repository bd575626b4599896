import base64
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import make_key
from tests.support.releases import need_program
from trtguard.attest.keys import load_public_key, load_signer
from trtguard.core.errors import UsageError

PASSWORD = "TRTGUARD_KEY_PASSWORD"
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def signs_for(reference, public_file):
    return load_public_key(public_file).verifies(load_signer(reference).sign(b"hello"), b"hello")


def write_private(key, form=serialization.PrivateFormat.PKCS8, password=None):
    encryption = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    Path("other.key").write_bytes(key.private_bytes(serialization.Encoding.PEM, form, encryption))


def test_keygen_without_a_password_writes_a_private_file_and_says_so(trtguard):
    result = trtguard("keygen", "keys/ci")
    assert result.code == 0
    assert "unencrypted" in result.err
    assert stat.S_IMODE(Path("keys/ci.key").stat().st_mode) == 0o600
    assert signs_for("keys/ci.key", "keys/ci.pub")


def test_an_encrypted_key_opens_only_with_its_password(trtguard, monkeypatch):
    assert "unencrypted" not in trtguard("keygen", "ci", env={PASSWORD: "口令 one"}).err
    with pytest.raises(UsageError, match=f"needs a password. Put it in {PASSWORD}"):
        load_signer("ci.key")
    monkeypatch.setenv(PASSWORD, "another")
    with pytest.raises(UsageError, match=r"does not open ci\.key"):
        load_signer("ci.key")
    monkeypatch.setenv(PASSWORD, "口令 one")
    assert signs_for("ci.key", "ci.pub")


@pytest.mark.parametrize("password", ["secret", "café", "口令"])
def test_openssl_reads_an_encrypted_key_and_finds_600000_rounds(trtguard, password):
    trtguard("keygen", "ci", env={PASSWORD: password})

    def openssl(*words):
        return subprocess.check_output([need_program("openssl"), *words], text=True)

    public = openssl("pkey", "-in", "ci.key", "-passin", f"pass:{password}", "-pubout")
    assert public == Path("ci.pub").read_text()
    structure = openssl("asn1parse", "-in", "ci.key")
    for part in (":PBKDF2", f":{600_000:06X}", ":hmacWithSHA256", ":aes-256-cbc"):
        assert part in structure


@pytest.mark.parametrize("present", ["ci.key", "ci.pub"])
def test_keygen_overwrites_nothing(trtguard, present):
    Path(present).write_text("precious")
    result = trtguard("keygen", "ci")
    assert result.code == 2
    assert f"{present} already exists" in result.err
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [(present, "precious")]


@pytest.mark.parametrize(("name", "stem"), [("ci.key", "ci"), ("ci.2027", "ci.2027")])
def test_keygen_keeps_dots_in_a_name_but_not_a_second_suffix(trtguard, name, stem):
    trtguard("keygen", name)
    assert signs_for(f"{stem}.key", f"{stem}.pub")


@pytest.mark.parametrize(
    "mangle",
    [
        lambda pem: pem,
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: pem.replace("\n", " "),
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: f'"{pem.strip()}"',
    ],
    ids=["plain", "crlf", "one line", "escaped", "quoted"],
)
def test_a_key_comes_from_a_variable_however_a_secret_store_spells_it(monkeypatch, mangle):
    make_key("ci")
    monkeypatch.setenv("SIGNING", mangle(Path("ci.key").read_text()))
    monkeypatch.setenv("TRUSTED", mangle(Path("ci.pub").read_text()))
    assert signs_for("env:SIGNING", "env:TRUSTED")
    assert signs_for("env://SIGNING", "ci.pub")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_that_windows_saved_again_is_the_same_key(encoding):
    signer = make_key("ci")
    Path("saved.pub").write_text(Path("ci.pub").read_text(), encoding, newline="\r\n")
    assert load_public_key("saved.pub") == signer.public_key


@pytest.mark.parametrize("password", [None, b"secret"])
def test_openssls_older_form_is_read(monkeypatch, password):
    monkeypatch.setenv(PASSWORD, "secret")
    key = ec.generate_private_key(ec.SECP256R1())
    write_private(key, serialization.PrivateFormat.TraditionalOpenSSL, password)
    public = serialization.load_pem_public_key(load_signer("other.key").public_key.pem.encode())
    assert public == key.public_key()


@pytest.mark.parametrize(
    "key", [ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP384R1())]
)
def test_another_kind_of_key_is_named(key):
    write_private(key)
    with pytest.raises(UsageError, match="not an ECDSA P-256 key"):
        load_signer("other.key")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("absent.key", "does not exist"),
        ("ci.pub", "is a public key"),
        ("folder", "Cannot read folder"),
        ("notes.txt", "not a PEM key"),
        ("env:NOT_SET_ANYWHERE", "empty or not set"),
        ("vault:ci", "no kind of key"),
        ("", "is empty"),
    ],
)
def test_a_wrong_signing_key_is_explained(reference, words):
    make_key("ci")
    Path("folder").mkdir()
    Path("notes.txt").write_text("not a key")
    with pytest.raises(UsageError, match=words):
        load_signer(reference)


def test_a_private_key_is_refused_where_a_public_one_is_wanted():
    make_key("ci")
    with pytest.raises(UsageError, match="is a private key"):
        load_public_key("ci.key")


@pytest.mark.parametrize("load", [load_signer, load_public_key])
def test_a_key_given_in_place_of_its_name_is_not_echoed(load):
    make_key("ci")
    pem = Path("ci.key").read_text()
    with pytest.raises(UsageError, match="the key itself") as caught:
        load(pem)
    assert pem.splitlines()[1] not in str(caught.value)


@given(st.integers(0, 200), st.integers(1, 40))
def test_a_key_with_a_piece_cut_out_is_a_usage_error(start, length):
    make_key("ci")
    pem = Path("ci.key").read_text()
    Path("cut.key").write_text(pem[:start] + pem[start + length + 1 :])
    with pytest.raises(UsageError, match=r"cut\.key"):
        load_signer("cut.key")


def test_the_mirror_image_of_a_signature_does_not_verify():
    signer = make_key("ci")
    r, s = decode_dss_signature(signer.sign(b"hello"))
    assert signer.public_key.verifies(encode_dss_signature(r, s), b"hello")
    assert not signer.public_key.verifies(encode_dss_signature(r, P256_ORDER - s), b"hello")


def cosign_key(password):
    command = [need_program("cosign"), "generate-key-pair"]
    env = {"COSIGN_PASSWORD": password, "HOME": str(Path.cwd()), "PATH": os.environ["PATH"]}
    subprocess.run(command, env=env, check=True, capture_output=True)


def test_cosigns_own_key_signs_under_either_password_variable(monkeypatch):
    cosign_key("secret")
    monkeypatch.setenv(PASSWORD, "wrong")
    with pytest.raises(UsageError, match="does not open"):
        load_signer("cosign.key")
    monkeypatch.setenv(PASSWORD, "secret")
    assert signs_for("cosign.key", "cosign.pub")
    monkeypatch.delenv(PASSWORD)
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    assert signs_for("cosign.key", "cosign.pub")


def test_a_cosign_key_with_an_empty_password_needs_none():
    cosign_key("")
    assert signs_for("cosign.key", "cosign.pub")


@pytest.mark.parametrize("box", [{"kdf": {"params": {"N": 2**40, "r": 8, "p": 1}}}, {}, [], 3])
def test_a_damaged_cosign_key_is_refused_before_any_work(box):
    label, body = "ENCRYPTED SIGSTORE PRIVATE KEY", base64.b64encode(json.dumps(box).encode())
    Path("c.key").write_text(f"-----BEGIN {label}-----\n{body.decode()}\n-----END {label}-----\n")
    with pytest.raises(UsageError, match="is damaged"):
        load_signer("c.key")
