"""Signing in to a real registry, and to scripted ones that lead to another host."""

import base64
import json
import os
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

from tests.support.servers import json_service, registry
from trtguard.core.errors import UsageError
from trtguard.release.targets.docker_login import find_login
from trtguard.release.targets.oci import OciTarget
from trtguard.release.targets.oci_client import connect

# The bcrypt of the password "testing".
HTPASSWD = "tester:$2y$04$abcdefghijklmnopqrstuukLc2PHe.9WZZHWQy66hmFX3GqMg2QKa\n"
REFRESH = "refresh-s3cret"
HELPER = """#!{python}
import json, sys
known = {known!r}
name = sys.stdin.read()
if sys.argv[1:] != ["get"] or name not in known:
    print("credentials not found in native keychain")
    sys.exit(1)
print(json.dumps(dict(zip(["Username", "Secret"], known[name]))))
"""


def docker_config(folder="home/.docker", **settings):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "config.json").write_text(json.dumps(settings))


@pytest.fixture
def helper(monkeypatch):
    """Install docker-credential-NAME, which knows these users and secrets, or is this script."""
    Path("bin").mkdir()
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)

    def install(name, known=None, script=None):
        program = Path("bin", f"docker-credential-{name}")
        program.write_text(script or HELPER.format(python=sys.executable, known=known))
        program.chmod(0o755)

    return install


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
        if call.command == "POST":  # OAuth2, as the distribution specification has it.
            asked = parse_qs(call.rfile.read(int(call.headers["Content-Length"])).decode())
            known = asked["grant_type"] + asked["refresh_token"] == ["refresh_token", REFRESH]
            known, field = known and "client_id" in asked, "access_token"
        else:
            asked = parse_qs(urlsplit(call.path).query)
            known, field = call.headers["Authorization"] == f"Basic {basic('testing')}", "token"
        kind, repository, actions = asked["scope"][0].split(":")
        if not known and (repository, actions) != ("public", "pull"):
            return 401, {}
        access = [{"type": kind, "name": repository, "actions": actions.split(",")}]
        claims = {"iss": "tests", "aud": asked["service"][0], "access": access, **period}
        return 200, {field: jwt.encode(claims, key, "ES256", chain)}

    with json_service(answer) as realm:
        names = {"realm": realm, "service": "tests", "issuer": "tests"}
        yield {"token": names | {"rootcertbundle": str(tmp_path / "root.pem")}}


@pytest.fixture
def host(tmp_path, token_auth):
    with registry(tmp_path / "registry", token_auth) as server:
        yield server.address


def refusal(host, repository="net"):
    """Why the registry's repository cannot be listed, or None if it can."""
    try:
        OciTarget(f"oci://{host}/{repository}").versions()
    except UsageError as error:
        return str(error)
    return None


@pytest.mark.parametrize("auth", ["password_auth", "token_auth"])
def test_the_credentials_of_docker_login_are_used(project, tmp_path, request, auth):
    project.approved()
    with registry(tmp_path / "registry", request.getfixturevalue(auth)) as server:
        target = f"oci://{server.address}/net"
        assert "refuses access. Sign in with `docker login" in project.promote(to=target).err
        docker_config(auths={server.address: {"auth": basic("wrong")}})
        refused = project.promote(to=target).output
        assert "refuses access" in refused and "came from" in refused
        assert "wrong" not in refused and basic("wrong") not in refused
        docker_config(auths={server.address: {"auth": basic("testing")}})
        assert project.promote(to=target).err == ""
        assert not project.verify(target)["failed"]


def test_an_identity_token_is_exchanged_to_push_and_to_pull(project, host):
    project.approved()
    docker_config(auths={host: {"auth": basic(""), "identitytoken": "stale-s3cret"}})
    assert "refuses access" in refusal(host) and "s3cret" not in refusal(host)
    docker_config(auths={host: {"auth": basic(""), "identitytoken": REFRESH}})
    assert project.promote(to=f"oci://{host}/net").err == ""
    assert not project.verify(f"oci://{host}/net")["failed"]


def test_docker_config_replaces_the_home_folder_s(host, monkeypatch):
    docker_config(auths={host: {"auth": basic("testing")}})
    monkeypatch.setenv("DOCKER_CONFIG", "elsewhere")
    assert "elsewhere/config.json has no credentials for it" in refusal(host)
    docker_config("elsewhere", auths={host: {"username": "tester", "password": "testing"}})
    assert refusal(host) is None


def test_a_key_may_have_a_scheme_and_a_path_but_no_other_host_or_port(host):
    right, wrong = {"auth": basic("testing")}, {"auth": basic("wrong")}
    for key in (f"https://{host}", f"https://{host}/v1/", f"http://{host}/v2/", f"{host}/team"):
        docker_config(auths={key: right})
        assert refusal(host) is None, key
    for key in ("127.0.0.1", f"{host}0", f"1{host}", f"https://a.test/{host}", f"{host}@a.test"):
        docker_config(auths={key: right})
        assert "has no credentials for it" in refusal(host), key
    docker_config(auths={f"{host}/te": wrong, host: wrong, f"{host}/team": right})
    assert refusal(host, "team/net") is None
    docker_config(auths={f"{host}/team": wrong, f"https://{host}": wrong, host: right})
    assert refusal(host) is None


