import base64
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

from tests.support.bundles import make_bundle
from tests.support.releases import flip
from tests.support.servers import json_service, registry
from trtguard.core.digests import sha256_file
from trtguard.release.targets.oci import OciTarget

# The bcrypt of the password "testing".
HTPASSWD = "tester:$2y$04$abcdefghijklmnopqrstuukLc2PHe.9WZZHWQy66hmFX3GqMg2QKa\n"


def manifest(repository, tag):
    host, _, name = repository.removeprefix("oci://").partition("/")
    accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
    return requests.get(f"http://{host}/v2/{name}/manifests/{tag}", headers=accept)


def test_a_named_tag_is_never_overwritten(project, oci):
    first, second = project.approved("first"), project.approved("second")
    assert project.promote(first, to=f"{oci}:v1.0").code == 0
    before = manifest(oci, "v1.0").content
    assert "Already promoted" in project.promote(first, to=f"{oci}:v1.0").out
    result = project.promote(second, to=f"{oci}:v1.0")
    assert result.code == 2
    assert "never overwrites" in result.err
    assert manifest(oci, "v1.0").content == before


def test_approving_leaves_the_manifests_digest_as_it_was(project, oci):
    project.promote(make_bundle(), env="staging", to=oci)
    digest = manifest(oci, 1).headers["Docker-Content-Digest"]
    project.approve(f"{oci}:1")
    assert manifest(oci, 1).headers["Docker-Content-Digest"] == digest
    assert not project.verify(f"{oci}@{digest}", "--env", "prod")["failed"]


def test_a_blob_that_rots_in_the_registry_fails(project, tmp_path):
    digest = sha256_file(project.approved() / "net.int8.engine")
    with registry(tmp_path / "registry") as server:
        project.promote(to=f"oci://{server.address}/net")
        flip(next(Path("registry").rglob(f"{digest}/data")))
        assert project.verify(f"oci://{server.address}/net:1")["changed"] == ["net.int8.engine"]


def test_a_registry_that_goes_away_halfway_holds_no_version(project, tmp_path, monkeypatch):
    project.approved()
    upload = OciTarget._blob

    def upload_until_the_engine(self, file, media_type):
        if file.name == "net.int8.engine":
            server.stop()
        return upload(self, file, media_type)

    with registry(tmp_path / "registry") as server, monkeypatch.context() as patch:
        patch.setattr(OciTarget, "_blob", upload_until_the_engine)
        result = project.promote(to=f"oci://{server.address}/net")
    assert result.code == 2
    assert "Cannot use the registry" in result.err
    assert project.kinds() == []
    with registry(tmp_path / "registry") as server:
        assert "There is nothing at" in project.run("verify", f"oci://{server.address}/net").err
        assert project.promote(to=f"oci://{server.address}/net").out.endswith("/net:1\n")


def basic(password):
    return base64.b64encode(f"tester:{password}".encode()).decode()


@pytest.fixture
def password_auth(tmp_path):
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    return {"htpasswd": {"realm": "tests", "path": str(tmp_path / "htpasswd")}}


@pytest.fixture
def token_auth(tmp_path):
    """As hosted registries do it: a token service grants only the scope that was asked for."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=tests"), datetime.now(UTC)
    period = {"nbf": now - timedelta(hours=1), "exp": now + timedelta(hours=1)}
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *period.values())
    root = certificate.sign(key, hashes.SHA256())
    (tmp_path / "root.pem").write_bytes(root.public_bytes(Encoding.PEM))
    chain = {"x5c": [base64.b64encode(root.public_bytes(Encoding.DER)).decode()]}

    def answer(call):
        if call.headers["Authorization"] != f"Basic {basic('testing')}":
            return 401, {}
        kind, repository, actions = parse_qs(urlsplit(call.path).query)["scope"][0].split(":")
        access = [{"type": kind, "name": repository, "actions": actions.split(",")}]
        claims = {"iss": "tests", "aud": "tests", "access": access, **period}
        return 200, {"token": jwt.encode(claims, key, "ES256", chain)}

    with json_service(answer) as realm:
        names = {"realm": realm, "service": "tests", "issuer": "tests"}
        yield {"token": names | {"rootcertbundle": str(tmp_path / "root.pem")}}


@pytest.mark.parametrize("auth", ["password_auth", "token_auth"])
def test_the_credentials_of_docker_login_are_used(project, tmp_path, request, auth):
    def sign_in(password):
        entries = {"auths": {server.address: {"auth": basic(password)}}}
        Path("home/.docker").mkdir(parents=True, exist_ok=True)
        Path("home/.docker/config.json").write_text(json.dumps(entries))

    project.approved()
    with registry(tmp_path / "registry", request.getfixturevalue(auth)) as server:
        target = f"oci://{server.address}/net"
        assert "refuses access. Sign in with `docker login" in project.promote(to=target).err
        sign_in("wrong")
        assert "refuses access" in project.promote(to=target).err
        sign_in("testing")
        assert project.promote(to=target).err == ""
        assert not project.verify(target)["failed"]


@pytest.mark.parametrize("rest", ["127.0.0.1:1", "127.0.0.1:1/Net", "me:s3cret@127.0.0.1:1/net"])
def test_a_misspelt_address_is_explained_without_its_password(project, rest):
    result = project.run("verify", f"oci://{rest}")
    assert result.code == 2
    assert "is not an OCI address" in result.err
    assert "s3cret" not in result.output