def test_docker_hub_s_login_is_found_under_its_old_name():
    docker_config(auths={"https://index.docker.io/v1/": {"auth": basic("testing")}})
    assert find_login("registry-1.docker.io", "me/net").basic == basic("testing")
    assert not find_login("docker.io.example", "me/net")
    assert basic("testing") not in repr(find_login("docker.io", "me/net"))


def test_a_host_s_helper_comes_before_the_store_and_the_store_before_the_file(host, helper):
    helper("own", {host: ("<token>", REFRESH)})
    helper("stale", {host: ("tester", "wrong")})
    helper("store", {f"https://{host}": ("tester", "testing")})
    docker_config(credHelpers={host: "own"}, credsStore="stale")
    assert refusal(host) is None
    docker_config(credHelpers={"other.example": "own"}, credsStore="stale")
    assert "came from docker-credential-stale" in refusal(host)
    docker_config(credsStore="store", auths={f"https://{host}": {"auth": basic("wrong")}})
    assert refusal(host) is None
    docker_config(credsStore="store")
    assert "docker-credential-store has no credentials" in refusal(host)


def test_a_broken_helper_is_named_only_where_credentials_are_needed(host, helper):
    helper("broken", script="#!/bin/sh\necho s3cret; echo s3cret >&2; exit 1\n")
    for name, words in [("broken", "names, failed"), ("absent", "is not on the PATH")]:
        docker_config(credsStore=name)
        assert words in refusal(host) and "s3cret" not in refusal(host)
        assert refusal(host, "public") is None
        docker_config(credsStore=name, auths={host: {"auth": basic("testing")}})
        assert refusal(host) is None


@pytest.mark.parametrize("text", ['{"auths": s3cret', '["s3cret"]', '{"auths": {"a": "s3cret"}}'])
def test_a_damaged_configuration_is_named_and_not_quoted(host, text):
    docker_config()
    Path("home/.docker/config.json").write_text(text)
    assert "config.json is not a Docker configuration" in refusal(host)
    assert "s3cret" not in refusal(host)


@contextmanager
def bystander():
    """Another host, which asks everyone to sign in. Yields its address and what it was sent."""
    sent = []

    def answer(call):
        body = call.rfile.read(int(call.headers.get("Content-Length", 0)))
        sent.append((call.headers["Authorization"], body))
        return 401, {}, ("WWW-Authenticate", f'Bearer realm="{url}/token"')

    with json_service(answer) as url:
        yield url, sent


def test_the_storage_behind_a_registry_is_sent_no_credentials():
    def answer(call):
        if call.headers["Authorization"] != f"Basic {basic('testing')}":
            return 401, b"", ("WWW-Authenticate", 'Basic realm="tests"')
        status = {"HEAD": 404, "POST": 202, "GET": 307}[call.command]
        return status, b"", ("Location", f"{storage}/blob")

    Path("file").write_bytes(b"plan")
    with bystander() as (storage, sent), json_service(answer) as url:
        host = url.removeprefix("http://")
        docker_config(auths={host: {"auth": basic("testing")}})
        client, repository = connect(host, "net", plain_http=True)
        assert client.upload_blob("file", repository, {"digest": "d", "size": 4}).status_code == 401
        assert client.get_blob(repository, "d").status_code == 401
    assert sent == [(None, b"plan"), (None, b"")]


def test_an_identity_token_follows_no_redirect():
    def answer(call):
        if call.path == "/token":
            call.rfile.read(int(call.headers["Content-Length"]))
            return 307, b"", ("Location", other)
        return 401, b"", ("WWW-Authenticate", f'Bearer realm="{url}/token"')

    with bystander() as (other, sent), json_service(answer) as url:
        host = url.removeprefix("http://")
        docker_config(auths={host: {"identitytoken": REFRESH}})
        assert "refuses access" in refusal(host)
    assert sent == []


def test_a_registry_behind_tls_cannot_have_credentials_sent_in_the_clear():
    docker_config(auths={"127.0.0.1:1": {"auth": basic("testing")}})
    client, _ = connect("127.0.0.1:1", "net", plain_http=False)
    with bystander() as (realm, sent), pytest.raises(UsageError, match="https:// address"):
        client._answer(f'Bearer realm="{realm}"')
    assert sent == []


def test_a_token_that_is_refused_with_no_challenge_is_replaced():
    """As where a token for pulling gets a bare 403 for a push."""

    def answer(call):
        if call.path.startswith("/token"):
            return 200, {"token": parse_qs(urlsplit(call.path).query)["scope"][0]}
        scope = "pull,push" if call.command == "POST" else "pull"
        if not (offered := call.headers["Authorization"]):
            return 401, b"", ("WWW-Authenticate", f'Bearer realm="{url}/token",scope="{scope}"')
        return 200 if offered == f"Bearer {scope}" else 403, b""

    with json_service(answer) as url:
        client, _ = connect(url.removeprefix("http://"), "net", plain_http=True)
        assert [client.do_request(url, how).status_code for how in ("GET", "POST")] == [200, 200]
